/* Special functions that libm lacks. */
#ifndef PT_KERNELS_SPECIAL_H
#define PT_KERNELS_SPECIAL_H

#include <stdint.h>

double pt_erfinv(double x);
/* The `n`th derivative of the digamma function, for n >= 0. */
double pt_polygamma(int64_t n, double x);
/* exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1. */
double pt_scaled_bessel(int order, double x);
/* log(exp(a) + exp(b)) without overflow. */
double pt_log_add_exp(double a, double b);
/* It wraps, and a negative exponent truncates. */
int64_t pt_integer_power(int64_t base, int64_t exponent);

#endif
