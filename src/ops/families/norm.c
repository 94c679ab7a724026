#include "ops/norm.gen.h"

#include "ops/dispatch.h"
#include "ops/normalization.h"

#include <inttypes.h>

enum { NCHW, NHWC };

/* The first of the axes that the scale covers. */
static int channel_axis(const sample_norm_args *a) {
    if (a->over_trailing)
        return (int)a->begin_norm_axis;
    return a->data_layout == NHWC ? a->x->shape.rank - 1 : 1;
}

static int64_t channel_count(const sample_norm_args *a) {
    const pt_shape *shape = &a->x->shape;
    return pt_shape_span(shape, channel_axis(a), a->over_trailing ? shape->rank : channel_axis(a) + 1);
}

static bool check_operands(pt_call *call, const sample_norm_args *a) {
    if (!pt_expect_rank(call, a->x, a->over_trailing ? 1 : 2, PT_MAX_RANK))
        return false;
    if (a->over_trailing && (a->begin_norm_axis < 0 || a->begin_norm_axis >= a->x->shape.rank))
        return pt_call_fail(call, "begin_norm_axis is %" PRId64 ", but X has %d axes", a->begin_norm_axis,
                            a->x->shape.rank);
    int64_t channels = channel_count(a);
    if (!a->over_trailing && !a->by_channel && (a->groups < 1 || (channels > 0 && channels % a->groups)))
        return pt_call_fail(call, "the channels of %s do not divide into %" PRId64 " groups",
                            pt_shape_text(&a->x->shape).text, a->groups);
    return pt_expect_count(call, a->scale, channels) && pt_expect_count(call, a->bias, channels);
}

static pt_shape statistics_shape(const sample_norm_args *a) {
    pt_shape shape = a->x->shape;
    if (a->over_trailing) {
        shape.rank = channel_axis(a);
        return shape;
    }
    return a->by_channel ? PT_SHAPE(pt_shape_span(&shape, 0, 2)) : PT_SHAPE(shape.dims[0], a->groups);
}

static bool infer_norm(pt_call *call, const sample_norm_args *a) {
    if (!check_operands(call, a))
        return false;
    a->y->shape = a->x->shape;
    pt_output_shape(a->by_channel ? a->saved_mean : a->mean, statistics_shape(a));
    pt_output_shape(a->by_channel ? a->saved_variance : a->variance, statistics_shape(a));
    return true;
}

/* The forward op's `infer` has checked the inputs, but instance_norm does not pass Bias on. */
static bool infer_norm_grad(pt_call *call, const sample_norm_args *a) {
    pt_output_shape(a->scale_grad, a->scale ? a->scale->shape : PT_SHAPE(channel_count(a)));
    pt_output_shape(a->bias_grad, a->bias ? a->bias->shape : PT_SHAPE(channel_count(a)));
    return true;
}

static pt_norm_view view_of(const sample_norm_args *a) {
    const pt_shape *shape = &a->x->shape;
    int axis = channel_axis(a);
    if (a->over_trailing)
        return pt_norm_over_trailing(shape, axis);
    return (pt_norm_view){.samples = shape->dims[0],
                          .outer = pt_shape_span(shape, 1, axis),
                          .groups = a->by_channel ? shape->dims[axis] : a->groups,
                          .width = a->by_channel ? 1 : shape->dims[axis] / a->groups,
                          .inner = pt_shape_span(shape, axis + 1, shape->rank)};
}

static bool measure(pt_call *call, const sample_norm_args *a, pt_norm *norm) {
    *norm = (pt_norm){.view = view_of(a), .epsilon = a->epsilon, .x = a->x->data};
    if (!pt_norm_prepare(call, norm, a->scale, a->bias))
        return false;
    pt_norm_measure(norm);
    return true;
}

static bool run_norm(pt_call *call, const sample_norm_args *a) {
    pt_norm norm;
    if (!measure(call, a, &norm))
        return false;
    pt_norm_apply(&norm, a->y->data);
    pt_store_doubles(a->by_channel ? a->saved_mean : a->mean, norm.mean);
    pt_store_doubles(a->variance, norm.variance);
    pt_store_doubles(a->saved_variance, norm.inverse_sd);
    return true;
}

