#include "support/programs.h"

#include "inspect/compare.h"

static pt_comparison compared(pt_program *reference, pt_program *program, pt_named_tensors inputs) {
    pt_comparison comparison;
    pt_error error;
    pt_run_request request = {.inputs = inputs.at, .input_count = inputs.count};
    assert_done(pt_compare(program->arena, reference, program, &request, &comparison, &error), error);
    return comparison;
}

/* Both programs take the pair x. */
static pt_comparison compared_on(pt_arena *arena, const char *reference, const char *other, pt_floats x) {
    pt_program *first = parse_program(arena, pt_format(arena, "input x: fp32[2]\n%s", reference));
    pt_named_tensors inputs = {0};
    set_input(&inputs, first, "x", x);
    return compared(first, parse_program(arena, pt_format(arena, "input x: fp32[2]\n%s", other)), inputs);
}

/* Of the op that writes this variable for the `nth` time, from 0. */
static const pt_op_findings *findings_of(const pt_comparison *c, const char *name, int nth) {
    for (size_t step = 0; step < c->graph.count; step++)
        if (c->graph.at[step].step->outputs.count && strcmp(c->graph.at[step].name->name, name) == 0 && nth-- == 0)
            return &c->ops[step];
    fail_msg("nothing writes %s", name);
    return NULL;
}

#define assert_near(got, expected) assert_true(fabs((got) - (expected)) < 1e-6)
#define NARROW "cast(x) -> low {in_dtype=fp32, out_dtype=fp16}\n"
#define WIDEN(from, to) "cast(" from ") -> " to " {in_dtype=fp16, out_dtype=fp32}\n"

static void outputs_pair_by_position_and_get_every_measure(void **state) {
    pt_comparison c = compared_on(*state, "scale(x) -> y; output y", "flip(x) -> z {axis=[0]}; output z", VALUES(3, 4));
    const pt_output_findings *output = &c.outputs.at[0];
    assert_string_equal(output->reference_name, "y");
    assert_near(output->distance.relative_l2, sqrt(2) / 5);
    assert_near(output->distance.max_abs, 1);
    assert_near(output->distance.cosine, 24.0 / 25);
    assert_true(output->has_rows && output->distance.top1 == 0);
    assert_false(findings_of(&c, "z", 0)->is_paired);
}

static void the_op_that_differs_is_blamed_and_not_its_readers(void **state) {
    pt_comparison c = compared_on(*state, "relu(x) -> a; scale(a) -> b; relu(b) -> y; output y",
                                  "relu(x) -> a; scale(a) -> b {scale=1.25}; relu(b) -> y; output y", VALUES(1, 2));
    assert_true(findings_of(&c, "a", 0)->is_paired && findings_of(&c, "a", 0)->error == 0);
    assert_near(pt_added_error(findings_of(&c, "b", 0)), 0.25);
    assert_near(findings_of(&c, "y", 0)->error, 0.25);
    assert_near(pt_added_error(findings_of(&c, "y", 0)), 0);
}

static void an_error_that_a_mask_hides_is_not_blamed_on_softmax(void **state) {
    const char *rest = "concat([a, x]) -> row; assign_value() -> mask {shape=[4], dtype=fp32, "
                       "fp32_values=[0.0, 0.0, -1e9, -1e9]}\n"
                       "elementwise_add(row, mask) -> masked; softmax(masked) -> y; output y";
    pt_comparison c = compared_on(*state, pt_format(*state, "scale(x) -> a; %s", rest),
                                  pt_format(*state, "scale(x) -> a {scale=1.25}; %s", rest), VALUES(1, 2));
    assert_true(findings_of(&c, "masked", 0)->error < 1e-8 && findings_of(&c, "y", 0)->error > 0.05);
    assert_near(pt_added_error(findings_of(&c, "y", 0)), 0);
}

