#include "ops/softmax.gen.h"

#include "kernels/softmax.h"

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
