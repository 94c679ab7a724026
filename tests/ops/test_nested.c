/* Ops on nested operands, against the same ops on each component. */
#include "base/text.h"
#include "passes/grad/backward.h"
#include "support/programs.h"

static const char components[] = "input a: fp32[2, 3, 4]; input b: fp32[3, 2, 4]; input c: fp32[0, 2, 4]\n"
                                 "weight w: fp32[4, 4]; weight bias: fp32[4]; weight gain: fp32[4]\n";
static const char *const names[] = {"a", "b", "c"};

/* `body` computes $y from $x. Either way the results are ay, by and cy, and `loss` depends on them all. */
static void add_body(pt_text *text, const char *body, const char *prefix, bool is_nested) {
    for (const char *at = body; *at; at++) {
        if (*at == '$')
            pt_text_add(text, prefix);
        else if (*at == '#') /* the last axis */
            pt_text_add(text, is_nested ? "1" : "2");
        else
            pt_text_append(text, at, 1);
    }
    pt_text_add(text, "\n");
}

static pt_program *program_of(pt_arena *arena, const char *body, int ragged_rank) {
    pt_text text = {.arena = arena};
    pt_text_add(&text, components);
    if (ragged_rank) {
        pt_text_printf(&text, "nested_view_list([a, b, c]) -> nx {ragged_rank=%d}\n", ragged_rank);
        add_body(&text, body, "n", true);
        pt_text_printf(&text, "nested_unbind(ny) -> [ay, by, cy] {ragged_rank=%d}\n", ragged_rank);
    }
    for (size_t i = 0; !ragged_rank && i < PT_COUNT(names); i++) {
        pt_text_printf(&text, "assign(%s) -> %sx\n", names[i], names[i]);
        add_body(&text, body, names[i], false);
    }
    pt_text_add(&text, "sin(ay) -> as; sin(by) -> bs; sin(cy) -> cs\n"
                       "reduce_sum(as) -> al {reduce_all=true}; reduce_sum(bs) -> bl {reduce_all=true}\n"
                       "reduce_sum(cs) -> cl {reduce_all=true}; sum([al, bl, cl]) -> loss; output loss");
    pt_program *program = parse_program(arena, text.at);
    give_random_weights(program, 1);
    return program;
}

static pt_backward_result differentiate(pt_program *program) {
    static const char *const wanted_names[] = {"a", "b", "c", "w", "bias", "gain"};
    pt_var *wanted[PT_COUNT(wanted_names)];
    for (size_t i = 0; i < PT_COUNT(wanted); i++)
        wanted[i] = find_var(program, wanted_names[i]);
    pt_backward_request request = {
        .loss = find_var(program, "loss"), .wanted = wanted, .wanted_count = PT_COUNT(wanted)};
    pt_backward_result result;
    pt_error error;
    assert_done(pt_append_backward(program->arena, program, &request, &result, &error), error);
    return result;
}

static void assert_same(pt_program *nested, pt_program *dense, const char *name, double tolerance) {
    pt_named_tensors inputs = random_inputs(dense, 2);
    const pt_tensor *got = run_program(nested, inputs, name), *expected = run_program(dense, inputs, name);
    assert_true(pt_shapes_agree(&got->shape, &expected->shape));
    if (pt_tensor_count(expected) && relative_error(got, expected) > tolerance)
        fail_msg("%s is off by %g", name, relative_error(got, expected));
}

static void assert_like_components(pt_arena *arena, const char *body, int ragged_rank) {
    pt_program *nested = program_of(arena, body, ragged_rank), *dense = program_of(arena, body, 0);
    pt_backward_result result = differentiate(dense);
    differentiate(nested);
    for (size_t i = 0; i < PT_COUNT(names); i++)
        assert_same(nested, dense, pt_format(arena, "%sy", names[i]), 1e-5);
    PT_EACH(each, result.gradients)
        if (each->gradient)
            assert_same(nested, dense, each->gradient->name, 1e-5);
}

static void elementwise_ops_take_nested_operands(void **state) {
    assert_like_components(*state, "tanh($x) -> $t; elementwise_mul($t, $x) -> $u; scale($u) -> $y {scale=3}", 3);
    assert_like_components(*state, "elementwise_add($x, bias) -> $t; elementwise_mul(gain, $t) -> $y", 2);
    assert_like_components(*state, "relu($x) -> $t; less_than($t, bias) -> $m; where(Condition=$m, X=$x, Y=$t) -> $y",
                           2);
}

