/* checkpoints/make.py has Paddle write the files that are read here. */
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/pickle.h"
#include "io/path.h"
#include "ir/weight.h"
#include "support/folder.h"
#include "support/programs.h"

#define FIXTURES SOURCE_DIR "/tests/io/checkpoints"

static pt_program *small_layer(pt_arena *arena) {
    return parse_program(arena, "weight w: fp32[2, 3] is_parameter; weight b: fp32[3] is_parameter");
}

static pt_bytes elements_of(const pt_program *program, const char *name) {
    const pt_weight *weight = find_var(program, name)->weight;
    uint8_t *bytes = pt_allocate(program->arena, pt_weight_bytes(weight), 1);
    pt_weight_read(weight, 0, pt_shape_count(&weight->shape), bytes);
    return (pt_bytes){bytes, pt_weight_bytes(weight)};
}

static pt_bytes fixture(pt_arena *arena, const char *name) {
    return get_file((test_folder){arena, FIXTURES}, name);
}

static pt_bytes pickled(const pt_program *program, pt_checkpoint_part part) {
    pt_error error;
    pt_text text = {.arena = program->arena};
    assert_done(pt_checkpoint_write(program, 1U << part, pt_text_sink(&text), &error), error);
    return (pt_bytes){(const uint8_t *)text.at, text.count};
}

static bool parse(pt_program *program, pt_bytes parameters, pt_error *error) {
    return pt_checkpoint_parse(program, (pt_bytes[]){parameters, {0}}, error);
}

static void reads_each_form_that_paddle_saves(void **state) {
    static const float w[] = {-1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 3.5F}, b[] = {7, 7, 7};
    size_t count = 0;
    pt_paths files = pt_folder_files(*state, FIXTURES);
    PT_EACH(path, files) {
        if (!pt_ends_with(*path, ".pdparams"))
            continue;
        pt_error error;
        pt_program *program = small_layer(*state);
        assert_done(pt_checkpoint_load(program, *path, &error), error);
        assert_false(program->lacks_weights);
        assert_same_bytes(elements_of(program, "w"), (pt_bytes){(const uint8_t *)w, sizeof w});
        assert_same_bytes(elements_of(program, "b"), (pt_bytes){(const uint8_t *)b, sizeof b});
        count++;
    }
    assert_int_equal(count, 14);
}

static void leaves_the_elements_in_the_pickle(void **state) {
    pt_error error;
    pt_bytes file = fixture(*state, "paddle3-static4.pdparams");
    pt_program *program = small_layer(*state);
    assert_done(parse(program, file, &error), error);
    assert_in_range((uintptr_t)find_var(program, "w")->weight->source, (uintptr_t)file.at,
                    (uintptr_t)file.at + file.count);
}

static void writes_parameters_and_other_state_apart(void **state) {
    const char *text = "weight w: bf16[2, 3] is_parameter; weight none: fp16[0, 4] is_parameter\n"
                       "weight moment: fp64[300, 200]; weight step: int64[]; weight flag: bool[2]";
    pt_error error;
    pt_program *program = parse_program(*state, text), *back = parse_program(*state, text);
    give_random_weights(program, 1);
    pt_bytes parts[] = {pickled(program, PT_CHECKPOINT_PARAMETERS), pickled(program, PT_CHECKPOINT_STATE)};
    assert_non_null(pt_pickled_get(pt_pickle_parse(*state, parts[0], &error), "w"));
    assert_null(pt_pickled_get(pt_pickle_parse(*state, parts[0], &error), "step"));
    assert_null(pt_pickled_get(pt_pickle_parse(*state, parts[1], &error), "w"));
    assert_refused(parse(back, parts[0], &error), error, "\"flag\", and no .pdopt file is beside it");
    assert_done(pt_checkpoint_parse(back, parts, &error), error);
    PT_EACH(var, program->vars)
        assert_same_bytes(elements_of(back, (*var)->name), elements_of(program, (*var)->name));
}

