#include "kernels/convert.h"
#include "kernels/special.h"
#include "ops/complexes.h"
#include "ops/formulas.h"
#include "ops/rewrite.h"
#include "ops/unary.gen.h"

/* The value in terms of `x`, then the derivative in terms of `x` and the value `y`. */
#define FUNCTION(name, TYPES, value, derivative) PT_UNARY_KERNELS(name, TYPES, unary_args, value, derivative)
#define NUMBER_FUNCTION(name, args_type, for_floats, for_integers)       \
    PT_NUMBER_FORMULA(name##_value, args_type, for_floats, for_integers) \
    PT_UNARY_KERNEL(name, args_type)
#define SIGN(x) (((x) > 0) - ((x) < 0))

static double log_gamma(double x) {
    int sign; /* lgamma() would write it to a global */
    return lgamma_r(x, &sign);
}

static double logit(double x, double eps) {
    double p = eps ? pt_clampd(x, eps, 1 - eps) : x;
    return log(p / (1 - p));
}

static double bessel(int order, double x) {
    return pt_scaled_bessel(order, x) * exp(fabs(x));
}

// clang-format off
FUNCTION(sqrt,       FLOAT, pt_sqrt(x),              1 / (2 * y))
FUNCTION(rsqrt,      FLOAT, 1 / pt_sqrt(x),          y * y * y / -2)
FUNCTION(reciprocal, FLOAT, 1 / x,                   -y * y)
FUNCTION(exp,        FLOAT, pt_exp(x),               y)
FUNCTION(expm1,      FP64,  expm1(x),                y + 1)
FUNCTION(log,        FP64,  log(x),                  1 / x)
FUNCTION(log2,       FP64,  log2(x),                 M_LOG2E / x)
FUNCTION(log10,      FP64,  log10(x),                M_LOG10E / x)
FUNCTION(log1p,      FP64,  log1p(x),                1 / (1 + x))
FUNCTION(logit,      FP64,  logit(x, args.eps),      x < args.eps || x > 1 - args.eps ? 0 : 1 / (x * (1 - x)))
FUNCTION(sin,        FP64,  sin(x),                  cos(x))
FUNCTION(cos,        FP64,  cos(x),                  -sin(x))
FUNCTION(tan,        FP64,  tan(x),                  1 / (cos(x) * cos(x)))
FUNCTION(asin,       FP64,  asin(x),                 1 / sqrt(1 - x * x))
FUNCTION(acos,       FP64,  acos(x),                 -1 / sqrt(1 - x * x))
FUNCTION(atan,       FP64,  atan(x),                 1 / (1 + x * x))
FUNCTION(sinh,       FP64,  sinh(x),                 cosh(x))
FUNCTION(cosh,       FP64,  cosh(x),                 sinh(x))
FUNCTION(tanh,       FLOAT, pt_tanh(x),              1 - y * y)
FUNCTION(asinh,      FP64,  asinh(x),                1 / sqrt(x * x + 1))
FUNCTION(acosh,      FP64,  acosh(x),                1 / sqrt(x * x - 1))
FUNCTION(atanh,      FP64,  atanh(x),                1 / (1 - x * x))
FUNCTION(erf,        FLOAT, pt_erf(x),               (number)M_2_SQRTPI * pt_exp(-x * x))
FUNCTION(erfinv,     FP64,  pt_erfinv(x),            exp(y * y) / M_2_SQRTPI)
FUNCTION(lgamma,     FP64,  log_gamma(x),            pt_polygamma(0, x))
FUNCTION(polygamma,  FP64,  pt_polygamma(args.n, x), pt_polygamma(args.n + 1, x))
FUNCTION(i0,         FP64,  bessel(0, x),            bessel(1, x))
FUNCTION(i0e,        FP64,  pt_scaled_bessel(0, x),  pt_scaled_bessel(1, x) - SIGN(x) * y)
FUNCTION(i1,         FP64,  bessel(1, x),            x == 0 ? 0.5 : bessel(0, x) - y / x)
FUNCTION(i1e,        FP64,  pt_scaled_bessel(1, x),  x == 0 ? 0.5 : pt_scaled_bessel(0, x) - y * (SIGN(x) + 1 / x))

NUMBER_FUNCTION(floor,     unary_args,    floor(x),                x)
NUMBER_FUNCTION(ceil,      unary_args,    ceil(x),                 x)
NUMBER_FUNCTION(round,     unary_args,    round(x),                x)
NUMBER_FUNCTION(trunc,     unary_args,    trunc(x),                x)
NUMBER_FUNCTION(abs,       unary_args,    pt_abs(x),               x < 0 ? -x : x)
NUMBER_FUNCTION(square,    unary_args,    x * x,                   x * x)
NUMBER_FUNCTION(sign,      stepwise_args, SIGN(x),                 SIGN(x))
NUMBER_FUNCTION(increment, stepwise_args, x + PT_ARG_NUMBER(step), x + pt_truncated(args.step))

PT_NUMBER_FORMULA(clip_value, unary_args, pt_clamp(x, PT_ARG_NUMBER(min), PT_ARG_NUMBER(max)),
                  x < args.min ? pt_truncated(args.min) : x > args.max ? pt_truncated(args.max) : x)
PT_UNARY_KERNEL_WITH_ACTS(clip, unary_args, PT_BY_CONSTANT(PT_RAISE_TO, a->min), PT_BY_CONSTANT(PT_LOWER_TO, a->max))

PT_UNARY_GRAD_KERNEL(abs,    FLOAT, unary_args, SIGN(x))
PT_UNARY_GRAD_KERNEL(square, FLOAT, unary_args, 2 * x)
PT_UNARY_GRAD_KERNEL(clip,   FLOAT, unary_args, x > PT_ARG_NUMBER(min) && x < PT_ARG_NUMBER(max))
PT_UNARY_GRAD_KERNEL(cube,   FLOAT, unary_args, 3 * x * x)
PT_UNARY_GRAD_KERNEL(power,  FLOAT, unary_args,
                     args.factor == 0 ? 0 : PT_ARG_NUMBER(factor) * pt_pow(x, PT_ARG_NUMBER(factor) - 1))

PT_NUMBER_FORMULA(cube,  unary_args, x * x * x,                        x * x * x)
PT_NUMBER_FORMULA(power, unary_args, pt_pow(x, PT_ARG_NUMBER(factor)), pt_integer_power(x, pt_truncated(args.factor)))
// clang-format on

/* Norms and gelu that are written out by hand spend their time in these two powers. */
static bool run_pow(pt_call *call, const unary_args *a) {
    return pt_call_map(call,
                       a->factor == 2   ? &square_value
                       : a->factor == 3 ? &cube
                                        : &power,
                       a->out, PT_XYZ(pt_array_of(a->x)), a);
}

static bool run_pow_grad(pt_call *call, const unary_args *a) {
    return (a->factor == 2 ? run_square_grad : a->factor == 3 ? run_cube_grad : run_power_grad)(call, a);
}

static bool infer_clip(pt_call *call, const unary_args *a) {
    pt_output_shape(a->out, a->x->shape);
    return !(a->min > a->max) || pt_call_fail(call, "min is %g, which is above max, %g", a->min, a->max);
}

static bool infer_polygamma(pt_call *call, const unary_args *a) {
    return a->n >= 0 ? pt_infer_real(call) : pt_call_fail(call, "n is %lld, but must not be negative", (long long)a->n);
}

static bool run_zero_grad(pt_call *call, const unary_args *a) {
    pt_tensor_zero(a->x_grad);
    return true;
}

static bool sign_gradient(pt_gradient *gradient, const stepwise_args *a) {
    return pt_pass_gradient(gradient, "X", 0, 0);
}

/* tanh(x / 2) * (exp(x) + 1), which subtracts nothing and so keeps its digits near zero. */
static bool decompose_expm1(pt_rewrite *r, const unary_args *a) {
    pt_var *x = pt_take(r, a->x), *ratio = PT_APPLY(r, tanh, pt_affine(r, x, 0.5, 0));
    return pt_give(r, a->out, pt_times(r, ratio, pt_affine(r, PT_APPLY(r, exp, x), 1, 1)));
}

static bool decompose_expm1_grad(pt_rewrite *r, const unary_args *a) {
    pt_var *slope = pt_affine(r, pt_take(r, a->out), 1, 1);
    return pt_give(r, a->x_grad, pt_times(r, pt_take(r, a->out_grad), slope));
}

static bool run_modulus(pt_call *call, const unary_args *a) {
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_doubles(a->out)[i] = cabs(pt_complexes(a->x)[i]);
    return true;
}

static bool run_modulus_grad(pt_call *call, const unary_args *a) {
    for (int64_t i = 0, count = a->x_grad ? pt_tensor_count(a->x) : 0; i < count; i++) {
        double complex x = pt_complexes(a->x)[i];
        pt_complexes(a->x_grad)[i] = x == 0 ? 0 : pt_doubles(a->out_grad)[i] * x / cabs(x);
    }
    return true;
}

static bool run_complex_exp(pt_call *call, const unary_args *a) {
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_complexes(a->out)[i] = cexp(pt_complexes(a->x)[i]);
    return true;
}

static bool run_complex_exp_grad(pt_call *call, const unary_args *a) {
    for (int64_t i = 0, count = a->x_grad ? pt_tensor_count(a->x_grad) : 0; i < count; i++)
        pt_complexes(a->x_grad)[i] = pt_complexes(a->out_grad)[i] * conj(pt_complexes(a->out)[i]);
    return true;
}
