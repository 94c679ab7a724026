#include "base/rng.h"
#include "io/depth.h"
#include "io/model_files.h"
#include "io/program_desc.h"
#include "io/text.h"
#include "support/folder.h"
#include "support/programs.h"

static const char *full_text(const pt_program *program) {
    pt_text text = {.arena = program->arena};
    pt_text_print(program, &text);
    return text.at;
}

static pt_program *through_protobuf(pt_arena *arena, const pt_program *program) {
    pt_error error;
    pt_bytes bytes;
    assert_done(pt_program_desc_print(arena, program, &bytes, &error), error);
    pt_program *read = pt_program_desc_parse(arena, bytes, &error);
    assert_done(read, error);
    return read;
}

static const char everything[] =
    "progtool 1\n"
    "version 2006002\n"
    "op_versions {\n  set_value=4, \"odd op\"=-1,\n}\n"
    "undeclared ghost\n"
    "\nblock 0\n"
    "var x: fp32[?, 3] lod=1 !persistable need_check_feed\n"
    "var \"a b\\\"\": bf16[] persistable is_parameter !stop_gradient\n"
    "var list: array int64[-2] lod=0\n"
    "var s: scopes\n"
    "var newer: dtype77[2]\n"
    "var other: kind14\n"
    "mystery(X=[x, @EMPTY@, ghost], Y=[]) -> Out=\"a b\\\"\" {i=-3, i=4, l:long=5000000000, f=0.1, "
    "fs=[1.0, -0.0, inf, nan, 1e-05, 3.4028235e+38], d:double=0.30000000000000004, ds:doubles=[nan.fff8000000000001], "
    "b=true, bs:bools=[], s=\"\\n\\x1b\\xff中\\\\\", ss:strings=[], v:var=x, vs:vars=[x, list], "
    "cs:scalars=[true, 1, 2.0, (1.0, -2.0)], unset:int, sub_block:block=1}\n"
    "scale(X=x) -> Out=x {scale=2.0, bias:int=1} verbatim\n"
    "cast(X=x) -> Out=x {in_dtype=fp32, out_dtype=77, use_mkldnn=false}\n"
    "\nblock 1 parent=0 forward=-1\n"
    "var x: fp64[1]\n"
    "var() -> Out=x\n";

static void every_construct_survives_text_and_protobuf(void **state) {
    pt_program *program = parse_program(*state, everything);
    assert_string_equal(full_text(program), everything);
    assert_string_equal(full_text(through_protobuf(*state, program)), everything);
    assert_int_equal(pt_op_output(program->blocks.at[1]->ops.at[0], "Out")->dtype, PT_FP64);
}

#define UNKNOWN "\xf8\x01\x07" /* field 31 is 7 */

static void unknown_fields_survive_as_residues(void **state) {
    pt_bytes file = BYTES("\x0a\x42\x08\x00\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                          "\x1a\x0a\x0a\x01v\x12\x02\x08\x11" UNKNOWN               /* a variable */
                          "\x22\x24\x0a\x09\x0a\x01X\x12\x01v" UNKNOWN              /* an op, and its slot */
                          "\x1a\x06mystic\x22\x0a\x0a\x01n\x10\x00\x18\x01" UNKNOWN /* its attribute */
                          "\x28\x01" UNKNOWN UNKNOWN UNKNOWN);
    pt_error error;
    pt_program *program = pt_program_desc_parse(*state, file, &error);
    assert_done(program, error);
    pt_bytes written;
    assert_done(pt_program_desc_print(*state, parse_program(*state, full_text(program)), &written, &error), error);
    assert_same_bytes(written, file);
}

static void strings_keep_zero_bytes(void **state) {
    pt_program *program = parse_program(*state, "mystery() {s=\"a\\x00b\"}");
    assert_int_equal(pt_interned_length(program->blocks.at[0]->ops.at[0]->attrs.at[0].strings[0]), 3);
    assert_contains(full_text(program), "s=\"a\\x00b\"");
}

