#include "ops/dropping.h"

uint64_t pt_dropout_seed(pt_call *call, pt_dropout dropout, const pt_tensor *tensor, int64_t fixed) {
    int64_t seed = tensor ? *(const int64_t *)tensor->data : fixed;
    return seed || !pt_dropout_is_random(dropout) ? (uint64_t)seed : pt_rng_next(call->rng);
}

pt_var *pt_draw_kept(pt_rewrite *r, pt_dropout dropout, int64_t fixed_seed, pt_var *like) {
    if (!pt_dropout_is_random(dropout))
        return pt_filled_like(r, like, PT_BOOL, true);
    pt_var *sizes = pt_rank_of(like) ? PT_BUILD(&r->builder, shape, PT_IN("Input", like)) : NULL;
    pt_var *drawn = PT_BUILD(&r->builder, uniform_random, PT_IN("ShapeTensor", sizes), PT_FLOAT("min", 0),
                             PT_INT("seed", fixed_seed), PT_INT("dtype", PT_FP32));
    if (!drawn)
        return NULL;
    pt_shape shape = pt_var_shape(like);
    pt_var_set_shape(drawn, &shape);
    return PT_COMBINE(r, greater_equal, drawn, pt_constant(r, PT_FP32, dropout.rate));
}

pt_var *pt_dropped(pt_rewrite *r, pt_dropout dropout, pt_var *kept, pt_var *x) {
    pt_var *scaled = pt_affine(r, x, pt_dropout_factor(dropout), 0);
    if (!pt_dropout_is_random(dropout))
        return scaled;
    pt_var *zeros = pt_filled_like(r, x, r->dtype, 0);
    return pt_where(r, pt_as_type(r, kept, PT_BOOL), scaled, zeros);
}
