/* The AMP pass's runs: ranges, the probe, tolerances and saved plans. */
#include "base/text.h"
#include "io/file.h"
#include "io/npz.h"
#include "ir/weight.h"
#include "support/folder.h"
#include "support/programs.h"

#include <math.h>

static const char *save_sample(test_folder folder, const char *name, pt_named_tensors inputs) {
    pt_error error;
    assert_done(pt_npz_save(folder.arena, path_in(folder, name), inputs.at, inputs.count, &error), error);
    return path_in(folder, name);
}

static const char *try_amp(pt_program *program, const char *options, const char *samples, pt_error *error) {
    return try_passes(program, pt_format(program->arena, "amp{level=O2,%s,samples=\"%s\"}", options, samples), error);
}

static const char *amp(pt_program *program, const char *options, const char *samples) {
    pt_error error;
    const char *report = try_amp(program, options, samples, &error);
    assert_done(report, error);
    return report;
}

static pt_dtype dtype_of(const pt_program *program, const char *name) {
    return find_var(program, name)->dtype;
}

/* Each layer multiplies by 4 times its weight. */
static pt_program *three_layers(pt_arena *arena, double first, double second) {
    pt_program *program = parse_program(arena, "input x: fp32[?, 4]; weight u: fp32[4, 4]; weight v: fp32[4, 4]\n"
                                               "weight w: fp32[4, 4]; matmul_v2(x, u) -> a; matmul_v2(a, v) -> b\n"
                                               "matmul_v2(b, w) -> y; output y");
    give_weight(program, "u", VALUES(first));
    give_weight(program, "v", VALUES(second));
    give_weight(program, "w", VALUES(0.25));
    return program;
}

static pt_named_tensors row_of(const pt_program *program, double value) {
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(value, value, value, value));
    return inputs;
}

/* The first input lies just above the middle of two fp16 numbers. It rounds up and wins, as it should, but only just.
 */
static void a_choice_that_holds_by_luck_is_not_trusted(void **state) {
    const char *text = "input x: fp32[1, 2]; weight w: fp32[2, 2]; matmul_v2(x, w) -> scores\n"
                       "arg_max(scores) -> choice {axis=1}; output choice";
    for (int is_close = 0; is_close < 2; is_close++) {
        pt_program *program = parse_program(*state, text);
        give_weight(program, "w", VALUES(0, 1, 1, 0));
        pt_named_tensors inputs = NO_INPUTS;
        set_input(&inputs, program, "x", VALUES(is_close ? 1 + 0x1p-11 + 0x1p-22 : 1.5, 1));
        amp(program, "tolerance=1e-3,store-low=w", save_sample(make_test_folder(*state), "tie.npz", inputs));
        assert_int_equal(dtype_of(program, "scores"), is_close ? PT_FP32 : PT_FP16);
    }
}

/* Rounding the second product flips the choice. The first is exact in fp16, but only for this sample. */
static void after_a_flip_nothing_before_a_choice_is_low(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[1, 2]; weight u: fp32[2, 2]; weight w: fp32[2, 2]\n"
                                                "matmul_v2(x, u) -> h; matmul_v2(h, w) -> scores\n"
                                                "arg_max(scores) -> choice {axis=1}; output choice");
    give_weight(program, "u", VALUES(1, 0, 0, 1));
    give_weight(program, "w", VALUES(1, 1, 0, 0x1p-13));
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(1, 1));
    amp(program, "tolerance=1e-3", save_sample(make_test_folder(*state), "tie.npz", inputs));
    assert_int_equal(dtype_of(program, "scores"), PT_FP32);
    assert_int_equal(dtype_of(program, "h"), PT_FP32);
}

