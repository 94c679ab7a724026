#include "base/rng.h"
#include "base/text.h"
#include "io/program_desc.h"
#include "ops/def.h"
#include "support/folder.h"
#include "support/testing.h"

#include <stdlib.h>

/* An encoder that shares nothing with the product. `1:5` is a varint field, `2'ab'` a string, `3{...}` a message, and
 * `4=0000803f` a fixed-width field in hexadecimal. */
static void add_varint(pt_text *out, uint64_t value) {
    for (; value > 0x7f; value >>= 7)
        pt_text_append(out, &(uint8_t){(uint8_t)value | 0x80}, 1);
    pt_text_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static pt_text encode_fields(pt_arena *arena, char **at) {
    enum { VARINT = 0, FIXED_64 = 1, COUNTED = 2, FIXED_32 = 5 };
    pt_text out = {.arena = arena};
    while (*(*at += strspn(*at, " ")) && **at != '}') {
        uint64_t tag = strtoull(*at, at, 10) << 3;
        char kind = *(*at)++;
        if (kind == ':') {
            add_varint(&out, tag | VARINT);
            add_varint(&out, (uint64_t)strtoll(*at, at, 10));
        } else if (kind == '=') {
            size_t size = strspn(*at, "0123456789abcdef") / 2;
            add_varint(&out, tag | (size == 8 ? FIXED_64 : FIXED_32));
            for (; size--; *at += 2)
                pt_text_append(&out, &(uint8_t){(uint8_t)strtoul(pt_string(arena, *at, 2), NULL, 16)}, 1);
        } else {
            pt_text inner = kind == '{' ? encode_fields(arena, at) : (pt_text){.arena = arena};
            for (; kind == '\'' && **at != '\''; ++*at)
                pt_text_append(&inner, **at == '~' ? "" : *at, 1); /* ~ is a zero byte */
            ++*at;
            add_varint(&out, tag | COUNTED);
            add_varint(&out, inner.count);
            pt_text_append(&out, inner.at, inner.count);
        }
    }
    return out;
}

static pt_bytes encode(pt_arena *arena, const char *fields) {
    pt_text text = encode_fields(arena, &(char *){(char *)fields});
    return (pt_bytes){(const uint8_t *)text.at, text.count};
}

static const char every_feature[] =
    "1{1:0 2:-1"
    "  3{1'x' 2{1:7 3{1{1:5 2:-1 2:4} 2:0}} 3:0 4:1}"
    "  3{1'y' 2{1:7 3{1{1:5}}}}"
    "  3{1'rows' 2{1:8 2{1:6 2:9}}}"
    "  3{1'array' 2{1:13 4{1{1:3} 2:2}} 6:1}"
    "  3{1'feed' 2{1:9} 3:1}"
    "  3{1'reader' 2{1:15 5{1{1{1:5}}}} 7{1'note' 2:0 3:1}}"
    "  3{1'future' 2{1:7 3{1{1:5 2:3 9:1} 9:2} 19:3} 29:4}"
    "  4{1{1'X' 2'x'} 1{1'ScaleTensor'} 2{1'Out' 2'y'} 3'scale' 4{1'scale' 2:1 4=0000c03f} 4{1'scale' 2:0 3:-2}}"
    "  4{1{1'X' 2'x' 2'@EMPTY@' 9:1} 3'mystery'"
    "    4{1'text' 2:2 5'a~b'} 4{1'ints' 2:3 6:1 6:-1} 4{1'none' 2:3} 4{1'unset' 2:0} 4{1'floats' 2:4 7=0000c07f}"
    "    4{1'texts' 2:5 8'' 8'z'} 4{1'flag' 2:6 10:0} 4{1'flags' 2:7 11:1 11:0} 4{1'sub_block' 2:8 12:1}"
    "    4{1'long' 2:9 13:1099511627776} 4{1'blocks' 2:10 14:1} 4{1'longs' 2:11 15:-5}"
    "    4{1'doubles' 2:12 16=000000000000f03f} 4{1'var' 2:13 17'y'} 4{1'vars' 2:14 18'x' 18'y'}"
    "    4{1'double' 2:15 19=00000000000000c0} 4{1'scalar' 2:16 20{1:2 3:7}}"
    "    4{1'scalars' 2:17 21{1:1 2:1} 21{1:3 4=000000000000f03f} 21{1:4 5{1=000000000000f03f 2=00000000000000c0}}}"
    "    4{1'mixed' 2:3 3:1 6:2} 4{1'new' 2:40 44'?'} 5:1 9'x'} 9:9}"
    "1{1:1 2:0 3{1'x' 2{1:7 3{1{1:4}}}} 4{1{1'X' 2'x' 2'y'} 3'inner'} 5:-1}"
    "2{1:0} 3{2'old'} 4{1:2006002} 5{1{1'set_value' 2{1:4}} 1{1'other' 2{1:0} 9:1}} 9:1";

static pt_program *parse(pt_arena *arena, const char *fields) {
    pt_error error;
    pt_program *program = pt_program_desc_parse(arena, encode(arena, fields), &error);
    assert_done(program, error);
    return program;
}

static void assert_prints(const pt_program *program, const char *fields) {
    pt_error error;
    pt_bytes bytes;
    assert_done(pt_program_desc_print(program->arena, program, &bytes, &error), error);
    assert_same_bytes(bytes, encode(program->arena, fields));
}

static void writes_back_every_byte(void **state) {
    const char *programs[] = {every_feature, "1{1:0 2:-1}", "1{1:0 2:-1} 4{} 5{}", "1{1:0 2:-1} 4{1:0 7:1}"};
    for (size_t i = 0; i < PT_COUNT(programs); i++) {
        assert_prints(parse(*state, programs[i]), programs[i]);
        assert_prints(pt_program_clone(*state, parse(*state, programs[i])), programs[i]);
    }
}

static void understands_what_it_reads(void **state) {
    const pt_program *program = parse(*state, every_feature);
    const pt_block *block = program->blocks.at[0];
    const pt_var *x = pt_block_find(block, "x"), *y = pt_block_find(block, "y");
    assert_string_equal(pt_shape_text(&(pt_shape[]){pt_var_shape(x)}[0]).text, "[?, 4]");
    assert_true(x->dtype == PT_FP32 && x->flags == PT_NEED_CHECK_FEED && !x->residue);
    assert_int_equal(pt_block_find(block, "array")->lod_level, 2);
    assert_int_equal(pt_block_find(block, "feed")->dtype, PT_NO_DTYPE);
    assert_int_equal(pt_program_op_version(program, "set_value", 0), 4);

    const pt_op *scale = block->ops.at[0], *mystery = block->ops.at[1], *inner = program->blocks.at[1]->ops.at[0];
    assert_true(scale->def == pt_op_def_find("scale") && !mystery->def && !scale->residue);
    assert_true(scale->attrs.at[0].floats[0] == 1.5 && !scale->attrs.at[0].residue);
    assert_int_equal(pt_op_int(scale, "scale", 0), -2);
    assert_ptr_equal(pt_op_attr(mystery, "var")->vars[0], y);
    assert_true(pt_op_attr(mystery, "scalars")->scalars[2].imaginary == -2);
    assert_true(pt_var_is_placeholder(mystery->inputs.at[0].at[1]));
    assert_true(inner->inputs.at[0].at[0]->dtype == PT_FP16 && inner->inputs.at[0].at[1] == y);
}

static void keeps_unknown_fields_through_a_change(void **state) {
    pt_program *program = parse(*state, "1{1:0 2:-1 3{1'v' 2{1:7 3{1{1:5 2:3 9:1}}} 29:4}}");
    pt_var_set_dtype(program->vars.at[0], PT_FP16);
    pt_var_rename(program->vars.at[0], "w");
    assert_prints(program, "1{1:0 2:-1 3{1'w' 2{1:7 3{1{1:4 2:3 9:1}}} 29:4}}");
}

static void locates_damage(void **state) {
    const char *cases[][2] = {
        {"4{1:1}", "not a Paddle program"},
        {"1{1:0 2:-1 4{3'a'} 4{1{1'X'}}}", "block 0, op 1: it is damaged"},
        {"1{1:0 2:-1} 1{1:1 2:0 3{1'v'}}", "block 1, variable 0: it is damaged"},
        {"1{1:0 2:-1} 1{1:5 2:0}", "block 1 says that it is block 5"},
        {"1{1:0 2:-1} 1{1:1 2:7}", "block 1 lies in block 7"},
        {"1{1:0 2:-1 3{1'a~b' 2{1:7}}}", "holds a zero byte"},
        {"1{1:0 2:-1 4{3'a' 4{1'n' 2:16 20{1:7 3:5}}}}", "op 0: a scalar has the unknown type 7"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(pt_program_desc_parse(*state, encode(*state, cases[i][0]), &error), error, cases[i][1]);
}

static void refuses_to_truncate_an_int(void **state) {
    pt_program *program = parse(*state, "1{1:0 2:-1 4{3'a'}}");
    pt_op_set_int(program->blocks.at[0]->ops.at[0], "k", PT_ATTR_INT, (int64_t)1 << 31);
    pt_error error;
    assert_refused(pt_program_desc_print(*state, program, &(pt_bytes){0}, &error), error,
                   "op 0 (a): attribute k: 2147483648 does not fit");
}

static void what_survives_a_mutation_is_stable(void **state) {
    pt_bytes original = encode(*state, every_feature);
    pt_rng rng = {1};
    pt_error error;
    for (int round = 0; round < 3000; round++) {
        pt_arena *arena = pt_arena_new(*state);
        uint8_t *bytes = pt_duplicate(arena, original.at, original.count, 1);
        bytes[(size_t)(pt_rng_uniform(&rng) * (double)original.count)] = (uint8_t)pt_rng_next(&rng);
        const pt_program *program = pt_program_desc_parse(arena, (pt_bytes){bytes, original.count}, &error);
        if (program) {
            pt_bytes once, twice;
            assert_done(pt_program_desc_print(arena, program, &once, &error), error);
            assert_done(program = pt_program_desc_parse(arena, once, &error), error);
            assert_done(pt_program_desc_print(arena, program, &twice, &error), error);
            assert_same_bytes(twice, once);
        }
        pt_arena_free(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(writes_back_every_byte), TEST(understands_what_it_reads),  TEST(keeps_unknown_fields_through_a_change),
        TEST(locates_damage),         TEST(refuses_to_truncate_an_int), TEST(what_survives_a_mutation_is_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
