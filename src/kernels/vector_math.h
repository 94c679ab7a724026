/* Functions of a float without calls or branches, so that a PT_SIMD loop over them vectorises. Each gives the same
 * bits on every instruction set, and handles infinities and NaN as libm does. The coefficients are minimax fits. */
#ifndef PT_KERNELS_VECTOR_MATH_H
#define PT_KERNELS_VECTOR_MATH_H

#include "base/half.h"
#include "kernels/isa.h"

#include <math.h>

/* NaN passes through. */
PT_INLINE float pt_clampf(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* Within 2 ulp. */
PT_INLINE float pt_expf(float x) {
    const float vanishes = -104, rounder = 0x1.8p23F;
    /* Results that are zero anyway skip the subnormal arithmetic, which is slow. */
    float bounded = x < vanishes ? 0 : x > 89 ? 89 : x;
    float shifted = bounded * (float)M_LOG2E + rounder, n = shifted - rounder;
    float r = bounded - n * 0x1.63p-1F + n * 2.12194440e-4F; /* x - n ln 2, with ln 2 in two parts */
    float r2 = r * r;
    float tail = 0.49999994F + 0.166665211F * r + r2 * (0.041668389F + 0.00836873613F * r + 0.00138145592F * r2);
    /* 2^n is applied in two halves, each of which is a normal float. */
    uint32_t exponents = pt_float_bits(shifted) - pt_float_bits(rounder) + 2 * 127U, half = exponents >> 1;
    float result = (1 + (r + r2 * tail)) * pt_float_of_bits(half << 23) * pt_float_of_bits((exponents - half) << 23);
    return x < vanishes ? 0 : result;
}

/* Within 8 ulp. */
PT_INLINE float pt_tanhf(float x) {
    float s = x * x;
    float p = 1 + s * (0.133826867F + s * (0.00349745736F + s * (2.06358181e-05F + s * 1.33842848e-08F)));
    float q = 1 + s * (0.467160076F + s * (0.0258843601F + s * (0.000328851689F + s * 7.79024674e-07F)));
    return fabsf(x) > 9.02F ? copysignf(1, x) : pt_clampf(x * p / q, -1, 1);
}

/* Within 8 ulp. */
PT_INLINE float pt_erff(float x) {
    float s = x * x;
    float p = 0.0526793376F + s * (0.00374284736F + s * (0.00028433933F + s * 2.05388278e-06F));
    float q = 0.113891467F + s * (0.0149240233F + s * (0.00115693361F + s * 3.81022728e-05F));
    p = 1.12837923F + s * (0.18987973F + s * p);
    q = 1 + s * (0.501609445F + s * q);
    return fabsf(x) > 3.92F ? copysignf(1, x) : pt_clampf(x * p / q, -1, 1);
}

/* Within 4 ulp, where the result is a normal float. */
PT_INLINE float pt_sigmoidf(float x) {
    return 1 / (1 + pt_expf(-x));
}

static inline double pt_clampd(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

static inline double pt_sigmoidd(double x) {
    return 1 / (1 + exp(-x));
}

/* For formulas that serve both float and double. */
#define PT_BY_TYPE(x, for_float, for_double) _Generic((x), float : (for_float), default : (for_double))
#define pt_abs(x) PT_BY_TYPE(x, fabsf, fabs)(x)
#define pt_clamp(x, low, high) PT_BY_TYPE(x, pt_clampf, pt_clampd)(x, low, high)
#define pt_erf(x) PT_BY_TYPE(x, pt_erff, erf)(x)
#define pt_exp(x) PT_BY_TYPE(x, pt_expf, exp)(x)
#define pt_pow(x, y) PT_BY_TYPE(x, powf, pow)(x, y)
#define pt_sigmoid(x) PT_BY_TYPE(x, pt_sigmoidf, pt_sigmoidd)(x)
#define pt_sqrt(x) PT_BY_TYPE(x, sqrtf, sqrt)(x)
#define pt_tanh(x) PT_BY_TYPE(x, pt_tanhf, tanh)(x)

#endif