static void any_sample_of_a_folder_can_show_an_overflow(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_program *tame = three_layers(*state, 25, 1. / 4096), *wild = three_layers(*state, 25, 1. / 4096);
    amp(tame, "dtype=fp16", save_sample(folder, "0.npz", row_of(tame, 1)));
    assert_int_equal(dtype_of(tame, "a"), PT_FP16);

    save_sample(folder, "1.npz", row_of(wild, 300)); /* 30,000 fits, but without headroom */
    put_file(folder, "notes.txt", BYTES("no sample"));
    const char *report = amp(wild, "dtype=fp16", folder.path);
    assert_contains(report, "2  overflowed in a run");
    assert_contains(report, "run on 2 samples");
    assert_int_equal(dtype_of(wild, "w"), PT_FP16);
    assert_float_equal(element_at(run_program(wild, row_of(wild, 1000), NULL), 0), 1e5 / 1024, 0.1);
}

static void what_underflows_stays_in_fp32_but_not_in_bf16(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_program *fp16 = three_layers(*state, 1. / 4096, 1024), *bf16 = three_layers(*state, 1. / 4096, 1024);
    const char *sample = save_sample(folder, "0.npz", row_of(fp16, 1e-3));
    assert_contains(amp(fp16, "dtype=fp16", sample), "2  underflowed in a run");
    assert_float_equal(element_at(run_program(fp16, row_of(fp16, 1e-3), NULL), 0), 4e-3, 4e-6);
    assert_contains(amp(bf16, "dtype=bf16", sample), "3 of 3 products");
}

/* One row of its table overflows. */
static pt_program *embedding(pt_arena *arena, size_t row) {
    double table[5000][2] = {0};
    table[row][0] = 300;
    pt_program *program =
        parse_program(arena, "input ids: int64[?, ?]; weight table: fp32[5000, 2]; weight w: fp32[2, 2]\n"
                             "reshape2(ids) -> flat {shape=[-1]}\n"
                             "lookup_table_v2(W=table, Ids=flat) -> e; matmul_v2(e, w) -> y; output y");
    give_weight(program, "table", (pt_floats){table[0], 2 * PT_COUNT(table)});
    give_weight(program, "w", VALUES(300));
    return program;
}

static void the_probe_tries_the_ends_of_a_table(void **state) {
    assert_contains(apply_passes(embedding(*state, 4999), "amp"), "overflowed in a run");
    const char *report = apply_passes(embedding(*state, 1), "amp");
    assert_contains(report, "overflowed in a run");
    assert_contains(report, "probed on made-up inputs");
    report = apply_passes(embedding(*state, 1), "amp{samples=none}");
    assert_contains(report, "1 of 1 products");
    assert_contains(report, "the result is unchecked");
}

static void a_probe_that_cannot_run_says_why_and_a_shape_helps(void **state) {
    static const char text[] = "input x: fp32[?, ?]; weight w: fp32[7, 2]; matmul_v2(x, w) -> y; output y";
    pt_error error;
    pt_program *program = parse_program(*state, text);
    assert_contains(apply_passes(program, "amp"), "unchecked: the program cannot run without its weights");
    give_random_weights(program = parse_program(*state, text), 1);
    assert_refused(try_passes(program, "amp{shape=\"z=1x7\"}", &error), error, "no input \"z\"");
    assert_refused(try_passes(program, "amp{shape=\"x=7\"}", &error), error, "has the shape [?, ?], not [7]");
    assert_refused(try_passes(program, "amp{shape=\"x=1x\"}", &error), error, "should be like");
    assert_contains(apply_passes(pt_program_clone(*state, program), "amp{shape=\"x=1x8\"}"), "could not run");
    assert_contains(apply_passes(pt_program_clone(*state, program), "amp{shape=\"x=99999999x7\"}"), "too large to try");
    assert_contains(apply_passes(program, "amp{shape=\"x=1x7\"}"), "probed on made-up inputs");
}

static void a_result_that_is_not_finite_is_mended(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_program *program = parse_program(*state, "input x: fp32[?, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> a\n"
                                                "elementwise_sub(a, x) -> gap; reciprocal(gap) -> y; output y");
    give_weight(program, "w", VALUES(0.25 + 0x1p-14)); /* in fp16 it is 0.25, and the gap is 0 */
    assert_contains(amp(program, "tolerance=none", save_sample(folder, "0.npz", row_of(program, 1))), "finite results");
    assert_true(element_at(run_program(program, row_of(program, 1), NULL), 0) == 4096);
}

