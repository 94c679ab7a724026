/* The AMP pass on training programs: loss scaling, skipped steps, master weights and gradients that agree. */
#include "base/rng.h"
#include "base/text.h"
#include "interp/session.h"
#include "io/model_files.h"
#include "ir/weight.h"
#include "support/folder.h"
#include "support/programs.h"

static const char regression[] =
    "input x: fp32[4, 4]; input gain: fp32[1]; weight w: fp32[4, 4]; weight v: fp32[4, 2]\n"
    "matmul_v2(x, w) -> h; tanh(h) -> a; matmul_v2(a, v) -> y; square(y) -> e\n"
    "elementwise_mul(e, gain) -> weighted; mean(weighted) -> loss; output loss";

static pt_program *job(pt_arena *arena, const char *optimizer, const char *options) {
    pt_program *program = parse_program(arena, regression);
    give_random_weights(program, 1);
    apply_passes(program, pt_format(arena, "grad{loss=loss,optimizer=%s}", optimizer));
    if (options)
        apply_passes(program, pt_format(arena, "amp{samples=none,%s},fix-casts,grad-casts", options));
    return program;
}

static pt_named_tensors batch(const pt_program *program, double gain) {
    pt_named_tensors inputs = random_inputs(program, 2);
    set_input(&inputs, program, "gain", VALUES(gain));
    return inputs;
}

static pt_session *session_of(pt_program *program) {
    pt_error error;
    pt_session *session = pt_session_new(program->arena, program, &error);
    assert_done(session, error);
    return session;
}

static double take_step(pt_session *session, pt_named_tensors inputs) {
    pt_error error;
    pt_named_tensors outputs;
    assert_done(
        pt_session_run(session, &(pt_run_request){.inputs = inputs.at, .input_count = inputs.count}, &outputs, &error),
        error);
    return element_at(&outputs.at[0].value, 0);
}

static pt_tensor state_of(const pt_session *session, const pt_var *var) {
    pt_error error;
    pt_tensor copy;
    const pt_tensor *value = pt_session_state(session, var);
    assert_non_null(value);
    assert_done(pt_tensor_copy(&copy, value, PT_FP64, pt_pool_new(var->block->program->arena), &error), error);
    return copy;
}

static void an_overflow_skips_the_whole_step_and_lowers_the_scale(void **state) {
    static const char *const setups[][2] = {
        {"momentum", "level=O1"}, {"adamw", "level=O2"}, {"sgd", "level=O2,master-grad"}};
    for (size_t i = 0; i < PT_COUNT(setups); i++) {
        pt_program *program = job(*state, setups[i][0], setups[i][1]);
        pt_session *session = session_of(program);
        take_step(session, batch(program, 1));
        pt_tensor *before = PT_ARRAY(*state, pt_tensor, program->vars.count);
        PT_EACH(var, program->vars)
            if (pt_var_is_stored(*var))
                before[(*var)->id] = state_of(session, *var);
        take_step(session, batch(program, 1e4));
        PT_EACH(var, program->vars) {
            if (!pt_var_is_stored(*var) || pt_starts_with((*var)->name, "num_"))
                continue;
            pt_tensor after = state_of(session, *var);
            if (pt_equal((*var)->name, "loss_scaling_0"))
                assert_true(element_at(&after, 0) == element_at(&before[(*var)->id], 0) / 2);
            else
                assert_memory_equal(after.data, before[(*var)->id].data, pt_tensor_bytes(&after));
        }
        take_step(session, batch(program, 1));
        pt_tensor moved = state_of(session, find_var(program, "w"));
        assert_true(relative_error(&moved, &before[find_var(program, "w")->id]) > 0);
    }
}

static double gradient_error(pt_arena *arena, const char *options, double gain) {
    pt_program *exact = job(arena, "sgd", NULL), *mixed = job(arena, "sgd", options);
    return relative_error(run_program(mixed, batch(exact, gain), "w@GRAD"),
                          run_program(exact, batch(exact, gain), "w@GRAD"));
}

static void small_gradients_vanish_without_scaling_and_survive_with_it(void **state) {
    assert_true(gradient_error(*state, "loss-scale=none", 1e-8) == 1);
    assert_true(gradient_error(*state, "loss-scale=1e8", 1e-8) < 5e-3);
    assert_true(gradient_error(*state, "loss-scale=none", 1e-6) > 5e-2);
    assert_true(gradient_error(*state, "loss-scale=dynamic", 1e-6) < 5e-3);
}

