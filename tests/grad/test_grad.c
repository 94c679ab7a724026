#include "io/file.h"
#include "passes/grad/backward.h"
#include "passes/manager/pass.h"
#include "support/programs.h"

#include <math.h>

static double loss_of(pt_program *program, pt_named_tensors inputs) {
    return element_at(run_program(program, inputs, "loss"), 0);
}

static void compare_with_differences(pt_program *forward, pt_program *backward, pt_named_tensors inputs,
                                     const pt_named_tensor *input) {
    const double step = 1e-6;
    const pt_tensor *gradient = run_program(backward, inputs, pt_format(forward->arena, "%s@GRAD", input->name));
    double *values = input->value.data;
    assert_int_equal(pt_tensor_count(gradient), pt_tensor_count(&input->value));
    for (int64_t i = 0; i < pt_tensor_count(gradient); i++) {
        double value = values[i];
        values[i] = value + step;
        double above = loss_of(forward, inputs);
        values[i] = value - step;
        double slope = (above - loss_of(forward, inputs)) / (2 * step);
        values[i] = value;
        if (!(fabs(slope - element_at(gradient, i)) < 1e-8))
            fail_msg("%s@GRAD[%d] is %g, but the slope is %g", input->name, (int)i, element_at(gradient, i), slope);
    }
}

static char *read_program(pt_arena *arena, const char *name) {
    pt_error error;
    pt_bytes bytes;
    assert_done(pt_file_read(arena, pt_format(arena, SOURCE_DIR "/tests/grad/programs/%s.ptxt", name), &bytes, &error),
                error);
    return pt_string(arena, (const char *)bytes.at, bytes.count);
}

#define GRAD "grad{for=x,for=w}"
#define AMP "amp{level=O2,samples=none,loss-scale=none},fix-casts,grad-casts"

static const pt_tensor *gradient_after(pt_arena *arena, const char *text, const char *passes, bool *is_low) {
    pt_program *program = parse_program(arena, text);
    apply_passes(program, passes);
    *is_low = strstr(program_text(program), "fp16") != NULL;
    pt_named_tensors inputs = random_inputs(program, 1);
    set_input(&inputs, program, "n", VALUES(3));
    return run_program(program, inputs, "w@GRAD");
}

static void check_in_mixed_precision(pt_arena *arena, char *text) {
    for (char *type = text; (type = strstr(type, "fp64"));) {
        type[2] = '3';
        type[3] = '2';
    }
    bool is_low;
    const pt_tensor *exact = gradient_after(arena, text, GRAD, &is_low);
    assert_true(relative_error(gradient_after(arena, text, GRAD "," AMP, &is_low), exact) < 1e-2 && is_low);
    assert_true(relative_error(gradient_after(arena, text, AMP "," GRAD, &is_low), exact) < 1e-2 && is_low);
}

/* Each program has the inputs x and w, and n, which steers its loops and branches. */
static void check_program(pt_arena *arena, const char *name) {
    char *text = read_program(arena, name);
    pt_program *forward = parse_program(arena, text);
    pt_program *backward = pt_program_clone(arena, forward);
    apply_passes(backward, GRAD);
    for (int n = 0; n < 4; n++) {
        pt_named_tensors inputs = random_inputs(forward, (uint64_t)n);
        set_input(&inputs, forward, "n", VALUES(n));
        assert_true(loss_of(forward, inputs) == loss_of(backward, inputs));
        PT_EACH(input, inputs)
            if (input->value.dtype == PT_FP64)
                compare_with_differences(forward, backward, inputs, input);
    }
    check_in_mixed_precision(arena, text);
}

