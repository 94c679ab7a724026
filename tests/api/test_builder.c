#include "api/net.h"
#include "support/programs.h"

#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

static pt_error error;
static const float counting[] = {1, 2, 3, 4};

static pt_term *matrix(pt_net *net, const char *name, pt_dtype dtype) {
    return pt_net_input(net, name, dtype, 2, (int64_t[]){2, 2});
}

static pt_term *weight(pt_net *net, const char *name, int rank) {
    return pt_net_weight(net, name, PT_FP32, rank, (int64_t[]){2, 2}, counting);
}

static pt_dtype product_dtype(pt_net *net, pt_term *x) {
    return pt_term_dtype(pt_do_matmul_v2(net, x, x, NULL));
}

static void scopes_nest_and_share_their_casts(void **state) {
    pt_net *net = pt_net_new(&error);
    pt_term *x = matrix(net, "x", PT_FP32);
    pt_autocast_begin(net, NULL);
    assert_int_equal(product_dtype(net, x), PT_FP16);
    pt_autocast_begin(net, OPTIONS("dtype=bf16"));
    assert_int_equal(product_dtype(net, x), PT_BF16);
    pt_autocast_begin(net, OPTIONS("off"));
    assert_int_equal(product_dtype(net, x), PT_FP32);
    pt_autocast_end(net);
    pt_autocast_end(net);
    assert_int_equal(product_dtype(net, x), PT_FP16);
    assert_int_equal(product_dtype(net, matrix(net, "wide", PT_FP64)), PT_FP64);
    assert_int_equal(product_dtype(net, matrix(net, "whole", PT_INT64)), PT_INT64);
    pt_autocast_end(net);
    assert_int_equal(product_dtype(net, x), PT_FP32);
    pt_model *model = pt_net_finish(net, &error);
    assert_done(model, error);
    assert_int_equal(count_ops(model->program, "cast"), 2);
    pt_model_free(model);
}

static void the_target_decides_what_may_be_low(void **state) {
    pt_net *net = pt_net_new(&error);
    pt_term *x = matrix(net, "x", PT_FP16), *other = matrix(net, "other", PT_BF16);
    pt_autocast_begin(net, OPTIONS("target=transformer-npu"));
    assert_int_equal(pt_term_dtype(pt_do_softmax(net, x, NULL)), PT_FP16);
    assert_int_equal(pt_term_dtype(pt_do_exp(net, x, NULL)), PT_FP32);
    pt_term *row = weight(net, "row", 1);
    assert_int_equal(pt_term_dtype(pt_do_batch_norm(net, x, row, row, NULL)), PT_FP16);
    assert_int_equal(pt_term_dtype(pt_do_batch_norm(net, other, row, row, NULL)), PT_FP32);
    pt_autocast_begin(net, OPTIONS("target=fusing-compiler"));
    pt_term *q = pt_net_input(net, "q", PT_FP32, 4, (int64_t[]){1, 2, 1, 4}), *mask = matrix(net, "mask", PT_FP32);
    assert_int_equal(pt_term_dtype(pt_do_flash_attn(net, q, q, q, PT_WITH(PT_SET_INPUT("attn_mask", mask)))), PT_FP16);
    assert_ptr_equal(pt_op_input(net->builder.last, "attn_mask"), mask->var);
    pt_net_free(net);
}

static void only_the_data_of_these_ops_is_cast(void **state) {
    static const char *const types[] = {"batch_norm", "sync_batch_norm", "layer_norm", "weight_only_linear"};
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        const pt_op_def *def = pt_op_def_find(types[i]);
        PT_EACH(slot, def->inputs)
            assert_int_equal(pt_slot_follows(slot), slot == def->inputs.at || pt_equal(slot->name, "bias"));
    }
    for (int i = 0; i < 2; i++)
        PT_EACH(slot, pt_op_def_find(i ? "fused_attention" : "fused_feedforward")->inputs)
            assert_int_equal(slot->role == PT_SLOT_FP32, pt_starts_with(slot->name, "Ln"));
}

/* w w, then w -= w / 2, and w w again. */
static pt_term *product_after_a_step(pt_net *net) {
    pt_term *w = weight(net, "w", 2), *rate = pt_net_weight(net, "rate", PT_FP32, 1, (int64_t[]){1}, (float[]){0.5F});
    pt_autocast_begin(net, OPTIONS("promote=off", "level=O2"));
    pt_net_output(net, "before", w);
    pt_do_matmul_v2(net, w, w, NULL);
    pt_net_apply(net, "sgd", PT_WITH(PT_SET_INPUT("Param", w), PT_SET_INPUT("Grad", w)),
                 PT_WITH(PT_SET_INPUT("LearningRate", rate), PT_OVERWRITE("ParamOut", w)));
    pt_term *product = pt_do_matmul_v2(net, w, w, NULL);
    pt_autocast_end(net);
    return pt_net_output(net, "y", pt_do_cast(net, product, PT_WITH(PT_SET_INT("out_dtype", PT_FP32))));
}

static void an_overwritten_term_is_cast_again(void **state) {
    static const float expected[] = {1.75F, 2.5F, 3.75F, 5.5F};
    pt_net *eager = pt_net_new_eager(NULL, &error), *net = pt_net_new(&error);
    pt_term *y = product_after_a_step(eager);
    assert_done(pt_net_check(eager, &error), error);
    assert_memory_equal(pt_value_data(pt_term_value(y)), expected, sizeof expected);
    assert_null(pt_term_value(product_after_a_step(net)));
    pt_model *model = pt_net_finish(net, &error);
    assert_done(model, error);
    assert_memory_equal(run_program(model->program, NO_INPUTS, "y")->data, expected, sizeof expected);
    assert_memory_equal(run_program(model->program, NO_INPUTS, "before")->data, counting, sizeof counting);
    pt_model_free(model);
    assert_refused(pt_net_finish(eager, &error), error, "an eager net makes no model");
}

