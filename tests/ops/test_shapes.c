/* What the recorded cases cannot show about the shape and index ops: arrays, partly known shapes, and refusals. */
#include "support/programs.h"

#include "interp/session.h"

static void assert_declared(pt_arena *arena, const char *text, const char *shape) {
    pt_shape inferred = pt_var_shape(find_var(parse_program(arena, text), "y"));
    assert_string_equal(pt_shape_text(&inferred).text, shape);
}

static void inference_keeps_every_size_that_is_known(void **state) {
    assert_declared(*state, "input x: fp32[?, 4, 6]; reshape2(x) -> y {shape=[0, -1, 3]}", "[?, 8, 3]");
    assert_declared(*state, "input x: fp32[?, 4, 6]; reshape2(x) -> y {shape=[-1, 3]}", "[?, 3]");
    assert_declared(*state, "input a: fp32[?, 2]; input b: fp32[5, 3]; concat([a, b]) -> y {axis=1}", "[5, 5]");
    assert_declared(*state, "input x: fp32[?, 9]; slice(x) -> y {axes=[0, 1], starts=[0, -4], ends=[2, 99]}", "[?, 4]");
    assert_declared(*state, "input x: fp32[?, 1]; expand_v2(x) -> y {shape=[2, 7, -1]}", "[2, 7, 1]");
    assert_declared(*state, "input x: fp32[?, ?]; split(x) -> [rest, y] {sections=[-1, 3], axis=1}", "[?, 3]");
}

static void assert_run_refused(pt_arena *arena, const char *ops, const char *words) {
    pt_program *program =
        parse_program(arena, pt_format(arena,
                                       "fill_constant() -> x {shape=[2, 3]}; fill_constant() -> row {shape=[1, 3]}\n"
                                       "fill_constant() -> two {shape=[1], dtype=int64, value=2.0}\n"
                                       "fill_constant() -> back {shape=[1], dtype=int64, value=-3.0}\n%s; output y",
                                       ops));
    pt_error error;
    pt_named_tensors outputs;
    pt_session *session = pt_session_new(arena, program, &error);
    assert_done(session, error);
    assert_refused(pt_session_run(session, &(pt_run_request){0}, &outputs, &error), error, words);
}

static void an_index_or_size_that_does_not_fit_is_named(void **state) {
    assert_run_refused(*state, "gather(x, two) -> y", "the index 2 is outside an axis of size 2");
    assert_run_refused(*state, "gather_nd(x, back) -> y", "the index -3 is outside an axis of size 2");
    assert_run_refused(*state, "scatter(X=x, Ids=two, Updates=row) -> y", "the index 2 is outside");
    assert_run_refused(*state, "lookup_table_v2(x, back) -> y", "the id -3 is outside a table of 2 rows");
    assert_run_refused(*state, "one_hot_v2(two) -> y {depth=2}", "the index 2 is outside the depth 2");
    assert_run_refused(*state, "reshape2(X=x, Shape=two) -> y: fp32[?]", "[2, 3] cannot take the shape [2]");
    assert_run_refused(*state, "top_k_v2(X=row, K=two) -> y: fp32[?, 3], at: int64[?, 3] {axis=0}",
                       "2 elements are asked for along axis 0");
    assert_run_refused(*state, "tile(X=x, RepeatTimes=back) -> y: fp32[2, ?]", "repeats is negative");
    assert_run_refused(*state, "scale(two) -> zero {scale=0.0}; range(back, two, zero) -> y", "steps of 0 from -3");
}

static double array_result(pt_arena *arena, const char *ops) {
    const char *filled = "var a: array fp32[1]; fill_constant() -> i {dtype=int64, shape=[1]}\n"
                         "fill_constant() -> item {shape=[1], value=10.0}; write_to_array(item, i) -> a\n"
                         "increment(i) -> i; increment(item) -> item; write_to_array(item, i) -> a\n"
                         "increment(i) -> i; increment(item) -> item; write_to_array(item, i) -> a\n";
    return element_at(run_program(parse_program(arena, pt_format(arena, "%s%s", filled, ops)), NO_INPUTS, "y"), 0);
}

static void an_array_is_sliced_like_a_list(void **state) {
    assert_true(array_result(*state, "slice(a) -> y: fp32[1] {axes=[0], starts=[-1], ends=[9], decrease_axis=[0]}") ==
                12);
    assert_true(array_result(*state, "slice(a) -> b: array fp32[1] {axes=[0], starts=[1], ends=[9]}\n"
                                     "lod_array_length(b) -> y: int64[1]") == 2);
    assert_true(array_result(*state,
                             "strided_slice(a) -> b: array fp32[1] {axes=[0], starts=[2], ends=[-1], strides=[-1]}\n"
                             "read_from_array(b, i) -> y: fp32[1]") == 10);
}

static void set_value_keeps_every_digit_of_an_int64(void **state) {
    pt_program *program = parse_program(*state, "fill_constant() -> x {dtype=int64, shape=[2]}\n"
                                                "set_value(x) -> y {axes=[0], starts=[1], ends=[2], steps=[1], "
                                                "shape=[1], values=[9223372036854775807]}");
    assert_true(((const int64_t *)run_program(program, NO_INPUTS, "y")->data)[1] == INT64_MAX);
}

static void a_permutation_holds_each_number_once(void **state) {
    pt_program *program = parse_program(*state, "randperm() -> drawn {n=50}; argsort(drawn) -> sorted, places");
    const pt_tensor *sorted = run_program(program, NO_INPUTS, "sorted"),
                    *places = run_program(program, NO_INPUTS, "places");
    int moved = 0;
    for (int i = 0; i < 50; i++) {
        assert_true(element_at(sorted, i) == i);
        moved += element_at(places, i) != i;
    }
    assert_true(moved > 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(inference_keeps_every_size_that_is_known), TEST(an_index_or_size_that_does_not_fit_is_named),
        TEST(an_array_is_sliced_like_a_list),           TEST(set_value_keeps_every_digit_of_an_int64),
        TEST(a_permutation_holds_each_number_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
