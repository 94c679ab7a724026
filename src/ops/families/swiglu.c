#include "ops/swiglu.gen.h"

#include "kernels/real.h"
#include "kernels/vector_math.h"
#include "ops/rewrite.h"

static bool infer_swiglu(pt_call *call, const swiglu_args *a) {
    a->out->shape = a->x->shape;
    if (a->y)
        return pt_expect_shape(call, a->y, a->x->shape);
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK))
        return false;
    int64_t *width = &a->out->shape.dims[a->x->shape.rank - 1];
    if (*width > 0 && *width % 2)
        return pt_call_fail(call, "the last axis of %s has no halves", pt_shape_text(&a->x->shape).text);
    *width = *width < 0 ? PT_UNKNOWN : *width / 2;
    return true;
}

/* Where the two factors of an element of the result are: the gate in x, and the value in y or x. */
typedef struct factors {
    int64_t gate, value;
} factors;

static factors factors_of(const swiglu_args *a, int64_t at) {
    if (a->y)
        return (factors){at, at};
    int64_t half = a->x->shape.dims[a->x->shape.rank - 1] / 2, gate = at + at / half * half;
    return (factors){gate, gate + half};
}

static bool run_swiglu(pt_call *call, const swiglu_args *a) {
    const void *values = (a->y ? a->y : a->x)->data;
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count; i++) {
        factors at = factors_of(a, i);
        double gate = pt_real_get(call->dtype, a->x->data, at.gate);
        pt_real_put(call->dtype, a->out->data, i, gate * pt_sigmoid(gate) * pt_real_get(call->dtype, values, at.value));
    }
    return true;
}

static bool run_swiglu_grad(pt_call *call, const swiglu_args *a) {
    const void *values = (a->y ? a->y : a->x)->data;
    pt_tensor *values_grad = a->y ? a->y_grad : a->x_grad;
    if (a->y_grad && !a->y)
        return pt_call_fail(call, "it has y@GRAD, but no y");
    for (int64_t i = 0, count = pt_tensor_count(a->out_grad); i < count; i++) {
        factors at = factors_of(a, i);
        double gate = pt_real_get(call->dtype, a->x->data, at.gate), open = pt_sigmoid(gate);
        double grad = pt_real_get(call->dtype, a->out_grad->data, i) * open;
        if (a->x_grad)
            pt_real_put(call->dtype, a->x_grad->data, at.gate,
                        grad * (1 + gate * (1 - open)) * pt_real_get(call->dtype, values, at.value));
        if (values_grad)
            pt_real_put(call->dtype, values_grad->data, at.value, grad * gate);
    }
    return true;
}

enum { GATE, VALUE };

static void take_factors(pt_rewrite *r, const swiglu_args *a, pt_var *taken[2]) {
    taken[GATE] = pt_take(r, a->x);
    taken[VALUE] = pt_take(r, a->y);
    if (!a->y)
        pt_split_last(r, taken[GATE], taken, 2);
}

static bool decompose_swiglu(pt_rewrite *r, const swiglu_args *a) {
    pt_var *in[2];
    take_factors(r, a, in);
    return pt_give(r, a->out, pt_times(r, PT_APPLY(r, silu, in[GATE]), in[VALUE]));
}

static bool decompose_swiglu_grad(pt_rewrite *r, const swiglu_args *a) {
    pt_var *in[2], *grads[2];
    take_factors(r, a, in);
    pt_var *grad = pt_take(r, a->out_grad), *open = PT_APPLY(r, silu, in[GATE]);
    grads[VALUE] = pt_times(r, grad, open);
    grads[GATE] = PT_BUILD(&r->builder, silu_grad, PT_IN("X", in[GATE]), PT_IN("Out", open),
                           PT_IN("Out@GRAD", pt_times(r, grad, in[VALUE])), PT_NEW_OUTS("X@GRAD", 1));
    pt_give(r, a->y_grad, grads[VALUE]);
    return pt_give(r, a->x_grad, a->y ? grads[GATE] : pt_join_last(r, grads, 2));
}
