/* Quantization: what is stored, how close it comes on unseen input, and what the search and the user decide. */
#include "base/rng.h"
#include "base/text.h"
#include "io/npz.h"
#include "ir/weight.h"
#include "support/folder.h"
#include "support/programs.h"

#include <math.h>

#define TWO_LAYERS                                                                                  \
    "input x: fp32[24, 64]; weight u: fp32[64, 96]; weight v: fp32[96, 40]; matmul_v2(x, u) -> a\n" \
    "relu(a) -> h; matmul_v2(h, v) -> y; output y"
#define CONVOLUTIONS                                                                                            \
    "input x: fp32[2, 32, 6, 6]; weight f: fp32[8, 32, 3, 3]; weight b: fp32[8]; weight g: fp32[40, 8, 1, 1]\n" \
    "conv2d(x, f) -> c {paddings=[1, 1]}; elementwise_add(c, b) -> d {axis=1}; relu(d) -> h\n"                  \
    "conv2d(h, g) -> e; scale(e) -> y {scale=2.0}; output y"

static pt_program *random_program(pt_arena *arena, const char *text) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    return program;
}

/* Random inputs around `offset`. Far from zero, their elements rise and fall together, as those of real layers do. */
static pt_named_tensors inputs_around(const pt_program *program, double offset, uint64_t seed) {
    pt_named_tensors inputs = random_inputs(program, seed);
    pt_tensor *first = &inputs.at[0].value;
    for (int64_t i = 0; first->dtype == PT_FP32 && i < pt_tensor_count(first); i++)
        ((float *)first->data)[i] += (float)offset;
    return inputs;
}

/* The option that names a new folder of them. */
static const char *samples_around(const pt_program *program, double offset, int count) {
    test_folder folder = make_test_folder(program->arena);
    pt_error error;
    for (int i = 0; i < count; i++) {
        pt_named_tensors inputs = inputs_around(program, offset, 10 + (uint64_t)i);
        const char *path = path_in(folder, pt_format(folder.arena, "%d.npz", i));
        assert_done(pt_npz_save(folder.arena, path, inputs.at, inputs.count, &error), error);
    }
    return pt_format(folder.arena, "samples=\"%s\"", path_in(folder, "."));
}

static pt_program *quantized(pt_program *original, const char *options, const char *samples) {
    pt_program *program = pt_program_clone(original->arena, original);
    apply_passes(program, pt_format(original->arena, "quantize{%s,%s}", options, samples));
    return program;
}

static double unseen_error(pt_program *program, pt_program *original, double offset) {
    pt_named_tensors inputs = inputs_around(original, offset, 99);
    return relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL));
}

static pt_dtype dtype_of(const pt_program *program, const char *name) {
    return find_var(program, name)->dtype;
}

static float *elements_of(const pt_program *program, const char *name) {
    const pt_weight *weight = find_var(program, name)->weight;
    float *elements = PT_ARRAY(program->arena, float, pt_shape_count(&weight->shape));
    pt_weight_read(weight, 0, pt_shape_count(&weight->shape), elements);
    return elements;
}

