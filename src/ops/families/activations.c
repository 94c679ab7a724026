#include "kernels/special.h"
#include "ops/activations.gen.h"
#include "ops/formulas.h"
#include "ops/rewrite.h"

#include <string.h>

/* The value in terms of `x`, then the derivative in terms of `x` and the value `y`. */
#define ACTIVATION(name, TYPES, value, derivative) PT_UNARY_KERNELS(name, TYPES, activation_args, value, derivative)
/* And then the acts of its value. */
#define ACTING(name, value, derivative, ...)                      \
    PT_FLOAT_FORMULA(name##_value, activation_args, value)        \
    PT_UNARY_KERNEL_WITH_ACTS(name, activation_args, __VA_ARGS__) \
    PT_UNARY_GRAD_KERNEL(name, FLOAT, activation_args, derivative)
#define ARG PT_ARG_NUMBER

/* tanh(softplus(x)) is n / (n + 2), where n = e (e + 2) and e = exp(x). It is 1 long before n overflows. */
#define MISH_N(e) ((e) * ((e) + 2))
#define MISH_GATE(x) ((x) > ARG(threshold) ? pt_tanh(x) : (x) > 40 ? 1 : MISH_N(pt_exp(x)) / (MISH_N(pt_exp(x)) + 2))
#define MISH_SLOPE(x) ((x) > ARG(threshold) ? 1 - pt_exp(-(x)) : pt_sigmoid(x))

/* The approximate gelu's gate, (1 + tanh(u)) / 2, is sigmoid(2u). */
#define GELU_GAIN ((number)(2 * M_2_SQRTPI * M_SQRT1_2))
#define GELU_CUBIC ((number)0.044715)
#define GELU_GATE(x) pt_sigmoid(GELU_GAIN *(x) * (1 + GELU_CUBIC * (x) * (x)))
#define NORMAL_CDF(x) ((1 + pt_erf((x) * (number)M_SQRT1_2)) / 2)
#define NORMAL_PDF(x) (pt_exp((x) * (x) / -2) * (number)(M_2_SQRTPI * M_SQRT1_2 / 2))

// clang-format off
ACTING(relu,       x < 0 ? 0 : x,     y > 0,          PT_BY_CONSTANT(PT_RAISE_TO, 0))
ACTING(relu6,      pt_clamp(x, 0, 6), y > 0 && y < 6, PT_BY_CONSTANT(PT_RAISE_TO, 0), PT_BY_CONSTANT(PT_LOWER_TO, 6))
ACTING(hard_swish, x * (pt_clamp(x + 3, 0, 6) * (number)(1. / 6)),
                   x <= -3 ? 0 : x < 3 ? (2 * x + 3) / 6 : 1, {.action = PT_HARD_SWISH})

ACTIVATION(brelu,            FLOAT, pt_clamp(x, ARG(t_min), ARG(t_max)), x > ARG(t_min) && x < ARG(t_max))
ACTIVATION(leaky_relu,       FLOAT, x > 0 ? x : ARG(alpha) * x,          x > 0 ? 1 : ARG(alpha))
ACTIVATION(thresholded_relu, FLOAT, x <= ARG(threshold) ? 0 : x,         x > ARG(threshold))
ACTIVATION(hard_shrink,      FLOAT, pt_abs(x) <= ARG(threshold) ? 0 : x, pt_abs(x) > ARG(threshold))
ACTIVATION(sigmoid,          FLOAT, pt_sigmoid(x),                       y * (1 - y))
ACTIVATION(silu,             FLOAT, x / (1 + pt_exp(-x)),                pt_sigmoid(x) * (1 + x * (1 - pt_sigmoid(x))))
ACTIVATION(softsign,         FLOAT, x / (1 + pt_abs(x)),                 1 / ((1 + pt_abs(x)) * (1 + pt_abs(x))))
ACTIVATION(logsigmoid,       FP64,  -pt_log_add_exp(0, -x),              pt_sigmoid(-x))
ACTIVATION(tanh_shrink,      FP64,  x - tanh(x),                         tanh(x) * tanh(x))

ACTIVATION(elu,          FLOAT, x > 0 ? x : ARG(alpha) * (pt_exp(x) - 1),
                                x > 0 ? 1 : ARG(alpha) * pt_exp(x))
ACTIVATION(celu,         FLOAT, x > 0 ? x : ARG(alpha) * (pt_exp(x / ARG(alpha)) - 1),
                                x > 0 ? 1 : pt_exp(x / ARG(alpha)))
ACTIVATION(selu,         FLOAT, ARG(scale) * (x > 0 ? x : ARG(alpha) * (pt_exp(x) - 1)),
                                y > 0 ? ARG(scale) : y + ARG(scale) * ARG(alpha))
ACTIVATION(hard_sigmoid, FLOAT, pt_clamp(ARG(slope) * x + ARG(offset), 0, 1),
                                y > 0 && y < 1 ? ARG(slope) : 0)
ACTIVATION(softshrink,   FLOAT, x - pt_clamp(x, -ARG(lambda), ARG(lambda)),
                                pt_abs(x) > ARG(lambda))
ACTIVATION(stanh,        FLOAT, ARG(scale_b) * pt_tanh(ARG(scale_a) * x),
                                ARG(scale_a) * ARG(scale_b) * (1 - pt_tanh(ARG(scale_a) * x) * pt_tanh(ARG(scale_a) * x)))
ACTIVATION(mish,         FLOAT, x * MISH_GATE(x),
                                MISH_GATE(x) + x * (1 - MISH_GATE(x) * MISH_GATE(x)) * MISH_SLOPE(x))
ACTIVATION(softplus,     FP64,  args.beta * x > args.threshold ? x : pt_log_add_exp(0, args.beta * x) / args.beta,
                                args.beta * x > args.threshold ? 1 : pt_sigmoid(args.beta * x))
ACTIVATION(soft_relu,    FP64,  pt_log_add_exp(0, pt_clamp(x, -args.threshold, args.threshold)),
                                y < args.threshold ? -expm1(-y) : 0)
ACTIVATION(exact_gelu,   FLOAT, x * NORMAL_CDF(x),
                                NORMAL_CDF(x) + x * NORMAL_PDF(x))
ACTIVATION(tanh_gelu,    FLOAT, x * GELU_GATE(x),
                                GELU_GATE(x) * (1 + (1 - GELU_GATE(x)) * GELU_GAIN * x * (1 + 3 * GELU_CUBIC * x * x)))

/* `y` is the slope and `z` the output's gradient. */
PT_FLOAT_FORMULA(prelu_value,      prelu_args, x > 0 ? x : x * y)
PT_FLOAT_FORMULA(prelu_x_grad,     prelu_args, x > 0 ? z : z * y)
PT_FLOAT_FORMULA(prelu_alpha_grad, prelu_args, x > 0 ? 0 : z * x)
PT_FP64_FORMULA(rrelu_product,     rrelu_args, x * y)
// clang-format on

static bool run_gelu(pt_call *call, const activation_args *a) {
    return a->approximate ? run_tanh_gelu(call, a) : run_exact_gelu(call, a);
}

static bool run_gelu_grad(pt_call *call, const activation_args *a) {
    return a->approximate ? run_tanh_gelu_grad(call, a) : run_exact_gelu_grad(call, a);
}

/* The shape in which the slopes broadcast to X. */
static pt_shape slope_shape(const prelu_args *a) {
    enum { ALL, CHANNEL, ELEMENT };
    pt_shape shape = a->x->shape;
    int channel = strncmp(a->data_format, "NC", 2) == 0 ? 1 : shape.rank - 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (a->mode == ALL || (a->mode == CHANNEL && axis != channel) || (a->mode == ELEMENT && axis == 0))
            shape.dims[axis] = 1;
    return shape;
}

static bool infer_prelu(pt_call *call, const prelu_args *a) {
    pt_shape slopes = slope_shape(a);
    pt_output_shape(a->out, a->x->shape);
    return pt_expect_count(call, a->alpha, pt_shape_count(&slopes));
}

static bool run_prelu(pt_call *call, const prelu_args *a) {
    return pt_call_map_sum(call, &prelu_value, pt_array_of(a->out), a->x->shape,
                           PT_XYZ(pt_array_of(a->x), pt_array_as(a->alpha, slope_shape(a))), a);
}

static bool run_prelu_grad(pt_call *call, const prelu_args *a) {
    const pt_array *in = PT_XYZ(pt_array_of(a->x), pt_array_as(a->alpha, slope_shape(a)), pt_array_of(a->out_grad));
    return pt_call_map_sum(call, &prelu_x_grad, pt_array_of(a->x_grad), a->x->shape, in, a) &&
           pt_call_map_sum(call, &prelu_alpha_grad, pt_array_as(a->alpha_grad, slope_shape(a)), a->x->shape, in, a);
}

static bool run_rrelu(pt_call *call, const rrelu_args *a) {
    const double *x = a->x->data;
    double *out = a->out->data, *noise = a->noise ? a->noise->data : NULL;
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++) {
        double slope = x[i] < 0 ? a->lower + (a->upper - a->lower) * (a->is_test ? 0.5 : pt_rng_uniform(call->rng)) : 1;
        out[i] = x[i] * slope;
        if (noise)
            noise[i] = slope;
    }
    return true;
}

