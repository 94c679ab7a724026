/* What the recorded cases cannot show: extreme operands, old files and refusals. */
#include "base/text.h"
#include "interp/session.h"
#include "support/programs.h"

#include <math.h>

static pt_program *binary(pt_arena *arena, const char *op, const char *dtype) {
    return parse_program(arena,
                         pt_format(arena, "input x: %s[?]; input y: %s[?]; %s(x, y) -> z; output z", dtype, dtype, op));
}

static pt_named_tensors operands(const pt_program *program, double x, double y) {
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(x));
    set_input(&inputs, program, "y", VALUES(y));
    return inputs;
}

static double result_of(pt_arena *arena, const char *op, const char *dtype, double x, double y) {
    pt_program *program = binary(arena, op, dtype);
    return element_at(run_program(program, operands(program, x, y), NULL), 0);
}

static void integer_division_never_traps(void **state) {
    static const char *const ops[] = {"elementwise_div", "elementwise_floordiv", "elementwise_mod"};
    for (size_t i = 0; i < PT_COUNT(ops); i++) {
        assert_true(result_of(*state, ops[i], "int64", -0x1p63, -1) == (i < 2 ? -0x1p63 : 0));
        pt_error error;
        pt_program *program = binary(*state, ops[i], "int32");
        pt_named_tensors inputs = operands(program, 1, 0), outputs;
        pt_run_request request = {.inputs = inputs.at, .input_count = inputs.count};
        assert_refused(pt_session_run(pt_session_new(*state, program, &error), &request, &outputs, &error), error,
                       "element 0 of Y is 0");
    }
}

static void a_softmax_of_integers_is_refused(void **state) {
    pt_program *program = parse_program(*state, "input x: int64[2]; softmax(x) -> y; output y");
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(1, 2));
    assert_contains(run_error(program, inputs), "cannot compute in int64");
}

static void nextafter_steps_in_the_operands_type(void **state) {
    assert_true(result_of(*state, "nextafter", "fp32", 1, 2) == 1 + 0x1p-23);
    assert_true(result_of(*state, "nextafter", "fp64", 1, 0) == 1 - 0x1p-53);
}

static void only_fmax_and_fmin_ignore_nan(void **state) {
    assert_true(isnan(result_of(*state, "elementwise_max", "fp32", NAN, 1)));
    assert_true(isnan(result_of(*state, "elementwise_min", "fp32", 1, NAN)));
    assert_true(result_of(*state, "elementwise_fmax", "fp32", NAN, 1) == 1);
    assert_true(result_of(*state, "elementwise_fmin", "fp32", 1, NAN) == 1);
}

static void activations_hold_at_the_ends_of_the_range(void **state) {
    static const char *const ops[] = {"gelu(x) -> z",     "gelu(x) -> z {approximate=true}",
                                      "silu(x) -> z",     "mish(x) -> z",
                                      "softplus(x) -> z", "hard_swish(x) -> z"};
    for (size_t i = 0; i < PT_COUNT(ops); i++) {
        pt_program *program = parse_program(*state, pt_format(*state, "input x: fp32[3]; %s; output z", ops[i]));
        pt_named_tensors inputs = NO_INPUTS;
        set_input(&inputs, program, "x", VALUES(-0x1p127, 0x1p127, NAN));
        const pt_tensor *z = run_program(program, inputs, NULL);
        assert_true(element_at(z, 0) == 0 && element_at(z, 1) == 0x1p127 && isnan(element_at(z, 2)));
    }
}

/* Paddle 2.6 has no kernel for these, and Paddle 3.3 gives fp32. */
static void functions_of_integers_are_not_truncated(void **state) {
    const struct {
        const char *op;
        double of_two;
    } rows[] = {{"sqrt", M_SQRT2},
                {"reciprocal", 0.5},
                {"sin", sin(2)},
                {"sigmoid", 1 / (1 + exp(-2))},
                {"logsumexp", 2 + M_LN2}};
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program = parse_program(
            *state,
            pt_format(*state, "fill_constant() -> x {dtype=int32, shape=[2], value=2.0}; %s(x) -> y", rows[i].op));
        assert_int_equal(find_var(program, "y")->dtype, PT_FP32);
        assert_float_equal(element_at(run_program(program, NO_INPUTS, "y"), 0), rows[i].of_two, 1e-6);
    }
}

static void the_gradient_of_scale_takes_a_factor_that_is_a_variable(void **state) {
    pt_program *program = parse_program(*state, "weight x: fp32[2]; fill_constant() -> k {shape=[1], value=3.0}\n"
                                                "scale(x) -> y: fp32[2] {scale:var=k}; mean(y) -> loss");
    give_random_weights(program, 1);
    apply_passes(program, "grad{loss=loss}");
    assert_true(element_at(run_program(program, NO_INPUTS, "x@GRAD"), 0) == 1.5);
}

static void an_old_gradient_of_add_needs_no_x(void **state) {
    pt_program *program =
        parse_program(*state, "input g: fp32[2, 3]; input y: fp32[2, 1]\n"
                              "elementwise_add_grad(Y=y, Out@GRAD=g) -> X@GRAD=dx, Y@GRAD=dy {axis=0}");
    pt_named_tensors inputs = random_inputs(program, 1);
    set_input(&inputs, program, "g", VALUES(1, 2, 3, 4, 5, 6));
    assert_true(element_at(run_program(program, inputs, "dx"), 5) == 6);
    assert_true(element_at(run_program(program, inputs, "dy"), 1) == 15);
}

static void an_axis_may_leave_trailing_ones_over(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[1, 1, 2]; input y: fp32[2, 1]\n"
                                                "elementwise_sub(x, y) -> z {axis=2}; output z");
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(10, 20));
    set_input(&inputs, program, "y", VALUES(1, 2));
    assert_true(element_at(run_program(program, inputs, NULL), 1) == 18);
}

static void exclusive_logcumsumexp_has_its_gradient(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp64[3]; input g: fp64[3]; logcumsumexp(x) -> y {exclusive=true}\n"
                              "logcumsumexp_grad(X=x, Out=y, Out@GRAD=g) -> X@GRAD=dx {exclusive=true}");
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(0, log(3), 9));
    set_input(&inputs, program, "g", VALUES(100, 10, 4));
    const pt_tensor *dx = run_program(program, inputs, "dx");
    assert_true(fabs(element_at(dx, 0) - 11) < 1e-12 && fabs(element_at(dx, 1) - 3) < 1e-12 && element_at(dx, 2) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(integer_division_never_traps),
        TEST(a_softmax_of_integers_is_refused),
        TEST(nextafter_steps_in_the_operands_type),
        TEST(only_fmax_and_fmin_ignore_nan),
        TEST(activations_hold_at_the_ends_of_the_range),
        TEST(functions_of_integers_are_not_truncated),
        TEST(the_gradient_of_scale_takes_a_factor_that_is_a_variable),
        TEST(an_old_gradient_of_add_needs_no_x),
        TEST(an_axis_may_leave_trailing_ones_over),
        TEST(exclusive_logcumsumexp_has_its_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
