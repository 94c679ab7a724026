/* What a session computes only once, and what it must compute every time. */
#include "interp/session.h"
#include "ops/weights.h"
#include "support/programs.h"

typedef struct running {
    pt_program *program;
    pt_session *session;
} running;

static running start(pt_arena *arena, const char *text) {
    pt_error error;
    pt_program *program = parse_program(arena, text);
    give_weight(program, "w", VALUES(3));
    running r = {program, pt_session_new(arena, program, &error)};
    assert_done(r.session, error);
    return r;
}

static const pt_tensor *run_with(running r, double x, const char *fetch) {
    pt_error error;
    pt_named_tensors inputs = NO_INPUTS, outputs;
    set_input(&inputs, r.program, "x", VALUES(x));
    pt_run_request request = {.inputs = inputs.at, .input_count = 1, .fetch = &fetch, .fetch_count = 1};
    assert_done(pt_session_run(r.session, &request, &outputs, &error), error);
    return &outputs.at[0].value;
}

static void a_constant_is_computed_once_and_can_still_be_fetched(void **state) {
    running r = start(*state, "input x: fp32[1]; weight w: fp32[1]; square(w) -> a; scale(a) -> b {bias=1}\n"
                              "elementwise_mul(x, b) -> y");
    assert_true(element_at(run_with(r, 1, "y"), 0) == 10);
    assert_true(element_at(run_with(r, 2, "y"), 0) == 20);
    const pt_tensor first = *run_with(r, 0, "a");
    assert_true(element_at(&first, 0) == 9);
    assert_ptr_equal(run_with(r, 0, "a")->data, first.data);
}

static void a_constant_that_is_overwritten_starts_anew(void **state) {
    running r = start(*state, "input x: fp32[1]; weight w: fp32[1]; square(w) -> a; elementwise_add(a, x) -> a");
    assert_true(element_at(run_with(r, 1, "a"), 0) == 10);
    assert_true(element_at(run_with(r, 2, "a"), 0) == 11);
}

static void what_follows_from_a_changing_weight_changes(void **state) {
    running r = start(*state, "input x: fp32[1]; weight w: fp32[1]; square(w) -> y; elementwise_add(w, x) -> w");
    assert_true(element_at(run_with(r, 1, "y"), 0) == 9);
    assert_true(element_at(run_with(r, 1, "y"), 0) == 16);
}

#define NORMALISED                                            \
    "tile(x) -> rows {repeat_times=[2, 1]}; square(x) -> v\n" \
    "batch_norm(X=rows, Mean=w, Variance=v) -> Y=y, MeanOut=w, VarianceOut=v2, SavedMean=m, SavedVariance=s "

static void only_another_value_is_a_change_of_state(void **state) {
    static const struct {
        const char *ops;
        bool changes;
    } cases[] = {
        {"elementwise_add(w, x) -> y", false},
        {"elementwise_add(w, x) -> w; square(w) -> y", true},
        {NORMALISED "{is_test=true}", false},
        {NORMALISED "{is_test=false}", true},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        running r = start(*state, pt_join(*state, "input x: fp32[1]; weight w: fp32[1]\n", cases[i].ops, ""));
        run_with(r, 1, "y");
        assert_int_equal(pt_session_has_changed_state(r.session), cases[i].changes);
    }
}

static void random_numbers_go_on(void **state) {
    running r = start(*state, "input x: fp32[1]; weight w: fp32[1]; uniform_random() -> u {shape=[1], dtype=fp32}\n"
                              "elementwise_mul(u, w) -> y");
    double first = element_at(run_with(r, 0, "y"), 0);
    assert_true(element_at(run_with(r, 0, "y"), 0) != first);
}

static void a_large_constant_feeds_a_small_one(void **state) {
    running r = start(*state, "input x: fp32[1]; weight w: fp32[1]; tile(w) -> big {repeat_times=[100000]}\n"
                              "reduce_sum(big) -> sum {reduce_all=true}; elementwise_add(x, sum) -> y");
    assert_true(element_at(run_with(r, 1, "y"), 0) == 300001);
    assert_true(element_at(run_with(r, 2, "y"), 0) == 300002);
    assert_true(element_at(run_with(r, 0, "big"), 99999) == 3);
}