/* One branch passes through a large offset, which costs it digits. The other is as large and is harmless. */
static pt_program *two_branches(pt_arena *arena) {
    pt_program *program = parse_program(
        arena, "input x: fp32[8, 16]; input offset: fp32[1]; weight u: fp32[16, 16]; weight v: fp32[16, 16]\n"
               "matmul_v2(x, u) -> plain; matmul_v2(x, v) -> h; elementwise_add(h, offset) -> raised\n"
               "elementwise_sub(raised, offset) -> delicate; elementwise_add(plain, delicate) -> y; output y");
    give_random_weights(program, 1);
    return program;
}

static pt_named_tensors offset_inputs(const pt_program *program, uint64_t seed) {
    pt_named_tensors inputs = random_inputs(program, seed);
    set_input(&inputs, program, "offset", VALUES(500));
    return inputs;
}

static double error_on_unseen_input(pt_arena *arena, pt_program *program) {
    pt_program *original = two_branches(arena);
    pt_named_tensors inputs = offset_inputs(original, 99);
    return relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL));
}

static const char *offset_sample(pt_arena *arena) {
    return save_sample(make_test_folder(arena), "0.npz", offset_inputs(two_branches(arena), 2));
}

static void each_kind_of_tolerance_keeps_only_what_harms(void **state) {
    static const char *const limits[] = {"tolerance=1e-3", "max-abs-error=0.01", "min-cosine=0.999999"};
    pt_program *program = two_branches(*state);
    amp(program, "tolerance=none", offset_sample(*state));
    assert_true(error_on_unseen_input(*state, program) > 1e-2);
    for (size_t i = 0; i < PT_COUNT(limits); i++) {
        const char *report = amp(program = two_branches(*state), limits[i], offset_sample(*state));
        assert_contains(report, "2 of 2 products");
        assert_contains(report, "within the tolerance after 2 trials");
        assert_int_equal(dtype_of(program, "raised"), PT_FP32);
        assert_true(error_on_unseen_input(*state, program) < 1e-3);
    }
}

static void an_index_is_traced_to_the_scores_behind_it(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[1, 4]; weight w: fp32[4, 2]; matmul_v2(x, w) -> scores\n"
                                                "arg_max(scores) -> best {axis=1}; output best");
    give_weight(program, "w", VALUES(1, 1.0001, 1, 1, 1, 1, 1, 1));
    const char *report =
        amp(program, "tolerance=0.5", save_sample(make_test_folder(*state), "0.npz", row_of(program, 1)));
    assert_null(strstr(report, "no backward pass"));
    assert_true(element_at(run_program(program, row_of(program, 1), NULL), 0) == 1);
}

static const char *storing_target(pt_arena *arena) {
    return put_file(make_test_folder(arena), "stores.json", BYTES("{\"progtool_backend\": 1, \"only_stores\": true}"));
}

static void storage_alone_can_be_held_to_a_tolerance(void **state) {
    pt_program *program = two_branches(*state);
    amp(program, pt_format(*state, "target=\"%s\",tolerance=1.6e-4", storing_target(*state)), offset_sample(*state));
    assert_int_not_equal(dtype_of(program, "u"), dtype_of(program, "v"));
}

static void a_large_weight_stays_low_though_its_reader_cannot(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[?, 4]; weight w: fp32[4, 16384]; matmul_v2(x, w) -> y; output y");
    give_weight(program, "w", VALUES(100));
    amp(program, "tolerance=1e-3", save_sample(make_test_folder(*state), "0.npz", row_of(program, 1000)));
    assert_int_equal(dtype_of(program, "w"), PT_FP16);
    assert_true(element_at(run_program(program, row_of(program, 1000), NULL), 0) == 4e5);
}

static void a_tolerance_that_cannot_be_met_changes_nothing(void **state) {
    pt_error error;
    pt_program *program = two_branches(*state);
    assert_refused(try_amp(program, "tolerance=1e-3,low=raised", offset_sample(*state), &error), error,
                   "y: relative error");
    assert_int_equal(error.status, PT_FAILED);
    assert_string_equal(program_text(program), program_text(two_branches(*state)));
}

