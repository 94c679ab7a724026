/* Quantizers, as QuantizeLinear and DequantizeLinear. Paddle holds levels in floats, so an op that gives levels is such
 * a pair with a step of 1, which the op that restores them sees through. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"
#include "kernels/convert.h"
#include "kernels/quantize.h"

#include <math.h>

enum { PER_TENSOR = -1 };

static double largest_level(int64_t bits, int64_t stated) {
    return stated ? (double)stated : ldexp(1, (int)bits - 1) - 1;
}

/* A scalar, or a vector along the axis. */
static pt_edge *take_scales(pt_export *e, const pt_tensor *scales, int axis) {
    pt_edge *vector = pt_onnx_take_flat(e, scales, PT_FP32);
    return axis == PER_TENSOR ? pt_onnx_as_scalar(vector) : vector;
}

static pt_edge *spread(pt_edge *scales, int axis, const pt_edge *x) {
    return axis == PER_TENSOR ? scales : pt_onnx_along(scales, axis, x->shape.rank);
}

static pt_edge *linear(pt_onnx_operator op, pt_edge *x, pt_edge *step, int axis) {
    pt_edge *zero = pt_onnx_filled(pt_onnx_scalar(x->onnx, PT_INT8, 0), pt_onnx_dims(step));
    return pt_onnx_convert(op, axis == PER_TENSOR ? NO_ATTRS : ATTRS(PT_INT("axis", axis)), EDGES(x, step, zero),
                           op == PT_ONNX_QuantizeLinear ? PT_INT8 : PT_FP32);
}

/* A weight is rounded here, by the interpreter's own kernel. `*scales` is NULL if they are to be measured. */
static pt_edge *quantize_weight(pt_export *e, const quantizer_args *a, pt_edge *x, int axis, pt_edge **scales) {
    int64_t count = pt_shape_count(&x->shape);
    pt_levels levels = {PT_FP32, axis == PER_TENSOR ? (pt_lanes){1, 1, count} : pt_lanes_along(&x->shape, axis),
                        .largest = largest_level(a->bit_length, a->qmax)};
    float *values = PT_ARRAY(e->call.scratch, float, count);
    pt_weight_take(x->constant, 0, count, values);
    if (!*scales) {
        float *largest = PT_ARRAY(e->call.scratch, float, levels.channels.length);
        pt_largest_magnitudes(PT_FP32, levels.channels, values, largest);
        pt_shape shape = axis == PER_TENSOR ? (pt_shape){0} : PT_SHAPE(levels.channels.length);
        *scales = pt_onnx_constant(e->onnx, PT_FP32, shape, PT_FP32, largest);
    }
    levels.scales = (*scales)->constant->source;
    pt_quantize(&levels, (pt_rounding)a->round_type, values, values);
    pt_edge *rounded = pt_onnx_constant(e->onnx, PT_INT8, x->shape, PT_FP32, values);
    rounded->name = rounded->name ? rounded->name : x->name;
    return rounded;
}

static pt_edge *largest_magnitudes(pt_edge *x, int axis) {
    PT_VEC(int64_t) others = {0};
    for (int each = 0; each < x->shape.rank; each++)
        if (each != axis)
            PT_PUSH(x->onnx->arena, &others, each);
    return pt_onnx_reduce(PT_ONNX_ReduceMax, NODE(Abs, x), (pt_ints){others.at, others.count}, false);
}

/* A scale of zero would divide by it. */
static pt_edge *step_of(pt_edge *scales, double largest) {
    return NODE(Div, NODE(Max, scales, pt_onnx_number(scales, 1e-30)), pt_onnx_number(scales, largest));
}

/* int8 if the levels fit that. QuantizeLinear itself stops only at -128 and 127. */
static pt_edge *quantize_now(const quantizer_args *a, pt_edge *x, int axis, pt_edge *scales, bool was_measured) {
    double largest = largest_level(a->bit_length, a->qmax), least = -largest - (a->round_type == PT_ROUND_TO_EVEN);
    pt_edge *step = step_of(scales, largest), *each = spread(step, axis, x);
    if (!was_measured && axis == PER_TENSOR && least != INT8_MIN)
        x = NODE(Clip, x, pt_onnx_affine(each, least, 0), pt_onnx_affine(each, largest, 0));
    else if (!was_measured && least != INT8_MIN)
        x = NODE(Min, NODE(Max, x, pt_onnx_affine(each, least, 0)), pt_onnx_affine(each, largest, 0));
    return largest <= INT8_MAX ? linear(PT_ONNX_QuantizeLinear, x, step, axis) : NODE(Round, NODE(Div, x, each));
}

static bool is_shifted(const pt_edge *levels) {
    return pt_onnx_comes_from(levels, PT_ONNX_DequantizeLinear) && levels->node->inputs.at[0]->dtype == PT_UINT8;
}

static pt_edge *restored(pt_edge *levels, pt_edge *step, int axis) {
    if (is_shifted(levels) && axis == PER_TENSOR && pt_onnx_is_all(levels->node->inputs.at[1], 1)) {
        pt_edge **operands = levels->node->inputs.at;
        return pt_onnx_convert(PT_ONNX_DequantizeLinear, NO_ATTRS, EDGES(operands[0], step, operands[2]), PT_FP32);
    }
    if (levels->dtype == PT_INT8)
        return linear(PT_ONNX_DequantizeLinear, levels, step, axis);
    return NODE(Mul, pt_onnx_cast(levels, PT_FP32), spread(step, axis, levels));
}

/* Values that were clipped to 256 levels around zero fit uint8 with a zero point, however many bits they are said to
 * have. NULL if these are not such values. */
