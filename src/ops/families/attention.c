#include "ops/attention.gen.h"

#include "kernels/attention.h"
#include "ops/attending.h"
#include "ops/dropping.h"

#include <inttypes.h>

static pt_shape scores_shape(const flash_attn_args *a) {
    return PT_SHAPE(a->q->shape.dims[0], a->q->shape.dims[2], a->q->shape.dims[1], a->k->shape.dims[1]);
}

static pt_dropout dropout_of(const flash_attn_args *a) {
    return (pt_dropout){a->dropout, a->is_test || a->dropout == 0, true};
}

static bool infer_attention(pt_call *call, const flash_attn_args *a) {
    const int64_t *q = a->q->shape.dims, *k = a->k->shape.dims;
    if (!pt_expect_rank(call, a->q, 4, 4) || !pt_expect_shape(call, a->k, PT_SHAPE(q[0], PT_UNKNOWN, PT_UNKNOWN, q[3])))
        return false;
    if (k[2] == 0 || (q[2] > 0 && k[2] > 0 && q[2] % k[2]))
        return pt_call_fail(call, "%" PRId64 " heads cannot share %" PRId64 " key heads", q[2], k[2]);
    if (a->causal && k[1] >= 0 && q[1] > k[1])
        return pt_call_fail(call, "causal attention needs as many keys as queries");
    a->out->shape = a->q->shape;
    a->seed_offset->shape = PT_SHAPE(2);
    return pt_expect_probability(call, "dropout", a->dropout) && pt_expect_shape(call, a->v, a->k->shape) &&
           pt_expect_count(call, a->fixed_seed_offset, 2) && pt_expect_broadcast(call, a->attn_mask, scores_shape(a));
}

static bool prepare(pt_call *call, const flash_attn_args *a, pt_attention *attention) {
    const int64_t *q = a->q->shape.dims, *k = a->k->shape.dims, *seed = a->seed_offset->data;
    *attention = (pt_attention){.dtype = call->dtype,
                                .batch = q[0],
                                .queries = q[1],
                                .keys = k[1],
                                .depth = q[3],
                                .heads = q[2],
                                .key_heads = k[2],
                                .q_stride = q[2] * q[3],
                                .kv_stride = k[2] * k[3],
                                .in = {a->q->data, a->k->data, a->v->data},
                                .mask = pt_data_of(a->attn_mask),
                                .mask_shape = a->attn_mask ? a->attn_mask->shape : (pt_shape){0},
                                .causal = a->causal,
                                .dropout = dropout_of(a)};
    if (!attention->dropout.is_test) {
        pt_shape scores = scores_shape(a);
        uint8_t *kept = pt_call_workspace(call, pt_shape_count(&scores), 1);
        if (!kept)
            return false;
        pt_dropout_draw(attention->dropout, (uint64_t)(seed[0] + seed[1]), kept, pt_shape_count(&scores));
        attention->kept = kept;
    }
    attention->workspace = pt_call_workspace(call, pt_attention_workspace(attention), pt_dtype_size(call->dtype));
    return attention->workspace != NULL;
}

/* The gradient op weighs the keys again, and draws the same dropout from `seed_offset`. */
static bool run_attention(pt_call *call, const flash_attn_args *a) {
    int64_t *seed = a->seed_offset->data;
    const int64_t *fixed = pt_data_of(a->fixed_seed_offset);
    seed[0] = fixed ? fixed[0] : (int64_t)pt_dropout_seed(call, dropout_of(a), NULL, 0);
    seed[1] = fixed ? fixed[1] : 0;
    pt_attention attention;
    if (!prepare(call, a, &attention))
        return false;
    pt_attention_forward(&attention, a->out->data);
    return pt_call_leave_empty(call);
}

static bool run_attention_grad(pt_call *call, const flash_attn_args *a) {
    pt_attention attention;
    if (!pt_expect_count(call, a->seed_offset, 2) || !prepare(call, a, &attention))
        return false;
    pt_tensor_zero(a->q_grad);
    pt_tensor_zero(a->k_grad);
    pt_tensor_zero(a->v_grad);
    pt_qkv grads = {pt_data_of(a->q_grad), pt_data_of(a->k_grad), pt_data_of(a->v_grad)};
    pt_attention_backward(&attention, a->out_grad->data, &grads);
    return true;
}

static bool take_operands(pt_rewrite *r, const flash_attn_args *a, bool has_gradient, pt_attending *attending) {
    int64_t heads = a->q->shape.dims[2], key_heads = a->k->shape.dims[2], depth = a->q->shape.dims[3];
    if (heads <= 0 || key_heads <= 0 || depth <= 0)
        return pt_decline(r, "its heads or its depth are not known");
    if (pt_dropout_is_random(dropout_of(a)) && (has_gradient || a->fixed_seed_offset))
        return pt_decline(r, "only its seed tells what it drops");
    *attending = (pt_attending){.depth = depth,
                                .key_heads = key_heads,
                                .sharing = heads / key_heads,
                                .causal = a->causal,
                                .dropout = dropout_of(a)};
    attending->in.q = pt_take(r, a->q);
    attending->in.k = pt_take(r, a->k);
    attending->in.v = pt_take(r, a->v);
    attending->mask = pt_take(r, a->attn_mask);
    return true;
}

static bool decompose_attention(pt_rewrite *r, const flash_attn_args *a) {
    pt_attending attending;
    return take_operands(r, a, pt_is_read(r, a->seed_offset), &attending) &&
           pt_give(r, a->out, pt_attend(r, &attending));
}

static bool decompose_attention_grad(pt_rewrite *r, const flash_attn_args *a) {
    pt_attending attending;
    if (!take_operands(r, a, true, &attending))
        return false;
    pt_attend(r, &attending);
    pt_qkv_vars grads = pt_attend_backward(r, &attending, pt_take(r, a->out_grad));
    return pt_give(r, a->q_grad, grads.q) && pt_give(r, a->k_grad, grads.k) && pt_give(r, a->v_grad, grads.v);
}
