#include "ops/attending.h"

enum { HEAD_AXIS = 1 };

/* Exchanges the steps and the heads. */
static pt_var *swapped(pt_rewrite *r, pt_var *x) {
    return pt_transposed(r, x, PT_INTS(0, 2, 1, 3));
}

static pt_var *shared_out(pt_rewrite *r, const pt_attending *a, pt_var *x) {
    if (a->sharing == 1)
        return swapped(r, x);
    pt_var *repeated = PT_BUILD(&r->builder, tile, PT_IN("X", pt_with_axis(r, swapped(r, x), HEAD_AXIS + 1)),
                                PT_INT_LIST("repeat_times", PT_INTS(1, 1, a->sharing, 1, 1)));
    return pt_merge_axes(r, repeated, HEAD_AXIS, HEAD_AXIS + 1);
}

static pt_var *gathered_in(pt_rewrite *r, const pt_attending *a, pt_var *grad) {
    if (a->sharing > 1)
        grad =
            pt_sum_over(r, pt_split_axis(r, grad, HEAD_AXIS, a->key_heads, a->sharing), PT_AXIS(HEAD_AXIS + 1), false);
    return swapped(r, grad);
}

/* The diagonal ends in the last corner, so it is drawn from the first and turned over. */
static pt_var *causal_mask(pt_rewrite *r, pt_var *scores) {
    pt_var *below = PT_BUILD(&r->builder, tril_triu, PT_IN("X", pt_filled_like(r, scores, r->dtype, -INFINITY)),
                             PT_INT("diagonal", -1), PT_INT("lower", true));
    return PT_BUILD(&r->builder, flip, PT_IN("X", below), PT_INT_LIST("axis", PT_INTS(2, 3)));
}

static pt_var *scaled(pt_rewrite *r, const pt_attending *a, pt_var *x) {
    return pt_affine(r, x, 1 / sqrt((double)a->depth), 0);
}

pt_var *pt_attend(pt_rewrite *r, pt_attending *a) {
    a->by_head.q = scaled(r, a, swapped(r, a->in.q));
    a->by_head.k = shared_out(r, a, a->in.k);
    a->by_head.v = shared_out(r, a, a->in.v);
    pt_var *scores = pt_plus(r, pt_product_of(r, a->by_head.q, false, a->by_head.k, true), a->mask);
    a->weights = PT_APPLY(r, softmax, pt_plus(r, scores, a->causal ? causal_mask(r, scores) : NULL));
    if (!a->kept)
        a->kept = pt_draw_kept(r, a->dropout, a->fixed_seed, a->weights);
    a->dropped = pt_dropped(r, a->dropout, a->kept, a->weights);
    return swapped(r, pt_product_of(r, a->dropped, false, a->by_head.v, false));
}

pt_qkv_vars pt_attend_backward(pt_rewrite *r, const pt_attending *a, pt_var *out_grad) {
    pt_var *grad = swapped(r, out_grad);
    pt_var *weights_grad = pt_dropped(r, a->dropout, a->kept, pt_product_of(r, grad, false, a->by_head.v, true));
    pt_var *scores_grad = PT_BUILD(&r->builder, softmax_grad, PT_IN("Out", a->weights), PT_IN("Out@GRAD", weights_grad),
                                   PT_NEW_OUTS("X@GRAD", 1));
    pt_qkv_vars grads;
    grads.q = swapped(r, scaled(r, a, pt_product_of(r, scores_grad, false, a->by_head.k, false)));
    grads.k = gathered_in(r, a, pt_product_of(r, scores_grad, true, a->by_head.q, false));
    grads.v = gathered_in(r, a, pt_product_of(r, a->dropped, true, grad, false));
    return grads;
}
