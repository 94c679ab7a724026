#include "ops/quantize.gen.h"

#include "ir/quantization.h"
#include "kernels/convert.h"
#include "kernels/quantize.h"
#include "kernels/real.h"
#include "ops/formulas.h"
#include "ops/gradient.h"

#include <inttypes.h>

enum { PER_TENSOR = -1, FP8_E4M3_MAX = 448, FP8_E5M2_MAX = 57344 };

static double largest_level(int64_t bits, int64_t stated) {
    return stated ? (double)stated : ldexp(1, (int)PT_MIN(bits, 64) - 1) - 1;
}

static bool check_bits(pt_call *call, int64_t bits) {
    return (bits >= 1 && bits <= 16) || pt_call_fail(call, "%" PRId64 " bits are not between 1 and 16", bits);
}

static bool check_integer_levels(pt_call *call, int64_t qmax) {
    return (qmax != FP8_E4M3_MAX && qmax != FP8_E5M2_MAX) || pt_call_fail(call, "the interpreter lacks 8-bit floats");
}

/* How many scales a tensor has along this axis. */
static bool count_channels(pt_call *call, const pt_tensor *x, int64_t axis, int64_t *channels) {
    if (axis < PER_TENSOR || axis >= x->shape.rank)
        return pt_call_fail(call, "X has %d axes, so its channels cannot be on axis %" PRId64, x->shape.rank, axis);
    *channels = axis == PER_TENSOR ? 1 : x->shape.dims[axis];
    return true;
}

static pt_lanes channels_along(const pt_tensor *x, int64_t axis) {
    return axis == PER_TENSOR ? (pt_lanes){1, 1, pt_tensor_count(x)} : pt_lanes_along(&x->shape, (int)axis);
}

static int64_t quantizer_axis(const quantizer_args *a) {
    return a->by_channel || a->zero_point ? a->quant_axis : PER_TENSOR;
}

static void range_of_levels(pt_call *call, const quantizer_args *a, pt_interval *range) {
    double largest = largest_level(a->bit_length, a->qmax);
    *range = (pt_interval){-largest - 1, largest};
}

static bool infer_quantizer(pt_call *call, const quantizer_args *a) {
    int64_t channels;
    if (!count_channels(call, a->x, quantizer_axis(a), &channels))
        return false;
    if (a->round_type != PT_ROUND_TO_EVEN && a->round_type != PT_ROUND_AWAY)
        return pt_call_fail(call, "round_type is %" PRId64 ", not 0 or 1", a->round_type);
    pt_output_shape(a->out, a->x->shape);
    pt_output_shape(a->out_scale, PT_SHAPE(channels));
    pt_output_shape(a->out_state, PT_SHAPE(1));
    pt_output_shape(a->out_accum, PT_SHAPE(1));
    return (a->only_observer || check_bits(call, a->bit_length)) && pt_expect_count(call, a->in_scale, channels) &&
           pt_expect_count(call, a->in_accum, 1) && pt_expect_count(call, a->in_state, 1);
}

/* Writes an output, which may be absent or late, from the kernel's type. */
static bool give(pt_call *call, pt_tensor *output, const void *values) {
    if (!output)
        return true;
    if (!output->data && !pt_call_allocate(call, output, output->shape))
        return false;
    pt_convert(output->dtype, output->data, call->dtype, values, pt_tensor_count(output));
    return true;
}

/* Turns the batch's largest magnitude into the moving average. */
static bool track(pt_call *call, const quantizer_args *a, void *scale) {
    if (!a->in_accum || !a->in_state)
        return pt_call_fail(call, "unless is_test is set, the interpreter needs InAccum and InState");
    pt_dtype dtype = call->dtype;
    double state, accum; /* each has room for one element of either type */
    pt_real_put(dtype, &state, 0, a->moving_rate * pt_real_get(dtype, a->in_state->data, 0) + 1);
    pt_real_put(dtype, &accum, 0,
                a->moving_rate * pt_real_get(dtype, a->in_accum->data, 0) + pt_real_get(dtype, scale, 0));
    pt_real_put(dtype, scale, 0, pt_real_get(dtype, &accum, 0) / pt_real_get(dtype, &state, 0));
    return give(call, a->out_state, &state) && give(call, a->out_accum, &accum);
}

