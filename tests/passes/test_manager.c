#include "passes/manager/pipeline.h"
#include "support/programs.h"

static bool parse(pt_arena *arena, const char *text, const char *shared, pt_pipeline *pipeline, pt_error *error) {
    return pt_pipeline_parse(arena, text, pt_options_split(arena, (const char *const[]){shared, NULL}), pipeline,
                             error);
}

static void pipelines_are_parsed(void **state) {
    pt_pipeline pipeline;
    pt_error error;
    assert_done(parse(*state, " cut { output = \"a, }\" , rename=a=b, inference } , widen{},dead-code ", "output=first",
                      &pipeline, &error),
                error);
    assert_int_equal(pipeline.stages.count, 3);
    pt_pass_run run = {.options = pipeline.stages.at[0].options, .scratch = *state};
    assert_string_equal(pt_option_all(&run, "output").at[0], "first");
    assert_string_equal(pt_option_text(&run, "output", NULL), "a, }");
    assert_string_equal(pt_option_text(&run, "rename", NULL), "a=b");
    assert_true(pt_option_switch(&run, "inference"));
    assert_int_equal(pipeline.stages.at[2].options.count, 0);
}

static void mistakes_are_misuse(void **state) {
    static const struct {
        const char *pipeline, *shared, *words, *hint;
    } cases[] = {
        {"dead-cod", NULL, "there is no pass \"dead-cod\"", "\"dead-code\""},
        {"cut{ouput=a}", NULL, "cut: there is no option \"ouput\"", "\"output\""},
        {"cut", "ouput=a", "there is no option \"ouput\"", "\"output\""},
        {"cut", "timing", "there is no option", "\"timings\""},
        {"cut{output}", NULL, "output needs a value: NAME", ""},
        {"cut{inference=yes}", NULL, "true or false", ""},
        {"cut{output=a", NULL, "column 13 of the pipeline", "reads like"},
        {"cut{output=\"a}", NULL, "a closing quote", ""},
        {"cut,", NULL, "expected a pass", ""},
        {"cut widen", NULL, "expected a comma", ""},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_pipeline pipeline;
        pt_error error;
        assert_refused(parse(*state, cases[i].pipeline, cases[i].shared, &pipeline, &error), error, cases[i].words);
        assert_contains(error.hint, cases[i].hint);
        assert_int_equal(error.status, PT_MISUSED);
    }
}

static void values_are_checked(void **state) {
    pt_error error;
    pt_pass_run run = {.scratch = *state, .error = &error};
    run.options = pt_options_split(*state, (const char *const[]){"type=BF16", "n=12x", "e=1e-3", "big=9", NULL});
    int choice = -1;
    double number = 0;
    int64_t integer = 0;
    assert_true(pt_option_choice(&run, "absent", "a|b", &choice) && choice == -1);
    assert_true(pt_option_choice(&run, "type", "fp16|bf16", &choice) && choice == 1);
    assert_true(pt_option_number(&run, "e", &number) && number == 1e-3);
    assert_refused(pt_option_choice(&run, "n", "a|b", &choice), error, "n is one of a|b, not \"12x\"");
    assert_refused(pt_option_number(&run, "n", &number), error, "n is a number");
    assert_refused(pt_option_integer(&run, "big", 1, 8, &integer), error, "from 1 to 8");
}

static void json_takes_any_bytes(void **state) {
    json_t *string = pt_json_string("a\xff中\xed\xa0\x80");
    assert_string_equal(json_string_value(string), "a\uFFFD中\uFFFD\uFFFD\uFFFD");
    json_decref(string);
}

static bool toggle_type(pt_pass_run *run) {
    pt_var *y = find_var(run->program, "y");
    pt_var_set_dtype(y, y->dtype == PT_FP32 ? PT_FP16 : PT_FP32);
    return true;
}

/* Each toggle makes or mends an error. */
static const char *toggle(pt_arena *arena, const char *type, size_t times, const char *option, pt_error *error) {
    static const pt_pass pass = {"toggle", "", NULL, toggle_type};
    pt_pipeline pipeline = {.options = pt_options_split(arena, (const char *const[]){option, NULL})};
    while (times--)
        PT_PUSH(arena, &pipeline.stages, (pt_stage){.pass = &pass});
    pt_text text = {.arena = arena};
    pt_pass_run run = {.program = parse_program(arena, pt_format(arena, "input x: fp32[2]; relu(x) -> y: %s[2]", type)),
                       .scratch = arena,
                       .text = &text,
                       .json = json_object(),
                       .error = error};
    bool done = pt_pipeline_run(&pipeline, &run);
    json_decref(run.json);
    return done ? pt_text_string(&text) : NULL;
}

static void results_are_verified(void **state) {
    pt_error error;
    assert_refused(toggle(*state, "fp32", 3, NULL, &error), error,
                   "the rewrite would leave an error that the input lacks: block 0, op 1 (relu)");
    assert_string_equal(toggle(*state, "fp32", 2, NULL, &error), "");
    assert_refused(toggle(*state, "fp32", 2, "verify-each", &error), error, "toggle would leave an error");
    assert_contains(toggle(*state, "fp16", 2, "verify-each", &error), "the result keeps 1 error of the input");
}

static void passes_can_be_watched(void **state) {
    pt_error error;
    const char *report = toggle(*state, "fp32", 2, "print-each", &error);
    assert_contains(report, "# after toggle\nprogtool 1\n");
    assert_contains(strstr(report, "var y: fp16[2]"), "var y: fp32[2]");
    assert_contains(toggle(*state, "fp32", 2, "timings", &error), " ms  toggle\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(pipelines_are_parsed), TEST(mistakes_are_misuse),  TEST(values_are_checked),
        TEST(json_takes_any_bytes), TEST(results_are_verified), TEST(passes_can_be_watched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
