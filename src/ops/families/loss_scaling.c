#include "ops/loss_scaling.gen.h"

#include "kernels/convert.h"

static bool infer_each(pt_call *call, pt_tensors inputs, pt_tensors outputs) {
    if (inputs.count != outputs.count)
        return pt_call_fail(call, "it has %zu outputs for %zu inputs", outputs.count, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        if (call->running && (inputs.at[i].kind != PT_VALUE_TENSOR || outputs.at[i].kind != PT_VALUE_TENSOR))
            return pt_call_fail(call, "gradient %zu is a placeholder", i);
        outputs.at[i].shape = inputs.at[i].shape;
    }
    return true;
}

static bool infer_unscale(pt_call *call, const check_finite_and_unscale_args *a) {
    a->found_infinite->shape = PT_SHAPE(1);
    return pt_expect_count(call, a->scale, 1) && infer_each(call, a->x, a->out);
}

#define UNSCALE(name, type)                                                   \
    static bool name(type out[], const type x[], int64_t count, type scale) { \
        type inverse = 1 / scale;                                             \
        int overflowed = 0;                                                   \
        for (int64_t i = 0; i < count; i++) {                                 \
            out[i] = x[i] * inverse;                                          \
            overflowed |= !isfinite(out[i]);                                  \
        }                                                                     \
        return overflowed;                                                    \
    }

UNSCALE(unscale_fp32, float)
UNSCALE(unscale_fp64, double)

static bool run_unscale(pt_call *call, const check_finite_and_unscale_args *a) {
    double scale = pt_load_double(a->scale->dtype, a->scale->data, 0);
    bool overflowed = false;
    for (size_t i = 0; i < a->x.count; i++) {
        const pt_tensor *x = &a->x.at[i];
        overflowed |= call->dtype == PT_FP32
                          ? unscale_fp32(a->out.at[i].data, x->data, pt_tensor_count(x), (float)scale)
                          : unscale_fp64(a->out.at[i].data, x->data, pt_tensor_count(x), scale);
    }
    *(bool *)a->found_infinite->data = overflowed;
    return true;
}

static bool infer_rescale(pt_call *call, const update_loss_scaling_args *a) {
    a->loss_scaling->shape = a->prev_loss_scaling->shape;
    a->out_good_steps->shape = a->in_good_steps->shape;
    a->out_bad_steps->shape = a->in_bad_steps->shape;
    return pt_expect_count(call, a->found_infinite, 1) && pt_expect_count(call, a->prev_loss_scaling, 1) &&
           pt_expect_count(call, a->in_good_steps, 1) && pt_expect_count(call, a->in_bad_steps, 1) &&
           infer_each(call, a->x, a->out);
}

typedef struct scaling {
    double scale;
    int64_t good_steps, bad_steps;
} scaling;

static scaling next_scaling(const update_loss_scaling_args *a, scaling now, bool overflowed) {
    if (overflowed && now.bad_steps != a->decr_every_n_nan_or_inf - 1)
        return (scaling){now.scale, 0, (int64_t)((uint64_t)now.bad_steps + 1)};
    if (overflowed)
        return (scaling){fmax(now.scale * a->decr_ratio, 1), 0, 0};
    if (now.good_steps != a->incr_every_n_steps - 1)
        return (scaling){now.scale, (int64_t)((uint64_t)now.good_steps + 1), 0};
    double raised = now.scale * a->incr_ratio;
    return (scaling){raised <= pt_dtype_limits(a->loss_scaling->dtype).largest ? raised : now.scale, 0, 0};
}

static bool run_rescale(pt_call *call, const update_loss_scaling_args *a) {
    bool overflowed = pt_load_integer(a->found_infinite->dtype, a->found_infinite->data, 0);
    for (size_t i = 0; i < a->x.count; i++) {
        if (overflowed)
            pt_tensor_zero(&a->out.at[i]);
        else
            memcpy(a->out.at[i].data, a->x.at[i].data, pt_tensor_bytes(&a->x.at[i]));
    }
    scaling state = {pt_load_double(a->prev_loss_scaling->dtype, a->prev_loss_scaling->data, 0),
                     *(const int64_t *)a->in_good_steps->data, *(const int64_t *)a->in_bad_steps->data};
    if (!a->stop_update)
        state = next_scaling(a, state, overflowed);
    pt_convert(a->loss_scaling->dtype, a->loss_scaling->data, PT_FP64, &state.scale, 1);
    *(int64_t *)a->out_good_steps->data = state.good_steps;
    *(int64_t *)a->out_bad_steps->data = state.bad_steps;
    return true;
}
