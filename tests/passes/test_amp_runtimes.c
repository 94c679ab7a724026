/* What the targets that ship say of their runtimes, and what `amp` makes of it. */
#include "base/text.h"
#include "support/programs.h"

#include <stdlib.h>

static pt_program *weighted(pt_arena *arena, const char *text) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    return program;
}

/* Checks that the result computes nearly the same, and that a second run changes nothing. */
static pt_program *lowered(pt_arena *arena, const char *text, const char *options, double limit) {
    pt_program *original = weighted(arena, text), *program = weighted(arena, text);
    const char *pipeline = pt_format(arena, "amp{samples=none,%s}", options);
    apply_passes(program, pipeline);
    const char *once = program_text(program);
    apply_passes(program, pipeline);
    assert_string_equal(program_text(program), once);
    pt_named_tensors inputs = random_inputs(original, 2);
    assert_true(relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL)) < limit);
    return program;
}

static const pt_op *writer_of(const pt_program *program, const char *name) {
    PT_EACH(op, program->blocks.at[0]->ops)
        PT_EACH(slot, (*op)->outputs)
            if (slot->count && pt_equal(slot->at[0]->name, name))
                return *op;
    fail_msg("nothing writes %s in\n%s", name, program_text(program));
    return NULL;
}

static void a_lowered_convolution_asks_for_cudnn(void **state) {
    const pt_program *program = lowered(*state,
                                        "input x: fp32[1, 2, 4, 4]; weight w: fp32[2, 2, 1, 1]\n"
                                        "conv2d(x, w) -> h {use_cudnn=false}; relu(h) -> y; output y",
                                        "dtype=fp16", 2e-3);
    assert_true(pt_op_int(writer_of(program, "h"), "use_cudnn", false));
}

static void low_copies_become_products_with_a_number(void **state) {
    const pt_program *program =
        lowered(*state,
                "input x: fp32[2, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> h; assign(h) -> a\n"
                "dropout(a) -> b {is_test=true, dropout_implementation=\"upscale_in_train\"}\n"
                "dropout(b) -> Out=c, Mask=m {is_test=true, dropout_prob=0.1}; matmul_v2(c, w) -> y; output y",
                "dtype=fp16", 2e-3);
    assert_int_equal(count_ops(program, "assign") + count_ops(program, "dropout"), 0);
    assert_int_equal(count_ops(program, "scale"), 3);
    assert_contains(program_text(program), "{scale=0.9}");
    assert_int_equal(count_ops(program, "cast"), 2);
}

/* Each op stands between two products at O2, where nothing else keeps it in fp32. */
static void the_number_of_terms_decides_on_a_16_bit_sum(void **state) {
    static const struct {
        const char *shape, *ops, *dtype;
        bool is_low;
    } rows[] = {
        {"1, 2, 16, 16", "weight f: fp32[2, 1, 3, 3]; depthwise_conv2d(h, f) -> t {groups=2}", "bf16", true},
        {"1, 2, 16, 16", "weight f: fp32[2, 1, 9, 9]; depthwise_conv2d(h, f) -> t {groups=2}", "bf16", false},
        {"1, 2, 16, 16", "weight f: fp32[2, 1, 9, 9]; depthwise_conv2d(h, f) -> t {groups=2}", "fp16", true},
        {"4, 4, 200", "dot(h, h) -> t", "fp16", true},
        {"4, 4, 300", "dot(h, h) -> t", "fp16", false},
        {"4, 4, 4", "p_norm(h) -> t {porder=2.0, axis=2}", "fp16", false},
        {"1, 1, 128, 128", "pool2d(h) -> t {pooling_type=\"avg\", ksize=[1, 1], global_pooling=true}", "fp16", true},
        {"1, 1, ?, 128", "pool2d(h) -> t {pooling_type=\"avg\", ksize=[1, 1], global_pooling=true}", "fp16", false},
        {"1, 1, ?, 128", "pool2d(h) -> t {pooling_type=\"max\", ksize=[1, 1], global_pooling=true}", "fp16", true},
        {"1, 1, ?, 128", "pool2d(h) -> t {pooling_type=\"avg\", ksize=[1, 1], adaptive=true}", "fp16", true},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        int width = (int)strtol(strrchr(rows[i].shape, ' '), NULL, 10);
        pt_program *program =
            weighted(*state, pt_format(*state,
                                       "input x: fp32[%s]; weight w: fp32[%d, %d]; matmul_v2(x, w) -> h\n"
                                       "%s; matmul_v2(t, t) -> y {trans_y=true}; output y",
                                       rows[i].shape, width, width, rows[i].ops));
        apply_passes(program, pt_format(*state, "amp{samples=none,level=O2,dtype=%s}", rows[i].dtype));
        if (pt_dtype_is_low(find_var(program, "t")->dtype) != rows[i].is_low)
            fail_msg("row %zu gives\n%s", i, program_text(program));
    }
}

