/* What Paddle's CPU build cannot show: 16-bit parameters, overflow, and attributes that only its GPU kernels read. */
#include "support/programs.h"

#include <math.h>

static double value_of(pt_program *program, const char *name) {
    return element_at(run_program(program, NO_INPUTS, name), 0);
}

static void give(pt_program *program, const char *name, double value) {
    give_weight(program, name, VALUES(value));
}

static pt_program *adamw_program(pt_arena *arena) {
    pt_program *program = parse_program(
        arena,
        "weight p: fp16[1]; weight master: fp32[1]; weight g: fp32[1]; weight rate: fp32[1]; weight skip: bool[1]\n"
        "weight m: fp32[1]; weight v: fp32[1]; weight b1: fp32[1]; weight b2: fp32[1]\n"
        "adamw(Param=p, Grad=g, LearningRate=rate, MasterParam=master, Moment1=m, Moment2=v, Beta1Pow=b1, "
        "Beta2Pow=b2, SkipUpdate=skip) -> ParamOut=p, MasterParamOut=master, Moment1Out=m, Moment2Out=v, "
        "Beta1PowOut=b1, Beta2PowOut=b2 {multi_precision=true, beta1=0.5, beta2=0.5, epsilon=0.0, lr_ratio=0.5}");
    static const struct {
        const char *name;
        double value;
    } start[] = {{"p", 1},       {"master", 1 + 0x1p-12},
                 {"g", 0x1p-40}, {"rate", 0.5},
                 {"skip", 0},    {"m", 0},
                 {"v", 0},       {"b1", 0.5},
                 {"b2", 0.5}};
    for (size_t i = 0; i < PT_COUNT(start); i++)
        give(program, start[i].name, start[i].value);
    return program;
}

static void a_low_parameter_follows_its_master_and_an_fp32_gradient(void **state) {
    pt_program *program = adamw_program(*state);
    assert_string_equal(program_errors(program), "");
    assert_true(value_of(program, "master") == 0.75 + 0x1p-12);
    assert_true(value_of(program, "p") == 0.75);
}

static void a_skipped_update_keeps_all_state(void **state) {
    pt_program *program = adamw_program(*state);
    give(program, "skip", true);
    give(program, "g", NAN);
    assert_true(value_of(program, "master") == 1 + 0x1p-12 && value_of(program, "p") == 1);
    assert_true(value_of(program, "m") == 0 && value_of(program, "v") == 0 && value_of(program, "b1") == 0.5);
}

static void momentum_rescales_the_gradient_but_not_the_decay(void **state) {
    pt_program *program = parse_program(
        *state, "weight p: fp32[1]; weight g: fp32[1]; weight v: fp32[1]\n"
                "momentum(Param=p, Grad=g, LearningRate=g, Velocity=v) -> ParamOut=p, VelocityOut=v "
                "{mu=0.5, rescale_grad=0.25, regularization_method=\"l2_decay\", regularization_coeff=0.5}");
    give(program, "p", 2);
    give(program, "g", 8);
    give(program, "v", 6);
    assert_true(value_of(program, "v") == 3 + 2 + 1);
}

static void an_overflow_is_found_and_lowers_the_scale(void **state) {
    pt_program *program = parse_program(
        *state, "weight a: fp16[1]; weight b: fp16[2]; weight s: fp32[1]; weight good: int32[1]; weight bad: int32[1]\n"
                "check_finite_and_unscale([a, b], s) -> [a, b], found\n"
                "update_loss_scaling([a, b], found, s, good, bad) -> [a, b], s, good, bad "
                "{incr_every_n_steps=9, decr_every_n_nan_or_inf=1, incr_ratio=2.0, decr_ratio=0.5}");
    give(program, "a", 16);
    give(program, "s", 8);
    give(program, "good", 3);
    give(program, "bad", 0);
    give_weight(program, "b", VALUES(1, 2));
    assert_true(value_of(program, "a") == 2 && value_of(program, "s") == 8 && value_of(program, "good") == 4);
    give_weight(program, "b", VALUES(1, INFINITY));
    assert_true(value_of(program, "a") == 0 && value_of(program, "s") == 4 && value_of(program, "good") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_low_parameter_follows_its_master_and_an_fp32_gradient),
        TEST(a_skipped_update_keeps_all_state),
        TEST(momentum_rescales_the_gradient_but_not_the_decay),
        TEST(an_overflow_is_found_and_lowers_the_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