static void each_write_of_a_variable_meets_its_own_counterpart(void **state) {
    pt_comparison c = compared_on(*state, "scale(x) -> y {scale=2.0}; scale(y) -> y {scale=2.0}; output y",
                                  "scale(x) -> y {scale=2.0}; scale(y) -> y {scale=3.0}; output y", VALUES(1, 2));
    assert_true(findings_of(&c, "y", 0)->error == 0);
    assert_near(findings_of(&c, "y", 1)->error, 0.5);
}

static void a_loop_reports_its_worst_trip(void **state) {
    const char *loop = "assign(x) -> y; fill_constant() -> i {dtype=int64, shape=[1]}\n"
                       "fill_constant() -> n {dtype=int64, shape=[1], value=3.0}; less_than(i, n) -> go\n"
                       "while([y, i, n], go) -> [y, i, go] {sub_block=1}; output y\n"
                       "block 1 parent=0\n"
                       "scale(y) -> next {scale=%s}; assign(next) -> y; increment(i) -> i; less_than(i, n) -> go";
    pt_comparison c = compared_on(*state, pt_format(*state, loop, "1.0"), pt_format(*state, loop, "2.0"), VALUES(1, 2));
    assert_near(findings_of(&c, "next", 0)->error, 7);
    assert_near(findings_of(&c, "next", 0)->inherited, 3);
}

static void an_overflow_counts_once_where_it_happens(void **state) {
    pt_comparison c = compared_on(*state, "square(x) -> a; scale(a) -> y; output y",
                                  NARROW "square(low) -> a; scale(a) -> y; output y", VALUES(2, 300));
    assert_true(findings_of(&c, "low", 0)->is_paired);
    assert_int_equal(findings_of(&c, "a", 0)->losses.overflows, 1);
    assert_true(findings_of(&c, "a", 0)->extent.most == 90000);
    assert_int_equal(findings_of(&c, "y", 0)->losses.overflows, 0);
    assert_true(isinf(c.outputs.at[0].distance.relative_l2));
}

static void what_a_widening_cast_reveals_is_blamed_on_its_operand(void **state) {
    pt_comparison c = compared_on(*state, "square(x) -> y; output y",
                                  NARROW "square(low) -> copy\n" WIDEN("copy", "y") "output y", VALUES(1e-4, 300));
    assert_int_equal(findings_of(&c, "copy", 0)->losses.overflows, 1);
    assert_int_equal(findings_of(&c, "copy", 0)->losses.underflows, 1);
    assert_int_equal(findings_of(&c, "y", 0)->losses.overflows + findings_of(&c, "y", 0)->losses.underflows, 0);
    assert_near(pt_added_error(findings_of(&c, "y", 0)), 0);
}

static void an_infinity_on_both_sides_is_no_difference(void **state) {
    pt_comparison c = compared_on(*state, "log(x) -> y; output y", "log(x) -> y; output y", VALUES(0, -1));
    assert_true(c.outputs.at[0].distance.relative_l2 == 0);
    assert_int_equal(c.outputs.at[0].losses.overflows, 0);
}

static void outputs_of_other_shapes_are_not_compared(void **state) {
    pt_comparison c =
        compared_on(*state, "scale(x) -> y; output y", "tile(x) -> y {repeat_times=[2]}; output y", VALUES(1, 2));
    assert_false(c.outputs.at[0].is_comparable);
    assert_false(findings_of(&c, "y", 0)->is_paired);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(outputs_pair_by_position_and_get_every_measure),
        TEST(the_op_that_differs_is_blamed_and_not_its_readers),
        TEST(an_error_that_a_mask_hides_is_not_blamed_on_softmax),
        TEST(each_write_of_a_variable_meets_its_own_counterpart),
        TEST(a_loop_reports_its_worst_trip),
        TEST(an_overflow_counts_once_where_it_happens),
        TEST(what_a_widening_cast_reveals_is_blamed_on_its_operand),
        TEST(an_infinity_on_both_sides_is_no_difference),
        TEST(outputs_of_other_shapes_are_not_compared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
