/* Products, image ops and detection ops, where Paddle's own results cannot be the reference. */
#include "support/programs.h"

#include <math.h>

static void assert_values(const pt_tensor *got, pt_floats expected) {
    assert_int_equal(pt_tensor_count(got), expected.count);
    for (size_t at = 0; at < expected.count; at++)
        assert_true(fabs(element_at(got, (int64_t)at) - expected.at[at]) < 1e-6);
}

static const pt_tensor *run_on(pt_arena *arena, const char *text, pt_floats x) {
    pt_program *program = parse_program(arena, text);
    pt_named_tensors inputs = random_inputs(program, 1);
    set_input(&inputs, program, "x", x);
    return run_program(program, inputs, NULL);
}

static void adaptive_maximum_uses_adaptive_windows(void **state) {
    const char *text = "input x: fp32[1, 1, 1, 5]\n"
                       "pool2d(x) -> y {ksize=[1, 2], adaptive=true, pooling_type=\"max\"}; output y";
    assert_values(run_on(*state, text, VALUES(1, 2, 3, 0, 5)), VALUES(3, 5));
}

static void maximum_does_not_hide_nan(void **state) {
    const char *text = "input x: fp32[1, 1, 2, 2]; pool2d(x) -> y {ksize=[2, 2], pooling_type=\"max\"}; output y";
    for (int at = 0; at < 4; at++) {
        double x[] = {1, 2, 3, 4};
        x[at] = NAN;
        assert_true(isnan(element_at(run_on(*state, text, (pt_floats){x, 4}), 0)));
    }
}

static void grid_points_that_are_not_finite_read_zero(void **state) {
    const char *text =
        "input image: fp32[1, 1, 2, 2]; input x: fp32[1, 1, 3, 2]; grid_sampler(image, x) -> y; output y";
    assert_values(run_on(*state, text, VALUES(NAN, 0, INFINITY, 0, 0, -1e30)), VALUES(0, 0, 0));
}

static void padded_weights_of_fc_are_skipped(void **state) {
    const char *text = "input ones: fp32[1, 1]; fill_any_like(ones) -> one {value=1}; input x: fp32[5, 5]\n"
                       "fc(one, x) -> y {padding_weights=true}; output y";
    double weights[25] = {7, 1, 1, 1, 1, 1};
    assert_values(run_on(*state, text, (pt_floats){weights, PT_COUNT(weights)}), VALUES(7));
}

/* As Paddle writes it, the gradient op sees the operands only through the forward op's side outputs. */
static void einsum_grad_reads_what_einsum_kept(void **state) {
    const char *text = "input x: fp32[2]; var kept0: fp32[2]; var kept1: fp32[2]; var dx: fp32[2]\n"
                       "scale(x) -> y {scale=2}\n"
                       "einsum([x, y]) -> Out=z, XShape=[kept0, kept1] {equation=\"i,j->ij\"}\n"
                       "einsum_grad(z, [kept0, kept1]) -> [dx] {equation=\"i,j->ij\"}; output dx";
    assert_values(run_on(*state, text, VALUES(1, 2)), VALUES(20, 40));
}

static void faults_are_named(void **state) {
    static const char *const faults[][2] = {
        {"matmul_v2(m, m) -> y: fp32[2, 3]", "3 columns meet 2 rows"},
        {"mul(m, m) -> y: fp32[2, 3] {x_num_col_dims=2}", "does not split"},
        {"einsum([m, m]) -> y: fp32[2] {equation=\"ij,jk->i\"}", "the sizes 3 and 2"},
        {"einsum([m]) -> y: fp32[2] {equation=\"ij->k\"}", "no operand has"},
        {"einsum([m]) -> y: fp32[2] {equation=\"ij,j->i\"}", "not for 1 operands"},
        {"conv2d(x, x) -> y: fp32[1] {groups=2}", "do not divide"},
        {"conv2d(x, x) -> y: fp32[1] {strides=[0, 1]}", "strides has 0"},
        {"conv2d(x, x) -> y: fp32[1] {data_format=\"CHWN\"}", "not a layout"},
        {"pool2d(x) -> y: fp32[1] {ksize=[9, 9], pooling_type=\"max\"}", "does not fit"},
        {"bilinear_interp_v2(x) -> y: fp32[1]", "cannot resize 4 elements to 0"},
    };
    for (size_t index = 0; index < PT_COUNT(faults); index++) {
        const char *text = pt_format(*state, "input m: fp32[2, 3]; input x: fp32[1, 3, 4, 4]; %s", faults[index][0]);
        assert_contains(program_errors(parse_program(*state, text)), faults[index][1]);
    }
}

static void fused_convolutions_get_no_wrong_gradient(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[1, 1, 2, 2]; weight w: fp32[1, 1, 1, 1]\n"
                                                "conv2d(x, w) -> y {fuse_activation=\"relu\"}; mean(y) -> loss");
    pt_error error;
    assert_refused(try_passes(program, "grad{loss=loss}", &error), error, "fused activation has no gradient");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(adaptive_maximum_uses_adaptive_windows),    TEST(maximum_does_not_hide_nan),
        TEST(grid_points_that_are_not_finite_read_zero), TEST(padded_weights_of_fc_are_skipped),
        TEST(einsum_grad_reads_what_einsum_kept),        TEST(faults_are_named),
        TEST(fused_convolutions_get_no_wrong_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
