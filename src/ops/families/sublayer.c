#include "ops/sublayer.gen.h"

#include "kernels/sublayer.h"
#include "ops/attending.h"
#include "ops/dropping.h"
#include "ops/normalization.h"

#include <inttypes.h>

enum { DOWNGRADE_IN_INFER, UPSCALE_IN_TRAIN };

static int64_t features(const sublayer_args *a) {
    return a->x->shape.dims[a->x->shape.rank - 1];
}

/* The width of what the core gives. Attention takes three times as much. */
static int64_t core_width(const sublayer_args *a) {
    return a->second_weight->shape.dims[0];
}

static int64_t first_width(const sublayer_args *a) {
    return pt_dim_mul(core_width(a), a->attends ? 3 : 1);
}

/* QKVW is [3, heads, depth, features] unless it is stored like any other weight. */
static bool has_weight_by_head(const sublayer_args *a) {
    return a->attends && !a->transpose_qkv_wb;
}

static int64_t heads(const sublayer_args *a) {
    return has_weight_by_head(a) ? a->first_weight->shape.dims[1] : a->num_heads;
}

/* That of what the inner dropout works on. */
static pt_shape core_shape(const sublayer_args *a) {
    pt_shape shape = a->x->shape;
    if (a->attends)
        return PT_SHAPE(shape.dims[0], heads(a), shape.dims[1], a->cache_kv ? PT_UNKNOWN : shape.dims[1]);
    shape.dims[shape.rank - 1] = core_width(a);
    return shape;
}

static bool check_weights(pt_call *call, const sublayer_args *a) {
    if (!pt_expect_shape(call, a->second_weight, PT_SHAPE(PT_UNKNOWN, features(a))) ||
        !pt_expect_shape(call, a->first_weight,
                         has_weight_by_head(a) ? PT_SHAPE(3, PT_UNKNOWN, PT_UNKNOWN, features(a))
                                               : PT_SHAPE(features(a), first_width(a))))
        return false;
    bool knows_heads = a->attends && (heads(a) >= 0 || !has_weight_by_head(a));
    if (knows_heads && (heads(a) < 1 || (core_width(a) > 0 && core_width(a) % heads(a))))
        return pt_call_fail(call, "%" PRId64 " features do not divide into %" PRId64 " heads", core_width(a), heads(a));
    const pt_tensor *by_feature[] = {a->second_bias, a->pre_scale, a->pre_bias, a->post_scale, a->post_bias};
    for (size_t i = 0; i < PT_COUNT(by_feature); i++)
        if (!pt_expect_count(call, by_feature[i], features(a)))
            return false;
    return pt_expect_count(call, a->first_weight, pt_dim_mul(first_width(a), features(a))) &&
           pt_expect_count(call, a->first_bias, first_width(a));
}

static bool infer_sublayer(pt_call *call, const sublayer_args *a) {
    if (!pt_expect_rank(call, a->x, a->attends ? 3 : 1, a->attends ? 3 : PT_MAX_RANK) || !check_weights(call, a))
        return false;
    if (call->running && a->cache_kv)
        return pt_call_fail(call, "the interpreter cannot use input CacheKV");
    a->out->shape = a->last_mask->shape = a->x->shape;
    a->core_mask->shape = core_shape(a);
    return pt_expect_probability(call, "the inner dropout's rate", a->core_rate) &&
           pt_expect_probability(call, "the last dropout's rate", a->last_rate) &&
           pt_expect_count(call, a->core_seed_tensor, 1) && pt_expect_count(call, a->last_seed_tensor, 1) &&
           pt_expect_broadcast(call, a->src_mask, core_shape(a));
}

static pt_dropout core_dropout(const sublayer_args *a) {
    return (pt_dropout){a->core_rate, a->is_test, a->core_implementation == UPSCALE_IN_TRAIN};
}

static pt_dropout last_dropout(const sublayer_args *a) {
    return (pt_dropout){a->last_rate, a->is_test, a->last_implementation == UPSCALE_IN_TRAIN};
}

static int64_t row_count(const sublayer_args *a) {
    return pt_shape_span(&a->x->shape, 0, a->x->shape.rank - 1);
}