static bool run_rrelu_grad(pt_call *call, const rrelu_args *a) {
    if (!a->noise)
        return pt_call_fail(call, "the input Noise is missing");
    return pt_expect_shape(call, a->noise, a->x->shape) &&
           pt_map_tensors(&rrelu_product, a->x_grad, a->out_grad, a->noise, NULL, a);
}

/* X as [before and groups, members of a group, after]. */
static pt_shape maxout_groups(const maxout_args *a) {
    const pt_shape *shape = &a->x->shape;
    int axis = (int)(a->axis < 0 ? a->axis + shape->rank : a->axis);
    return PT_SHAPE(pt_shape_span(shape, 0, axis + 1) / a->groups, a->groups,
                    pt_shape_span(shape, axis + 1, shape->rank));
}

static bool infer_maxout(pt_call *call, const maxout_args *a) {
    pt_shape shape = a->x->shape;
    int axis;
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK) || !pt_axis(&axis, a->axis, shape.rank, call->error))
        return false;
    if (a->groups < 1 || (shape.dims[axis] > 0 && shape.dims[axis] % a->groups))
        return pt_call_fail(call, "the channels of %s do not divide into groups of %lld", pt_shape_text(&shape).text,
                            (long long)a->groups);
    if (shape.dims[axis] > 0)
        shape.dims[axis] /= a->groups;
    pt_output_shape(a->out, shape);
    return true;
}

