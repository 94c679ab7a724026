#include "ops/dropout.gen.h"

#include "kernels/dropout.h"

enum { DOWNGRADE_IN_INFER, UPSCALE_IN_TRAIN };

static pt_dropout settings(const dropout_args *a) {
    return (pt_dropout){a->dropout_prob, a->is_test, a->dropout_implementation == UPSCALE_IN_TRAIN};
}

static bool infer_dropout(pt_call *call, const dropout_args *a) {
    a->out->shape = a->x->shape;
    pt_output_shape(a->mask, a->x->shape);
    return pt_expect_probability(call, "dropout_prob", a->dropout_prob) && pt_expect_count(call, a->seed_tensor, 1);
}

static bool run_dropout(pt_call *call, const dropout_args *a) {
    int64_t count = pt_tensor_count(a->x);
    uint8_t *mask = pt_data_of(a->mask);
    if (!a->mask && !a->is_test && !(mask = pt_call_workspace(call, count, 1)))
        return false;
    pt_rng seeded = {(uint64_t)(a->seed_tensor ? *(const int64_t *)a->seed_tensor->data : a->seed)};
    if (mask)
        pt_dropout_draw(settings(a), a->seed_tensor || a->fix_seed ? &seeded : call->rng, mask, count);
    if (a->is_test && pt_dropout_factor(settings(a)) == 1)
        return pt_call_view(call, a->out, a->x);
    if (!pt_call_allocate(call, a->out, a->x->shape))
        return false;
    pt_dropout_apply(settings(a), call->dtype, mask, a->x->data, a->out->data, count);
    return true;
}

static bool run_dropout_grad(pt_call *call, const dropout_args *a) {
    int64_t count = pt_tensor_count(a->out_grad);
    if (!a->is_test && (!a->mask || a->mask->dtype != PT_UINT8 || pt_tensor_count(a->mask) != count))
        return pt_call_fail(call, "Mask must hold one uint8 for each element of Out@GRAD");
    if (a->x_grad)
        pt_dropout_apply(settings(a), call->dtype, a->is_test ? NULL : a->mask->data, a->out_grad->data,
                         a->x_grad->data, count);
    return true;
}
