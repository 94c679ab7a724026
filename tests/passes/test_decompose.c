/* The pass and its back ends. test_decompose_rules.c checks what each rule computes. */
#include "base/text.h"
#include "io/npz.h"
#include "ops/rewrite.h"
#include "support/folder.h"
#include "support/programs.h"

#include <math.h>
#include <stdlib.h>

static const char block[] = "input x: fp32[?, 4]; weight g: fp32[4]\n"
                            "rms_norm(x=x, norm_weight=g) -> n; gelu(n) -> a; softmax(a) -> y; output y";

static pt_program *decomposed(pt_arena *arena, const char *text, const char *pipeline) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    apply_passes(program, pipeline);
    return program;
}

static const char *refusal(pt_arena *arena, const char *pipeline) {
    pt_error error;
    assert_null(try_passes(parse_program(arena, block), pipeline, &error));
    return pt_format(arena, "%s / %s", error.message, error.hint);
}

static void back_ends_differ_and_leave_each_other_alone(void **state) {
    for (int round = 0; round < 2; round++) {
        pt_program *npu = decomposed(*state, block, "decompose{backend=transformer-npu}");
        assert_int_equal(count_ops(npu, "rms_norm") + count_ops(npu, "softmax"), 2);
        assert_int_equal(count_ops(npu, "gelu"), 0);
        pt_program *fusing = decomposed(*state, block, "decompose{backend=fusing-compiler}");
        assert_int_equal(count_ops(fusing, "rms_norm") + count_ops(fusing, "softmax") + count_ops(fusing, "gelu"), 0);
    }
}

static void an_op_is_native_only_in_its_types(void **state) {
    const char *text = "input x: fp64[2, 4]; softmax(x) -> y; output y";
    assert_int_equal(count_ops(decomposed(*state, text, "decompose{backend=transformer-npu}"), "softmax"), 0);
}

static void only_and_exclude_adjust_a_back_end(void **state) {
    pt_program *only = decomposed(*state, block, "decompose{backend=transformer-npu,only=rms_*}");
    assert_int_equal(count_ops(only, "rms_norm"), 0);
    assert_int_equal(count_ops(only, "gelu") + count_ops(only, "softmax") + count_ops(only, "reduce_mean"), 3);
    pt_program *program = parse_program(*state, block);
    assert_contains(apply_passes(program, "decompose{exclude=gelu}"), "kept 1 gelu: its rule is not taken");
    assert_contains(refusal(*state, "decompose{exclude=sofmax}"), "did you mean \"softmax\"");
    assert_contains(refusal(*state, "decompose{backend=primitve}"), "did you mean \"primitive\"");
}

static void listing_changes_nothing(void **state) {
    pt_program *program = parse_program(*state, block);
    const char *before = program_text(program), *report = apply_passes(program, "decompose{list}");
    assert_contains(report, "fusing-compiler:");
    assert_contains(report, "native in fp16, bf16; else decomposed");
    assert_string_equal(program_text(program), before);
}

static const char *with_file(test_folder folder, const char *pass, const char *settings) {
    const char *text = pt_format(folder.arena, "{\"progtool_backend\": 1, %s}", settings);
    const char *path = put_file(folder, "mine.json", (pt_bytes){(const uint8_t *)text, strlen(text)});
    return pt_format(folder.arena, "%s=\"%s\"}", pass, path);
}

static void a_file_extends_another_beside_it(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "base.json", BYTES("{\"progtool_backend\": 1, \"extends\": \"primitive\", \"exclude\": [\"*\"]}"));
    const char *pipeline = with_file(folder, "decompose{backend", "\"extends\": \"base.json\", \"rules\": [\"gelu\"]");
    pt_program *program = decomposed(*state, block, pipeline);
    assert_int_equal(count_ops(program, "gelu"), 0);
    assert_int_equal(count_ops(program, "softmax"), 1);
}