/* In inference the statistics stay as they are, so their outputs are left unwritten. */
static bool choose_scales(pt_call *call, const quantizer_args *a, pt_levels *levels) {
    if (a->tracks && a->is_test) {
        levels->scales = a->in_scale ? a->in_scale->data : NULL;
        return !a->in_scale || a->zero_point || give(call, a->out_scale, levels->scales);
    }
    void *scales = pt_call_workspace(call, levels->channels.length, pt_dtype_size(call->dtype));
    if (!scales)
        return false;
    levels->scales = scales;
    pt_largest_magnitudes(call->dtype, levels->channels, a->x->data, scales);
    return (!a->tracks || quantizer_axis(a) != PER_TENSOR || track(call, a, scales)) &&
           give(call, a->out_scale, scales);
}

static bool describe_levels(pt_call *call, const quantizer_args *a, const pt_levels *levels) {
    int64_t count = levels->channels.length, stated = a->zero_point ? pt_tensor_count(a->zero_point) : 0;
    if (stated && (!pt_dtype_is_real(a->zero_point->dtype) || (stated != 1 && stated != count)))
        return pt_call_fail(call, "ZeroPoint should hold one number, or one for each scale");
    double *numbers = pt_call_workspace(call, 2 * count, sizeof(double));
    if (!numbers)
        return false;
    pt_convert(PT_FP64, numbers, call->dtype, levels->scales, count);
    for (int64_t i = 0; i < count; i++)
        numbers[count + i] = stated ? pt_load_double(a->zero_point->dtype, a->zero_point->data, i % stated) : 0;
    int axis = (int)quantizer_axis(a);
    pt_quantization description = {axis == PER_TENSOR ? PT_PER_TENSOR : PT_PER_CHANNEL,
                                   axis,
                                   levels->largest,
                                   (size_t)count,
                                   numbers,
                                   numbers + count};
    return pt_tensor_set_quantization(a->out, call->pool, &description, call->error);
}

/* With one scale in fp32, which is how activations are rounded, both directions are formulas that can be fused. */
typedef struct one_scale {
    float factor, largest;
} one_scale;

PT_MAP_FP32_LOOPS(to_levels_fp32, float, one_scale, pt_clamp(rintf(x *args.factor), -args.largest - 1, args.largest))
PT_MAP_FP32_LOOPS(from_levels_fp32, float, one_scale, x *y / args.largest)
static const pt_formula to_levels = {.fp32 = to_levels_fp32}, from_levels = {.fp32 = from_levels_fp32};

static bool has_formula(const pt_call *call, const quantizer_args *a) {
    return call->dtype == PT_FP32 && quantizer_axis(a) == PER_TENSOR && a->tracks && a->is_test && a->in_scale &&
           a->round_type == PT_ROUND_TO_EVEN && !a->only_observer;
}

static bool map_to_levels(pt_call *call, const quantizer_args *a, const pt_levels *levels) {
    one_scale *by = PT_NEW(call->scratch, one_scale);
    *by = (one_scale){(float)pt_factor_to_levels(levels, 0), (float)levels->largest};
    return pt_call_map(call, &to_levels, a->out, PT_XYZ(pt_array_of(a->x)), by) &&
           pt_call_recipe(call, PT_ACTS(PT_BY_CONSTANT(PT_MULTIPLY, by->factor), {.action = PT_ROUND_TO_WHOLE},
                                        PT_BY_CONSTANT(PT_RAISE_TO, -by->largest - 1),
                                        PT_BY_CONSTANT(PT_LOWER_TO, by->largest)));
}

static bool map_from_levels(pt_call *call, const dequantizer_args *a, double largest) {
    one_scale *by = PT_NEW(call->scratch, one_scale);
    by->largest = (float)largest;
    return pt_call_map(call, &from_levels, a->out, PT_XYZ(pt_array_of(a->x), pt_array_as(a->scale, (pt_shape){0})),
                       by) &&
           pt_call_recipe(call, PT_ACTS(PT_BY_INPUT(PT_MULTIPLY, 1), PT_BY_CONSTANT(PT_DIVIDE, largest)));
}