static pt_edge *shifted_levels(pt_edge *x, pt_edge *step, double largest) {
    if (!pt_onnx_comes_from(x, PT_ONNX_Clip) || x->node->inputs.count != 3 || !pt_onnx_is_small(step))
        return NULL;
    double ends[2];
    for (int i = 0; i < 2; i++) {
        const pt_edge *bound = x->node->inputs.at[1 + i];
        ends[i] = bound && pt_onnx_is_small(bound) ? rint(pt_onnx_element(bound, 0) / pt_onnx_element(step, 0)) : NAN;
    }
    if (!(ends[0] <= 0 && ends[1] >= 0 && ends[1] - ends[0] == UINT8_MAX && largest >= UINT8_MAX))
        return NULL;
    pt_edge *zero = pt_onnx_scalar(x->onnx, PT_UINT8, -ends[0]);
    pt_edge *bytes =
        pt_onnx_convert(PT_ONNX_QuantizeLinear, NO_ATTRS, EDGES(x->node->inputs.at[0], step, zero), PT_UINT8);
    return pt_onnx_convert(PT_ONNX_DequantizeLinear, NO_ATTRS, EDGES(bytes, pt_onnx_number(x, 1), zero), PT_FP32);
}

static bool check_integer_levels(pt_export *e, int64_t qmax) {
    return !(qmax & (qmax + 1)) || pt_onnx_decline(e, "its levels are 8-bit floats");
}

bool pt_onnx_form_quantizer(pt_export *e, const quantizer_args *a) {
    if (a->only_observer)
        return pt_onnx_give(e, a->out, pt_onnx_take(e, a->x));
    if (a->tracks && !a->is_test)
        return pt_onnx_decline(e, "it is in training mode");
    if (!check_integer_levels(e, a->qmax))
        return false;
    int axis = a->by_channel || a->zero_point ? (int)a->quant_axis : PER_TENSOR;
    double largest = largest_level(a->bit_length, a->qmax);
    pt_edge *x = pt_onnx_take_as(e, a->x, PT_FP32), *scales = a->tracks ? take_scales(e, a->in_scale, axis) : NULL,
            *levels;
    if (x->constant && largest <= INT8_MAX && (!scales || pt_onnx_is_small(scales))) {
        levels = quantize_weight(e, a, x, axis, &scales);
    } else {
        scales = scales ? scales : largest_magnitudes(x, axis);
        levels = axis == PER_TENSOR ? shifted_levels(x, step_of(scales, largest), largest) : NULL;
        levels = levels ? levels : quantize_now(a, x, axis, scales, !a->tracks);
    }
    if (!a->zero_point && pt_op_output(e->call.op, "OutScale") != pt_op_input(e->call.op, "InScale"))
        pt_onnx_give(e, a->out_scale, pt_onnx_flat(scales));
    else if (!a->zero_point)
        pt_onnx_give(e, a->out_scale, pt_onnx_take(e, a->in_scale));
    if (a->restores)
        return pt_onnx_give(e, a->out, restored(levels, step_of(scales, largest), axis));
    return pt_onnx_give(e, a->out,
                        levels->dtype == PT_INT8 ? restored(levels, pt_onnx_number(x, 1), PER_TENSOR) : levels);
}

static bool holds_int8(const pt_weight *weight) {
    enum { CHUNK = 1 << 10 };
    float values[CHUNK];
    for (int64_t first = 0, total = pt_shape_count(&weight->shape); first < total; first += CHUNK) {
        pt_weight_read(weight, first, PT_MIN(CHUNK, total - first), values);
        for (int64_t i = 0; i < PT_MIN(CHUNK, total - first); i++)
            if (values[i] != truncf(values[i]) || values[i] < INT8_MIN || values[i] > INT8_MAX)
                return false;
    }
    return true;
}

/* As int8, where the floats are known to be such levels. */
static pt_edge *narrowed(pt_edge *levels) {
    if (pt_onnx_comes_from(levels, PT_ONNX_DequantizeLinear) && pt_onnx_is_all(levels->node->inputs.at[1], 1))
        return is_shifted(levels) ? levels : levels->node->inputs.at[0];
    if (!levels->constant || levels->dtype != PT_FP32 || !holds_int8(levels->constant))
        return levels;
    pt_weight weight = *levels->constant;
    weight.dtype = PT_INT8;
    pt_edge *bytes = pt_onnx_weight(levels->onnx, &weight);
    bytes->name = bytes->name ? bytes->name : levels->name;
    return bytes;
}

bool pt_onnx_form_dequantizer(pt_export *e, const dequantizer_args *a) {
    if (a->only_observer)
        return pt_onnx_give(e, a->out, pt_onnx_take(e, a->x));
    int axis = a->scales.count == 2 ? (a->x_num_col_dims > 1 ? 2 : 1) : (int)a->quant_axis;
    double range = !a->scale       ? largest_level(a->quant_bits.at[0], 0)
                   : a->zero_point ? largest_level(a->bit_length, a->qmax)
                                   : a->max_range;
    pt_edge *step = step_of(take_scales(e, a->scale ? a->scale : a->scales.at, axis), range);
    if (a->scales.count == 2)
        step = NODE(Mul, step,
                    step_of(take_scales(e, &a->scales.at[1], PER_TENSOR), largest_level(a->quant_bits.at[1], 0)));
    return check_integer_levels(e, a->qmax) &&
           pt_onnx_give(e, a->out, restored(narrowed(pt_onnx_take(e, a->x)), step, axis));
}