#define PROGRAM_TEST(name)            \
    static void name(void **state) {  \
        check_program(*state, #name); \
    }

PROGRAM_TEST(overwritten)
PROGRAM_TEST(loop)
PROGRAM_TEST(two_loops)
PROGRAM_TEST(nested_loops)
PROGRAM_TEST(branches)
PROGRAM_TEST(branch_in_loop)
PROGRAM_TEST(arrays)
PROGRAM_TEST(routing)
PROGRAM_TEST(sparse_reads)
PROGRAM_TEST(sequence_steps)

static const char shared_weight[] = "input x: fp32[2, 2]; weight w: fp32[2, 2]; weight idle: fp32[1]\n"
                                    "matmul_v2(x, w) -> a; matmul_v2(a, w) -> b; mean(b) -> loss; output loss";

static const pt_op *last_op(const pt_program *program) {
    const pt_op_list *ops = &program->blocks.at[0]->ops;
    return ops->at[ops->count - 1];
}

static void follows_paddles_conventions(void **state) {
    pt_program *program = parse_program(*state, shared_weight);
    size_t forward_ops = program->blocks.at[0]->ops.count;
    assert_contains(apply_passes(program, "grad"), "no gradient reaches idle");
    pt_op **ops = program->blocks.at[0]->ops.at;
    assert_int_equal(pt_op_role(ops[forward_ops - 2]), PT_ROLE_LOSS);
    assert_int_equal(pt_op_role(ops[forward_ops]), PT_ROLE_LOSS | PT_ROLE_BACKWARD);
    assert_string_equal(pt_op_output(ops[forward_ops], "Out")->name, "loss@GRAD");
    assert_null(pt_op_output(ops[forward_ops + 3], "X@GRAD"));

    const pt_op *sum = last_op(program);
    assert_int_equal(pt_op_role(sum), PT_ROLE_BACKWARD);
    assert_string_equal(pt_op_input(sum, "X")->name, "w@GRAD@RENAME@block0@0");
    assert_string_equal(pt_op_attr(sum, "op_role_var")->strings[0], "w");
    assert_string_equal(pt_op_attr(sum, "op_role_var")->strings[1], "w@GRAD");
    assert_int_equal(count_ops(program, "assign"), 0);
}

static void stop_gradient_cuts_a_path(void **state) {
    pt_program *program = parse_program(*state, "weight w: fp32[1]; square(w) -> s; elementwise_mul(s, w) -> loss");
    find_var(program, "s")->flags |= PT_STOP_GRADIENT;
    give_weight(program, "w", VALUES(3));
    apply_passes(program, "grad{loss=loss}");
    assert_true(element_at(run_program(program, NO_INPUTS, "w@GRAD"), 0) == 9);
}

static void side_outputs_that_export_stripped_come_back(void **state) {
    pt_program *program = parse_program(*state, "weight w: fp32[1, 2]; var t: fp32[2, 1]\n"
                                                "transpose2(X=w) -> Out=t {axis=[1, 0]}; mean(t) -> loss");
    give_weight(program, "w", VALUES(3));
    apply_passes(program, "grad{loss=loss}");
    const pt_tensor *gradient = run_program(program, NO_INPUTS, "w@GRAD");
    assert_int_equal(gradient->shape.dims[1], 2);
    assert_true(element_at(gradient, 1) == 0.5);
}

static void a_result_may_be_unset_before_its_loop(void **state) {
    pt_program *program = parse_program(
        *state, "weight w: fp32[1]; var loss: fp32[1]; fill_constant() -> i {shape=[1]}\n"
                "less_than(i, w) -> go; while([i, w], go) -> [i, go, loss] {sub_block=1}; output loss\n"
                "block 1 parent=0\nincrement(i) -> i; elementwise_mul(w, i) -> loss; less_than(i, w) -> go");
    find_var(program, "i")->flags |= PT_STOP_GRADIENT;
    give_weight(program, "w", VALUES(2.5));
    apply_passes(program, "grad");
    assert_true(element_at(run_program(program, NO_INPUTS, "w@GRAD"), 0) == 3);
}

static void refuses_what_it_cannot_do(void **state) {
    static const struct {
        const char *program, *passes, *words;
    } rows[] = {
        {"weight w: fp32[1]; mystery(X=w) -> Out=loss: fp32[1]", "grad{loss=loss}", "op 0 (mystery): the loss depends"},
        {"weight w: fp32[2]; tanh(w) -> loss", "grad{loss=loss}", "must be one number"},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad{loss=los}", "no variable \"los\""},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad", "needs the name of the loss"},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad{loss=loss},grad{loss=loss}", "already has a variable"},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad{loss=loss,optimizer=sgd}", "there is none"},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad{loss=loss,clip-norm=1}", "needs an optimizer"},
        {"weight w: fp32[1]; tanh(w) -> loss", "grad{loss=loss,optimizer=sgd,learning-rate=-1}", "positive"},
        {"input x: fp32[1]; tanh(x) -> loss", "grad{loss=loss}", "depends on no trainable parameter"},
        {"input x: fp32[1]; tanh(x) -> loss", "grad{loss=loss,for=x,optimizer=sgd}", "is not a weight"},
        {"input x: int64[1]; scale(x) -> loss", "grad{loss=loss}", "not a floating tensor"},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_error error;
        assert_refused(try_passes(parse_program(*state, rows[i].program), rows[i].passes, &error), error,
                       rows[i].words);
    }
}