static void the_gradient_of_a_table_is_summed_in_fp32_over_many_tokens(void **state) {
    for (int tokens = 8; tokens <= 800; tokens *= 100) {
        pt_program *program = weighted(
            *state,
            pt_format(*state,
                      "input ids: int64[%d]; weight table: fp32[2, 4]; weight w: fp32[4, 4]\n"
                      "lookup_table_v2(W=table, Ids=ids) -> e; matmul_v2(e, w) -> y; mean(y) -> loss; output loss",
                      tokens));
        apply_passes(program, "grad{optimizer=sgd},amp{samples=none,dtype=bf16,level=O2}");
        assert_int_equal(find_var(program, "e")->dtype, tokens == 8 ? PT_BF16 : PT_FP32);
    }
}

static void attention_that_needs_fp32_is_decomposed(void **state) {
    static const char text[] = "input q: fp32[1, 4, 2, 8]; flash_attn(q, q, q) -> y, unused: fp32[], lse: fp32[], "
                               "seed: int64[2] {is_test=true}; output y";
    assert_int_equal(count_ops(lowered(*state, text, "dtype=fp16", 2e-3), "flash_attn"), 1);
    pt_program *program = weighted(*state, text);
    apply_passes(program, "amp{samples=none,keep=flash_attn}");
    assert_int_equal(count_ops(program, "flash_attn"), 0);
    assert_int_equal(count_ops(program, "softmax"), 1);
}

static void a_quantized_layer_is_low_with_its_scale(void **state) {
    pt_program *program =
        weighted(*state, "input x: fp32[2, 64]; weight w: int8[16, 64]; weight s: fp32[16]\n"
                         "weight_only_linear(x=x, weight=w, weight_scale=s) -> y {weight_dtype=\"int8\"}; output y");
    apply_passes(program, "amp{samples=none,level=OD}");
    assert_int_equal(find_var(program, "s")->dtype, PT_FP16);
}

#define NORM                                                                                                   \
    "weight scale: fp32[32]; weight bias: fp32[32]; weight mean: fp32[32]; weight variance: fp32[32]\n"        \
    "batch_norm(h, scale, bias, mean, variance) -> Y=n, MeanOut=mean, VarianceOut=variance, SavedMean=saved, " \
    "SavedVariance=spread {is_test=true}\n"

static const char block[] =
    "input x: fp32[1, 8, 6, 6]; weight w: fp32[32, 8, 3, 3]; conv2d(x, w) -> h\n" NORM "relu(n) -> y; output y";

static void batch_norms_are_folded_before_filters_are_rounded(void **state) {
    const pt_program *fp16 = lowered(*state, block, "dtype=fp16", 1e-3),
                     *bf16 = lowered(*state, block, "dtype=bf16", 8e-3);
    assert_int_equal(count_ops(fp16, "batch_norm") + count_ops(fp16, "reshape2"), 0);
    assert_contains(program_text(bf16), "elementwise_add(h.folded, w.shift.hidden)");
    assert_int_equal(count_ops(lowered(*state, block, "target=native", 1e-3), "batch_norm"), 1);
}