static bool run_quantizer(pt_call *call, const quantizer_args *a) {
    pt_levels levels = {.dtype = call->dtype,
                        .channels = channels_along(a->x, quantizer_axis(a)),
                        .largest = largest_level(a->bit_length, a->qmax)};
    if ((call->stage && !has_formula(call, a)) || !check_integer_levels(call, a->qmax) ||
        !choose_scales(call, a, &levels))
        return false;
    if (a->only_observer)
        return give(call, a->out, a->x->data);
    if (has_formula(call, a))
        map_to_levels(call, a, &levels);
    else
        pt_quantize(&levels, (pt_rounding)a->round_type, a->x->data, a->out->data);
    if (!a->restores)
        return describe_levels(call, a, &levels);
    pt_dequantize(&levels, a->out->data, a->out->data);
    return true;
}

static bool straight_through(pt_gradient *gradient, const quantizer_args *a) {
    pt_var *x_grad = a->out ? pt_input_grad(gradient, "X", 0) : NULL;
    if (x_grad)
        PT_BUILD(gradient->builder, stright_throuth_estimator_grad,
                 PT_IN("Out@GRAD", pt_output_grad(gradient, "Out", 0)), PT_OUT("X@GRAD", x_grad));
    return !gradient->builder->failed;
}

/* With two scales X is a product, whose channels follow the axes of its rows. */
static int64_t dequantizer_axis(const dequantizer_args *a) {
    return a->scales.count == 2 ? (a->x_num_col_dims > 1 ? 2 : 1) : a->quant_axis;
}

static const pt_tensor *channel_scales(const dequantizer_args *a) {
    return a->scale ? a->scale : &a->scales.at[0];
}

static bool infer_dequantizer(pt_call *call, const dequantizer_args *a) {
    int64_t channels;
    a->out->shape = a->x->shape;
    if (a->scales.count > 2 || a->scales.count > a->quant_bits.count)
        return pt_call_fail(call, "it takes one or two Scales, and quant_bits for each");
    for (size_t i = 0; i < a->scales.count; i++)
        if (!check_bits(call, a->quant_bits.at[i]) || (i && !pt_expect_count(call, &a->scales.at[i], 1)))
            return false;
    return (!a->zero_point || check_bits(call, a->bit_length)) &&
           count_channels(call, a->x, dequantizer_axis(a), &channels) &&
           pt_expect_count(call, channel_scales(a), channels);
}

static double dequantizer_range(const dequantizer_args *a) {
    if (a->scale)
        return a->zero_point ? largest_level(a->bit_length, a->qmax) : a->max_range;
    double range = largest_level(a->quant_bits.at[0], 0);
    if (a->scales.count == 2)
        range *= largest_level(a->quant_bits.at[1], 0) / pt_load_double(a->scales.at[1].dtype, a->scales.at[1].data, 0);
    return range;
}

static bool run_dequantizer(pt_call *call, const dequantizer_args *a) {
    if (!pt_dtype_is_real(a->x->dtype) || !check_integer_levels(call, a->qmax))
        return pt_call_fail(call, "the interpreter lacks levels of this type");
    if (a->zero_point && a->quant_axis == PER_TENSOR && call->dtype == PT_FP32 && a->x->dtype == PT_FP32 &&
        !a->only_observer)
        return map_from_levels(call, a, dequantizer_range(a));
    if (call->stage)
        return false;
    pt_convert(call->dtype, a->out->data, a->x->dtype, a->x->data, pt_tensor_count(a->x));
    pt_levels levels = {call->dtype, channels_along(a->x, dequantizer_axis(a)), dequantizer_range(a),
                        channel_scales(a)->data};
    if (!a->only_observer)
        pt_dequantize(&levels, a->out->data, a->out->data);
    return true;
}

/* Scales along another axis may well fit in number, and would give nonsense. */
static bool run_checked_dequantizer(pt_call *call, const dequantizer_args *a) {
    const pt_quantization *known = pt_tensor_quantization(a->x);
    if (known && known->count > 1 && known->axis != a->quant_axis)
        return pt_call_fail(call, "X was quantized along axis %d, but quant_axis is %" PRId64, known->axis,
                            a->quant_axis);
    return run_dequantizer(call, a);
}
