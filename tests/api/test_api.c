#include "progtool/progtool.h"
#include "support/testing.h"

#include <string.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static pt_model *open_text(const char *text) {
    pt_error error;
    pt_model *model = pt_model_open_memory(text, strlen(text), NULL, 0, &error);
    assert_done(model, error);
    return model;
}

static const char doubling[] = "progtool 1; input x: fp32[?] lod=2; scale(x) -> y {scale=2}; output y";

static void values_go_through_a_runner(void **state) {
    pt_error error;
    pt_model *model = open_text(doubling);
    pt_runner *runner = pt_runner_new(model, &error);
    assert_refused(pt_model_rewrite(model, "dead-code", NULL, NULL, &error), error, "while it has runners");
    pt_model_free(model);

    pt_values *inputs = pt_values_new(&error);
    assert_done(pt_values_set(inputs, "x", PT_INT8, 0, NULL, &(int8_t){0}, &error), error);
    assert_done(pt_values_set(inputs, "x", PT_FP32, 1, (int64_t[]){3}, (float[]){1, 2, 3}, &error), error);
    assert_refused(pt_values_nest(inputs, "x", (int64_t[]){0, 4}, 2, &error), error, "\"x\": ");
    assert_done(pt_values_nest(inputs, "x", (int64_t[]){0, 1, 3}, 3, &error), error);
    assert_done(pt_values_nest(inputs, "x", (int64_t[]){0, 2}, 2, &error), error);
    const pt_values *outputs = pt_runner_run(runner, inputs, OPTIONS("threads=1"), NULL, &error);
    assert_done(outputs, error);
    pt_values_free(inputs);

    const pt_value *y = pt_values_find(outputs, "y");
    size_t count;
    assert_true(y == pt_values_at(outputs, 0) && !pt_values_at(outputs, 1));
    assert_true(pt_value_dtype(y) == PT_FP32 && pt_value_rank(y) == 1 && pt_value_dims(y)[0] == 3);
    assert_memory_equal(pt_value_data(y), ((float[]){2, 4, 6}), 3 * sizeof(float));
    assert_memory_equal(pt_value_offsets(y, 1, &count), ((int64_t[]){0, 1, 3}), 3 * sizeof(int64_t));
    assert_null(pt_value_offsets(y, 2, &count));
    assert_refused(pt_runner_run(runner, outputs, NULL, NULL, &error), error, "copy those");
    assert_refused(pt_runner_run(runner, NULL, NULL, NULL, &error), error, "the input \"x\"");
    assert_refused(pt_runner_run(runner, NULL, OPTIONS("thread=1"), NULL, &error), error, "no option \"thread\"");
    pt_runner_free(runner);
}

static void bad_values_are_refused(void **state) {
    pt_error error;
    pt_values *values = pt_values_new(&error);
    assert_false(pt_values_set(values, "x", PT_FP32, 1, (int64_t[]){-2}, "", &error));
    assert_false(pt_values_set(values, "x", PT_FP32, 2, (int64_t[]){INT64_MAX, 2}, "", &error));
    assert_refused(pt_values_set(values, "x", (pt_dtype)99, 0, NULL, "", &error), error, "not supported");
    assert_refused(pt_values_set(values, "x", PT_FP32, 1, NULL, "", &error), error, "sizes are missing");
    assert_refused(pt_values_set(values, "x", PT_FP32, 0, NULL, NULL, &error), error, "data is missing");
    assert_refused(pt_values_nest(values, "x", NULL, 0, &error), error, "there is no value \"x\"");
    pt_values_free(values);
}

static void only_a_pass_that_began_spoils_the_model(void **state) {
    pt_error error;
    pt_model *model = open_text(doubling);
    assert_refused(pt_model_rewrite(model, "cutt", NULL, NULL, &error), error, "no pass");
    assert_done(pt_model_check(model, NULL, NULL, &error), error);
    assert_refused(pt_model_derived_path(model, "amp", &error), error, "has no path");
    assert_refused(pt_model_rewrite(model, "cut", OPTIONS("rename=x=y"), NULL, &error), error, "is taken");
    assert_refused(pt_model_write(model, "unwritten.pdmodel", NULL, &error), error, "spoiled");
    assert_refused(pt_runner_new(model, &error), error, "spoiled");
    pt_model_free(model);
}

static void reports_add_up(void **state) {
    pt_error error;
    pt_model *model = open_text(doubling);
    pt_report *report = pt_report_new(&error);
    assert_done(pt_model_rewrite(model, "cut", OPTIONS("rename=y=z"), report, &error), error);
    assert_done(pt_model_show(model, OPTIONS("brief"), report, &error), error);
    pt_model_free(model);
    assert_contains(pt_report_text(report), "outputs: z [?]\nprogtool 1\n");
    assert_contains(pt_report_json(report), "\"name\": \"cut\"");
    assert_contains(pt_report_json(report), "\"program\": \"progtool 1\\ninput x");
    pt_report_free(report);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(values_go_through_a_runner), TEST(bad_values_are_refused),
                                       TEST(only_a_pass_that_began_spoils_the_model), TEST(reports_add_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