static void patterns_may_name_what_is_folded(void **state) {
    pt_program *program = weighted(*state, block);
    apply_passes(program, "amp{samples=none,keep=batch_norm,keep=variance,keep=h}");
    assert_int_equal(find_var(program, "w")->dtype, PT_FP32);
}

static void a_batch_norm_that_cannot_be_folded_is_hidden(void **state) {
    const pt_program *shared =
        lowered(*state,
                "input x: fp32[1, 8, 6, 6]; weight w: fp32[32, 8, 3, 3]; conv2d(x, w) -> h\n" NORM
                "conv2d(x, w) -> g; elementwise_add(n, g) -> y; output y",
                "dtype=bf16", 8e-3);
    assert_contains(program_text(shared), "batch_norm(h, scale.hidden, ");
    pt_program *bare = parse_program(*state, block); /* without a 16-bit weight the predictor folds constants first */
    apply_passes(bare, "amp{dtype=bf16}");
    assert_contains(program_text(bare), "batch_norm(h.hidden, scale, ");
}

static void products_in_bf16_cannot_become_ops_without_it(void **state) {
    static const char text[] = "input x: fp32[2, 3, 4]; weight w: fp32[4, 8]; weight b: fp32[8]; matmul_v2(x, w) -> h\n"
                               "elementwise_add(h, b) -> a; matmul_v2(a, a) -> y {trans_y=true}; output y";
    const char *bf16 = program_text(lowered(*state, text, "dtype=bf16", 2e-2));
    assert_contains(bf16, "elementwise_add(h, b.hidden)");
    assert_contains(bf16, "matmul_v2(a.raised, a) -> y.cast_bf16.raised: bf16[1, 2, 3, 3]");
    const char *fp16 = program_text(lowered(*state, text, "dtype=fp16", 2e-3));
    assert_true(!strstr(fp16, ".hidden") && !strstr(fp16, ".raised"));
}

static void the_norm_of_summed_embeddings_is_hidden(void **state) {
    const pt_program *program =
        lowered(*state,
                "input ids: int64[1, 2]; weight t: fp32[900, 8]; weight u: fp32[900, 8]; weight g: fp32[8]; weight w: "
                "fp32[8, 8]\n"
                "lookup_table_v2(W=t, Ids=ids) -> a; lookup_table_v2(W=u, Ids=ids) -> b; elementwise_add(a, b) -> s\n"
                "layer_norm(X=s, Scale=g) -> n, mean, spread {begin_norm_axis=2}; matmul_v2(n, w) -> y; output y",
                "level=O2", 3e-3);
    assert_string_equal(pt_op_input(writer_of(program, "n"), "Scale")->name, "g.hidden");
}

/* Levels are 1 / 32767 of a channel's peak apart, which is a tenth of fp16's error. */
static void a_cpu_gets_no_16_bit_float(void **state) {
    static const char *const targets[] = {"target=paddle-cpu", "target=openvino"};
    for (size_t i = 0; i < PT_COUNT(targets); i++) {
        const pt_program *program = lowered(*state, block, targets[i], 3e-5);
        assert_int_equal(find_var(program, "w")->dtype, PT_INT16);
        assert_int_equal(count_ops(program, "batch_norm"), 0);
        PT_EACH(var, program->vars)
            assert_false(pt_dtype_is_low((*var)->dtype));
    }
}

static void a_job_for_a_cpu_asks_for_onednn_where_it_needs_it(void **state) {
    pt_program *program = weighted(*state, "input x: fp32[4, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> h\n"
                                           "softmax(h) -> p; square(p) -> e; mean(e) -> loss; output loss");
    apply_passes(program, "grad{optimizer=adam},amp{samples=none,dtype=bf16,level=O2,target=paddle-cpu}");
    assert_int_equal(find_var(program, "h")->dtype, PT_BF16);
    assert_true(pt_op_int(writer_of(program, "h"), "use_mkldnn", false));
    assert_int_equal(find_var(program, "p")->dtype, PT_FP32); /* softmax has a kernel, but its gradient op has none */
}