/* Weights are uniform from -1 to 1, so L levels leave a relative error of about 1 / L. */
static void each_kind_of_layer_has_the_error_of_its_bits(void **state) {
    static const char *const programs[] = {
        "input x: fp32[9, 64]; weight w: fp32[64, 37]; matmul_v2(x, w) -> y; output y",
        "input x: fp32[9, 64]; weight w: fp32[37, 64]; matmul_v2(x, w) -> y {trans_y=true}; output y",
        "input x: fp32[9, 2, 32]; weight w: fp32[64, 37]; mul(x, w) -> y; output y",
        "input x: fp32[9, 64]; weight w: fp32[64, 37]; fc(x, w) -> y; output y",
        "input x: fp32[2, 32, 5, 4]; weight w: fp32[37, 32, 3, 2]; conv2d(x, w) -> y; output y",
        "input x: fp32[2, 5, 4, 32]; weight w: fp32[37, 32, 3, 2]; conv2d(x, w) -> y {data_format=\"NHWC\"}; output y",
        "input i: int64[9]; weight w: fp32[37, 256]; lookup_table_v2(w, i) -> y; output y",
    };
    for (size_t i = 0; i < PT_COUNT(programs); i++) {
        pt_program *original = random_program(*state, programs[i]);
        const char *samples[] = {"samples=none", samples_around(original, 0, 4)};
        uint64_t bytes = pt_weight_bytes(find_var(original, "w")->weight);
        for (int way = 0; way < 6; way++) {
            static const char *const options[] = {"scheme=w8", "int8g=w", "scheme=w4"};
            int bits = way % 3 == 2 ? 4 : 8;
            pt_program *program = quantized(original, options[way % 3], samples[way / 3]);
            double error = unseen_error(program, original, 0) * (1 << bits);
            assert_int_equal(pt_weight_bytes(find_var(program, "w")->weight), bytes * (uint64_t)bits / 32);
            if (error < 0.6 || error > 1.4)
                fail_msg("program %zu, way %d has %g times the error of its bits", i, way, error);
        }
    }
}

/* Each column is on a grid of its own, and one is all zeros. */
static void values_that_levels_can_hold_come_back_exactly(void **state) {
    enum { DEPTH = 64, COLUMNS = 5 };
    for (int most = 7; most <= 127; most += 120) {
        pt_program *original = parse_program(*state, "input x: fp32[1, 64]; weight w: fp32[64, 5]\n"
                                                     "matmul_v2(x, w) -> y; output y");
        double values[DEPTH * COLUMNS];
        pt_rng rng = {3};
        for (int i = 0; i < DEPTH * COLUMNS; i++) {
            int64_t level = i / COLUMNS % 32 ? pt_rng_below(&rng, 2 * most + 1) - most : most;
            values[i] = i % COLUMNS ? ldexp((double)level, 3 * (i % COLUMNS) - 12) : 0;
        }
        give_weight(original, "w", (pt_floats){values, PT_COUNT(values)});
        pt_program *program = quantized(original, most == 7 ? "scheme=w4" : "scheme=w8", "samples=none");
        const pt_tensor *restored = run_program(program, random_inputs(program, 1), "w.cast_fp32");
        for (int i = 0; i < DEPTH * COLUMNS; i++)
            assert_true(element_at(restored, i) == values[i]);
    }
}

/* Around 5, an input's mean square is 76 times its variance. Errors that sum to zero in a channel miss the mean. */
static void rounding_makes_up_for_its_errors_on_unseen_input(void **state) {
    static const char *const programs[] = {
        "input x: fp32[24, 128]; weight w: fp32[128, 70]; matmul_v2(x, w) -> y; output y",
        "input x: fp32[24, 128]; weight w: fp32[70, 128]; matmul_v2(x, w) -> y {trans_y=true}; output y",
        "input x: fp32[1, 32, 12, 12]; weight w: fp32[70, 32, 2, 2]; conv2d(x, w) -> y; output y",
    };
    for (size_t i = 0; i < 2 * PT_COUNT(programs); i++) {
        pt_program *original = random_program(*state, programs[i / 2]);
        const char *scheme = i % 2 ? "scheme=w4" : "scheme=w8";
        double plain = unseen_error(quantized(original, scheme, "samples=none"), original, 5);
        double fitted = unseen_error(quantized(original, scheme, samples_around(original, 5, 2)), original, 5);
        double alone = unseen_error(quantized(original, scheme, samples_around(original, 5, 1)), original, 5);
        if (fitted > plain / 3 || alone != plain)
            fail_msg("case %zu has an error of %g, with one sample of %g, and with none of %g", i, fitted, alone,
                     plain);
    }
}

