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
    if (a->quant_scale > 0 || (a->bias && !a->residual))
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
