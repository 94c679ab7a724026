#include "support/programs.h"

static const char operands[] = "input x: fp32[?, 4]; input z: fp32[?, 4]; weight w: fp32[4]; weight b: fp32[4]\n";

#define MEAN "{dim=[-1], keep_dim=true}\n"
#define INVERSE_RMS "pow(x) -> s {factor=2.0}; reduce_mean(s) -> m " MEAN "scale(m) -> v {bias=0.001}; rsqrt(v) -> r\n"
#define RMS_NORM INVERSE_RMS "elementwise_mul(x, r) -> u; elementwise_mul(w, u) -> y\n"
#define ERF "scale(x) -> t {scale=0.70710678}; erf(t) -> e\n"

/* Fuses, checks that the result is the same, and counts the ops of a type. */
static size_t count_fused(pt_arena *arena, const char *body, const char *pipeline, const char *type) {
    pt_program *program = parse_program(arena, pt_format(arena, "%s%s\noutput y", operands, body));
    give_random_weights(program, 1);
    const pt_tensor *expected = run_program(program, random_inputs(program, 2), "y");
    apply_passes(program, pipeline);
    assert_true(relative_error(run_program(program, random_inputs(program, 2), "y"), expected) < 1e-6);
    return count_ops(program, type);
}

static void each_pattern_is_found_in_its_spellings(void **state) {
    static const char *const found[][2] = {
        {"rms_norm", RMS_NORM},
        {"rms_norm", "square(x) -> s; reduce_mean(s) -> m {dim=[1], keep_dim=true}; sqrt(m) -> r\n"
                     "elementwise_div(x, r) -> u; elementwise_mul(u, w) -> p; elementwise_add(p, b) -> y"},
        {"layer_norm", "layer_norm(x, w, b) -> y, mean, variance"},
        {"swiglu", "silu(x) -> g; elementwise_mul(z, g) -> y"},
        {"gelu", "gelu(x) -> y"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; elementwise_mul(g, x) -> p; scale(p) -> y {scale=0.5}"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; scale(x) -> h {scale=0.5}; elementwise_mul(h, g) -> y"},
    };
    for (size_t i = 0; i < PT_COUNT(found); i++)
        assert_int_equal(count_fused(*state, found[i][1], "decompose{only=layer_norm,only=gelu},fuse", found[i][0]), 1);
}

static void what_only_looks_alike_is_left(void **state) {
    static const char *const left[][2] = {
        {"rms_norm", INVERSE_RMS "elementwise_mul(z, r) -> u; elementwise_mul(u, w) -> y"},
        {"rms_norm", INVERSE_RMS "elementwise_mul(x, r) -> u; elementwise_mul(u, z) -> y"},
        {"rms_norm", INVERSE_RMS "elementwise_mul(x, r) -> u; assign(b) -> w; elementwise_mul(u, w) -> y"},
        {"rms_norm", RMS_NORM "output r"},
        {"rms_norm", "square(x) -> s; reduce_mean(s) -> m {dim=[0], keep_dim=true}; rsqrt(m) -> r\n"
                     "elementwise_mul(x, r) -> u; elementwise_mul(u, w) -> y"},
        {"swiglu", "silu(x) -> g; elementwise_mul(g, w) -> y"},
        {"swiglu", "silu(x) -> g; assign(z) -> x; elementwise_mul(g, z) -> y"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; elementwise_mul(x, g) -> y"},
    };
    for (size_t i = 0; i < PT_COUNT(left); i++)
        assert_int_equal(count_fused(*state, left[i][1], "fuse", left[i][0]), 0);
}

static void a_back_end_gets_only_ops_that_it_has(void **state) {
    assert_int_equal(count_fused(*state, RMS_NORM, "fuse{backend=transformer-npu}", "rms_norm"), 1);
    assert_int_equal(count_fused(*state, RMS_NORM, "fuse{backend=fusing-compiler}", "rms_norm"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_pattern_is_found_in_its_spellings),
        TEST(what_only_looks_alike_is_left),
        TEST(a_back_end_gets_only_ops_that_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