/* The branch through `faint` counts a thousandth as much. */
static void each_weight_gets_the_smallest_format_that_the_limit_allows(void **state) {
    static const struct {
        double tolerance;
        pt_dtype loud, faint;
    } rows[] = {{0.2, PT_UINT8, PT_UINT8},
                {1e-2, PT_INT8, PT_UINT8},
                {1e-3, PT_INT16, PT_UINT8},
                {3e-5, PT_INT16, PT_INT8},
                {1e-9, PT_FP32, PT_FP32}};
    pt_program *original = random_program(*state, "input x: fp32[24, 64]; weight loud: fp32[64, 64]\n"
                                                  "weight faint: fp32[64, 64]; matmul_v2(x, loud) -> a\n"
                                                  "matmul_v2(x, faint) -> b; scale(b) -> c {scale=1e-3}\n"
                                                  "elementwise_add(a, c) -> y; output y");
    const char *samples = samples_around(original, 0, 4);
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program =
            quantized(original, pt_format(*state, "scheme=w4,tolerance=%g", rows[i].tolerance), samples);
        assert_int_equal(dtype_of(program, "loud"), rows[i].loud);
        assert_int_equal(dtype_of(program, "faint"), rows[i].faint);
        assert_true(unseen_error(program, original, 0) <= rows[i].tolerance);
    }
}

/* One huge element meets an input that is always zero, and leaves its channel's other elements no levels. */
static void the_default_limit_holds_without_samples(void **state) {
    pt_program *original =
        random_program(*state, "input x: fp32[8, 63]; weight w: fp32[64, 8]\n"
                               "pad(x) -> p {paddings=[0, 0, 1, 0]}; matmul_v2(p, w) -> y; output y");
    double values[64 * 8];
    const float *elements = elements_of(original, "w");
    for (size_t i = 0; i < PT_COUNT(values); i++)
        values[i] = i < 8 ? 200 : elements[i];
    give_weight(original, "w", (pt_floats){values, PT_COUNT(values)});
    assert_true(unseen_error(quantized(original, "scheme=w8", "samples=none"), original, 0) > 0.3);
    pt_program *program = quantized(original, "scheme=w8", "target=paddle-cpu");
    assert_int_equal(dtype_of(program, "w"), PT_INT16);
    assert_true(unseen_error(program, original, 0) < 3e-2);
}

static void a_tied_table_is_stored_once(void **state) {
    pt_program *original = random_program(*state, "input i: int64[9]; weight table: fp32[50, 64]\n"
                                                  "lookup_table_v2(table, i) -> e; tanh(e) -> h\n"
                                                  "matmul_v2(h, table) -> y {trans_y=true}; output y");
    pt_program *program = quantized(original, "scheme=w8a8", samples_around(original, 0, 2));
    assert_contains(program_text(program), "weight table: int8[50, 64]");
    assert_contains(program_text(program), "weight table.scale: fp32[50, 1]");
    assert_int_equal(count_ops(program, "cast"), 1);
    assert_true(unseen_error(program, original, 0) < 1e-2);
}

static void what_cannot_take_a_format_takes_a_larger_one(void **state) {
    pt_program *original = random_program(*state, "input x: fp32[4, 33]; weight odd: fp32[33, 32]\n"
                                                  "weight small: fp32[32, 2]; matmul_v2(x, odd) -> a\n"
                                                  "matmul_v2(a, small) -> y; output y");
    pt_program *program = quantized(original, "scheme=w4", "samples=none");
    assert_int_equal(dtype_of(program, "odd"), PT_INT8);
    assert_int_equal(dtype_of(program, "small"), PT_FP32);
    program = quantized(original, "scheme=w4,int4=*", "samples=none");
    assert_int_equal(dtype_of(program, "odd"), PT_INT8);
    assert_int_equal(dtype_of(program, "small"), PT_UINT8);
}

static void a_weight_that_is_not_finite_stays(void **state) {
    pt_program *original = parse_program(*state, "input x: fp32[16, 32]; weight mask: fp32[16, 32]\n"
                                                 "elementwise_add(x, mask) -> a; softmax(a) -> y; output y");
    double values[16 * 32];
    for (size_t i = 0; i < PT_COUNT(values); i++)
        values[i] = i % 3 ? 0.5 : -INFINITY;
    give_weight(original, "mask", (pt_floats){values, PT_COUNT(values)});
    assert_int_equal(dtype_of(quantized(original, "scheme=w8", "samples=none"), "mask"), PT_FP32);
}