static void a_faulty_file_is_refused(void **state) {
    static const char *const faults[][2] = {
        {"\"extends\": \"mine.json\"", "extend each other without end"},
        {"\"extends\": 3", "should name a back end"},
        {"\"rule\": []", "\"rule\" is no setting"},
        {"\"rules\": \"gelu\"", "\"rules\": it should be a list of strings"},
        {"\"exclude\": [\"relu\"]", "no rule matches \"relu\""},
        {"\"native\": {\"gelu\": [\"int8\"]}", "gelu: \"int8\" is none of"},
        {"\"native\": {\"gleu\": []}", "\"gleu\" is no forward op"},
        {"\"types\": [", "line 1"},
    };
    test_folder folder = make_test_folder(*state);
    for (size_t i = 0; i < PT_COUNT(faults); i++)
        assert_contains(refusal(*state, with_file(folder, "decompose{backend", faults[i][0])), faults[i][1]);
}

static void a_back_end_is_a_target_for_amp(void **state) {
    const char *text = "input x: fp32[2, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> y; output y";
    test_folder folder = make_test_folder(*state);
    const char *bf16_only = "\"types\": [\"bf16\"]";
    const char *pipeline = with_file(folder, "amp{samples=none,dtype=fp16,target", bf16_only);
    assert_int_equal(find_var(decomposed(*state, text, pipeline), "w")->dtype, PT_FP32);
    pipeline = with_file(folder, "amp{samples=none,dtype=bf16,target", bf16_only);
    assert_int_equal(find_var(decomposed(*state, text, pipeline), "w")->dtype, PT_BF16);
}

static bool endless_rule(pt_rewrite *r, const void *args) {
    pt_builder_emit(&r->builder, pt_op_copy(r->builder.block, r->call->op));
    return true;
}

static void a_cycle_of_rules_is_an_error(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[2]; gelu(x) -> y");
    pt_op *op = program->blocks.at[0]->ops.at[program->blocks.at[0]->ops.count - 1];
    pt_op_def endless = *op->def;
    endless.decompose = endless_rule;
    op->def = &endless;
    pt_error error;
    assert_refused(try_passes(program, "decompose", &error), error, "the rule for gelu leads back to itself");
}

static void a_rule_may_decline(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[4]; input s: int32[1]; dropout(x, s) -> y; output y");
    assert_contains(apply_passes(program, "decompose"), "kept 1 dropout: its seed is a tensor");
}

static void a_result_that_no_rule_computes_is_not_lost_silently(void **state) {
    pt_program *program = parse_program(
        *state, "input q: fp32[1, 2, 1, 2]; flash_attn(q, q, q) -> y, all: fp32[?], lse: fp32[?], seed; output lse");
    pt_error error;
    assert_refused(try_passes(program, "decompose", &error), error, "\"lse\" is still read");
}

static void a_second_run_changes_nothing(void **state) {
    pt_program *program = decomposed(*state, block, "decompose");
    const char *once = program_text(program);
    apply_passes(program, "decompose");
    assert_string_equal(program_text(program), once);
}

static void statistics_that_nobody_reads_are_not_computed(void **state) {
    pt_program *program = decomposed(*state, "input x: fp32[?, 4]; layer_norm(x) -> y, m, v; output y", "decompose");
    assert_null(pt_block_find(program->blocks.at[0], "m"));
    assert_int_equal(count_ops(program, "reshape2"), 0);
}

/* From its second run on, Paddle's executor does a cumsum in place, and an exclusive one then reads its own results. */
static void positions_need_no_exclusive_cumsum(void **state) {
    const char *text = "input q: fp32[1, 2, 1, 2]; fused_rotary_position_embedding(q) -> y; output y";
    pt_program *program = decomposed(*state, text, "decompose");
    assert_true(count_ops(program, "cumsum") > 0);
    PT_EACH(op, program->blocks.at[0]->ops)
        assert_int_equal(pt_op_int(*op, "exclusive", 0), 0);
}

