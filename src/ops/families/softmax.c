#include "ops/softmax.gen.h"

#include "ir/nested.h"
#include "kernels/softmax.h"
#include "ops/rewrite.h"

static bool infer_softmax(pt_call *call, const softmax_args *a) {
    int axis;
    a->out->shape = a->x->shape;
    return pt_axis(&axis, a->axis, a->x->shape.rank, call->error);
}

static bool infer_softmax_grad(pt_call *call, const softmax_args *a) {
    int axis;
    return pt_axis(&axis, a->axis, a->out->shape.rank, call->error);
}

static bool run_softmax(pt_call *call, const softmax_args *a) {
    pt_softmax(call->dtype, pt_lanes_along(&a->x->shape, (int)a->axis), a->logarithm, a->x->data, a->out->data);
    return true;
}

static bool run_softmax_grad(pt_call *call, const softmax_args *a) {
    if (a->x_grad)
        pt_softmax_backward(call->dtype, pt_lanes_along(&a->out->shape, (int)a->axis), a->logarithm, a->out->data,
                            a->out_grad->data, a->x_grad->data);
    return true;
}

/* Counted from the end, the rows of a nested tensor are the last ragged dimension of its components. */
static pt_lanes component_lanes(const pt_tensor *nested, const pt_tensor *component, int64_t axis) {
    return pt_lanes_along(&component->shape, (int)(axis < 0 ? axis : axis - nested->shape.rank));
}

static void *same_part(const pt_tensor *other, const pt_tensor *nested, const pt_tensor *component) {
    return (char *)other->data + ((char *)component->data - (char *)nested->data);
}

static bool run_nested_softmax(pt_call *call, const softmax_args *a) {
    for (int64_t i = 0; i < pt_component_count(a->x); i++) {
        pt_tensor x = pt_component(a->x, i);
        pt_softmax(call->dtype, component_lanes(a->x, &x, a->axis), a->logarithm, x.data, same_part(a->out, a->x, &x));
    }
    return true;
}

static bool run_nested_softmax_grad(pt_call *call, const softmax_args *a) {
    if (!pt_tensor_has_sizes(a->out))
        return run_softmax_grad(call, a);
    for (int64_t i = 0; a->x_grad && i < pt_component_count(a->out); i++) {
        pt_tensor out = pt_component(a->out, i);
        pt_softmax_backward(call->dtype, component_lanes(a->out, &out, a->axis), a->logarithm, out.data,
                            same_part(a->out_grad, a->out, &out), same_part(a->x_grad, a->out, &out));
    }
    return true;
}

static bool decompose_softmax(pt_rewrite *r, const softmax_args *a) {
    pt_axes axis = PT_AXIS(a->axis);
    pt_var *x = pt_take(r, a->x);
    pt_var *peak = PT_BUILD(&r->builder, reduce_max, PT_IN("X", x), PT_INT_LIST("dim", axis), PT_INT("keep_dim", true));
    if (peak) /* the result does not depend on it */
        peak->flags |= PT_STOP_GRADIENT;
    pt_var *shifted = pt_minus(r, x, peak), *powers = PT_APPLY(r, exp, shifted);
    pt_var *sum = pt_sum_over(r, powers, axis, true);
    return pt_give(r, a->out, a->logarithm ? pt_minus(r, shifted, PT_APPLY(r, log, sum)) : pt_over(r, powers, sum));
}

static bool decompose_softmax_grad(pt_rewrite *r, const softmax_args *a) {
    pt_var *out = pt_take(r, a->out), *grad = pt_take(r, a->out_grad);
    pt_var *sum = pt_sum_over(r, a->logarithm ? grad : pt_times(r, grad, out), PT_AXIS(a->axis), true);
    return pt_give(r, a->x_grad,
                   a->logarithm ? pt_minus(r, grad, pt_times(r, PT_APPLY(r, exp, out), sum))
                                : pt_times(r, pt_minus(r, grad, sum), out));
}
