/* Kernels read a weight that ops decode from its small form. The reference is the plain program, whose weight is what
 * those ops give when it is fetched. */
#include "base/text.h"
#include "interp/session.h"
#include "ir/weight.h"
#include "kernels/blocked.h"
#include "support/programs.h"

#include <math.h>

static const char *const codings[] = {
    "quantize{int8=w,tolerance=none,samples=none}",   "quantize{int8g=w,tolerance=none,samples=none}",
    "quantize{int16=w,tolerance=none,samples=none}",  "quantize{int4=w,scheme=w4,tolerance=none,samples=none}",
    "amp{target=paddle-cpu,dtype=fp16,samples=none}", "amp{target=paddle-cpu,dtype=bf16,samples=none}"};

static pt_program *coded_copy(pt_program *plain, const char *pipeline) {
    pt_program *coded = pt_program_clone(plain->arena, plain);
    apply_passes(coded, pipeline);
    assert_int_not_equal(find_var(coded, "w")->dtype, PT_FP32);
    return coded;
}

static void check_coded(pt_arena *arena, const char *text, const char *pipeline) {
    pt_program *plain = parse_program(arena, text);
    give_random_weights(plain, 1);
    pt_program *coded = coded_copy(plain, pipeline);
    const pt_named_tensors inputs = random_inputs(plain, 2);
    find_var(plain, "w")->weight = pt_weight_new(plain, run_program(coded, inputs, "w.cast_fp32"));
    const pt_tensor *got = run_program(coded, inputs, NULL), *expected = run_program(plain, inputs, NULL);
    assert_memory_equal(got->data, expected->data, pt_tensor_bytes(expected));
}

static void products_of_any_rows_give_the_bits_of_the_decoded_weight(void **state) {
    static const int rows[] = {1, 2, 3, 4, 5, 19};
    for (size_t i = 0; i < PT_COUNT(codings) * PT_COUNT(rows) * 2; i++) {
        const bool is_transposed = i % 2;
        check_coded(*state,
                    pt_format(*state,
                              "input x: fp32[%d, 288]; weight w: fp32[%s]; matmul_v2(x, w) -> y {trans_y=%s}; output y",
                              rows[i / 2 % PT_COUNT(rows)], is_transposed ? "83, 288" : "288, 83",
                              is_transposed ? "true" : "false"),
                    codings[i / 2 / PT_COUNT(rows)]);
    }
}

static void other_readers_get_the_decoded_weight(void **state) {
    static const char *const programs[] = {
        "input x: fp32[2, 32, 9, 9]; weight w: fp32[24, 32, 3, 3]; conv2d(x, w) -> y; output y",
        "input x: fp32[2, 32, 9, 9]; weight w: fp32[32, 1, 3, 3]; depthwise_conv2d(x, w) -> y {groups=32}; output y",
        "input x: fp32[2, 32, 4, 4]; weight w: fp32[32, 8, 2, 2]; conv2d_transpose(x, w) -> y; output y",
        "input x: fp32[3, 64]; weight w: fp32[64, 5]; matmul_v2(x, w) -> y; output y",
        ("input x: int64[7]; weight w: fp32[50, 64]; lookup_table_v2(w, x) -> e\n"
         "matmul_v2(e, w) -> y {trans_y=true}; output y")};
    for (size_t i = 0; i < PT_COUNT(codings) * PT_COUNT(programs); i++)
        check_coded(*state, programs[i % PT_COUNT(programs)], codings[i / PT_COUNT(programs)]);
}

static void a_run_never_holds_the_decoded_weight(void **state) {
    if (!pt_blocks_are_fast())
        skip();
    for (size_t i = 0; i < PT_COUNT(codings); i++) {
        pt_program *plain =
            parse_program(*state, "input x: fp32[1, 256]; weight w: fp32[256, 256]; matmul_v2(x, w) -> y; output y");
        give_random_weights(plain, 1);
        pt_error error;
        pt_profile profile = {.arena = *state};
        pt_named_tensors inputs = random_inputs(plain, 2), outputs;
        pt_session *session = pt_session_new(*state, coded_copy(plain, codings[i]), &error);
        assert_done(pt_session_run(session, &(pt_run_request){inputs.at, 1, .profile = &profile}, &outputs, &error),
                    error);
        assert_in_range(profile.live_bytes, 1, 256 * 256 / 2);
    }
}

static void scales_that_are_fed_count(void **state) {
    pt_program *plain =
        parse_program(*state, "input x: fp32[1, 32]; weight w: fp32[32, 16]; matmul_v2(x, w) -> y; output y");
    give_weight(plain, "w", VALUES(3));
    pt_program *coded = coded_copy(plain, codings[0]);
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, coded, "x", VALUES(1));
    assert_float_equal(element_at(run_program(coded, inputs, NULL), 0), 32 * 3, 1e-4);
    set_input(&inputs, coded, "w.scale", VALUES(2));
    assert_true(fabs(element_at(run_program(coded, inputs, NULL), 0)) == 32 * 2 * INT8_MAX);
}