static double loss_after(pt_program *program, double gain, int steps) {
    pt_session *session = session_of(program);
    double loss = 0;
    for (int step = 0; step < steps; step++)
        loss = take_step(session, batch(program, gain));
    return loss;
}

/* Nothing tells the pass of the gain. The learning rate undoes it, so that both jobs should take the same steps. */
static void the_scale_finds_tiny_and_huge_gradients_by_itself(void **state) {
    static const double gains[] = {1e-14, 1e8};
    for (size_t i = 0; i < 2 * PT_COUNT(gains); i++) {
        const char *optimizer = pt_format(*state, "sgd,learning-rate=%g", 0.1 / gains[i / 2]);
        double want = loss_after(job(*state, optimizer, NULL), gains[i / 2], 100);
        assert_true(want < loss_after(job(*state, optimizer, NULL), gains[i / 2], 1) / 4);
        assert_true(loss_after(job(*state, optimizer, i % 2 ? "level=O2" : "level=O1"), gains[i / 2], 130) < want);
    }
}

static void gradients_without_an_optimizer_are_right_unscaled(void **state) {
    pt_program *exact =
        parse_program(*state, "input x: fp32[4, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> y; square(y) -> e\n"
                              "mean(e) -> m; scale(m) -> loss {scale=1e-7}; output loss");
    give_random_weights(exact, 1);
    apply_passes(exact, "grad");
    pt_program *mixed = pt_program_clone(*state, exact);
    apply_passes(mixed, "amp");
    pt_named_tensors inputs = random_inputs(exact, 3);
    assert_true(relative_error(run_program(mixed, inputs, "w@GRAD"), run_program(exact, inputs, "w@GRAD")) < 1e-2);
}

static void every_setup_trains_like_fp32_and_is_final(void **state) {
    static const char *const optimizers[] = {"sgd", "momentum", "adam", "adamw"};
    static const char *const setups[] = {"level=O1", "level=O2", "level=O2,master-grad",
                                         "level=O2,dtype=bf16,target=native"};
    for (size_t i = 0; i < PT_COUNT(optimizers) * PT_COUNT(setups); i++) {
        const char *optimizer = optimizers[i / PT_COUNT(setups)], *setup = setups[i % PT_COUNT(setups)];
        pt_program *exact = job(*state, optimizer, NULL), *mixed = job(*state, optimizer, setup);
        const char *once = program_text(mixed);
        apply_passes(mixed, pt_format(*state, "amp{samples=none,%s},fix-casts,grad-casts", setup));
        assert_string_equal(program_text(mixed), once);
        assert_int_equal(find_var(mixed, "w")->dtype, PT_FP32);
        assert_int_equal(count_ops(mixed, "update_loss_scaling"), !strstr(setup, "bf16"));
        pt_session *reference = session_of(exact), *session = session_of(mixed);
        double first = 0, want = 0, got = 0;
        for (int step = 0; step < 40; step++) {
            want = take_step(reference, batch(exact, 1));
            got = take_step(session, batch(exact, 1));
            first = step ? first : want;
        }
        assert_true(want < first && fabs(got - want) < 0.01 * want + 0.1 * (first - want));
    }
}

static void a_weight_that_is_loaded_under_its_name_is_trained_on(void **state) {
    pt_program *exact = job(*state, "sgd", NULL), *mixed = job(*state, "sgd", "level=O2");
    give_weight(exact, "w", VALUES(0.1));
    give_weight(mixed, "w", VALUES(0.1));
    pt_session *reference = session_of(exact), *session = session_of(mixed);
    for (int step = 0; step < 3; step++) {
        double want = take_step(reference, batch(exact, 1));
        assert_float_equal(take_step(session, batch(exact, 1)), want, 2e-2 * want);
    }
}

static const char data_parallel[] =
    "input x: fp32[4, 4]; weight w: fp32[4, 4]; weight rate: fp32[1]; matmul_v2(x, w) -> y; mean(y) -> loss "
    "{op_role=256}\n"
    "fill_constant() -> loss@GRAD {value=1.0, op_role=257}; mean_grad(y, loss@GRAD) -> y@GRAD {op_role=1}\n"
    "matmul_v2_grad(x, w, y@GRAD) -> Y@GRAD=w@GRAD {op_role=1, op_role_var=[\"w\", \"w@GRAD\"]}\n"
    "c_allreduce_sum(w@GRAD) -> w@GRAD {op_role=%d}; clip(w@GRAD) -> clipped {min=-1.0, max=1.0, op_role=2}\n"
    "sgd(w, clipped, rate) -> w {op_role=2}";

