#include "ops/rms_norm.gen.h"

#include "kernels/real.h"
#include "ops/normalization.h"

#include <inttypes.h>

static bool infer_rms_norm(pt_call *call, const rms_norm_args *a) {
    pt_shape rows = a->x->shape;
    if (a->begin_norm_axis < 0 || a->begin_norm_axis >= rows.rank)
        return pt_call_fail(call, "begin_norm_axis is %" PRId64 ", but x has %d axes", a->begin_norm_axis, rows.rank);
    int64_t width = pt_shape_span(&rows, (int)a->begin_norm_axis, rows.rank);
    rows.rank = (int)a->begin_norm_axis;
    a->out->shape = a->x->shape;
    pt_output_shape(a->residual_out, a->x->shape);
    pt_output_shape(a->inv_var, rows);
    return pt_expect_shape(call, a->residual, a->x->shape) && pt_expect_count(call, a->bias, width) &&
           pt_expect_count(call, a->norm_weight, width) && pt_expect_count(call, a->norm_bias, width);
}

static bool is_plain(const rms_norm_args *a) {
    return a->quant_scale <= 0 && (a->residual || !a->bias);
}

static bool add_residual(pt_call *call, const rms_norm_args *a, pt_norm *norm) {
    int64_t count = pt_tensor_count(a->x);
    if (a->residual_out && !pt_call_allocate(call, a->residual_out, a->x->shape))
        return false;
    void *sum = a->residual_out ? a->residual_out->data : pt_call_workspace(call, count, pt_dtype_size(call->dtype));
    for (int64_t i = 0; sum && i < count; i++)
        pt_real_put(call->dtype, sum, i,
                    pt_real_get(call->dtype, a->x->data, i) + pt_real_get(call->dtype, a->residual->data, i) +
                        (a->bias ? pt_real_get(call->dtype, a->bias->data, i % norm->view.width) : 0));
    norm->x = sum;
    return sum != NULL;
}

static bool measure(pt_call *call, const rms_norm_args *a, pt_norm *norm) {
    if (!is_plain(a))
        return pt_call_fail(call, "the interpreter lacks a quantized result, and a bias without a residual");
    *norm = (pt_norm){.view = pt_norm_over_trailing(&a->x->shape, (int)a->begin_norm_axis),
                      .epsilon = a->epsilon,
                      .uncentred = true,
                      .x = a->x->data};
    if (!pt_norm_prepare(call, norm, a->norm_weight, a->norm_bias) || (a->residual && !add_residual(call, a, norm)))
        return false;
    pt_norm_measure(norm);
    return true;
}

static bool run_rms_norm(pt_call *call, const rms_norm_args *a) {
    pt_norm norm;
    if (!measure(call, a, &norm))
        return false;
    pt_norm_apply(&norm, a->out->data);
    pt_store_doubles(a->inv_var, norm.inverse_sd);
    return true;
}

static bool run_rms_norm_grad(pt_call *call, const rms_norm_args *a) {
    pt_norm norm;
    if (a->residual)
        return pt_call_fail(call, "as in Paddle, there is no gradient with a residual; decompose rms_norm first");
    if (a->norm_bias_grad && !a->norm_bias)
        return pt_call_fail(call, "it has norm_bias@GRAD, but no norm_bias");
    return measure(call, a, &norm) && pt_norm_differentiate(call, &norm, a->out_grad->data, pt_data_of(a->x_grad),
                                                            a->norm_weight_grad, a->norm_bias_grad);
}

static pt_var *as_rows(pt_rewrite *r, const rms_norm_args *a, const pt_tensor *tensor) {
    return pt_merge_axes(r, pt_take(r, tensor), (int)a->begin_norm_axis, a->x->shape.rank - 1);
}

static pt_var *as_row(pt_rewrite *r, const pt_tensor *parameter) {
    return pt_along_axis(r, pt_take(r, parameter), 0, 1);
}

static bool give_like_x(pt_rewrite *r, const rms_norm_args *a, const pt_tensor *output, pt_var *rows) {
    bool merged = pt_rank_of(rows) < a->x->shape.rank;
    return pt_give(r, output, merged ? pt_reshaped_like(r, rows, pt_operand_var(r, a->x)) : rows);
}

static bool decompose_rms_norm(pt_rewrite *r, const rms_norm_args *a) {
    if (!is_plain(a))
        return pt_decline(r, "it has a quantized result, or a bias without a residual");
    pt_var *sum = as_rows(r, a, a->x);
    sum = pt_plus(r, sum, as_rows(r, a, a->residual));
    sum = pt_plus(r, sum, as_row(r, a->bias));
    pt_standardised s = pt_standardise(r, sum, PT_AXIS(-1), a->epsilon, false);
    if (a->residual)
        give_like_x(r, a, a->residual_out, sum);
    pt_give(r, a->inv_var, pt_sum_over(r, s.inverse_sd, PT_AXIS(-1), false));
    pt_var *scaled = pt_times(r, s.unit, as_row(r, a->norm_weight));
    return give_like_x(r, a, a->out, pt_plus(r, scaled, as_row(r, a->norm_bias)));
}

static bool decompose_rms_norm_grad(pt_rewrite *r, const rms_norm_args *a) {
    if (!is_plain(a) || a->residual)
        return pt_decline(r, "it has a quantized result, a bias or a residual");
    pt_standardised s = pt_standardise(r, as_rows(r, a, a->x), PT_AXIS(-1), a->epsilon, false);
    pt_var *grad = as_rows(r, a, a->out_grad);
    pt_give_channel_sum(r, a->norm_weight_grad, pt_times(r, grad, s.unit), (int)a->begin_norm_axis);
    pt_give_channel_sum(r, a->norm_bias_grad, grad, (int)a->begin_norm_axis);
    return give_like_x(r, a, a->x_grad, pt_standardise_backward(r, &s, pt_times(r, grad, as_row(r, a->norm_weight))));
}
