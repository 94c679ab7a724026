#include "ops/batch_norm.gen.h"

#include "kernels/convert.h"
#include "kernels/real.h"
#include "ops/formulas.h"
#include "ops/normalization.h"

enum { NCHW, NHWC };

static int channel_axis(const batch_norm_args *a) {
    return a->data_layout == NHWC ? a->x->shape.rank - 1 : 1;
}

static bool uses_running_statistics(const batch_norm_args *a) {
    return a->use_global_stats || (a->is_test && !a->trainable_statistics);
}

static bool check_channels(pt_call *call, const batch_norm_args *a) {
    if (!pt_expect_rank(call, a->x, 2, 5))
        return false;
    int64_t channels = a->x->shape.dims[channel_axis(a)];
    return pt_expect_count(call, a->scale, channels) && pt_expect_count(call, a->bias, channels) &&
           pt_expect_count(call, a->mean, channels) && pt_expect_count(call, a->variance, channels);
}

static bool infer_batch_norm(pt_call *call, const batch_norm_args *a) {
    if (!check_channels(call, a))
        return false;
    pt_shape channels = PT_SHAPE(a->x->shape.dims[channel_axis(a)]);
    a->y->shape = a->x->shape;
    pt_output_shape(a->mean_out, a->mean->shape);
    pt_output_shape(a->variance_out, a->variance->shape);
    pt_output_shape(a->saved_mean, channels);
    pt_output_shape(a->saved_variance, channels);
    return true;
}

static bool infer_batch_norm_grad(pt_call *call, const batch_norm_args *a) {
    if (uses_running_statistics(a) && !(a->mean && a->variance))
        return pt_call_fail(call, "it uses the running statistics, but lacks Mean or Variance");
    if (!check_channels(call, a))
        return false;
    pt_shape channels = PT_SHAPE(a->x->shape.dims[channel_axis(a)]);
    pt_output_shape(a->scale_grad, a->scale ? a->scale->shape : channels);
    pt_output_shape(a->bias_grad, a->bias ? a->bias->shape : channels);
    return pt_expect_shape(call, a->y_grad, a->x->shape);
}

static bool measure(pt_call *call, const batch_norm_args *a, pt_norm *norm) {
    *norm = (pt_norm){.view = pt_norm_by_channel(&a->x->shape, channel_axis(a)),
                      .epsilon = a->epsilon,
                      .frozen = uses_running_statistics(a),
                      .x = a->x->data};
    if (!pt_norm_prepare(call, norm, a->scale, a->bias))
        return false;
    if (norm->frozen) {
        pt_convert(PT_FP64, norm->mean, call->dtype, a->mean->data, norm->view.groups);
        pt_convert(PT_FP64, norm->variance, call->dtype, a->variance->data, norm->view.groups);
    }
    pt_norm_measure(norm);
    return true;
}

/* Paddle passes a batch through untouched if it has one element to a channel, and so no spread. */
static bool passes_through(const pt_norm *norm) {
    return !norm->frozen && norm->view.outer * norm->view.inner <= 1;
}

static void update_running(pt_tensor *out, const pt_tensor *running, const double *batch, double momentum) {
    const int64_t channels = out ? pt_tensor_count(out) : 0;
    if (channels && momentum == 1)
        memcpy(out->data, running->data, pt_tensor_bytes(out));
    for (int64_t c = 0; momentum != 1 && c < channels; c++)
        pt_real_put(out->dtype, out->data, c,
                    pt_real_get(out->dtype, running->data, c) * momentum + batch[c] * (1 - momentum));
}

PT_FLOAT_FORMULA(affine, batch_norm_args, x *y + z)