static void short_spellings_are_filled_in(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[?, 3]; weight w: fp32[4, 3]\n"
                                                "matmul_v2(x, w) -> y {trans_y=true, trans_x=false}\n"
                                                "scale(y)->z{scale=2}; output z");
    const char *brief = "input x: fp32[?, 3]\n"
                        "weight w: fp32[4, 3]\n"
                        "matmul_v2(x, w) -> y: fp32[?, 4] {trans_y=true}\n"
                        "scale(y) -> z: fp32[?, 4] {scale=2.0}\n"
                        "output z\n";
    assert_string_equal(program_text(program), brief);
    assert_string_equal(program_text(parse_program(*state, brief)), brief);
    assert_contains(full_text(program), "feed(X=feed) -> Out=x {col=0}\nmatmul_v2(X=x, Y=w) -> Out=y");
    assert_int_equal(pt_op_attr(program->blocks.at[0]->ops.at[2], "scale")->type, PT_ATTR_FLOAT);
}

static pt_program *saved_and_read(const pt_program *program) {
    pt_error error;
    pt_bytes bytes;
    assert_done(pt_model_print(program->arena, program, PT_FORMAT_PROGRAM_DESC, &bytes, &error), error);
    return pt_model_parse(program->arena, bytes, NULL, &error);
}

static void program_desc_gets_what_the_text_leaves_out(void **state) {
    const char *text = full_text(saved_and_read(
        parse_program(*state, "input x: fp32[2, 3]; scale(x) -> y {scale=2}; reshape2(y) -> z {shape=[6]}\n"
                              "set_value(z) -> z {axes=[0], starts=[0], ends=[1], steps=[1], values=[1.0]}")));
    assert_contains(text, "scale(X=x, ScaleTensor=[]) -> Out=y {scale=2.0, bias=0.0, bias_after_scale=true}\n");
    assert_contains(text, "XShape=reshape2.XShape");
    assert_contains(text, "var reshape2.XShape: fp32[0, 2, 3]");
    assert_contains(text, "set_value=4");
}

static void what_a_file_leaves_out_stays_out(void **state) {
    const char *lines = "scale(X=x) -> Out=x {scale=2.0} verbatim\nscale(X=x) -> Out=y verbatim\n";
    const pt_program *old = saved_and_read(
        parse_program(*state, "var x: fp32[2]; scale(x) -> x {scale=2} verbatim; scale(x) -> y: fp32[2] verbatim"));
    assert_contains(full_text(old), lines);
    assert_contains(full_text(saved_and_read(old)), lines);
}

static void the_last_of_two_sub_blocks_counts(void **state) {
    const pt_program *program =
        parse_program(*state, "mystery() {sub_block:block=1, sub_block:block=2}; block 1; block 2");
    assert_int_equal(pt_op_sub_block(program->blocks.at[0]->ops.at[0])->index, 2);
}

static void layout_does_not_matter(void **state) {
    pt_error error;
    pt_program *program = pt_text_parse(*state,
                                        BYTES("\xef\xbb\xbf# note\r\n\r\nprogtool 1\r\n\tinput x: float32[2] # \"\r\n"
                                              "relu( # why\r\n X = x,\r\n) -> y\r\noutput y"),
                                        &error);
    assert_done(program, error);
    assert_string_equal(program_text(program), "input x: fp32[2]\nrelu(x) -> y: fp32[2]\noutput y\n");
}

static void a_lone_carriage_return_ends_a_comment(void **state) {
    pt_error error;
    pt_program *program =
        pt_model_parse(*state, BYTES("# a\rprogtool 1 # b\rinput x: fp32[2]\routput x\r"), NULL, &error);
    assert_done(program, error);
    assert_string_equal(program_text(program), "input x: fp32[2]\noutput x\n");
}

static void blocks_nest_only_so_deep(void **state) {
    pt_text text = {.arena = *state};
    for (int block = 1; block <= PT_DEEPEST_BLOCK_READ; block++)
        pt_text_printf(&text, "block %d parent=%d\n", block, block - 1);
    pt_program *program = parse_program(*state, text.at);
    pt_block_new(program, PT_DEEPEST_BLOCK_READ);
    for (int is_text = 0; is_text < 2; is_text++) {
        pt_error error;
        pt_bytes bytes;
        assert_done(pt_model_print(*state, program, is_text ? PT_FORMAT_TEXT : PT_FORMAT_PROGRAM_DESC, &bytes, &error),
                    error);
        assert_refused(pt_model_parse(*state, bytes, NULL, &error), error, "block 257 is nested more than 256 deep");
    }
}

