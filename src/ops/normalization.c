#include "ops/normalization.h"

#include "kernels/convert.h"

pt_norm_view pt_norm_over_trailing(const pt_shape *shape, int axis) {
    return (pt_norm_view){pt_shape_span(shape, 0, axis), 1, 1, pt_shape_span(shape, axis, shape->rank), 1};
}

pt_norm_view pt_norm_by_channel(const pt_shape *shape, int axis) {
    int64_t channels = pt_shape_span(shape, axis, axis + 1);
    return (pt_norm_view){1, pt_shape_span(shape, 0, axis), channels, 1, pt_shape_span(shape, axis + 1, shape->rank)};
}

static void load_doubles(double *values, int64_t count, const pt_tensor *tensor, double fallback) {
    if (tensor)
        pt_convert(PT_FP64, values, tensor->dtype, tensor->data, count);
    else
        for (int64_t i = 0; i < count; i++)
            values[i] = fallback;
}

void pt_store_doubles(pt_tensor *tensor, const double *values) {
    if (tensor)
        pt_convert(tensor->dtype, tensor->data, PT_FP64, values, pt_tensor_count(tensor));
}

bool pt_norm_prepare(pt_call *call, pt_norm *norm, const pt_tensor *scale, const pt_tensor *bias) {
    int64_t channels = norm->view.groups * norm->view.width, sets = norm->view.samples * norm->view.groups;
    double *arrays = pt_call_workspace(call, 2 * channels + 3 * sets, sizeof(double));
    if (!arrays)
        return false;
    norm->dtype = call->dtype;
    norm->scale = arrays;
    norm->bias = norm->scale + channels;
    norm->mean = norm->bias + channels;
    norm->variance = norm->mean + sets;
    norm->inverse_sd = norm->variance + sets;
    load_doubles(norm->scale, channels, scale, 1);
    load_doubles(norm->bias, channels, bias, 0);
    return true;
}

bool pt_norm_differentiate(pt_call *call, const pt_norm *norm, const void *y_grad, void *x_grad, pt_tensor *scale_grad,
                           pt_tensor *bias_grad) {
    int64_t channels = norm->view.groups * norm->view.width;
    double *sums = pt_call_workspace(call, 2 * channels, sizeof(double));
    if (!sums)
        return false;
    pt_norm_backward(norm, y_grad, x_grad, sums, sums + channels);
    pt_store_doubles(scale_grad, sums);
    pt_store_doubles(bias_grad, sums + channels);
    return true;
}

pt_standardised pt_standardise(pt_rewrite *r, pt_var *x, pt_axes axes, double epsilon, bool centred) {
    pt_standardised s = {.axes = axes, .mean = centred ? pt_mean_over(r, x, axes) : NULL};
    pt_var *deviation = pt_minus(r, x, s.mean);
    s.variance = pt_mean_over(r, pt_times(r, deviation, deviation), axes);
    s.inverse_sd = PT_APPLY(r, rsqrt, pt_affine(r, s.variance, 1, epsilon));
    s.unit = pt_times(r, deviation, s.inverse_sd);
    return s;
}

pt_var *pt_standardise_backward(pt_rewrite *r, const pt_standardised *s, pt_var *unit_grad) {
    pt_var *along_unit = pt_times(r, s->unit, pt_mean_over(r, pt_times(r, unit_grad, s->unit), s->axes));
    pt_var *centred = pt_minus(r, unit_grad, s->mean ? pt_mean_over(r, unit_grad, s->axes) : NULL);
    return pt_times(r, pt_minus(r, centred, along_unit), s->inverse_sd);
}

pt_var *pt_along_axis(pt_rewrite *r, pt_var *channels, int axis, int rank) {
    int64_t sizes[PT_MAX_RANK] = {-1};
    for (int i = 1; i < rank - axis; i++)
        sizes[i] = 1;
    if (axis == rank - 1 && pt_rank_of(channels) == 1)
        return channels;
    return pt_reshaped(r, channels, (pt_ints){sizes, (size_t)(rank - axis)});
}

void pt_give_channel_sum(pt_rewrite *r, const pt_tensor *gradient, pt_var *x, int axis) {
    if (!gradient)
        return;
    pt_var *sum = pt_rank_of(x) > 1 ? pt_sum_over(r, x, pt_axes_between(0, pt_rank_of(x), axis), false) : x;
    pt_ints sizes = {gradient->shape.dims, (size_t)gradient->shape.rank};
    pt_give(r, gradient, sizes.count == 1 ? sum : pt_reshaped(r, sum, sizes));
}