#define EINSUM_JOB(types)                                                                                              \
    "input x: fp32[2, 2]; weight w: fp32[2, 2]\n"                                                                      \
    "einsum([x, w]) -> Out=h, InnerCache=[c: fp32[2, 2], d: fp32[2, 2]], XShape=[s: fp32[2, 2], t: fp32[2, 2]] "       \
    "{equation=\"ij,jk->ik\"}; mean(h) -> loss {op_role=256}; fill_constant() -> loss@GRAD {value=1.0, op_role=257}\n" \
    "mean_grad(h, loss@GRAD) -> h@GRAD {op_role=1}\n" types

static void einsum_and_its_gradient_op_share_a_precision_and_caches(void **state) {
    static const char job[] =
        EINSUM_JOB("einsum_grad(h@GRAD, [s, t], [c, d]) -> [x@GRAD: fp32[2, 2], w@GRAD: fp32[2, 2]] "
                   "{equation=\"ij,jk->ik\", op_role=1}; output loss");
    for (int keeps = 0; keeps < 2; keeps++) {
        pt_program *program = weighted(*state, job);
        apply_passes(program, keeps ? "amp{samples=none,keep=einsum_grad}" : "amp{samples=none}");
        assert_int_equal(find_var(program, "c")->dtype, keeps ? PT_FP32 : PT_FP16);
        assert_contains(program_text(program), "[s, t], [c, d])");
    }
    assert_contains(program_errors(parse_program(*state, EINSUM_JOB("cast(c) -> e {in_dtype=fp32, out_dtype=fp16}"))),
                    "may hold no data");
    assert_contains(program_errors(parse_program(
                        *state, EINSUM_JOB("cast(h@GRAD) -> g {in_dtype=fp32, out_dtype=fp16, op_role=1}\n"
                                           "einsum_grad(g, [s, t], [c, d]) -> [a: fp16[2, 2], b: fp16[2, 2]] "
                                           "{equation=\"ij,jk->ik\", op_role=1}"))),
                    "it computes in float16, but its forward op in float32");
}

static void a_model_in_the_other_type_is_converted_behind_its_interface(void **state) {
    static const char text[] = "input x: bf16[2, 4]; weight w: bf16[4, 4]; matmul_v2(x, w) -> h\n"
                               "cast(h) -> wide {in_dtype=bf16, out_dtype=fp32}; softmax(wide) -> y; output y";
    pt_program *original = weighted(*state, text), *program = weighted(*state, text);
    apply_passes(program, "amp{samples=none,dtype=fp16}");
    assert_int_equal(find_var(program, "w")->dtype, PT_FP16);
    assert_int_equal(find_var(program, "h")->dtype, PT_FP16);
    assert_int_equal(find_var(program, "x")->dtype, PT_BF16);
    pt_named_tensors inputs = random_inputs(original, 2);
    assert_true(relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL)) < 1e-2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_lowered_convolution_asks_for_cudnn),
        TEST(low_copies_become_products_with_a_number),
        TEST(the_number_of_terms_decides_on_a_16_bit_sum),
        TEST(the_gradient_of_a_table_is_summed_in_fp32_over_many_tokens),
        TEST(attention_that_needs_fp32_is_decomposed),
        TEST(a_quantized_layer_is_low_with_its_scale),
        TEST(batch_norms_are_folded_before_filters_are_rounded),
        TEST(patterns_may_name_what_is_folded),
        TEST(a_batch_norm_that_cannot_be_folded_is_hidden),
        TEST(products_in_bf16_cannot_become_ops_without_it),
        TEST(the_norm_of_summed_embeddings_is_hidden),
        TEST(a_cpu_gets_no_16_bit_float),
        TEST(a_job_for_a_cpu_asks_for_onednn_where_it_needs_it),
        TEST(einsum_and_its_gradient_op_share_a_precision_and_caches),
        TEST(a_model_in_the_other_type_is_converted_behind_its_interface),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