static void *zero_rows(pt_call *call, const sublayer_args *a, int64_t width) {
    size_t size = pt_dtype_size(call->dtype);
    void *array = pt_call_workspace(call, pt_dim_mul(row_count(a), width), size);
    return array ? memset(array, 0, (size_t)(row_count(a) * width) * size) : NULL;
}

static bool make_stages(pt_call *call, const sublayer_args *a, pt_sublayer_stages *stages) {
    stages->outer = zero_rows(call, a, features(a));
    stages->wide = zero_rows(call, a, first_width(a));
    stages->core = zero_rows(call, a, core_width(a));
    return stages->outer && stages->wide && stages->core;
}

static bool prepare_attention(pt_call *call, const sublayer_args *a, pt_sublayer *s) {
    s->attention = (pt_attention){.dtype = call->dtype,
                                  .batch = a->x->shape.dims[0],
                                  .queries = a->x->shape.dims[1],
                                  .keys = a->x->shape.dims[1],
                                  .depth = core_width(a) / heads(a),
                                  .heads = heads(a),
                                  .key_heads = heads(a),
                                  .q_stride = first_width(a),
                                  .kv_stride = first_width(a),
                                  .in = pt_sublayer_qkv(s, s->values.wide),
                                  .mask = pt_data_of(a->src_mask),
                                  .mask_shape = a->src_mask ? a->src_mask->shape : (pt_shape){0},
                                  .dropout = s->core_dropout,
                                  .kept = s->core_kept};
    s->attention.workspace = pt_call_workspace(call, pt_attention_workspace(&s->attention), pt_dtype_size(call->dtype));
    return s->attention.workspace != NULL;
}

static bool prepare(pt_call *call, const sublayer_args *a, pt_sublayer *s) {
    bool pre = a->pre_layer_norm;
    *s = (pt_sublayer){.x = a->x->data,
                       .normalizes_first = pre,
                       .adds_residual = a->add_residual,
                       .core = a->attends ? PT_CORE_ATTENTION : (pt_sublayer_core)a->act_method,
                       .core_dropout = core_dropout(a),
                       .last_dropout = last_dropout(a),
                       .core_kept = a->core_mask->data,
                       .last_kept = a->last_mask->data};
    if (!make_stages(call, a, &s->values))
        return false;
    s->norm = (pt_norm){.view = pt_norm_over_trailing(&a->x->shape, a->x->shape.rank - 1),
                        .epsilon = pre ? a->pre_epsilon : a->post_epsilon,
                        .x = pre ? s->x : s->values.outer};
    s->first = (pt_linear){.dtype = call->dtype,
                           .rows = row_count(a),
                           .inputs = features(a),
                           .outputs = first_width(a),
                           .transposed = has_weight_by_head(a),
                           .x = pre ? s->values.outer : s->x,
                           .weight = a->first_weight->data,
                           .bias = pt_data_of(a->first_bias)};
    s->second = (pt_linear){.dtype = call->dtype,
                            .rows = row_count(a),
                            .inputs = core_width(a),
                            .outputs = features(a),
                            .x = s->values.core,
                            .weight = a->second_weight->data,
                            .bias = pt_data_of(a->second_bias)};
    return pt_norm_prepare(call, &s->norm, pre ? a->pre_scale : a->post_scale, pre ? a->pre_bias : a->post_bias) &&
           (!a->attends || prepare_attention(call, a, s));
}

static void draw(pt_call *call, pt_dropout dropout, const pt_tensor *seed, int64_t fixed_seed, pt_tensor *mask) {
    pt_dropout_draw(dropout, pt_dropout_seed(call, dropout, seed, fixed_seed), mask->data, pt_tensor_count(mask));
}

static bool run_sublayer(pt_call *call, const sublayer_args *a) {
    pt_sublayer s;
    if (!prepare(call, a, &s))
        return false;
    draw(call, core_dropout(a), a->core_seed_tensor, a->core_fix_seed ? a->core_seed : 0, a->core_mask);
    draw(call, last_dropout(a), a->last_seed_tensor, a->last_fix_seed ? a->last_seed : 0, a->last_mask);
    pt_sublayer_forward(&s, a->out->data);
    return pt_call_leave_empty(call);
}