static void the_user_decides(void **state) {
    pt_program *original = random_program(*state, TWO_LAYERS);
    const char *samples = samples_around(original, 0, 2);
    pt_program *program = quantized(original, "keep=a,int4=v", "samples=none");
    assert_int_equal(dtype_of(program, "u"), PT_FP32);
    assert_int_equal(dtype_of(program, "v"), PT_UINT8);
    program = quantized(original, "fp32=*,int16=v", samples);
    assert_int_equal(dtype_of(program, "u"), PT_FP32);
    assert_int_equal(dtype_of(program, "v"), PT_INT16);
    program = quantized(original, "scheme=w8a8,float-inputs=v", samples);
    assert_int_equal(count_ops(program, "quantize_linear"), 1);
    assert_int_equal(dtype_of(program, "v"), PT_INT8);

    pt_error error;
    assert_refused(try_passes(original, pt_format(*state, "quantize{int4=v,tolerance=1e-2,%s}", samples), &error),
                   error, "the tolerance cannot be met");
    assert_int_equal(dtype_of(original, "u"), PT_FP32);
    assert_contains(apply_passes(original, pt_format(*state, "quantize{int4=v,%s}", samples)),
                    "the error is above the default tolerance");
}

/* What a layer reads lies on a grid of 256 levels. With a zero point, a ReLU's result uses all of them. */
static void activations_are_rounded_as_the_target_takes_them(void **state) {
    pt_program *original = random_program(*state, CONVOLUTIONS);
    const char *samples = samples_around(original, 0, 8);
    for (int is_onnx = 0; is_onnx < 2; is_onnx++) {
        pt_program *program = quantized(original, is_onnx ? "scheme=w8a8,target=onnxruntime" : "scheme=w8a8", samples);
        assert_int_equal(count_ops(program, "quantize_linear"), is_onnx ? 3 : 2);
        assert_int_equal(count_ops(program, "dequantize_linear"), is_onnx ? 5 : 4);
        const pt_tensor *levels = run_program(program, inputs_around(original, 0, 7), "h.quantized");
        double most = 0;
        for (int64_t i = 0; i < pt_tensor_count(levels); i++)
            most = fmax(most, element_at(levels, i));
        assert_in_range((int)most, is_onnx ? 160 : 80, is_onnx ? 255 : 127);
        assert_true(unseen_error(program, original, 0) < 5e-2);
    }
}

/* Only the second of two samples reaches 9. */
static void a_range_covers_every_sample(void **state) {
    pt_program *original = random_program(*state, CONVOLUTIONS);
    test_folder folder = make_test_folder(*state);
    pt_error error;
    for (int i = 0; i < 2; i++) {
        pt_named_tensors inputs = inputs_around(original, 8 * i, 10);
        assert_done(pt_npz_save(*state, path_in(folder, pt_format(*state, "%d.npz", i)), inputs.at, 1, &error), error);
    }
    pt_program *program =
        quantized(original, "scheme=w8a8,tolerance=none", pt_format(*state, "samples=\"%s\"", path_in(folder, ".")));
    assert_float_equal(elements_of(program, "x.scale")[0], 9, 0.01);
}

/* An outlier that the weight ignores takes the whole range of `spiked`. */
static pt_program *with_an_outlier(pt_arena *arena, bool is_transposed) {
    pt_program *program = random_program(
        arena, pt_format(arena,
                         "input x: fp32[24, 64]; weight u: fp32[64, 63]; weight v: fp32[64, 64]; matmul_v2(x, u) -> a\n"
                         "pad(a) -> spiked {paddings=[0, 0, 1, 0], pad_value=500.0}\n"
                         "matmul_v2(spiked, v) -> y {trans_y=%s}; output y",
                         is_transposed ? "true" : "false"));
    double values[64 * 64];
    const float *elements = elements_of(program, "v");
    for (size_t i = 0; i < PT_COUNT(values); i++)
        values[i] = (is_transposed ? i % 64 : i / 64) == 0 ? 0 : elements[i];
    give_weight(program, "v", (pt_floats){values, PT_COUNT(values)});
    return program;
}

