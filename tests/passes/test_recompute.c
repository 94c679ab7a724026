/* A backward pass that repeats forward ops gives the gradients of one that holds everything, in less memory. */
#include "base/text.h"
#include "interp/session.h"
#include "passes/support/recompute.h"
#include "support/programs.h"

enum { LAYERS = 60, VALUE_BYTES = 64 * 64 * sizeof(float) };

/* Each layer's `#` stands for its number, and `$` for the next. It makes h$ of h# and w. */
static pt_program *network_with_gradients(pt_arena *arena, const char *layer) {
    pt_text text = {.arena = arena};
    pt_text_add(&text, "input x: fp32[64, 64]; weight w: fp32[64, 64]; elementwise_mul(x, w) -> h0\n");
    for (int i = 0; i < LAYERS; i++)
        for (const char *c = layer; *c; c++)
            pt_text_printf(&text, *c == '#' || *c == '$' ? "%d" : "%c", *c == '#' ? i : *c == '$' ? i + 1 : *c);
    pt_text_printf(&text, "mean(h%d) -> loss; output loss", LAYERS);
    pt_program *program = parse_program(arena, text.at);
    give_random_weights(program, 1);
    apply_passes(program, "grad{loss=loss}");
    return program;
}

typedef struct outcome {
    pt_tensor gradient;
    size_t held_values;
} outcome;

static outcome run(pt_program *program) {
    pt_error error;
    pt_profile profile = {.arena = program->arena};
    pt_named_tensors inputs = random_inputs(program, 2), outputs = {0};
    pt_run_request request = {inputs.at, 1, (const char *[]){"w@GRAD"}, 1, .profile = &profile};
    pt_session *session = pt_session_new(program->arena, program, &error);
    assert_done(session, error);
    assert_done(pt_session_run(session, &request, &outputs, &error), error);
    return (outcome){outputs.at[0].value, profile.live_bytes / VALUE_BYTES};
}

/* Returns how many values it held at once. The parts of the weight's gradient are of no account, and always held. */
static size_t check_within(pt_program *program, int values) {
    const outcome expected = run(pt_program_clone(program->arena, program));
    const size_t products = count_ops(program, "matmul_v2");
    int64_t *bytes = PT_ARRAY(program->arena, int64_t, program->vars.count);
    PT_EACH(var, program->vars)
        bytes[(*var)->id] = (*var)->name[0] == 'w' ? 0 : VALUE_BYTES;
    pt_recompute(program->arena, program, bytes, (int64_t)values * VALUE_BYTES);
    assert_string_equal(program_errors(program), "");
    assert_in_range(count_ops(program, "matmul_v2"), products, 4 * products);
    const outcome got = run(program);
    assert_memory_equal(got.gradient.data, expected.gradient.data, VALUE_BYTES);
    return got.held_values - LAYERS;
}

#define RESIDUAL "matmul_v2(h#, w) -> a#; tanh(a#) -> b#; square(b#) -> c#; elementwise_sub(h#, c#) -> h$\n"

static void the_budget_holds(void **state) {
    assert_true(run(network_with_gradients(*state, RESIDUAL)).held_values > (size_t)3 * LAYERS);
    for (int values = 20; values <= 80; values *= 2)
        assert_in_range(check_within(network_with_gradients(*state, RESIDUAL), values), 1, values + 4);
}

static void a_budget_that_is_too_small_grows(void **state) {
    assert_in_range(check_within(network_with_gradients(*state, RESIDUAL), 1), 1, 24);
}

static void an_ample_budget_changes_nothing(void **state) {
    pt_program *program = network_with_gradients(*state, RESIDUAL);
    const char *before = program_text(program);
    check_within(program, 5 * LAYERS);
    assert_string_equal(program_text(program), before);
}

static void random_ops_and_overwritten_values_are_not_repeated(void **state) {
    static const char *const layers[] = {
        "matmul_v2(h#, w) -> a#; dropout(a#) -> b#, m# {dropout_prob=0.1}; tanh(b#) -> h$\n",
        "matmul_v2(h#, w) -> a#; tanh(a#) -> b#; square(b#) -> a#; elementwise_add(a#, b#) -> h$\n"};
    for (size_t i = 0; i < PT_COUNT(layers); i++)
        check_within(network_with_gradients(*state, layers[i]), 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_budget_holds),
        TEST(a_budget_that_is_too_small_grows),
        TEST(an_ample_budget_changes_nothing),
        TEST(random_ops_and_overwritten_values_are_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