static void refuses_weights_of_another_program(void **state) {
    const char *cases[][2] = {
        {"weight w: fp32[3, 2]",
         "weight \"w\": the program declares float32 [3, 2], but the file holds float32 [2, 3]"},
        {"weight w: fp16[2, 3]", "declares float16"},
        {"weight v: fp32[2, 3] is_parameter", "no array for weight \"v\""},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(parse(parse_program(*state, cases[i][0]), fixture(*state, "paddle2-layer.pdparams"), &error),
                       error, cases[i][1]);
}

/* One dict with the entries of two, each of which lies between three opening bytes and a closing one. */
static pt_bytes merged(pt_arena *arena, pt_bytes first, pt_bytes second) {
    pt_text text = {.arena = arena};
    pt_text_append(&text, first.at, first.count - 1);
    pt_text_append(&text, second.at + 3, second.count - 3);
    return (pt_bytes){(const uint8_t *)text.at, text.count};
}

static void refuses_a_name_with_two_values(void **state) {
    pt_error error;
    pt_bytes files[2];
    for (size_t seed = 0; seed < PT_COUNT(files); seed++) {
        pt_program *program = small_layer(*state);
        give_random_weights(program, seed);
        files[seed] = pickled(program, PT_CHECKPOINT_PARAMETERS);
    }
    assert_done(parse(small_layer(*state), merged(*state, files[0], files[0]), &error), error);
    assert_refused(parse(small_layer(*state), merged(*state, files[0], files[1]), &error), error,
                   "different arrays have this name");
}

static void refuses_what_paddle_does_not_write(void **state) {
    const struct {
        pt_bytes file;
        const char *words;
    } cases[] = {
        {BYTES("\x80\2cos\nmkdir\n."), "byte 2: it uses os.mkdir"},
        {BYTES("\x80\4\x8c\5torch\x8c\4Size\x93."), "it uses torch.Size"},
        {BYTES("\x80\4cbuiltins\neval\n\x8c\0011}\x86R."), "it calls builtins.eval in a way"},
        {BYTES("\x80\4cnumpy\nndarray\n)R."), "it calls numpy.ndarray in a way"},
        {BYTES("\x80\4})\x81."), "the opcode 0x81"},
        {BYTES("\x80\4]."), "no dict of arrays"},
        {BYTES("\x80\4}.}."), "2 bytes follow the end"},
        {BYTES("\x80\4}(Nu."), "damaged"},
        {BYTES("\x80\4h\0."), "damaged"},
        {BYTES("\x80\4}r\xff\xff\xff\x7f."), "damaged"},
        {BYTES("\x80\4\x8e\xff\xff\xff\xff\xff\xff\xff\xff."), "cut short"},
        {BYTES("\x80\4}\x94\x8c\1wh\0s."), "no array for weight \"b\""}, /* a dict that holds itself */
        {BYTES("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(parse(small_layer(*state), cases[i].file, &error), error, cases[i].words);
}

static void refuses_each_truncation(void **state) {
    pt_error error;
    pt_program *program = small_layer(*state);
    for (pt_bytes file = fixture(*state, "paddle2-static2.pdparams"); --file.count >= 2;)
        assert_refused(parse(program, file, &error), error, "cut short");
}

static void add_repeated(pt_text *text, const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        pt_text_add(text, bytes);
}

static void has_limits(void **state) {
    const struct {
        const char *opening, *closing, *words;
        size_t count;
    } cases[] = {{"(", "t", "more than 32 deep", PT_PICKLE_DEEPEST + 1},
                 {"N}", "s", "more than 32 deep", PT_PICKLE_DEEPEST},
                 {"N}", "s", "no array", PT_PICKLE_DEEPEST - 1},
                 {"\x80\4", "", "more than 10000000 opcodes", PT_PICKLE_MOST_OPCODES}};
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_error error;
        pt_text text = {.arena = *state};
        pt_text_add(&text, "\x80\4}");
        add_repeated(&text, cases[i].opening, cases[i].count);
        add_repeated(&text, cases[i].closing, cases[i].count);
        pt_text_add(&text, ".");
        assert_refused(parse(small_layer(*state), (pt_bytes){(const uint8_t *)text.at, text.count}, &error), error,
                       cases[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_each_form_that_paddle_saves),
        TEST(leaves_the_elements_in_the_pickle),
        TEST(writes_parameters_and_other_state_apart),
        TEST(refuses_weights_of_another_program),
        TEST(refuses_a_name_with_two_values),
        TEST(refuses_what_paddle_does_not_write),
        TEST(refuses_each_truncation),
        TEST(has_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
