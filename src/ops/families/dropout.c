#include "ops/dropout.gen.h"

#include "ops/dropping.h"

enum { DOWNGRADE_IN_INFER, UPSCALE_IN_TRAIN };

static pt_dropout settings(const dropout_args *a) {
    return (pt_dropout){a->dropout_prob, a->is_test, a->dropout_implementation == UPSCALE_IN_TRAIN};
}

static int64_t fixed_seed(const dropout_args *a) {
    return a->fix_seed ? a->seed : 0;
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
    if (mask)
        pt_dropout_draw(settings(a), pt_dropout_seed(call, settings(a), a->seed_tensor, fixed_seed(a)), mask, count);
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

static bool decompose_dropout(pt_rewrite *r, const dropout_args *a) {
    if (a->seed_tensor && pt_dropout_is_random(settings(a)))
        return pt_decline(r, "its seed is a tensor");
    pt_var *x = pt_take(r, a->x), *kept = pt_draw_kept(r, settings(a), fixed_seed(a), x);
    pt_give(r, a->mask, kept);
    return pt_give(r, a->out, pt_dropped(r, settings(a), kept, x));
}

static bool decompose_dropout_grad(pt_rewrite *r, const dropout_args *a) {
    return pt_give(r, a->x_grad, pt_dropped(r, settings(a), pt_operand_var(r, a->mask), pt_take(r, a->out_grad)));
}