static void errors_have_line_and_column(void **state) {
    static const char *const cases[][2] = {
        {"relu(xx) -> y", "line 3, column 6: \"xx\" is not declared"},
        {"relu(x -> y", "line 3, column 8: expected \",\" or \")\", but found \"->\""},
        {"var y fp32[2]", "line 3, column 7: expected \":\""},
        {"var y: fp33[2]", "column 8: expected a type"},
        {"var y: fp32[2] persistent", "column 16: expected lod=N"},
        {"mystery(x)", "column 9: mystery is unknown, so its slots need names"},
        {"mystery(X=x) -> Out=y", "column 1: cannot infer the type of \"y\""},
        {"var w: fp32[3, 3]; matmul_v2(x, w) -> y", "column 20: cannot infer the type of \"y\": matmul_v2: "},
        {"scale(x) -> y {scale=[1]}", "column 16: scale is of type float, so it takes no brackets"},
        {"scale(x) -> y {scael=2.0}", "column 1: scale has no attribute \"scael\"; did you mean \"scale\"?"},
        {"scale(x) -> y {scale=big}", "column 22: expected a number"},
        {"scale(x) -> y {scale=1e39}", "column 22: 1e39 is too large for a float"},
        {"scale(x) -> y {scale=nan.0}", "column 22: expected a number"},
        {"mystery() {n:int=3000000000}", "does not fit 32 bits"},
        {"mystery() {s=\"中\\q\"}", "column 16: the escapes are"},
        {"mystery() {s=\"open\n\"}", "column 14: this string does not end"},
        {"var \"a\\x00\": fp32[]", "column 5: expected a variable's name"},
        {"var a$: fp32[]", "column 6: \"$\" needs quotes"},
        {"block 2", "so this is block 1"},
        {"block 1 parent=1", "column 16: 1 is not from"},
        {"block 1; output x", "\"output\" belongs before block 1"},
        {"relu(x) -> y z", "expected the end of the line"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        const char *text = pt_format(*state, "progtool 1\nvar x: fp32[2]\n%s", cases[i][0]);
        assert_refused(pt_text_parse(*state, (pt_bytes){(const uint8_t *)text, strlen(text)}, &error), error,
                       cases[i][1]);
    }
    assert_refused(pt_text_parse(*state, BYTES(""), &error), error, "expected the heading");
    assert_refused(pt_text_parse(*state, BYTES("progtool 2"), &error), error, "needs a newer progtool");
}

/* Whatever is accepted must print as something that is accepted and prints the same. */
static void damaged_text_is_refused_or_stable(void **state) {
    pt_rng rng = {1};
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        pt_arena *arena = pt_arena_new(*state);
        size_t size = sizeof everything - 1;
        uint8_t *text = pt_duplicate(arena, everything, size, 1);
        text[pt_rng_below(&rng, (int64_t)size)] = (uint8_t)everything[pt_rng_below(&rng, sizeof everything)];
        pt_error error;
        pt_program *program = pt_text_parse(arena, (pt_bytes){text, round % 4 ? size : (size_t)round % size}, &error);
        if (program)
            assert_string_equal(full_text(parse_program(arena, full_text(program))), full_text(program));
        else
            assert_contains(error.message, "line ");
        accepted += program != NULL;
        pt_arena_free(arena);
    }
    assert_in_range(accepted, 100, 2900);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_construct_survives_text_and_protobuf),
        TEST(unknown_fields_survive_as_residues),
        TEST(strings_keep_zero_bytes),
        TEST(short_spellings_are_filled_in),
        TEST(program_desc_gets_what_the_text_leaves_out),
        TEST(what_a_file_leaves_out_stays_out),
        TEST(the_last_of_two_sub_blocks_counts),
        TEST(layout_does_not_matter),
        TEST(a_lone_carriage_return_ends_a_comment),
        TEST(blocks_nest_only_so_deep),
        TEST(errors_have_line_and_column),
        TEST(damaged_text_is_refused_or_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