static bool check_gradient(pt_call *call, const sublayer_args *a) {
    if (a->core_mask->dtype != PT_UINT8 || a->last_mask->dtype != PT_UINT8)
        return pt_call_fail(call, "the masks of the dropouts must be uint8");
    const pt_tensor *by_feature[] = {a->second_bias_grad, a->pre_scale_grad, a->pre_bias_grad, a->post_scale_grad,
                                     a->post_bias_grad};
    for (size_t i = 0; i < PT_COUNT(by_feature); i++)
        if (!pt_expect_count(call, by_feature[i], features(a)))
            return false;
    return pt_expect_count(call, a->first_bias_grad, first_width(a)) &&
           pt_expect_shape(call, a->core_mask, core_shape(a)) && pt_expect_shape(call, a->last_mask, a->x->shape);
}

static bool run_sublayer_grad(pt_call *call, const sublayer_args *a) {
    pt_sublayer s;
    pt_sublayer_grads grads = {.x = pt_data_of(a->x_grad),
                               .first_weight = pt_data_of(a->first_weight_grad),
                               .first_bias = pt_data_of(a->first_bias_grad),
                               .second_weight = pt_data_of(a->second_weight_grad),
                               .second_bias = pt_data_of(a->second_bias_grad),
                               .norm_scale = PT_ARRAY(call->scratch, double, features(a)),
                               .norm_bias = PT_ARRAY(call->scratch, double, features(a))};
    void *spare = zero_rows(call, a, features(a));
    if (!spare || !check_gradient(call, a) || !prepare(call, a, &s) || !make_stages(call, a, &grads.stages))
        return false;
    PT_EACH(output, call->outputs) /* the norm that is not used has gradients too */
        pt_tensor_zero(output->value);
    pt_sublayer_forward(&s, spare);
    pt_sublayer_backward(&s, a->out_grad->data, spare, &grads);
    pt_store_doubles(a->pre_layer_norm ? a->pre_scale_grad : a->post_scale_grad, grads.norm_scale);
    pt_store_doubles(a->pre_layer_norm ? a->pre_bias_grad : a->post_bias_grad, grads.norm_bias);
    return true;
}

/* The sublayer written out, with what its gradient needs. */
typedef struct written {
    pt_rewrite *r;
    const sublayer_args *a;
    pt_var *core_kept, *last_kept; /* drawn if they are NULL */
    pt_op *norm;
    pt_var *first_input, *first_weight, *wide, *activated, *core, *second_weight;
    pt_attending attending;
} written;

static pt_var *write_norm(written *w, pt_var *x) {
    const sublayer_args *a = w->a;
    pt_var *scale = pt_take(w->r, a->pre_layer_norm ? a->pre_scale : a->post_scale);
    pt_var *bias = pt_take(w->r, a->pre_layer_norm ? a->pre_bias : a->post_bias);
    pt_var *y = PT_BUILD(&w->r->builder, layer_norm, PT_IN("X", x), PT_IN("Scale", scale), PT_IN("Bias", bias),
                         PT_FLOAT("epsilon", a->pre_layer_norm ? a->pre_epsilon : a->post_epsilon),
                         PT_INT("begin_norm_axis", a->x->shape.rank - 1));
    w->norm = w->r->builder.last;
    return y;
}

static pt_var *write_linear(pt_rewrite *r, pt_var *x, pt_var *weight, bool transposed, const pt_tensor *bias) {
    pt_var *product = pt_product_of(r, x, false, weight, transposed);
    return pt_plus(r, product, pt_along_axis(r, pt_take(r, bias), 0, 1));
}

static pt_var *by_head(const written *w, pt_var *x) {
    return pt_split_axis(w->r, x, 2, heads(w->a), core_width(w->a) / heads(w->a));
}