static bool run_maxout(pt_call *call, const maxout_args *a) {
    pt_shape groups = maxout_groups(a);
    return pt_call_fold(call, PT_FOLD_MAX, pt_array_as(a->out, PT_SHAPE(groups.dims[0], 1, groups.dims[2])),
                        pt_array_as(a->x, groups));
}

/* The first of equal members takes the gradient. */
static bool run_maxout_grad(pt_call *call, const maxout_args *a) {
    const double *x = a->x->data, *out = a->out->data, *out_grad = a->out_grad->data;
    int64_t inner = maxout_groups(a).dims[2];
    pt_tensor_zero(a->x_grad);
    for (int64_t i = 0, count = a->x_grad ? pt_tensor_count(a->out_grad) : 0; i < count; i++) {
        int64_t at = i / inner * a->groups * inner + i % inner;
        for (int64_t member = 1; member < a->groups && x[at] != out[i]; member++)
            at += inner;
        pt_doubles(a->x_grad)[at] = out_grad[i];
    }
    return true;
}

/* Each of these activations is x times a gate, so its derivative is the gate plus x times the gate's slope. */
static bool give_gated(pt_rewrite *r, const activation_args *a, pt_var *x, pt_var *gate) {
    return pt_give(r, a->out, pt_times(r, x, gate));
}