static void lists_go_in_and_come_out(void **state) {
    pt_net *net = pt_net_new_eager(NULL, &error);
    pt_term *halves[2];
    pt_do_split(net, weight(net, "w", 2), PT_WITH(PT_SET_INT("num", 2), PT_GET_OUTPUT("Out", halves, 2)));
    pt_term *joined = pt_do_concat(net, (pt_term *[]){halves[1], halves[0]}, 2, PT_WITH(PT_SET_INT("axis", 1)));
    assert_done(pt_net_check(net, &error), error);
    assert_int_equal(pt_term_rank(joined), 2);
    assert_int_equal(pt_term_dims(joined)[1], 4);
    assert_memory_equal(pt_value_data(pt_term_value(joined)), ((float[]){3, 4, 1, 2}), 4 * sizeof(float));
    pt_net_free(net);
}

/* The failure has to outlast a good call. */
#define assert_spoils(call, words)                                                    \
    for (int is_eager = 0; is_eager < 2; is_eager++) {                                \
        pt_net *net = is_eager ? pt_net_new_eager(NULL, &error) : pt_net_new(&error); \
        pt_term *x = weight(net, "x", 2), *kept = x;                                  \
        call;                                                                         \
        assert_null(pt_do_relu(net, x, PT_WITH(PT_GET_OUTPUT("Out", &kept, 1))));     \
        assert_null(kept);                                                            \
        assert_refused(pt_net_finish(net, &error), error, words);                     \
    }

static pt_term *half(pt_net *net, pt_term *x) {
    return pt_do_cast(net, x, PT_WITH(PT_SET_INT("out_dtype", PT_FP16)));
}

static void wrong_settings_are_refused(void **state) {
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INT("axes", 1))), "building softmax: axes: the op has no such");
    assert_contains(error.hint, "axis");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_FLOAT("axis", 0.5))), "does not suit");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INT("axis", 0, 1))), "does not suit");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INT("axis", 1LL << 32))), "does not suit");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INT("axis", 2))), "axis");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INPUT("X", x))), "X: it is given twice");
    assert_spoils(pt_do_softmax(net, x, PT_WITH(PT_SET_INPUT("Y", x))), "no such input");
    assert_spoils(pt_do_split(net, x, PT_WITH(PT_SET_INT("num", 2))), "building split");
    assert_spoils(pt_net_apply(net, "while", NULL, NULL), "no sub-blocks");
    assert_spoils(pt_net_apply(net, "rellu", NULL, NULL), "no such op");
}

static void wrong_terms_are_refused(void **state) {
    pt_net *other = pt_net_new(&error);
    pt_term *foreign = matrix(other, "x", PT_FP32);
    assert_spoils(pt_do_relu(net, foreign, NULL), "of another net");
    pt_net_free(other);
    assert_spoils(pt_do_relu(net, NULL, NULL), "the term is NULL");
    assert_spoils(pt_do_elementwise_add(net, x, half(net, x), NULL), "is float16, but input X");
    assert_spoils(pt_do_batch_norm(net, x, weight(net, "mean", 1), half(net, weight(net, "variance", 1)), NULL),
                  "has to stay float32");
    assert_spoils(pt_do_relu(net, half(net, x), PT_WITH(PT_OVERWRITE("Out", x))), "but will be float16");
    assert_spoils(pt_do_relu(net, x, PT_WITH(PT_OVERWRITE("Out", pt_net_output(net, "y", x)))), "is an output");
    assert_spoils(weight(net, "x", 1), "the name \"x\" is taken");
    assert_spoils(pt_net_weight(net, "w", PT_FP32, 1, (int64_t[]){-1}, counting), "below 0");
    assert_spoils(pt_net_weight(net, "w", PT_FP32, 2, (int64_t[]){1LL << 40, 1LL << 40}, counting), "is too large");
}

static void wrong_scopes_and_inputs_are_refused(void **state) {
    assert_spoils(pt_autocast_end(net), "no autocast scope");
    assert_spoils(pt_autocast_begin(net, OPTIONS("keep=sofmax")), "matches no op type");
    assert_spoils(pt_autocast_begin(net, OPTIONS("dtype=fp32")), "fp16");
    assert_spoils(pt_autocast_begin(net, OPTIONS("target=paddle-cpu")), "paddle-cpu");
    pt_net *net = pt_net_new(&error);
    pt_autocast_begin(net, NULL);
    assert_refused(pt_net_finish(net, &error), error, "has not ended");

    pt_values *inputs = pt_values_new(&error);
    assert_done(pt_values_set(inputs, "x", PT_FP32, 1, (int64_t[]){4}, counting, &error), error);
    for (int i = 0; i < 2; i++) {
        net = pt_net_new_eager(inputs, &error);
        matrix(net, i ? "x" : "z", PT_FP32);
        assert_refused(pt_net_check(net, &error), error, i ? "should be float32 [2, 2]" : "the inputs lack \"z\"");
        pt_net_free(net);
    }
    pt_values_free(inputs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(scopes_nest_and_share_their_casts),
        TEST(the_target_decides_what_may_be_low),
        TEST(only_the_data_of_these_ops_is_cast),
        TEST(an_overwritten_term_is_cast_again),
        TEST(lists_go_in_and_come_out),
        TEST(wrong_settings_are_refused),
        TEST(wrong_terms_are_refused),
        TEST(wrong_scopes_and_inputs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