/* One sample is too few to smooth by. */
static void an_input_with_outliers_stays_in_fp32(void **state) {
    pt_program *original = with_an_outlier(*state, false);
    pt_program *program = quantized(original, "scheme=w8a8", samples_around(original, 0, 1));
    assert_contains(program_text(program), "x.quantized");
    assert_int_equal(count_ops(program, "quantize_linear"), 1);
    assert_int_equal(dtype_of(program, "v"), PT_INT8);
    assert_true(unseen_error(program, original, 0) < 2e-2);
}

/* Unsmoothed, a step of 4 would leave an error of 0.4 in elements whose spread is 2.7. */
static void an_outlier_moves_into_the_weight(void **state) {
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        pt_program *original = with_an_outlier(*state, is_transposed);
        pt_program *program = quantized(original, "scheme=w8a8", samples_around(original, 0, 4));
        assert_contains(program_text(program), "spiked.smoothed.quantized");
        assert_null(strstr(program_text(program), "x.smoothed"));
        assert_true(unseen_error(program, original, 0) < 0.1);
    }
}

static void a_saved_plan_repeats_the_result_and_a_second_run_keeps_it(void **state) {
    static const char *const options[] = {"scheme=w4,tolerance=0.08", "scheme=w8a8,tolerance=8e-3", "keep=u"};
    pt_program *original = random_program(*state, TWO_LAYERS);
    const char *samples = samples_around(original, 0, 4), *plan = path_in(make_test_folder(*state), "plan.json");
    for (size_t i = 0; i < PT_COUNT(options); i++) {
        pt_program *first = quantized(original, pt_format(*state, "%s,save-plan=\"%s\"", options[i], plan), samples);
        pt_program *again = pt_program_clone(*state, original);
        apply_passes(again, pt_format(*state, "quantize{policy=\"%s\"}", plan));
        assert_string_equal(program_text(again), program_text(first));
        assert_true(unseen_error(again, first, 0) == 0);
        assert_contains(apply_passes(again, "quantize"), "quantized already");
        assert_string_equal(program_text(again), program_text(first));
    }
    pt_error error;
    assert_refused(try_passes(original, pt_format(*state, "amp{policy=\"%s\"}", plan), &error), error, "\"scheme\"");
}

static void what_cannot_be_done_is_refused(void **state) {
    pt_error error;
    pt_program *program = random_program(*state, TWO_LAYERS);
    assert_refused(try_passes(program, "quantize{scheme=w8a8}", &error), error, "needs samples");
    assert_refused(try_passes(program, "quantize{scheme=w2}", &error), error, "w8|w4|w8a8");
    assert_refused(try_passes(program, "quantize{int8=x}", &error), error, "matches no constant fp32 weight");
    assert_refused(try_passes(parse_program(*state, TWO_LAYERS), "quantize", &error), error, "without its weights");
    program = random_program(*state, "input x: fp32[4]; weight w: fp32[4]; dot(x, w) -> y; output y");
    apply_passes(program, "grad{loss=y}");
    assert_refused(try_passes(program, "quantize", &error), error, "has a backward pass");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_kind_of_layer_has_the_error_of_its_bits),
        TEST(values_that_levels_can_hold_come_back_exactly),
        TEST(rounding_makes_up_for_its_errors_on_unseen_input),
        TEST(each_weight_gets_the_smallest_format_that_the_limit_allows),
        TEST(the_default_limit_holds_without_samples),
        TEST(a_tied_table_is_stored_once),
        TEST(what_cannot_take_a_format_takes_a_larger_one),
        TEST(a_weight_that_is_not_finite_stays),
        TEST(the_user_decides),
        TEST(activations_are_rounded_as_the_target_takes_them),
        TEST(a_range_covers_every_sample),
        TEST(an_input_with_outliers_stays_in_fp32),
        TEST(an_outlier_moves_into_the_weight),
        TEST(a_saved_plan_repeats_the_result_and_a_second_run_keeps_it),
        TEST(what_cannot_be_done_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