static pt_var *write_core(written *w) {
    pt_rewrite *r = w->r;
    const sublayer_args *a = w->a;
    int64_t seed = a->core_fix_seed ? a->core_seed : 0;
    if (!a->attends) {
        w->activated = a->act_method == PT_CORE_RELU ? PT_APPLY(r, relu, w->wide) : PT_APPLY(r, gelu, w->wide);
        w->core_kept = w->core_kept ? w->core_kept : pt_draw_kept(r, core_dropout(a), seed, w->wide);
        return pt_dropped(r, core_dropout(a), w->core_kept, w->activated);
    }
    pt_var *parts[3];
    pt_split_last(r, w->wide, parts, PT_COUNT(parts));
    for (size_t i = 0; i < PT_COUNT(parts); i++)
        parts[i] = by_head(w, parts[i]);
    w->attending = (pt_attending){.in = {parts[0], parts[1], parts[2]},
                                  .depth = core_width(a) / heads(a),
                                  .sharing = 1,
                                  .mask = pt_take(r, a->src_mask),
                                  .dropout = core_dropout(a),
                                  .fixed_seed = seed,
                                  .kept = w->core_kept};
    pt_var *attended = pt_attend(r, &w->attending);
    w->core_kept = w->attending.kept;
    return pt_merge_axes(r, attended, 2, 3);
}

static pt_var *write_forward(written *w) {
    pt_rewrite *r = w->r;
    const sublayer_args *a = w->a;
    pt_var *x = pt_take(r, a->x);
    w->first_input = a->pre_layer_norm ? write_norm(w, x) : x;
    w->first_weight = pt_merge_axes(r, pt_take(r, a->first_weight), 0, has_weight_by_head(a) ? 2 : 0);
    w->second_weight = pt_take(r, a->second_weight);
    w->wide = write_linear(r, w->first_input, w->first_weight, has_weight_by_head(a), a->first_bias);
    w->core = write_core(w);
    pt_var *branch = write_linear(r, w->core, w->second_weight, false, a->second_bias);
    if (!w->last_kept)
        w->last_kept = pt_draw_kept(r, last_dropout(a), a->last_fix_seed ? a->last_seed : 0, branch);
    pt_var *sum = pt_plus(r, pt_dropped(r, last_dropout(a), w->last_kept, branch), a->add_residual ? x : NULL);
    return a->pre_layer_norm ? sum : write_norm(w, sum);
}

static bool can_write(pt_rewrite *r, const sublayer_args *a) {
    if (a->cache_kv || a->core_seed_tensor || a->last_seed_tensor)
        return pt_decline(r, "it has a cache, or a seed that is a tensor");
    return (core_width(a) > 0 && (!a->attends || heads(a) > 0)) || pt_decline(r, "its widths are not known");
}

static bool decompose_sublayer(pt_rewrite *r, const sublayer_args *a) {
    written w = {.r = r, .a = a};
    return can_write(r, a) && pt_give(r, a->out, write_forward(&w)) && pt_give(r, a->core_mask, w.core_kept) &&
           pt_give(r, a->last_mask, w.last_kept);
}

static pt_var *write_norm_grad(const written *w, pt_var *y_grad) {
    pt_rewrite *r = w->r;
    const sublayer_args *a = w->a;
    if (r->builder.failed)
        return NULL;
    const pt_tensor *scale_grad = a->pre_layer_norm ? a->pre_scale_grad : a->post_scale_grad;
    const pt_tensor *bias_grad = a->pre_layer_norm ? a->pre_bias_grad : a->post_bias_grad;
    pt_var *x_grad =
        PT_BUILD(&r->builder, layer_norm_grad, PT_IN("X", pt_op_input(w->norm, "X")), PT_IN("Y@GRAD", y_grad),
                 PT_IN("Scale", pt_op_input(w->norm, "Scale")), PT_IN("Bias", pt_op_input(w->norm, "Bias")),
                 PT_IN("Mean", pt_op_output(w->norm, "Mean")), PT_IN("Variance", pt_op_output(w->norm, "Variance")),
                 PT_NEW_OUTS("X@GRAD", 1), PT_NEW_OUTS("Scale@GRAD", scale_grad != NULL),
                 PT_NEW_OUTS("Bias@GRAD", bias_grad != NULL),
                 PT_FLOAT("epsilon", a->pre_layer_norm ? a->pre_epsilon : a->post_epsilon),
                 PT_INT("begin_norm_axis", a->x->shape.rank - 1));
    const pt_op *built = r->builder.last;
    pt_give(r, scale_grad, pt_op_output(built, "Scale@GRAD"));
    pt_give(r, bias_grad, pt_op_output(built, "Bias@GRAD"));
    return x_grad;
}

