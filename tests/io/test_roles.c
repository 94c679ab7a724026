/* The op_role of the ops that are written. Paddle's clone(for_test=True) refuses a job in which one lacks it. */
#include "io/complete.h"
#include "support/programs.h"

static const char network[] = "input x: fp32[?, 4]; weight w: fp32[4, 4]\n"
                              "matmul_v2(x, w) -> h; gelu(h) -> g; softmax(g) -> p; square(p) -> s; mean(s) -> loss\n"
                              "output loss";

static const pt_program *written(pt_arena *arena, const char *text, const char *passes) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    if (passes)
        apply_passes(program, passes);
    return pt_program_completed(arena, program);
}

static size_t count_without_role(const pt_program *program) {
    size_t count = 0;
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            count += !pt_op_attr(*op, "op_role");
    return count;
}

/* Removes what Paddle's clone removes. */
static pt_program *for_test(pt_arena *arena, const pt_program *job) {
    pt_program *clone = pt_program_clone(arena, job);
    pt_op_list *ops = &clone->blocks.at[0]->ops;
    size_t kept = 0;
    PT_EACH(op, *ops)
        if (!(pt_op_role(*op) & (PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE | PT_ROLE_LR_SCHEDULE)))
            ops->at[kept++] = *op;
    ops->count = kept;
    return clone;
}

static void the_forward_ops_of_any_job_are_its_forward_pass(void **state) {
    static const char *const pipelines[] = {
        "grad{optimizer=adam,clip-norm=1}",
        "grad{optimizer=sgd},decompose",
        "decompose,fuse,grad{optimizer=sgd}",
        "grad{optimizer=adam},amp{level=O2},fix-casts,grad-casts",
        "amp,grad{optimizer=momentum},fix-casts,grad-casts,widen,fold-casts",
    };
    pt_program *plain = pt_program_clone(*state, written(*state, network, NULL));
    const pt_tensor *loss = run_program(plain, random_inputs(plain, 2), "loss");
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        const pt_program *job = written(*state, network, pipelines[i]);
        assert_int_equal(count_without_role(job), 0);
        pt_program *clone = for_test(*state, job);
        PT_EACH(op, clone->blocks.at[0]->ops)
            PT_EACH(slot, (*op)->outputs)
                PT_EACH(var, *slot)
                    assert_true(!strstr((*var)->name, "@GRAD") && !pt_var_is_stored(*var));
        assert_true(relative_error(run_program(clone, random_inputs(plain, 2), "loss"), loss) < 1e-2);
    }
}

static void a_role_follows_from_what_an_op_reads_and_where_it_stands(void **state) {
    const pt_program *job =
        written(*state,
                "input x: fp32[2]; input go: bool[1]; weight w: fp32[2]; weight rate: fp32[1]\n"
                "var w@GRAD: fp32[2]; square(w) -> y; fill_any_like(y) -> y@GRAD\n"
                "square_grad(X=w, Out@GRAD=y@GRAD) -> X@GRAD=w@GRAD; tanh(w@GRAD) -> clipped\n"
                "sgd(Param=w, Grad=clipped, LearningRate=rate) -> ParamOut=w; relu(w) -> z\n"
                "conditional_block(Input=[rate], Cond=[go]) -> Out=[rate] {sub_block=1, op_role=2}\n"
                "block 1 parent=0\nscale(rate) -> rate {scale=0.5}",
                NULL);
    static const int roles[] = {0, 0, 0, PT_ROLE_BACKWARD, PT_ROLE_BACKWARD, PT_ROLE_BACKWARD, PT_ROLE_OPTIMIZE, 0};
    for (size_t i = 0; i < PT_COUNT(roles); i++)
        assert_int_equal(pt_op_int(job->blocks.at[0]->ops.at[i], "op_role", -1), roles[i]);
    assert_int_equal(pt_op_role(job->blocks.at[1]->ops.at[0]), PT_ROLE_OPTIMIZE);
}

static void ops_from_a_file_get_a_role_only_from_grad(void **state) {
    const char *exported =
        "input x: fp32[2]; weight w: fp32[2]\nelementwise_mul(x, w) -> y verbatim\nmean(y) -> loss\n";
    assert_int_equal(count_without_role(written(*state, exported, "grad{loss=loss}")), 0);
    const char *job = pt_format(*state, "%sfill_any_like(loss) -> seed {op_role=257}", exported);
    assert_int_equal(count_without_role(written(*state, job, NULL)), 1);
}

static void an_inference_program_gets_no_roles(void **state) {
    const pt_program *program = written(*state, network, "decompose,amp");
    assert_int_equal(count_without_role(program), pt_program_op_count(program));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_forward_ops_of_any_job_are_its_forward_pass),
        TEST(a_role_follows_from_what_an_op_reads_and_where_it_stands),
        TEST(ops_from_a_file_get_a_role_only_from_grad),
        TEST(an_inference_program_gets_no_roles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
