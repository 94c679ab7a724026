#include "kernels/sublayer.h"

#include "kernels/real.h"

#include <math.h>

static int64_t outer_count(const pt_sublayer *s) {
    return s->second.rows * s->second.outputs;
}

static int64_t core_count(const pt_sublayer *s) {
    return s->second.rows * s->second.inputs;
}

pt_qkv pt_sublayer_qkv(const pt_sublayer *s, void *wide) {
    pt_dtype dtype = s->norm.dtype;
    return (pt_qkv){wide, pt_real_at(dtype, wide, s->second.inputs), pt_real_at(dtype, wide, 2 * s->second.inputs)};
}

/* Both activations are x times a gate. */
static double gate(pt_sublayer_core core, double x) {
    return core == PT_CORE_RELU ? x > 0 : erfc(-x * M_SQRT1_2) / 2;
}

static double activation_slope(pt_sublayer_core core, double x) {
    return gate(core, x) + (core == PT_CORE_RELU ? 0 : x * exp(-x * x / 2) / sqrt(2 * M_PI));
}

static void forward_core(const pt_sublayer *s) {
    pt_dtype dtype = s->norm.dtype;
    if (s->core == PT_CORE_ATTENTION) {
        pt_attention_forward(&s->attention, s->values.core);
        return;
    }
    for (int64_t i = 0; i < core_count(s); i++) {
        double x = pt_real_get(dtype, s->values.wide, i);
        pt_real_put(dtype, s->values.core, i, x * gate(s->core, x));
    }
    pt_dropout_apply(s->core_dropout, dtype, s->core_kept, s->values.core, s->values.core, core_count(s));
}

static void backward_core(const pt_sublayer *s, const pt_sublayer_stages *grads) {
    pt_dtype dtype = s->norm.dtype;
    if (s->core == PT_CORE_ATTENTION) {
        pt_qkv qkv = pt_sublayer_qkv(s, grads->wide);
        pt_attention_backward(&s->attention, grads->core, &qkv);
        return;
    }
    pt_dropout_apply(s->core_dropout, dtype, s->core_kept, grads->core, grads->core, core_count(s));
    for (int64_t i = 0; i < core_count(s); i++) {
        double slope = activation_slope(s->core, pt_real_get(dtype, s->values.wide, i));
        pt_real_put(dtype, grads->wide, i, pt_real_get(dtype, grads->core, i) * slope);
    }
}

static void add_residual(const pt_sublayer *s, void *sum, const void *residual) {
    for (int64_t i = 0; s->adds_residual && i < outer_count(s); i++)
        pt_real_add(s->norm.dtype, sum, i, pt_real_get(s->norm.dtype, residual, i));
}

static void normalize(const pt_sublayer *s, void *y) {
    pt_norm_measure(&s->norm);
    pt_norm_apply(&s->norm, y);
}

void pt_sublayer_forward(const pt_sublayer *s, void *out) {
    void *sum = s->normalizes_first ? out : s->values.outer;
    if (s->normalizes_first)
        normalize(s, s->values.outer);
    pt_linear_forward(&s->first, s->values.wide);
    forward_core(s);
    pt_linear_forward(&s->second, sum);
    pt_dropout_apply(s->last_dropout, s->norm.dtype, s->last_kept, sum, sum, outer_count(s));
    add_residual(s, sum, s->x);
    if (!s->normalizes_first)
        normalize(s, out);
}

void pt_sublayer_backward(const pt_sublayer *s, const void *out_grad, void *spare, const pt_sublayer_grads *grads) {
    const pt_sublayer_stages *stages = &grads->stages;
    const void *sum_grad = s->normalizes_first ? out_grad : stages->outer;
    if (!s->normalizes_first)
        pt_norm_backward(&s->norm, out_grad, stages->outer, grads->norm_scale, grads->norm_bias);
    pt_dropout_apply(s->last_dropout, s->norm.dtype, s->last_kept, sum_grad, spare, outer_count(s));
    pt_linear_backward(&s->second, spare, stages->core, grads->second_weight, grads->second_bias);
    backward_core(s, stages);
    pt_linear_backward(&s->first, stages->wide, s->normalizes_first ? stages->outer : grads->x, grads->first_weight,
                       grads->first_bias);
    if (s->normalizes_first)
        pt_norm_backward(&s->norm, stages->outer, grads->x, grads->norm_scale, grads->norm_bias);
    if (grads->x)
        add_residual(s, grads->x, sum_grad);
}
