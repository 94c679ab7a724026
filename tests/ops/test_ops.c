/* Replays the cases that tests/conformance recorded from Paddle. */
#include "base/text.h"
#include "support/op_checks.h"
#include "support/programs.h"
#include "support/recorded.h"

enum { STRESS_ROUNDS = 12 };

static void ops_agree_with_paddle(void **state) {
    op_cases cases = recorded_cases(*state);
    int failures = 0;
    PT_EACH(each, cases) {
        op_progress progress;
        pt_error error;
        if (each->covered_by || op_case_check(each, &progress, &error))
            continue;
        print_error("%s (%s): %s\n", each->def->type, each->name, error.message);
        failures++;
    }
    assert_int_equal(failures, 0);
}

/* After a crash here, `check_ops tests/ops/cases/FAMILY.jsonl` names the case and the damage. */
static void damaged_cases_do_not_crash(void **state) {
    op_cases cases = recorded_cases(*state);
    op_progress progress;
    limit_memory();
    PT_EACH(each, cases)
        if (!each->covered_by)
            op_case_stress(each, STRESS_ROUNDS, &progress);
}

static op_case case_with_gradient(pt_arena *arena, const char *type) {
    op_cases cases = recorded_cases(arena);
    PT_EACH(each, cases)
        if (pt_equal(each->def->type, type) && each->has_gradient)
            return *each;
    fail_msg("%s has no case with a gradient", type);
    return (op_case){0};
}

static void wrong_results_are_noticed(void **state) {
    op_progress progress;
    pt_error error;
    op_case wrong_output = case_with_gradient(*state, "scale"), wrong_gradient = case_with_gradient(*state, "scale");
    store_element(&wrong_output.outputs.at[0].value, 0, 77);
    assert_refused(op_case_check(&wrong_output, &progress, &error), error, "outputs: output.Out.0: element 0");
    store_element(&wrong_gradient.inputs.at[0].grad, 0, 77);
    assert_refused(op_case_check(&wrong_gradient, &progress, &error), error, "the gradient of input.X.0: element 0");
}

static void feed_and_fetch_pass_values_through(void **state) {
    pt_program *program = parse_program(*state, "input a: int64[2]; input b: fp32[1]; output b; output a");
    pt_named_tensors inputs = {0};
    assert_int_equal(count_ops(program, "feed"), 2);
    assert_int_equal(count_ops(program, "fetch"), 2);
    set_input(&inputs, program, "a", VALUES(1, 2));
    set_input(&inputs, program, "b", VALUES(0.5));
    assert_true(element_at(run_program(program, inputs, NULL), 0) == 0.5);
}

static void an_attribute_that_changes_the_result_is_not_ignored(void **state) {
    static const char *const rows[][2] = {
        {"cumprod(x) -> y {dim=0, reverse=true}", "only the default of attribute reverse"},
        {"round(x) -> y {decimals=1}", "only the default of attribute decimals"},
        {"thresholded_relu(x) -> y {value=2.0}", "only the default of attribute value"},
        {"fc(x, x) -> y {fuse_activation=\"gelu\"}", "the fused op of attribute fuse_activation"},
        {"elementwise_add(x, x) -> y {fused_output_scale=2.0}", "the fused op of attribute fused_output_scale"},
        {"matmul_v2(x, x) -> y {fused_transpose_X=[1, 0]}", "the fused op of attribute fused_transpose_X"},
        {"fc(x, x) -> y {fuse_activation=\"\", fuse_alpha=0.5, fuse_relu=false, fused_output_scale=1.0}", "(no error)"},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        const char *text = pt_format(*state, "fill_constant() -> x {shape=[2, 2]}; %s; output y", rows[i][0]);
        assert_contains(run_error(parse_program(*state, text), NO_INPUTS), rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ops_agree_with_paddle),
        TEST(wrong_results_are_noticed),
        TEST(feed_and_fetch_pass_values_through),
        TEST(damaged_cases_do_not_crash),
        TEST(an_attribute_that_changes_the_result_is_not_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