static void casts_keep_the_nesting(void **state) {
    assert_like_components(*state,
                           "cast($x) -> $t {in_dtype=fp32, out_dtype=fp16}\n"
                           "cast($t) -> $y {in_dtype=fp16, out_dtype=fp32}",
                           2);
}

static const char block[] = "matmul_v2($x, w) -> $t {trans_y=true}; elementwise_add($t, bias) -> $u\n"
                            "layer_norm($u, gain, bias) -> $v, $mean, $spread {begin_norm_axis=#}; softmax($v) -> $y";

static void linear_norm_and_softmax_take_nested_operands(void **state) {
    assert_like_components(*state, block, 2);
    assert_like_components(*state, "fc($x, w, bias) -> $y {in_num_col_dims=#, activation_type=relu}", 2);
}

static void softmax_runs_along_a_ragged_dimension(void **state) {
    assert_like_components(*state, "softmax($x) -> $y {axis=-2}", 2);
    assert_like_components(*state, "log_softmax($x) -> $y {axis=-1}", 3);
}

static void amp_keeps_the_nesting(void **state) {
    pt_program *nested = program_of(*state, block, 2), *dense = program_of(*state, block, 0);
    find_var(nested, "nx")->lod_level = 1;
    apply_passes(nested, "amp{dtype=fp16}");
    assert_true(count_ops(nested, "cast") > 0);
    assert_same(nested, dense, "loss", 1e-2);
    PT_EACH(op, nested->blocks.at[0]->ops)
        if (pt_equal((*op)->type, "cast"))
            assert_int_equal(pt_op_output(*op, "Out")->lod_level, pt_op_input(*op, "X")->lod_level);
}

static void an_empty_list_is_nested(void **state) {
    pt_program *program = parse_program(*state, "nested_from_list() -> n {dtype=int32, ragged_rank=2}; abs(n) -> m\n"
                                                "nested_to_padded(m) -> padded {ragged_rank=2}; output padded");
    const pt_tensor *padded = run_program(program, NO_INPUTS, NULL);
    assert_int_equal(padded->dtype, PT_INT32);
    assert_string_equal(pt_shape_text(&padded->shape).text, "[0, 0, 0]");
}

static void no_gradient_flows_through_a_copy(void **state) {
    pt_program *program = parse_program(*state, pt_format(*state, "%s%s", components,
                                                          "nested_from_list([a, b]) -> n {ragged_rank=2}\n"
                                                          "nested_values(n) -> v; mean(v) -> loss"));
    differentiate(program);
    const pt_tensor *grad = run_program(program, random_inputs(program, 1), "b@GRAD");
    for (int64_t i = 0; i < pt_tensor_count(grad); i++)
        assert_true(element_at(grad, i) == 0);
}

static void assert_run_refused(pt_arena *arena, const char *ops, const char *words) {
    const char *text =
        pt_format(arena, "%snested_view_list([a, b]) -> n {ragged_rank=2}\n%s; output y", components, ops);
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    assert_contains(run_error(program, random_inputs(program, 1)), words);
}

static void what_would_mix_components_is_refused(void **state) {
    assert_run_refused(*state, "nested_size(n) -> y {dim=1}", "dimension 1 is irregular and has no size");
    assert_run_refused(*state, "transpose2(n) -> y {axis=[1, 0]}", "transpose2 has no kernel for nested operands");
    assert_run_refused(*state, "sequence_softmax(bias) -> y", "sequence_softmax has no kernel for dense operands");
    assert_run_refused(*state, "matmul_v2(n, n) -> y {trans_y=true}", "input Y (\"n\"): it cannot be nested");
    assert_run_refused(*state, "layer_norm(n) -> y, m, v {begin_norm_axis=0}", "would mix the rows");
    assert_run_refused(*state, "nested_view_list([b, a]) -> m {ragged_rank=2}; elementwise_add(n, m) -> y",
                       "input Y (\"m\"): it does not line up");
    assert_run_refused(*state, "nested_view_list([a, b]) -> y", "needs a ragged rank of 2");
    assert_run_refused(*state, "nested_unbind(n) -> [y] {ragged_rank=2}", "X has 2 components, but the list has 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(elementwise_ops_take_nested_operands),
        TEST(casts_keep_the_nesting),
        TEST(linear_norm_and_softmax_take_nested_operands),
        TEST(softmax_runs_along_a_ragged_dimension),
        TEST(amp_keeps_the_nesting),
        TEST(an_empty_list_is_nested),
        TEST(no_gradient_flows_through_a_copy),
        TEST(what_would_mix_components_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
