#include "ops/batch_norm.gen.h"

#include "kernels/convert.h"
#include "kernels/real.h"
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
    for (int64_t c = 0; out && c < pt_tensor_count(out); c++) {
        double old = pt_real_get(out->dtype, running->data, c);
        pt_real_put(out->dtype, out->data, c, momentum == 1 ? old : old * momentum + batch[c] * (1 - momentum));
    }
}

static bool run_batch_norm(pt_call *call, const batch_norm_args *a) {
    pt_norm norm;
    if (!measure(call, a, &norm))
        return false;
    if (passes_through(&norm))
        pt_convert(call->dtype, a->y->data, call->dtype, a->x->data, pt_tensor_count(a->x));
    else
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