static void ranks_reduce_then_check_then_clip(void **state) {
    for (int role = PT_ROLE_BACKWARD; role <= PT_ROLE_OPTIMIZE; role++) {
        pt_program *program = parse_program(*state, pt_format(*state, data_parallel, role));
        give_random_weights(program, 1);
        apply_passes(program, "amp{samples=none},fix-casts,grad-casts");
        const char *text = program_text(program), *check = strstr(text, "check_finite_and_unscale(");
        assert_non_null(check);
        assert_contains(text, "c_allreduce_sum(w@GRAD) -> w@GRAD");
        assert_true(strstr(text, "c_allreduce_sum") < check);
        assert_contains(strstr(text, "block 1"), "clip(w@GRAD)");
        PT_EACH(op, program->blocks.at[0]->ops) {
            const pt_attr *pairs = pt_op_attr(*op, "op_role_var");
            bool finishes = pt_equal((*op)->type, "cast") && pt_op_output(*op, "Out") == find_var(program, "w@GRAD");
            assert_int_equal(pairs && pairs->count, finishes);
        }
    }
}

static void the_startup_program_makes_the_new_state(void **state) {
    pt_error error;
    pt_model_files files;
    pt_program *program = parse_program(*state, pt_format(*state, data_parallel, PT_ROLE_BACKWARD));
    apply_passes(program, "amp{samples=none,level=O2,retype-absent,loss-scale=dynamic}");
    const char *path = path_in(make_test_folder(*state), "main.pdmodel");
    assert_done(pt_model_save(program, path, &files, &error), error);
    pt_program *startup = parse_program(*state, "weight w: fp32[4, 4]; fill_constant() -> w {shape=[4, 4], value=0.1}");
    apply_passes(startup, pt_format(*state, "startup{main=\"%s\"}", path));
    assert_true(element_at(run_program(startup, NO_INPUTS, "loss_scaling_0"), 0) == 1024);
    assert_true(element_at(run_program(startup, NO_INPUTS, "num_good_steps_0"), 0) == 0);
    assert_true(element_at(run_program(startup, NO_INPUTS, "w"), 0) == 0.1F);
}

/* Residual layers, so that no gradient vanishes. Some compute behind a user's casts. */
static const char *random_network(pt_arena *arena, pt_rng *rng) {
    enum { LAYERS = 6 };
    static const char *const types[] = {"fp16", "fp32", "fp64"};
    pt_text text = {.arena = arena};
    pt_text_add(&text, "input x: fp32[4, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> t0\n");
    for (int i = 1; i <= LAYERS; i++) {
        const char *type = types[pt_rng_below(rng, PT_COUNT(types))];
        int from = (int)pt_rng_below(rng, i), layer = (int)pt_rng_below(rng, 4);
        if (layer < 2) {
            pt_text_printf(&text, layer ? "matmul_v2(t%d, w) -> l%d\n" : "softmax(t%d) -> l%d\n", from, i);
        } else {
            pt_text_printf(&text, "cast(t%d) -> c%d {in_dtype=fp32, out_dtype=%s}; tanh(c%d) -> d%d\n", from, i, type,
                           i, i);
            pt_text_printf(&text, "cast(d%d) -> l%d {in_dtype=%s, out_dtype=fp32}\n", i, i, type);
        }
        pt_text_printf(&text, "elementwise_add(t%d, l%d) -> t%d\n", i - 1, i, i);
    }
    pt_text_printf(&text, "square(t%d) -> e; mean(e) -> loss; output loss", LAYERS);
    return text.at;
}

static void grad_and_amp_commute(void **state) {
    static const char *const pipelines[] = {"grad{loss=loss}",
                                            "grad{loss=loss},amp{samples=none,level=%s},fix-casts,grad-casts",
                                            "amp{samples=none,level=%s},fix-casts,grad-casts,grad{loss=loss}"};
    pt_rng rng = {5};
    for (int round = 0; round < 60; round++) {
        pt_arena *arena = pt_arena_new(*state);
        const char *text = random_network(arena, &rng);
        pt_tensor gradients[PT_COUNT(pipelines)];
        for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
            pt_error error;
            pt_program *program = parse_program(arena, text);
            give_random_weights(program, (uint64_t)round);
            apply_passes(program, pt_format(arena, pipelines[i], round % 2 ? "O1" : "O2"));
            assert_string_equal(program_errors(program), "");
            const pt_tensor *gradient = run_program(program, random_inputs(program, 7), "w@GRAD");
            assert_done(pt_tensor_copy(&gradients[i], gradient, PT_FP32, pt_pool_new(arena), &error), error);
            if (relative_error(&gradients[i], &gradients[0]) > 1e-2)
                fail_msg("the gradient is off by %g in\n%s", relative_error(&gradients[i], &gradients[0]),
                         program_text(program));
        }
        pt_arena_free(arena);
    }
}

