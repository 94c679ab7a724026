#include "kernels/special.h"
#include "kernels/vector_math.h"
#include "support/testing.h"

#include <float.h>

typedef void row_function(float *out, const float *in, int count);

#define ROWS(name, function)                                                          \
    PT_VECTORIZED(name, (float *out, const float *in, int count), (out, in, count)) { \
        PT_SIMD for (int i = 0; i < count; i++) out[i] = function(in[i]);             \
    }

ROWS(exp_rows, pt_expf)
ROWS(tanh_rows, pt_tanhf)
ROWS(erf_rows, pt_erff)
ROWS(sigmoid_rows, pt_sigmoidf)

static void check_value(float x, float got, double exact, double ulps, double least_error) {
    float rounded = (float)exact;
    double ulp = ldexp(FLT_EPSILON, rounded == 0 || !isfinite(rounded) ? FLT_MIN_EXP : ilogbf(rounded));
    bool right = isnan(exact) ? isnan(got) : got == rounded || fabs(got - exact) <= fmax(ulps * ulp, least_error);
    if (!right)
        fail_msg("at %a: %a instead of %a", x, got, exact);
}

/* Tries half a million floats of every size and both signs, then the infinities. */
static void check_function(void **state, row_function *const *rows, double (*exact)(double), double ulps,
                           double least_error) {
    enum { COUNT = 1 << 19, STRIDE = 8191 };
    float *in = PT_ARRAY(*state, float, COUNT), *portable = PT_ARRAY(*state, float, COUNT);
    float *out = PT_ARRAY(*state, float, COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        in[i] = pt_float_of_bits(i * STRIDE);
    in[1] = INFINITY;
    in[2] = -INFINITY;
    rows[PT_ISA_PORTABLE](portable, in, COUNT);
    for (int i = 0; i < COUNT; i++)
        check_value(in[i], portable[i], exact(in[i]), ulps, least_error);
    for (pt_isa isa = PT_ISA_AVX2; isa <= pt_best_isa(); isa++) {
        rows[isa](out, in, COUNT);
        for (int i = 0; i < COUNT; i++)
            if (isnan(out[i]) ? !isnan(portable[i]) : pt_float_bits(out[i]) != pt_float_bits(portable[i]))
                fail_msg("at %a: %a on instruction set %d, but %a on the portable path", in[i], out[i], isa,
                         portable[i]);
    }
}

static void exp_is_within_2_ulp(void **state) {
    check_function(state, exp_rows, exp, 2, FLT_TRUE_MIN);
}

static void tanh_is_within_8_ulp(void **state) {
    check_function(state, tanh_rows, tanh, 8, FLT_TRUE_MIN);
}

static void erf_is_within_8_ulp(void **state) {
    check_function(state, erf_rows, erf, 8, FLT_TRUE_MIN);
}

static void sigmoid_is_within_4_ulp(void **state) {
    check_function(state, sigmoid_rows, pt_sigmoidd, 4, FLT_MIN);
}

static void assert_near(double got, double exact) {
    if (!(fabs(got - exact) <= 1e-13 * fabs(exact)))
        fail_msg("%.17g instead of %.17g", got, exact);
}

static void erfinv_inverts_erf_into_the_tails(void **state) {
    for (int halvings = 1; halvings < 53; halvings++) {
        double small = ldexp(1, -halvings);
        assert_near(erf(pt_erfinv(-small)), -small);
        assert_near(erfc(pt_erfinv(1 - small)), small);
    }
    assert_true(pt_erfinv(0) == 0 && pt_erfinv(-1) == -INFINITY && isnan(pt_erfinv(1.5)));
}

static void polygamma_has_its_known_values(void **state) {
    const double euler = 0.57721566490153286, apery = 1.2020569031595943;
    assert_near(pt_polygamma(0, 1), -euler);
    assert_near(pt_polygamma(0, -1.5), 8. / 3 - euler - 2 * M_LN2);
    assert_near(pt_polygamma(1, -0.5), M_PI * M_PI / 2 + 4);
    assert_near(pt_polygamma(2, 1), -2 * apery);
    assert_true(pt_polygamma(0, 0) == -INFINITY && isnan(pt_polygamma(0, -3)));
}

/* The trapezoid rule is exact to rounding for the periodic integrals that define them. */
static void bessel_functions_equal_their_integrals(void **state) {
    enum { POINTS = 256 };
    static const double arguments[] = {0.5, 7, 24.9, 25.1, 200};
    for (size_t i = 0; i < 2 * PT_COUNT(arguments); i++) {
        int order = (int)(i % 2);
        double x = arguments[i / 2], sum = 0;
        for (int k = 0; k < POINTS; k++)
            sum += exp(x * (cos(2 * M_PI * k / POINTS) - 1)) * cos(2 * M_PI * order * k / POINTS);
        assert_near(pt_scaled_bessel(order, -x), (order ? -sum : sum) / POINTS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(exp_is_within_2_ulp),
        TEST(tanh_is_within_8_ulp),
        TEST(erf_is_within_8_ulp),
        TEST(sigmoid_is_within_4_ulp),
        TEST(erfinv_inverts_erf_into_the_tails),
        TEST(polygamma_has_its_known_values),
        TEST(bessel_functions_equal_their_integrals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