/* Running statistics come down to a factor and a shift for each channel. */
static bool map_channels(pt_call *call, const batch_norm_args *a, const pt_norm *norm) {
    pt_shape shape = a->x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == channel_axis(a) ? norm->view.groups : 1;
    pt_array factors, shifts;
    if (!pt_call_array(call, &factors, shape) || !pt_call_array(call, &shifts, shape))
        return false;
    for (int64_t c = 0; c < norm->view.groups; c++) {
        double factor = norm->inverse_sd[c] * norm->scale[c];
        pt_real_put(call->dtype, factors.data, c, factor);
        pt_real_put(call->dtype, shifts.data, c, norm->bias[c] - norm->mean[c] * factor);
    }
    return pt_call_map(call, &affine, a->y, PT_XYZ(pt_array_of(a->x), factors, shifts), a) &&
           pt_call_recipe(call, PT_ACTS(PT_BY_INPUT(PT_MULTIPLY, 1), PT_BY_INPUT(PT_ADD, 2)));
}

static bool run_batch_norm(pt_call *call, const batch_norm_args *a) {
    pt_norm norm;
    if ((call->stage && !uses_running_statistics(a)) || !measure(call, a, &norm))
        return false;
    if (norm.frozen && !map_channels(call, a, &norm))
        return false;
    if (passes_through(&norm))
        pt_convert(call->dtype, a->y->data, call->dtype, a->x->data, pt_tensor_count(a->x));
    else if (!norm.frozen)
        pt_norm_apply(&norm, a->y->data);
    double momentum = norm.frozen || passes_through(&norm) ? 1 : a->momentum;
    update_running(a->mean_out, a->mean, norm.mean, momentum);
    update_running(a->variance_out, a->variance, norm.variance, momentum);
    pt_store_doubles(a->saved_mean, norm.mean);
    pt_store_doubles(a->saved_variance, norm.inverse_sd);
    return pt_call_leave_empty(call);
}

/* The saved statistics are rounded, and files often lack them, so they are measured again. */
static bool run_batch_norm_grad(pt_call *call, const batch_norm_args *a) {
    pt_norm norm;
    if (!measure(call, a, &norm))
        return false;
    if (!passes_through(&norm))
        return pt_norm_differentiate(call, &norm, a->y_grad->data, pt_data_of(a->x_grad), a->scale_grad, a->bias_grad);
    if (a->x_grad)
        pt_convert(call->dtype, a->x_grad->data, call->dtype, a->y_grad->data, pt_tensor_count(a->x));
    pt_tensor_zero(a->scale_grad);
    pt_tensor_zero(a->bias_grad);
    return true;
}

static pt_var *by_channel(pt_rewrite *r, const batch_norm_args *a, const pt_tensor *tensor) {
    return pt_along_axis(r, pt_take(r, tensor), channel_axis(a), a->x->shape.rank);
}

/* The op gives its running statistics no gradient, so its parts must give them none either. One that is computed may
 * have other readers, so a copy of it takes the mark. */
static pt_var *fixed_by_channel(pt_rewrite *r, const batch_norm_args *a, const pt_tensor *statistic) {
    pt_var *var = pt_operand_var(r, statistic);
    if (!pt_var_is(var, PT_PERSISTABLE))
        var = PT_APPLY(r, assign, var);
    for (pt_var *declaration = var; declaration; declaration = declaration->twin)
        declaration->flags |= PT_STOP_GRADIENT;
    return pt_along_axis(r, pt_as_type(r, var, r->dtype), channel_axis(a), a->x->shape.rank);
}

static pt_var *inverse_sd_of(pt_rewrite *r, const batch_norm_args *a, pt_var *variance) {
    return PT_APPLY(r, rsqrt, pt_affine(r, variance, 1, a->epsilon));
}

/* What the rules know of a batch. Its size is only known in a run, so a batch that passes through is blended in. */
typedef struct batch {
    pt_axes axes;
    pt_var *count; /* of a channel's elements, but at least 1 */
    pt_var *live;  /* 0 if the batch passes through, and else 1 */
    pt_var *mean, *variance, *inverse_sd;
    pt_var *deviation, *gain; /* the result is their product, and the bias */
} batch;

static pt_var *batch_mean(pt_rewrite *r, const batch *b, pt_var *x) {
    return pt_over(r, pt_sum_over(r, x, b->axes, true), b->count);
}