#define FORWARD(n, w)                                                                                     \
    "matmul_v2(x, " w ") -> y" n "; elementwise_mul(y" n ", gain" n ") -> z" n "; mean(z" n ") -> loss" n \
    " {op_role=256}\n"
#define BACKWARD(n, w)                                                                                     \
    "fill_constant() -> loss" n "@GRAD {value=1.0, op_role=257}; mean_grad(z" n ", loss" n "@GRAD) -> z" n \
    "@GRAD {op_role=1}\n"                                                                                  \
    "elementwise_mul_grad(y" n ", gain" n ", z" n "@GRAD) -> X@GRAD=y" n "@GRAD {op_role=1}\n"             \
    "matmul_v2_grad(x, " w ", y" n "@GRAD) -> Y@GRAD=" w "@GRAD {op_role=1}\n"
#define STEP(w) "sgd(" w ", " w "@GRAD, rate) -> " w " {op_role=2}\n"

/* With x all ones, each element of a weight has the gradient gain / 2. All weights start at 0, and the rate is 1. */
static pt_program *plain_job(pt_arena *arena, const char *ops) {
    pt_program *program =
        parse_program(arena, pt_format(arena,
                                       "input x: fp32[2, 2]; input gain1: fp32[1]; input gain2: fp32[1]\n"
                                       "weight w: fp32[2, 2]; weight v: fp32[2, 2]; weight rate: fp32[1]\n%s",
                                       ops));
    PT_EACH(var, program->vars)
        if (pt_var_is_stored(*var))
            give_weight(program, (*var)->name, VALUES(pt_equal((*var)->name, "rate")));
    return program;
}

static void step_with_gains(pt_session *session, const pt_program *program, double first, double second) {
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(1, 1, 1, 1));
    set_input(&inputs, program, "gain1", VALUES(first));
    set_input(&inputs, program, "gain2", VALUES(second));
    take_step(session, inputs);
}

static double first_of(const pt_session *session, const pt_program *program, const char *name) {
    pt_tensor value = state_of(session, find_var(program, name));
    return element_at(&value, 0);
}

static void several_losses_share_a_scale_and_each_update_is_skipped_alone(void **state) {
    static const struct {
        const char *ops;
        double v_after_overflow; /* of the first loss */
    } rows[] = {
        {FORWARD("1", "w") FORWARD("2", "v") BACKWARD("1", "w") BACKWARD("2", "v") STEP("w") STEP("v") "output loss1",
         -2},
        {FORWARD("1", "w") BACKWARD("1", "w") STEP("w") FORWARD("2", "v") BACKWARD("2", "v") STEP("v") "output loss1",
         -4},
    };
    for (size_t i = 0; i < 2 * PT_COUNT(rows); i++) {
        pt_program *program = plain_job(*state, rows[i / 2].ops);
        assert_contains(apply_passes(program, i % 2 ? "amp{level=O2}" : "amp"), "2 of 2 products");
        pt_session *session = session_of(program);
        step_with_gains(session, program, 2, 4);
        assert_true(first_of(session, program, "w") == -1 && first_of(session, program, "v") == -2);
        step_with_gains(session, program, 1e4, 4);
        assert_true(first_of(session, program, "w") == -1 && first_of(session, program, "loss_scaling_0") == 512);
        assert_true(first_of(session, program, "v") == rows[i / 2].v_after_overflow);
    }
}

/* As Paddle's GradientMergeOptimizer writes it: every second step applies the sum of two gradients. */
#define MERGED(inside)                                                                                         \
    "weight merged: fp32[2, 2]; weight count: fp32[1]\n" FORWARD("1", "w") BACKWARD(                           \
        "1",                                                                                                   \
        "w") "increment(count) -> count; greater_than(count, rate) -> due\n"                                   \
             "elementwise_add(w@GRAD, merged) -> merged {op_role=1}\n"                                         \
             "conditional_block([due], [w, merged, rate]) -> [w, merged, count], scope: scopes {sub_block=1, " \
             "is_scalar_condition=true}\n"                                                                     \
             "output loss1\nblock 1 parent=0\n" inside                                                         \
             "assign(merged) -> local {op_role=2}; sgd(w, local, rate) -> w {op_role=2}\n"                     \
             "fill_constant() -> merged {shape=[2, 2], op_role=2}; fill_constant() -> count {shape=[1], op_role=2}"