/* The saved statistics are rounded, and files often lack them, so they are measured again. */
static bool run_norm_grad(pt_call *call, const sample_norm_args *a) {
    pt_norm norm;
    return measure(call, a, &norm) &&
           pt_norm_differentiate(call, &norm, a->y_grad->data, pt_data_of(a->x_grad), a->scale_grad, a->bias_grad);
}

static bool run_nested_norm(pt_call *call, const sample_norm_args *a) {
    return pt_run_nested_rows(call, a->x, a->begin_norm_axis > 0);
}

/* The rules work on X with its channels on one axis, and standardise it with that axis split into groups. */
static pt_var *with_channel_axis(pt_rewrite *r, const sample_norm_args *a, const pt_tensor *tensor) {
    int axis = channel_axis(a);
    return pt_merge_axes(r, pt_take(r, tensor), axis, a->over_trailing ? a->x->shape.rank - 1 : axis);
}

static pt_var *shaped_like_x(pt_rewrite *r, const sample_norm_args *a, pt_var *value) {
    return pt_rank_of(value) == a->x->shape.rank ? value : pt_reshaped_like(r, value, pt_operand_var(r, a->x));
}

static pt_var *grouped(pt_rewrite *r, const sample_norm_args *a, pt_var *value) {
    if (!a->groups)
        return value;
    int64_t channels = channel_count(a);
    return pt_split_axis(r, value, channel_axis(a), a->groups, channels < 0 ? PT_UNKNOWN : channels / a->groups);
}

static pt_var *ungrouped(pt_rewrite *r, const sample_norm_args *a, pt_var *value) {
    return a->groups ? pt_merge_axes(r, value, channel_axis(a), channel_axis(a) + 1) : value;
}

static pt_standardised standardise(pt_rewrite *r, const sample_norm_args *a) {
    pt_var *x = grouped(r, a, with_channel_axis(r, a, a->x));
    if (a->by_channel && a->x->shape.rank == 2) /* there has to be an axis to reduce */
        x = pt_with_axis(r, x, 2);
    pt_axes axes = a->over_trailing ? PT_AXIS(channel_axis(a)) : pt_axes_between(1, pt_rank_of(x), channel_axis(a));
    return pt_standardise(r, x, axes, a->epsilon, true);
}

static pt_var *parameter(pt_rewrite *r, const sample_norm_args *a, const pt_tensor *tensor, const pt_var *unit) {
    return pt_along_axis(r, pt_take(r, tensor), channel_axis(a), pt_rank_of(unit));
}

static void give_statistic(pt_rewrite *r, const sample_norm_args *a, const pt_tensor *output, pt_var *value) {
    int64_t kept_sizes[PT_MAX_RANK] = {0};
    pt_ints sizes = a->over_trailing ? (pt_ints){kept_sizes, (size_t)channel_axis(a)}
                    : a->by_channel  ? PT_INTS(-1)
                                     : PT_INTS(0, a->groups);
    pt_give(r, output, pt_reshaped(r, value, sizes));
}

static bool decompose_norm(pt_rewrite *r, const sample_norm_args *a) {
    pt_standardised s = standardise(r, a);
    give_statistic(r, a, a->by_channel ? a->saved_mean : a->mean, s.mean);
    give_statistic(r, a, a->variance, s.variance);
    give_statistic(r, a, a->saved_variance, s.inverse_sd);
    pt_var *unit = ungrouped(r, a, s.unit), *scaled = pt_times(r, unit, parameter(r, a, a->scale, unit));
    return pt_give(r, a->y, shaped_like_x(r, a, pt_plus(r, scaled, parameter(r, a, a->bias, unit))));
}

static bool decompose_norm_grad(pt_rewrite *r, const sample_norm_args *a) {
    pt_standardised s = standardise(r, a);
    pt_var *unit = ungrouped(r, a, s.unit), *grad = with_channel_axis(r, a, a->y_grad);
    if (pt_rank_of(grad) < pt_rank_of(unit))
        grad = pt_with_axis(r, grad, -1);
    pt_give_channel_sum(r, a->scale_grad, pt_times(r, grad, unit), channel_axis(a));
    pt_give_channel_sum(r, a->bias_grad, grad, channel_axis(a));
    pt_var *unit_grad = grouped(r, a, pt_times(r, grad, parameter(r, a, a->scale, unit)));
    return pt_give(r, a->x_grad, shaped_like_x(r, a, ungrouped(r, a, pt_standardise_backward(r, &s, unit_grad))));
}