static void a_saved_plan_gives_the_same_program_without_samples(void **state) {
    const char *path = path_in(make_test_folder(*state), "plan.json");
    pt_program *measured = two_branches(*state), *repeated = two_branches(*state);
    amp(measured, pt_format(*state, "dtype=bf16,tolerance=1e-2,store-low=u,save-plan=\"%s\"", path),
        offset_sample(*state));
    assert_contains(apply_passes(repeated, pt_format(*state, "amp{policy=\"%s\"}", path)), "kept on request");
    assert_string_equal(program_text(repeated), program_text(measured));
}

static void a_second_run_changes_nothing(void **state) {
    const char *plan = path_in(make_test_folder(*state), "plan.json"), *sample = offset_sample(*state);
    const char *pipelines[] = {
        pt_format(*state, "amp{dtype=bf16,tolerance=3e-3,samples=\"%s\",save-plan=\"%s\"}", sample, plan),
        pt_format(*state, "amp{tolerance=3e-4,samples=\"%s\"}", sample),
        pt_format(*state, "amp{tolerance=1.6e-4,target=\"%s\",samples=\"%s\"}", storing_target(*state), sample),
        pt_format(*state, "amp{policy=\"%s\"}", plan), "amp{samples=none,keep=u,store-low=u,keep=y}"};
    for (size_t i = PT_COUNT(pipelines) + 1; i-- > 0;) {
        const char *pipeline = pipelines[i % PT_COUNT(pipelines)]; /* the first also comes first, for its plan */
        pt_program *program = two_branches(*state);
        apply_passes(program, pipeline);
        const char *once = program_text(program);
        assert_string_not_equal(once, program_text(two_branches(*state)));
        apply_passes(program, pipeline);
        assert_string_equal(program_text(program), once);
    }
}

static void samples_choose_the_loss_scale_and_check_the_gradients(void **state) {
    static const char text[] = "input x: fp32[1, 4]; input gain: fp32[1]; weight w: fp32[4, 1]; matmul_v2(x, w) -> y\n"
                               "elementwise_mul(y, gain) -> weighted; mean(weighted) -> loss; output loss";
    pt_program *program = parse_program(*state, text);
    give_weight(program, "w", VALUES(1));
    apply_passes(program, "grad{loss=loss,optimizer=sgd}");
    pt_program *unscaled = pt_program_clone(*state, program);
    pt_named_tensors inputs = row_of(program, 3);
    set_input(&inputs, program, "gain", VALUES(1e-8));
    const char *sample = save_sample(make_test_folder(*state), "0.npz", inputs);
    assert_contains(amp(unscaled, "loss-scale=none,tolerance=none", sample), "all gradients: relative error 1.0e+00");
    assert_contains(amp(program, "tolerance=2e-3", sample), "1 of 1 products");
    float scale;
    pt_weight_read(find_var(program, "loss_scaling_0")->weight, 0, 1, &scale);
    assert_true(scale == 0x1p38F); /* the largest gradient in fp16 is 3e-8, and 16376 / 3e-8 is below 2^39 */
}

static void bad_samples_and_limits_are_refused(void **state) {
    pt_error error;
    test_folder folder = make_test_folder(*state);
    pt_program *program = two_branches(*state);
    assert_refused(try_amp(program, "dtype=fp16", folder.path, &error), error, "holds no .npz file");
    const char *partial = save_sample(folder, "0.npz", (pt_named_tensors){random_inputs(program, 1).at, 1, 1});
    assert_refused(try_amp(program, "dtype=fp16", partial, &error), error, "0.npz: the input \"offset\"");
    assert_refused(try_amp(program, "tolerance=0", partial, &error), error, "should be above 0");
    assert_refused(try_amp(program, "min-top1=95", partial, &error), error, "at most 1");
    assert_refused(try_passes(program, "amp{tolerance=0.1,samples=none}", &error), error, "needs samples");
    assert_int_equal(error.status, PT_MISUSED);
}