static void merged_gradients_are_unscaled_once_and_an_overflow_does_not_count(void **state) {
    pt_program *scaled = plain_job(*state, MERGED(""));
    apply_passes(scaled, "amp{level=O2},fix-casts,grad-casts");
    pt_program *program = pt_program_clone(*state, scaled); /* which resolves the blocks by their new indices */
    assert_ptr_equal(pt_block_find(scaled->blocks.at[2], "local"), find_var(scaled, "local"));
    assert_null(pt_block_find(scaled->blocks.at[1], "local"));
    pt_session *session = session_of(program);
    step_with_gains(session, program, 2, 0);
    step_with_gains(session, program, 1e4, 0);
    assert_true(first_of(session, program, "w") == 0 && first_of(session, program, "merged") == 1);
    step_with_gains(session, program, 4, 0);
    assert_true(first_of(session, program, "w") == -3 && first_of(session, program, "merged") == 0);
}

static void a_recomputed_op_has_the_precision_of_its_first_run(void **state) {
    pt_program *program = plain_job(
        *state, "matmul_v2(x, w) -> h; softmax(h) -> p; matmul_v2(p, v) -> y; mean(y) -> loss {op_role=256}\n"
                "fill_constant() -> loss@GRAD {value=1.0, op_role=257}; mean_grad(y, loss@GRAD) -> y@GRAD {op_role=1}\n"
                "matmul_v2(x, w) -> h.subprog_0 {op_role=1}; softmax(h.subprog_0) -> p.subprog_0 {op_role=1}\n"
                "matmul_v2_grad(p.subprog_0, v, y@GRAD) -> Y@GRAD=v@GRAD {op_role=1}\n" STEP("v") "output loss");
    apply_passes(program, "amp{samples=none}");
    assert_int_equal(find_var(program, "h.subprog_0")->dtype, PT_FP16);
    assert_int_equal(find_var(program, "p.subprog_0")->dtype, PT_FP32);
}

static void a_sparse_gradient_is_unscaled_and_checked(void **state) {
    pt_program *program = plain_job(
        *state,
        "var w@GRAD: selected_rows fp32[2, 2]; cast(x) -> ids {in_dtype=fp32, out_dtype=int64}\n"
        "lookup_table_v2(w, ids) -> e; scale(x) -> ones; matmul_v2(e, ones) -> y; elementwise_mul(y, gain1) -> z\n"
        "mean(z) -> loss {op_role=256}; fill_constant() -> loss@GRAD {value=1.0, op_role=257}\n"
        "mean_grad(z, loss@GRAD) -> z@GRAD {op_role=1}; elementwise_mul_grad(y, gain1, z@GRAD) -> X@GRAD=y@GRAD "
        "{op_role=1}\n"
        "matmul_v2_grad(e, ones, y@GRAD) -> X@GRAD=e@GRAD {op_role=1}\n"
        "lookup_table_v2_grad(w, ids, e@GRAD) -> w@GRAD {op_role=1}\n" STEP("w") "output loss");
    apply_passes(program, "amp{samples=none},fix-casts,grad-casts");
    PT_EACH(op, program->blocks.at[0]->ops)
        if (pt_op_input(*op, "Scale"))
            assert_int_equal(pt_op_input(*op, "X")->kind, PT_VAR_TENSOR);
    pt_session *session = session_of(program);
    for (int overflows = 0; overflows < 2; overflows++) {
        step_with_gains(session, program, overflows ? 1e4 : 2, 0);
        pt_tensor table = state_of(session, find_var(program, "w"));
        assert_true(element_at(&table, 0) == 0 && element_at(&table, 2) == -2); /* row 1 is looked up four times */
    }
}