static void rules_apply_in_sub_blocks(void **state) {
    pt_program *program = parse_program(
        *state, "input x: fp32[?, 4]; var y: fp32[?, 4]; var s: scopes\n"
                "fill_constant() -> c {dtype=bool, shape=[1], value=1.0}\n"
                "conditional_block([c], [x]) -> [y], s {sub_block=1, is_scalar_condition=true}; output y\n"
                "block 1 parent=0\ngelu(x) -> g; softmax(g) -> y");
    const pt_tensor *expected = run_program(program, random_inputs(program, 1), "y");
    apply_passes(program, "decompose");
    assert_int_equal(count_ops(program, "gelu") + count_ops(program, "softmax"), 0);
    assert_true(relative_error(run_program(program, random_inputs(program, 1), "y"), expected) < 1e-6);
}

static void expm1_is_accurate_near_zero(void **state) {
    pt_program *program = decomposed(*state, "input x: fp32[3]; expm1(x) -> y; output y", "decompose");
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "x", VALUES(0x1p-40, -INFINITY, 100));
    const pt_tensor *y = run_program(program, inputs, "y");
    assert_true(fabs(element_at(y, 0) / 0x1p-40 - 1) < 1e-6);
    assert_true(element_at(y, 1) == -1 && isinf(element_at(y, 2)));
}

static void an_empty_batch_leaves_the_running_statistics(void **state) {
    const char *text = "input x: fp32[0, 2, 3]; weight m: fp32[2]; weight variance: fp32[2]\n"
                       "batch_norm(X=x, Mean=m, Variance=variance) -> y, m, variance, sm, sv; output y";
    for (int decomposes = 0; decomposes < 2; decomposes++) {
        pt_program *program = parse_program(*state, text);
        give_weight(program, "m", VALUES(3));
        give_weight(program, "variance", VALUES(5));
        if (decomposes)
            apply_passes(program, "decompose");
        assert_int_equal(count_ops(program, "batch_norm"), !decomposes);
        assert_int_equal(pt_tensor_count(run_program(program, random_inputs(program, 1), "y")), 0);
        assert_true(element_at(run_program(program, random_inputs(program, 1), "m"), 1) == 3);
        assert_true(element_at(run_program(program, random_inputs(program, 1), "variance"), 1) == 5);
    }
}

static void assert_same_gradients(pt_arena *arena, const char *text, const char *const *names) {
    static const char *const pipelines[] = {"grad{loss=loss},decompose", "decompose,grad{loss=loss}"};
    pt_program *whole = decomposed(arena, text, "grad{loss=loss}");
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        pt_program *parts = decomposed(arena, text, pipelines[i]);
        for (const char *const *name = names; *name; name++) {
            const pt_tensor *expected = run_program(whole, random_inputs(whole, 2), *name);
            assert_true(relative_error(run_program(parts, random_inputs(parts, 2), *name), expected) < 1e-5);
        }
    }
}

/* ", a0: fp32[?], a1: fp32[?]" and so on, for outputs that only Paddle's own kernels use. */
static const char *scratch_outputs(pt_arena *arena, const char *stem, int count) {
    pt_text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        pt_text_printf(&text, ", %s%d: fp32[?]", stem, i);
    return text.at;
}

/* The dropouts are random, and the rules draw what the kernels do. */
static void training_sublayers_agree_in_either_order(void **state) {
    const char *text =
        pt_format(*state,
                  "input x: fp32[?, 3, 4]; weight qkv: fp32[3, 2, 2, 4]; weight w: fp32[4, 4]; weight u: fp32[4, 4]\n"
                  "fused_attention(X=x, QKVW=qkv, OutLinearW=w) -> a, m1, m2%s\n"
                  "fused_feedforward(X=a, Linear1Weight=u, Linear2Weight=w) -> b, m3, m4%s {pre_layer_norm=true}\n"
                  "square(b) -> c; mean(c) -> loss",
                  scratch_outputs(*state, "s", 16), scratch_outputs(*state, "t", 8));
    assert_same_gradients(*state, text, (const char *[]){"qkv@GRAD", "w@GRAD", "u@GRAD", NULL});
}

