/* What `grad` trains does not depend on the passes that came before it. */
#include "ops/builder.h"
#include "support/programs.h"

static const char network[] =
    "input x: fp32[2, 2, 4, 4]; weight w: fp32[3, 2, 3, 3] %1$s; weight gain: fp32[3] %1$s; weight bias: fp32[3] %1$s\n"
    "weight mean: fp32[3]; weight variance: fp32[3]; conv2d(x, w) -> h; %2$s\n"
    "batch_norm(X=h, %3$s) -> Y=n, MeanOut=new_mean, VarianceOut=new_variance, SavedMean=m, SavedVariance=v2 "
    "{is_test=true}\n"
    "square(n) -> s; mean(s) -> loss; output loss";

#define STATISTICS "Mean=mean, Variance=variance"

/* How many elements the optimizer updates. */
static int64_t count_trained(pt_arena *arena, const char *mark, const char *before, const char *slots,
                             const char *passes) {
    pt_program *program = parse_program(arena, pt_format(arena, network, mark, before, slots));
    give_random_weights(program, 1);
    apply_passes(program, pt_format(arena, "%sgrad{optimizer=sgd}", passes));
    int64_t count = 0;
    PT_EACH(op, program->blocks.at[0]->ops) {
        if (!pt_op_input(*op, "Param"))
            continue;
        pt_shape shape = pt_var_shape(pt_op_input(*op, "Param"));
        count += pt_shape_count(&shape);
    }
    return count;
}

enum { FILTER = 3 * 2 * 3 * 3, CHANNELS = 3 };

static void statistics_are_never_trained(void **state) {
    static const char *const passes[] = {"", "decompose,", "decompose,fold-constants,",
                                         "decompose,merge-repeats,fold-casts,"};
    static const char *const marks[] = {"", "is_parameter"};
    for (size_t i = 0; i < PT_COUNT(passes); i++) {
        for (size_t m = 0; m < PT_COUNT(marks); m++) {
            assert_int_equal(count_trained(*state, marks[m], "", "Scale=gain, Bias=bias, " STATISTICS, passes[i]),
                             FILTER + 2 * CHANNELS);
            assert_int_equal(count_trained(*state, marks[m], "", STATISTICS, passes[i]), FILTER);
        }
        assert_int_equal(count_trained(*state, "", "abs(variance) -> v", "Mean=mean, Variance=v", passes[i]), FILTER);
    }
}

static void a_folded_shift_is_trained_only_in_place_of_a_bias(void **state) {
    assert_int_equal(count_trained(*state, "", "", STATISTICS, "fold-batch-norm,"), FILTER);
    assert_int_equal(count_trained(*state, "", "", "Bias=bias, " STATISTICS, "fold-batch-norm,"), FILTER + CHANNELS);
    assert_int_equal(count_trained(*state, "is_parameter", "", "Bias=bias, " STATISTICS, "fold-batch-norm,"),
                     FILTER + CHANNELS);
}

static void a_folded_literal_is_no_parameter(void **state) {
    const char *literal = "fill_constant() -> one {shape=[3], value=1.0}; exp(one) -> e";
    assert_int_equal(count_trained(*state, "", literal, "Scale=e, " STATISTICS, "fold-constants,"), FILTER);
}

static void an_op_whose_gradient_kernel_cannot_be_served_is_decomposed(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[1, 3, 4]; weight qkv: fp32[3, 2, 2, 4]; weight out: fp32[4, 4]");
    pt_error error;
    pt_builder builder = {.block = program->blocks.at[0], .error = &error};
    pt_var *y = PT_BUILD(&builder, fused_attention, PT_IN("X", find_var(program, "x")),
                         PT_IN("QKVW", find_var(program, "qkv")), PT_IN("OutLinearW", find_var(program, "out")));
    const pt_var *loss = PT_BUILD(&builder, mean, PT_IN("X", y));
    assert_done(loss, error);
    assert_contains(apply_passes(program, pt_format(*state, "grad{loss=%s}", loss->name)), "for 2 gradients");
    assert_int_equal(count_ops(program, "fused_attention_grad"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(statistics_are_never_trained),
        TEST(a_folded_shift_is_trained_only_in_place_of_a_bias),
        TEST(a_folded_literal_is_no_parameter),
        TEST(an_op_whose_gradient_kernel_cannot_be_served_is_decomposed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