static batch describe_batch(pt_rewrite *r, const batch_norm_args *a) {
    batch b = {.axes = pt_axes_between(0, a->x->shape.rank, channel_axis(a))};
    pt_var *x = pt_take(r, a->x);
    if (uses_running_statistics(a)) {
        b.mean = fixed_by_channel(r, a, a->mean);
        b.variance = fixed_by_channel(r, a, a->variance);
        b.deviation = pt_minus(r, x, b.mean);
    } else {
        pt_var *sum = pt_sum_over(r, x, b.axes, true), *one = pt_constant(r, r->dtype, 1);
        b.count = PT_COMBINE(r, elementwise_max, pt_size_ratio(r, x, sum), one);
        b.live = pt_as_type(r, PT_COMBINE(r, greater_than, b.count, one), r->dtype);
        b.mean = pt_over(r, sum, b.count);
        b.deviation = pt_minus(r, x, pt_times(r, b.mean, b.live));
        b.variance = batch_mean(r, &b, pt_times(r, b.deviation, b.deviation));
    }
    b.inverse_sd = pt_times(r, inverse_sd_of(r, a, b.variance), b.live);
    b.gain = pt_times(r, b.inverse_sd, by_channel(r, a, a->scale));
    b.gain = pt_plus(r, b.gain, b.live ? pt_affine(r, b.live, -1, 1) : NULL);
    return b;
}

static void give_running(pt_rewrite *r, const batch_norm_args *a, const batch *b, const pt_tensor *output,
                         const pt_tensor *running, pt_var *measured) {
    if (!b->live) {
        pt_give(r, output, pt_operand_var(r, running));
        return;
    }
    pt_var *old = pt_take(r, running), *step = pt_minus(r, pt_reshaped_like(r, measured, old), old);
    pt_give(r, output, pt_plus(r, old, pt_times(r, step, pt_affine(r, b->live, 1 - a->momentum, 0))));
}

static bool needs_other_ranks(const pt_rewrite *r, const batch_norm_args *a) {
    const pt_op_def *def = r->call->def->forward ? r->call->def->forward : r->call->def;
    return def->traits & PT_TRAIT_COLLECTIVE && !uses_running_statistics(a);
}

static bool decompose_batch_norm(pt_rewrite *r, const batch_norm_args *a) {
    if (needs_other_ranks(r, a))
        return pt_decline(r, "its statistics span all ranks");
    batch b = describe_batch(r, a);
    pt_var *bias = a->bias ? pt_times(r, by_channel(r, a, a->bias), b.live) : NULL;
    pt_give(r, a->y, pt_plus(r, pt_times(r, b.deviation, b.gain), bias));
    pt_give(r, a->saved_mean, pt_reshaped(r, b.mean, PT_INTS(-1)));
    pt_give(r, a->saved_variance, pt_reshaped(r, b.inverse_sd, PT_INTS(-1)));
    give_running(r, a, &b, a->mean_out, a->mean, b.mean);
    give_running(r, a, &b, a->variance_out, a->variance, b.variance);
    return true;
}

static bool decompose_batch_norm_grad(pt_rewrite *r, const batch_norm_args *a) {
    if (needs_other_ranks(r, a))
        return pt_decline(r, "its statistics span all ranks");
    batch b = describe_batch(r, a);
    pt_var *grad = pt_take(r, a->y_grad), *unit = pt_times(r, b.deviation, b.inverse_sd);
    pt_var *live_grad = pt_times(r, grad, b.live), *weighted = pt_times(r, grad, unit);
    pt_give_channel_sum(r, a->scale_grad, weighted, channel_axis(a));
    pt_give_channel_sum(r, a->bias_grad, live_grad, channel_axis(a));
    if (b.live) {
        grad = pt_minus(r, grad, batch_mean(r, &b, live_grad));
        grad = pt_minus(r, grad, pt_times(r, unit, batch_mean(r, &b, weighted)));
    }
    return pt_give(r, a->x_grad, pt_times(r, grad, b.gain));
}