static void an_unknown_op_off_the_path_is_no_obstacle(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[1]; weight w: fp32[1]; mystery(X=x) -> Out=a: fp32[1]\n"
                                                "elementwise_mul(a, w) -> loss; mystery(X=loss) -> Out=b: fp32[1]");
    assert_contains(apply_passes(program, "grad{loss=loss}"), "1 gradient");
}

/* The loss is the sum of w * x, so the gradient is x, whose norm is 5. */
static double after_one_step(pt_arena *arena, const char *dtype, const char *options, const char *fetch) {
    pt_program *program = parse_program(arena, pt_format(arena,
                                                         "input x: %s[2]; weight w: %s[2]; elementwise_mul(w, x) -> p\n"
                                                         "reduce_sum(p) -> loss {reduce_all=true}; output loss",
                                                         dtype, dtype));
    give_weight(program, "w", VALUES(2));
    apply_passes(program, pt_format(arena, "grad{%s}", options));
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "x", VALUES(3, 4));
    return element_at(run_program(program, inputs, fetch), 0);
}

static void optimizers_take_their_first_step(void **state) {
    static const struct {
        const char *dtype, *options, *fetch;
        double expected;
    } rows[] = {
        {"fp32", "optimizer=sgd", "w", 2 - 0.01 * 3},
        {"fp64", "optimizer=sgd,learning-rate=0.5,clip-norm=1", "w", 2 - 0.5 * 3 / 5},
        {"fp32", "optimizer=sgd,learning-rate=0.5,clip-norm=6", "w", 2 - 0.5 * 3},
        {"fp32", "optimizer=momentum,weight-decay=0.25", "w_velocity_0", 3 + 0.25 * 2},
        {"fp32", "optimizer=adam", "w", 2 - 0.001},
        {"fp32", "optimizer=adam", "w_beta1_pow_acc_0", 0.81},
        {"fp32", "optimizer=adamw,learning-rate=0.1,weight-decay=0.5", "w", 2 - 0.1 * (1 + 0.5 * 2)},
        {"fp16", "optimizer=adam,learning-rate=0.0001", "w", 2},
        {"fp16", "optimizer=adam,learning-rate=0.0001", "w_fp32_master_0", 2 - 0.0001},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++)
        assert_float_equal(after_one_step(*state, rows[i].dtype, rows[i].options, rows[i].fetch), rows[i].expected,
                           1e-6);
}

/* A chain that overwrites one variable and reads one weight throughout, which is the worst case for both. */
static size_t ops_for_chain(pt_arena *arena, int length) {
    pt_text text = {.arena = arena};
    pt_text_add(&text, "weight w: fp32[1]; tanh(w) -> h\n");
    for (int i = 0; i < length; i++)
        pt_text_add(&text, "elementwise_mul(h, w) -> h\n");
    pt_program *program = parse_program(arena, text.at);
    pt_backward_request request = {.loss = find_var(program, "h")};
    pt_backward_result result;
    pt_error error;
    assert_done(pt_append_backward(arena, program, &request, &result, &error), error);
    return pt_program_op_count(program);
}