static void what_would_see_a_scaled_gradient_is_refused(void **state) {
    static const char *const rows[][2] = {
        {FORWARD("1", "w") BACKWARD("1", "w") "square(w@GRAD) -> v\n" FORWARD("2", "v") BACKWARD("2", "v") STEP("w"),
         "is no part of the backward pass"},
        {FORWARD("1", "w") BACKWARD("1", "w") STEP("w") FORWARD("2", "v") BACKWARD("2", "v") STEP("v") STEP("w"),
         "another backward pass has begun"},
        {FORWARD("1", "w") BACKWARD("1", "w") STEP("w") "scale(w@GRAD) -> v@GRAD {op_role=1}\n" STEP("v"),
         "the update begins before"},
        {MERGED("c_allreduce_sum(merged) -> merged {op_role=2}\n"), "ranks communicate inside a branch"},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_error error;
        assert_refused(try_passes(plain_job(*state, rows[i][0]), "amp{samples=none}", &error), error, rows[i][1]);
    }
}

static void only_shared_gradients_decide_on_the_scale(void **state) {
    pt_program *program =
        plain_job(*state, FORWARD("1", "w") BACKWARD("1", "w") "scale(w@GRAD) -> half {scale=0.5, op_role=1}\n"
                                                               "c_allreduce_sum(half) -> shared {op_role=1}\n"
                                                               "sgd(w, shared, rate) -> w {op_role=2}; output loss1");
    apply_passes(program, "amp{samples=none}");
    assert_contains(program_text(program), "squared_l2_norm(shared)");
    assert_int_equal(count_ops(program, "squared_l2_norm"), 1);
}

static void an_unknown_op_on_a_gradient_keeps_no_product_in_fp32(void **state) {
    pt_program *program = plain_job(
        *state,
        FORWARD("1", "w") BACKWARD("1", "w") "mystery(X=w@GRAD) -> Out=w@GRAD {op_role=1}\n" STEP("w") "output loss1");
    assert_contains(apply_passes(program, "amp"), "1 of 1 products");
}

static void an_unknown_optimizer_is_probed_around_and_guarded(void **state) {
    pt_program *program = plain_job(
        *state,
        FORWARD("1", "w") BACKWARD("1", "w") "mystery(Param=w, Grad=w@GRAD) -> ParamOut=w {op_role=2}; output loss1");
    assert_contains(apply_passes(program, "amp"), "probed on made-up inputs");
    assert_contains(strstr(program_text(program), "check_finite_and_unscale"), "block 1 parent=0\nmystery");
}

static void the_drafts_of_recomputation_keep_no_stale_types(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[2, 2]; weight w: fp32[2, 2]\n"
                                                "mul(x, w) -> h; mul(h, w) -> y; output y\n"
                                                "block 1 parent=0\nmul(x, w) -> h");
    apply_passes(program, "amp{samples=none}");
    assert_string_equal(program_errors(program), "");
}

static void the_gradient_of_an_input_is_unscaled_too(void **state) {
    pt_program *exact = parse_program(*state, regression);
    give_random_weights(exact, 1);
    apply_passes(exact, "grad{for=x,for=w}");
    pt_program *mixed = pt_program_clone(*state, exact);
    apply_passes(mixed, "amp{samples=none,loss-scale=64}");
    assert_true(relative_error(run_program(mixed, batch(exact, 1), "x@GRAD"),
                               run_program(exact, batch(exact, 1), "x@GRAD")) < 5e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_overflow_skips_the_whole_step_and_lowers_the_scale),
        TEST(small_gradients_vanish_without_scaling_and_survive_with_it),
        TEST(the_scale_finds_tiny_and_huge_gradients_by_itself),
        TEST(gradients_without_an_optimizer_are_right_unscaled),
        TEST(a_recomputed_op_has_the_precision_of_its_first_run),
        TEST(every_setup_trains_like_fp32_and_is_final),
        TEST(a_weight_that_is_loaded_under_its_name_is_trained_on),
        TEST(ranks_reduce_then_check_then_clip),
        TEST(the_startup_program_makes_the_new_state),
        TEST(grad_and_amp_commute),
        TEST(several_losses_share_a_scale_and_each_update_is_skipped_alone),
        TEST(merged_gradients_are_unscaled_once_and_an_overflow_does_not_count),
        TEST(a_sparse_gradient_is_unscaled_and_checked),
        TEST(what_would_see_a_scaled_gradient_is_refused),
        TEST(only_shared_gradients_decide_on_the_scale),
        TEST(an_unknown_op_on_a_gradient_keeps_no_product_in_fp32),
        TEST(an_unknown_optimizer_is_probed_around_and_guarded),
        TEST(the_drafts_of_recomputation_keep_no_stale_types),
        TEST(the_gradient_of_an_input_is_unscaled_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