static void a_convolution_with_a_bias_has_three_gradients(void **state) {
    const char *text = "weight x: fp32[1, 2, 3, 3]; weight w: fp32[2, 2, 2, 2]; weight b: fp32[2]\n"
                       "conv2d(x, w, b) -> y; mean(y) -> loss";
    assert_same_gradients(*state, text, (const char *[]){"x@GRAD", "w@GRAD", "b@GRAD", NULL});
    pt_program *program = decomposed(*state, text, "grad{loss=loss},decompose");
    assert_int_equal(count_ops(program, "conv2d_grad"), 2);
    assert_true(element_at(run_program(program, NO_INPUTS, "b@GRAD"), 1) == 0.5);
}

/* The fused op's gradient op has none for the tables, so they are trained through its rule. */
static void rotary_tables_get_gradients(void **state) {
    pt_program *program =
        parse_program(*state, "input q: fp32[1, 1, 1, 2]; weight s: fp32[1, 2]; weight c: fp32[1, 2]\n"
                              "fused_rotary_position_embedding(q=q, sin=s, cos=c) -> y; mean(y) -> loss");
    give_random_weights(program, 1);
    apply_passes(program, "decompose,grad{loss=loss}");
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "q", VALUES(2, 6));
    const pt_tensor *sines = run_program(program, inputs, "s@GRAD"), *cosines = run_program(program, inputs, "c@GRAD");
    assert_true(element_at(sines, 0) == -3 && element_at(sines, 1) == 1);
    assert_true(element_at(cosines, 0) == 1 && element_at(cosines, 1) == 3);
}

static void samples_show_the_difference(void **state) {
    pt_program *program = parse_program(*state, block);
    give_random_weights(program, 1);
    const char *path = path_in(make_test_folder(*state), "sample.npz");
    pt_named_tensors inputs = random_inputs(program, 2);
    pt_error error;
    assert_done(pt_npz_save(*state, path, inputs.at, inputs.count, &error), error);
    const char *report = apply_passes(program, pt_format(*state, "decompose{samples=\"%s\"}", path));
    assert_contains(report, "over 1 sample the outputs differ by at most ");
    assert_true(strtod(strstr(report, "at most ") + strlen("at most "), NULL) < 1e-6);
}

/* The op does not read the second norm's parameters if the first comes before the layers. */
static void a_constant_that_loses_its_reader_goes(void **state) {
    const char *text = pt_format(
        *state,
        "input x: fp32[1, 2, 4]; weight a: fp32[4, 4]; weight b: fp32[4, 4]\n"
        "fill_constant() -> idle {shape=[4], value=1.0}; fill_constant() -> unread {shape=[4], value=1.0}\n"
        "fused_feedforward(X=x, Linear1Weight=a, Linear2Weight=b, Ln2Scale=idle) -> y, m1, m2%s {pre_layer_norm=true}\n"
        "output y",
        scratch_outputs(*state, "s", 8));
    pt_program *program = decomposed(*state, text, "decompose");
    assert_int_equal(count_ops(program, "fused_feedforward"), 0);
    assert_null(strstr(program_text(program), "idle"));
    assert_contains(program_text(program), "-> unread");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(back_ends_differ_and_leave_each_other_alone),
        TEST(an_op_is_native_only_in_its_types),
        TEST(only_and_exclude_adjust_a_back_end),
        TEST(listing_changes_nothing),
        TEST(a_file_extends_another_beside_it),
        TEST(a_faulty_file_is_refused),
        TEST(a_back_end_is_a_target_for_amp),
        TEST(a_cycle_of_rules_is_an_error),
        TEST(a_rule_may_decline),
        TEST(a_result_that_no_rule_computes_is_not_lost_silently),
        TEST(a_second_run_changes_nothing),
        TEST(statistics_that_nobody_reads_are_not_computed),
        TEST(positions_need_no_exclusive_cumsum),
        TEST(rules_apply_in_sub_blocks),
        TEST(expm1_is_accurate_near_zero),
        TEST(an_empty_batch_leaves_the_running_statistics),
        TEST(training_sublayers_agree_in_either_order),
        TEST(a_convolution_with_a_bias_has_three_gradients),
        TEST(rotary_tables_get_gradients),
        TEST(samples_show_the_difference),
        TEST(a_constant_that_loses_its_reader_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