static pt_var *as_matrix(pt_rewrite *r, pt_var *x) {
    return pt_rank_of(x) == 1 ? pt_with_axis(r, x, 0) : pt_merge_axes(r, x, 0, pt_rank_of(x) - 2);
}

/* The sum over all rows of the outer products of two arrays' rows. */
static pt_var *outer_products(pt_rewrite *r, pt_var *left, pt_var *right) {
    left = as_matrix(r, left);
    return pt_product_of(r, left, true, as_matrix(r, right), false);
}

static pt_var *write_core_grad(const written *w, pt_var *grad) {
    pt_rewrite *r = w->r;
    if (w->a->attends) {
        pt_qkv_vars grads = pt_attend_backward(r, &w->attending, by_head(w, grad));
        pt_var *parts[] = {grads.q, grads.k, grads.v};
        for (size_t i = 0; i < PT_COUNT(parts); i++)
            parts[i] = pt_merge_axes(r, parts[i], 2, 3);
        return pt_join_last(r, parts, PT_COUNT(parts));
    }
    grad = pt_dropped(r, core_dropout(w->a), w->core_kept, grad);
    if (w->a->act_method == PT_CORE_RELU)
        return PT_BUILD(&r->builder, relu_grad, PT_IN("Out", w->activated), PT_IN("Out@GRAD", grad),
                        PT_NEW_OUTS("X@GRAD", 1));
    return PT_BUILD(&r->builder, gelu_grad, PT_IN("X", w->wide), PT_IN("Out@GRAD", grad), PT_NEW_OUTS("X@GRAD", 1));
}

static void give_zeros(pt_rewrite *r, const pt_tensor *gradient, const pt_tensor *parameter) {
    if (gradient)
        pt_give(r, gradient, pt_filled_like(r, pt_operand_var(r, parameter), r->dtype, 0));
}

static bool decompose_sublayer_grad(pt_rewrite *r, const sublayer_args *a) {
    written w = {r, a, .core_kept = pt_operand_var(r, a->core_mask), .last_kept = pt_operand_var(r, a->last_mask)};
    if (!can_write(r, a))
        return false;
    write_forward(&w);
    bool pre = a->pre_layer_norm, transposed = has_weight_by_head(a);
    give_zeros(r, pre ? a->post_scale_grad : a->pre_scale_grad, pre ? a->post_scale : a->pre_scale);
    give_zeros(r, pre ? a->post_bias_grad : a->pre_bias_grad, pre ? a->post_bias : a->pre_bias);

    pt_var *sum_grad = pre ? pt_take(r, a->out_grad) : write_norm_grad(&w, pt_take(r, a->out_grad));
    pt_var *grad = pt_dropped(r, last_dropout(a), w.last_kept, sum_grad);
    pt_give(r, a->second_weight_grad, outer_products(r, w.core, grad));
    pt_give_channel_sum(r, a->second_bias_grad, grad, a->x->shape.rank - 1);

    grad = write_core_grad(&w, pt_product_of(r, grad, false, w.second_weight, true));
    pt_var *weight_grad = transposed ? outer_products(r, grad, w.first_input) : outer_products(r, w.first_input, grad);
    pt_give(r, a->first_weight_grad,
            transposed ? pt_reshaped_like(r, weight_grad, pt_operand_var(r, a->first_weight)) : weight_grad);
    pt_give_channel_sum(r, a->first_bias_grad, grad, a->x->shape.rank - 1);

    grad = pt_product_of(r, grad, false, w.first_weight, !transposed);
    return pt_give(r, a->x_grad, pt_plus(r, pre ? write_norm_grad(&w, grad) : grad, a->add_residual ? sum_grad : NULL));
}