/* The two inputs differ by less than a step of fp16, so the product loses all its digits. */
static void a_large_error_starts_a_search_unless_the_user_decides(void **state) {
    static const struct {
        const char *options, *says;
        pt_dtype dtype;
    } rows[] = {{"dtype=fp16", "within the default tolerance of 0.01", PT_FP32},
                {"tolerance=none", "h: relative error 1.0e+00", PT_FP16},
                {"low=matmul_v2", "above the default tolerance, because of what was forced low", PT_FP16}};
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program =
            parse_program(*state, "input x: fp32[1, 2]; weight w: fp32[2, 3]; matmul_v2(x, w) -> h; output h");
        give_weight(program, "w", VALUES(1, 1, 1, -1, -1, -1));
        pt_named_tensors inputs = NO_INPUTS;
        set_input(&inputs, program, "x", VALUES(1.5 + 0x1p-13, 1.5));
        const char *report = amp(program, rows[i].options, save_sample(make_test_folder(*state), "x.npz", inputs));
        assert_contains(report, rows[i].says);
        assert_contains(report, rows[i].dtype == PT_FP16 ? "1 of 1 products" : "0 of 1 products");
    }
}

static void samples_that_show_nothing_are_refused_by_name(void **state) {
    static const double values[] = {NAN, 0};
    pt_error error;
    pt_program *program = three_layers(*state, 1, 1);
    for (size_t i = 0; i < PT_COUNT(values); i++) {
        const char *path = save_sample(make_test_folder(*state), "blank.npz", row_of(program, values[i]));
        assert_refused(try_amp(program, "dtype=fp16", path, &error), error, "blank.npz: this sample shows nothing");
    }
    pt_named_tensors empty = row_of(program, 1);
    empty.at[0].value.shape.dims[0] = 0;
    assert_refused(try_amp(program, "dtype=fp16", save_sample(make_test_folder(*state), "0.npz", empty), &error), error,
                   "an empty batch");
}

static void a_saved_plan_can_name_any_file_as_its_target(void **state) {
    test_folder folder = make_test_folder(*state);
    const char *backend = path_in(folder, "a\\b.json"), *plan = path_in(folder, "plan.json");
    static const char text[] = "{\"progtool_backend\": 1}";
    pt_error error;
    assert_done(pt_file_write(*state, backend, (pt_bytes){(const uint8_t *)text, strlen(text)}, &error), error);
    pt_program *first = three_layers(*state, 1, 1), *second = three_layers(*state, 1, 1);
    amp(first, pt_format(*state, "target=\"%s\",save-plan=\"%s\"", backend, plan), "none");
    apply_passes(second, pt_format(*state, "amp{policy=\"%s\"}", plan));
    assert_string_equal(program_text(second), program_text(first));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_choice_that_holds_by_luck_is_not_trusted),
        TEST(after_a_flip_nothing_before_a_choice_is_low),
        TEST(any_sample_of_a_folder_can_show_an_overflow),
        TEST(what_underflows_stays_in_fp32_but_not_in_bf16),
        TEST(the_probe_tries_the_ends_of_a_table),
        TEST(a_probe_that_cannot_run_says_why_and_a_shape_helps),
        TEST(a_result_that_is_not_finite_is_mended),
        TEST(each_kind_of_tolerance_keeps_only_what_harms),
        TEST(an_index_is_traced_to_the_scores_behind_it),
        TEST(storage_alone_can_be_held_to_a_tolerance),
        TEST(a_large_weight_stays_low_though_its_reader_cannot),
        TEST(a_tolerance_that_cannot_be_met_changes_nothing),
        TEST(a_saved_plan_gives_the_same_program_without_samples),
        TEST(a_second_run_changes_nothing),
        TEST(samples_choose_the_loss_scale_and_check_the_gradients),
        TEST(bad_samples_and_limits_are_refused),
        TEST(a_large_error_starts_a_search_unless_the_user_decides),
        TEST(samples_that_show_nothing_are_refused_by_name),
        TEST(a_saved_plan_can_name_any_file_as_its_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