static void the_result_grows_linearly(void **state) {
    assert_true(ops_for_chain(*state, 8000) <= 8 * ops_for_chain(*state, 1000));
}

/* The loss is the square of v, so v@GRAD is twice v, which is 2w if the first block ran and else 3w. */
static void a_variable_that_only_blocks_write_has_a_gradient(void **state) {
#define BRANCH(condition, result, block)                                                            \
    "conditional_block([" condition "], [w]) -> [" result "], s" block ": scopes {sub_block=" block \
    ", is_scalar_condition=true}\n"
#define BODY(block, result, factor) "block " block " parent=0\nscale(w) -> " result " {scale=" factor "}\n"
#define LOSS(of) "square(" of ") -> loss; output loss\n"
    static const struct {
        const char *ops;
        bool is_always_set;
    } rows[] = {
        {BRANCH("yes", "v", "1") BRANCH("no", "u", "2") "cast(yes) -> mask: int32[1] {in_dtype=bool, out_dtype=int32}\n"
                                                        "select_input([u, v], mask) -> y: fp32[1]\n" LOSS("y")
                                                            BODY("1", "v", "2.0") BODY("2", "u", "3.0"),
         false},
        {BRANCH("yes", "v", "1") BRANCH("no", "v", "2") LOSS("v") BODY("1", "v", "2.0") BODY("2", "v", "3.0"), true},
        {"while([w], yes) -> [v, yes], s1: scopes {sub_block=1}\n" BRANCH("no", "v", "2") LOSS("v")
             BODY("1", "v", "2.0") "assign(no) -> yes\n" BODY("2", "v", "3.0"),
         false},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program =
            parse_program(*state, pt_format(*state,
                                            "input c: bool[1]; weight w: fp32[1]; var v: fp32[1]; var u: fp32[1]\n"
                                            "assign(c) -> yes; logical_not(c) -> no\n%s",
                                            rows[i].ops));
        give_weight(program, "w", VALUES(5));
        apply_passes(program, "grad{for=v,for=w}");
        for (int taken = 0; taken < 2; taken++) {
            pt_named_tensors inputs = NO_INPUTS;
            set_input(&inputs, program, "c", VALUES(taken));
            double factor = taken ? 2 : 3;
            assert_true(element_at(run_program(program, inputs, "w@GRAD"), 0) == 2 * factor * factor * 5);
            if (taken || rows[i].is_always_set)
                assert_true(element_at(run_program(program, inputs, "v@GRAD"), 0) == 2 * factor * 5);
        }
    }
}

static void a_sparse_table_gets_a_dense_gradient(void **state) {
    pt_program *program = parse_program(*state, "input ids: int64[2]; weight w: fp32[3, 1]\n"
                                                "lookup_table_v2(w, ids) -> e {is_sparse=true}; mean(e) -> loss");
    apply_passes(program, "grad{loss=loss}");
    assert_int_equal(pt_op_output(last_op(program), "W@GRAD")->kind, PT_VAR_TENSOR);
    assert_int_equal(pt_op_int(last_op(program), "is_sparse", true), false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(overwritten),
        TEST(loop),
        TEST(two_loops),
        TEST(nested_loops),
        TEST(branches),
        TEST(branch_in_loop),
        TEST(arrays),
        TEST(routing),
        TEST(sparse_reads),
        TEST(sequence_steps),
        TEST(follows_paddles_conventions),
        TEST(stop_gradient_cuts_a_path),
        TEST(side_outputs_that_export_stripped_come_back),
        TEST(a_result_may_be_unset_before_its_loop),
        TEST(refuses_what_it_cannot_do),
        TEST(an_unknown_op_off_the_path_is_no_obstacle),
        TEST(optimizers_take_their_first_step),
        TEST(the_result_grows_linearly),
        TEST(a_variable_that_only_blocks_write_has_a_gradient),
        TEST(a_sparse_table_gets_a_dense_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