/* With these scales a step is 1 for the activation and 1 / 4 for the weight, so the plain program is exact. */
static pt_program *layer_of_levels(pt_arena *arena, const char *x, const char *w, int axis, const char *layer,
                                   int lowest, bool has_integers) {
    pt_program *program = parse_program(
        arena,
        pt_format(arena,
                  "input x: fp32[%s]; weight w: %s[%s]; weight s: fp32[1]; weight t: fp32[21]; weight z: fp32[1]\n"
                  "scale(x) -> a {scale=300.0}; clip(a) -> c {min=%d.0, max=%d.0}\n"
                  "quantize_linear(c, s, z) -> q {quant_axis=-1, bit_length=9}\n"
                  "dequantize_linear(q, s, z) -> d {quant_axis=-1, bit_length=9}\n"
                  "dequantize_linear(w, t, z) -> v {quant_axis=%d}; %s; relu(p) -> y; output y",
                  x, has_integers ? "int8" : "fp32", w, lowest, lowest + 255, axis, layer));
    const pt_shape shape = pt_var_shape(find_var(program, "w"));
    double *levels = PT_ARRAY(arena, double, pt_shape_count(&shape));
    pt_rng rng = {3};
    for (int64_t i = 0; i < pt_shape_count(&shape); i++)
        levels[i] = (double)pt_rng_below(&rng, 256) - 128;
    give_weight(program, "w", (pt_floats){levels, (size_t)pt_shape_count(&shape)});
    give_weight(program, "s", VALUES(255));
    give_weight(program, "t", VALUES(127.0 / 4));
    give_weight(program, "z", VALUES(0));
    return program;
}

static void layers_of_levels_give_exact_sums(void **state) {
    static const struct {
        const char *x, *w;
        int axis;
        const char *layer;
    } layers[] = {{"13, 67", "67, 21", 1, "matmul_v2(d, v) -> p"},
                  {"2, 3, 1100", "21, 1100", 0, "matmul_v2(d, v) -> p {trans_y=true}"},
                  {"2, 3, 9, 8", "21, 3, 3, 3", 0, "conv2d(d, v) -> p {paddings=[1, 2], strides=[2, 1]}"},
                  {"2, 9, 8, 40", "21, 40, 3, 1", 0, "conv2d(d, v) -> p {paddings=[1, 0], data_format=NHWC}"}};
    static const int lowest[] = {-128, 0, -30, -255};
    for (size_t i = 0; i < PT_COUNT(layers) * PT_COUNT(lowest); i++) {
        const pt_tensor *results[2];
        for (int has_integers = 0; has_integers < 2; has_integers++) {
            const size_t at = i % PT_COUNT(layers);
            pt_program *program = layer_of_levels(*state, layers[at].x, layers[at].w, layers[at].axis, layers[at].layer,
                                                  lowest[i / PT_COUNT(layers)], has_integers);
            results[has_integers] = run_program(program, random_inputs(program, 2), NULL);
        }
        assert_true(relative_error(results[1], results[0]) == 0);
    }
}

/* In fp32, partial sums of more than 2^24 lose their last bits. */
static void a_long_sum_of_levels_is_one_of_integers(void **state) {
    enum { DEPTH = 4096 };
    if (!pt_blocks_are_fast())
        skip();
    pt_program *program =
        layer_of_levels(*state, "1, 4096", "21, 4096", 0, "matmul_v2(d, v) -> p {trans_y=true}", 0, true);
    double *levels = PT_ARRAY(*state, double, (size_t)21 * DEPTH), sum = 0;
    pt_rng rng = {1};
    for (int i = 0; i < 21 * DEPTH; i++)
        levels[i] = (i % DEPTH < DEPTH / 2 ? 1 : -1) * (double)(124 + pt_rng_below(&rng, 4));
    give_weight(program, "w", (pt_floats){levels, (size_t)21 * DEPTH});
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(1));
    const pt_tensor *got = run_program(program, inputs, "p");
    for (int i = 0; i < 21 * DEPTH; i++) {
        sum = (i % DEPTH ? sum : 0) + 255 * levels[i] / 4;
        assert_true((i + 1) % DEPTH || element_at(got, i / DEPTH) == sum);
    }
}

static void nan_passes_through_a_layer_of_levels(void **state) {
    pt_program *program = layer_of_levels(*state, "2, 2", "2, 21", 1, "matmul_v2(d, v) -> p", -128, true);
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(0.1, 0.2, NAN, 0.3));
    const pt_tensor *got = run_program(program, inputs, "p");
    assert_true(isfinite(element_at(got, 20)) && isnan(element_at(got, 21)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(products_of_any_rows_give_the_bits_of_the_decoded_weight),
        TEST(other_readers_get_the_decoded_weight),
        TEST(a_run_never_holds_the_decoded_weight),
        TEST(scales_that_are_fed_count),
        TEST(layers_of_levels_give_exact_sums),
        TEST(a_long_sum_of_levels_is_one_of_integers),
        TEST(nan_passes_through_a_layer_of_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
