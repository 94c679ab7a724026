#include "kernels/special.h"

#include <float.h>
#include <math.h>

double pt_erfinv(double x) {
    double size = fabs(x);
    if (!(size < 1))
        return size == 1 ? x * INFINITY : NAN;
    /* Winitzki's estimate has three digits, and each of Halley's steps triples them. */
    const double shape = 0.147;
    double log_gap = log1p(-size * size), middle = 2 / (M_PI * shape) + log_gap / 2;
    double y = sqrt(fmax(0, sqrt(middle * middle - log_gap / shape) - middle));
    for (int step = 0; step < 3; step++) {
        double excess = size < 0.5 ? erf(y) - size : 1 - size - erfc(y);
        y -= excess / (M_2_SQRTPI * exp(-y * y) + y * excess);
    }
    return copysign(y, x);
}

/* The sum of (x + k)^-s over k >= 0, for x > 0, by Euler and Maclaurin. For s = 1, its finite part: -digamma(x). */
static double hurwitz_zeta(double s, double x) {
    enum { DIRECT_TERMS = 16, CORRECTIONS = 6 };
    static const double bernoulli[CORRECTIONS] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730};
    double sum = 0;
    for (int k = 0; k < DIRECT_TERMS; k++)
        sum += pow(x + k, -s);
    x += DIRECT_TERMS;
    sum += (s == 1 ? -log(x) : pow(x, 1 - s) / (s - 1)) + pow(x, -s) / 2;
    double factor = s * pow(x, -s - 1) / 2;
    for (int k = 1; k <= CORRECTIONS; k++) {
        sum += bernoulli[k - 1] * factor;
        factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
    }
    return sum;
}

double pt_polygamma(int64_t n, double x) {
    double s = (double)n + 1, parity = n % 2 ? 1 : -1, fraction = x - floor(x), zeta;
    if (x > 0)
        zeta = hurwitz_zeta(s, x);
    else if (fraction == 0)
        zeta = n == 0 && x < 0 ? NAN : INFINITY;
    else /* the sum over all integers k has period 1 */
        zeta = hurwitz_zeta(s, fraction) + parity * (hurwitz_zeta(s, 1 - fraction) - hurwitz_zeta(s, 1 - x));
    return parity * tgamma(s) * zeta;
}

double pt_scaled_bessel(int order, double x) {
    double size = fabs(x);
    int near = size < 25; /* the power series there, the asymptotic one beyond */
    double term = near ? exp(-size) * pow(size / 2, order) : 1 / sqrt(2 * M_PI * size), sum = term;
    for (int k = 1; fabs(term) > fabs(sum) * DBL_EPSILON; k++) {
        term *= near ? size * size / (4 * k * (k + order)) : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
        sum += term;
    }
    return order ? copysign(sum, x) : sum;
}

double pt_log_add_exp(double a, double b) {
    return a == b ? a + M_LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

int64_t pt_integer_power(int64_t base, int64_t exponent) {
    int64_t result = 1;
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, base *= base)
        result *= bits & 1 ? base : 1;
    return result;
}