static bool feed_weight(running r, pt_tensor weight, pt_error *error) {
    pt_named_tensors inputs = NO_INPUTS, outputs;
    set_input(&inputs, r.program, "x", VALUES(1));
    PT_PUSH(r.program->arena, &inputs, (pt_named_tensor){"w", weight});
    return pt_session_run(r.session, &(pt_run_request){.inputs = inputs.at, .input_count = 2}, &outputs, error);
}

static void a_weight_that_is_fed_replaces_what_was_made_of_it(void **state) {
    static const char *const texts[] = {
        "input x: fp32[1]; weight w: fp32[1]; abs(w) -> a; scale(a) -> b; elementwise_mul(x, b) -> y",
        "input x: fp32[1, 1]; weight w: fp32[1, 1]; matmul_v2(x, w) -> y"};
    for (size_t i = 0; i < PT_COUNT(texts); i++) {
        running r = start(*state, texts[i]);
        pt_error error;
        assert_true(element_at(run_with(r, 2, "y"), 0) == 6);
        for (int w = 4; w <= 5; w++) {
            assert_done(feed_weight(r, (pt_tensor){PT_VALUE_TENSOR, PT_FP64, .data = &(double){w}}, &error), error);
            assert_true(element_at(run_with(r, 2, "y"), 0) == 2 * w);
        }
        pt_tensor pair = {PT_VALUE_TENSOR, PT_FP32, PT_SHAPE(2), .data = (float[]){1, 2}};
        assert_refused(feed_weight(r, pair, &error), error, "input \"w\": its shape is [2], but the weight");
        assert_true(element_at(run_with(r, 2, "y"), 0) == 10);
    }
}

/* Each session wants the weight in another form than the last, or has another weight of the same name and size. */
static void sessions_take_turns_with_the_weights(void **state) {
    pt_program *original =
        parse_program(*state, "input x: fp32[2, 96]; weight w: fp32[96, 96]; matmul_v2(x, w) -> y; output y");
    give_random_weights(original, 1);
    pt_weights *weights = pt_weights_new(*state, original);
    static const char *const pipelines[] = {"fold-casts",
                                            "fold-casts",
                                            "amp{samples=none}",
                                            "amp{samples=none,target=paddle-cpu}",
                                            "amp{samples=none,dtype=bf16}",
                                            "quantize{samples=none}",
                                            NULL,
                                            NULL,
                                            "fold-casts"};
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        pt_error error;
        pt_arena *arena = pt_arena_new(*state);
        pt_program *clone = pt_program_clone(arena, original);
        if (pipelines[i])
            apply_passes(clone, pipelines[i]);
        else
            give_weight(clone, "w", VALUES((double)i));
        pt_named_tensors inputs = random_inputs(clone, 2), outputs;
        const pt_tensor *expected = run_program(clone, inputs, NULL);
        for (int session = 0; session < 2; session++) { /* the second comes while the first has them */
            pt_session *turn = pt_session_sharing(arena, clone, (pt_shared){.weights = weights}, &error);
            assert_done(pt_session_run(turn, &(pt_run_request){inputs.at, .input_count = 1}, &outputs, &error), error);
            assert_memory_equal(outputs.at[0].value.data, expected->data, pt_tensor_bytes(expected));
        }
        pt_arena_free(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_constant_is_computed_once_and_can_still_be_fetched),
        TEST(a_constant_that_is_overwritten_starts_anew),
        TEST(what_follows_from_a_changing_weight_changes),
        TEST(only_another_value_is_a_change_of_state),
        TEST(random_numbers_go_on),
        TEST(a_large_constant_feeds_a_small_one),
        TEST(a_weight_that_is_fed_replaces_what_was_made_of_it),
        TEST(sessions_take_turns_with_the_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