static bool give_gated_grad(pt_rewrite *r, const activation_args *a, pt_var *x, pt_var *gate, pt_var *slope) {
    pt_var *derivative = pt_plus(r, gate, pt_times(r, x, slope));
    return pt_give(r, a->x_grad, pt_times(r, pt_take(r, a->out_grad), derivative));
}

static pt_var *sigmoid_slope(pt_rewrite *r, pt_var *sigmoid) {
    return pt_times(r, sigmoid, pt_affine(r, sigmoid, -1, 1));
}

static bool decompose_silu(pt_rewrite *r, const activation_args *a) {
    pt_var *x = pt_take(r, a->x);
    return give_gated(r, a, x, PT_APPLY(r, sigmoid, x));
}

static bool decompose_silu_grad(pt_rewrite *r, const activation_args *a) {
    pt_var *x = pt_take(r, a->x), *gate = PT_APPLY(r, sigmoid, x);
    return give_gated_grad(r, a, x, gate, sigmoid_slope(r, gate));
}

static pt_var *gelu_gate(pt_rewrite *r, const activation_args *a, pt_var *x) {
    typedef double number;
    if (!a->approximate)
        return pt_affine(r, PT_APPLY(r, erf, pt_affine(r, x, M_SQRT1_2, 0)), 0.5, 0.5);
    return PT_APPLY(r, sigmoid, pt_times(r, x, pt_affine(r, pt_times(r, x, x), GELU_GAIN * GELU_CUBIC, GELU_GAIN)));
}

static bool decompose_gelu(pt_rewrite *r, const activation_args *a) {
    pt_var *x = pt_take(r, a->x);
    return give_gated(r, a, x, gelu_gate(r, a, x));
}

static bool decompose_gelu_grad(pt_rewrite *r, const activation_args *a) {
    typedef double number;
    pt_var *x = pt_take(r, a->x), *gate = gelu_gate(r, a, x), *square = pt_times(r, x, x);
    if (!a->approximate)
        return give_gated_grad(r, a, x, gate,
                               pt_affine(r, PT_APPLY(r, exp, pt_affine(r, square, -0.5, 0)), 1 / sqrt(2 * M_PI), 0));
    pt_var *inner_slope = pt_affine(r, square, 3 * GELU_GAIN * GELU_CUBIC, GELU_GAIN);
    return give_gated_grad(r, a, x, gate, pt_times(r, sigmoid_slope(r, gate), inner_slope));
}

static pt_var *hard_gate(pt_rewrite *r, pt_var *x) {
    pt_var *clipped =
        PT_BUILD(&r->builder, clip, PT_IN("X", pt_affine(r, x, 1, 3)), PT_FLOAT("min", 0), PT_FLOAT("max", 6));
    return pt_affine(r, clipped, 1. / 6, 0);
}

static bool decompose_hard_swish(pt_rewrite *r, const activation_args *a) {
    pt_var *x = pt_take(r, a->x);
    return give_gated(r, a, x, hard_gate(r, x));
}

static bool decompose_hard_swish_grad(pt_rewrite *r, const activation_args *a) {
    pt_var *x = pt_take(r, a->x), *gate = hard_gate(r, x), *size = PT_APPLY(r, abs, x);
    pt_var *on_ramp = pt_as_type(r, PT_COMBINE(r, less_than, size, pt_constant(r, r->dtype, 3)), r->dtype);
    return give_gated_grad(r, a, x, gate, pt_affine(r, on_ramp, 1. / 6, 0));
}
