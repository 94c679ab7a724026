/* Radix 2 for powers of two. Any other length is a convolution with a chirp (Bluestein), which is padded to one. */
#include "kernels/fourier.h"

#include <math.h>

static int64_t padded_length(int64_t length) {
    int64_t least = length & (length - 1) ? 2 * length - 1 : length, padded = 1;
    while (padded < least)
        padded *= 2;
    return padded;
}

/* C's own product calls a function that sorts out infinities. */
static double complex times(double complex a, double complex b) {
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* exp(-2 pi i part / whole) */
static double complex turn(int64_t part, int64_t whole) {
    double angle = -2 * M_PI * (double)part / (double)whole;
    return __builtin_complex(cos(angle), sin(angle));
}

static void reverse_index_bits(double complex *x, int64_t count) {
    for (int64_t i = 1, reversed = 0; i < count; i++) {
        int64_t bit = count / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            double complex kept = x[i];
            x[i] = x[reversed];
            x[reversed] = kept;
        }
    }
}

static void butterflies(const pt_fourier *plan, double complex *x) {
    reverse_index_bits(x, plan->padded);
    for (int64_t half = 1, step = plan->padded / 2; step; half *= 2, step /= 2) {
        for (double complex *low = x; low < x + plan->padded; low += 2 * half) {
            for (int64_t k = 0; k < half; k++) {
                double complex turned = times(low[half + k], plan->roots[k * step]);
                low[half + k] = low[k] - turned;
                low[k] += turned;
            }
        }
    }
}

int64_t pt_fourier_table_size(int64_t length) {
    int64_t padded = padded_length(length);
    return padded / 2 + (padded == length ? 0 : length + padded);
}

pt_fourier pt_fourier_plan(int64_t length, double complex *tables) {
    pt_fourier plan = {.length = length, .padded = padded_length(length), .roots = tables};
    for (int64_t k = 0; k < plan.padded / 2; k++)
        tables[k] = turn(k, plan.padded);
    if (plan.padded == length)
        return plan;
    plan.chirp = tables + plan.padded / 2;
    plan.filter = plan.chirp + length;
    for (int64_t k = 0; k < plan.padded; k++)
        plan.filter[k] = 0;
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
        plan.chirp[k] = turn(square, 2 * length);
        plan.filter[k] = plan.filter[k ? plan.padded - k : 0] = conj(plan.chirp[k]) / (double)plan.padded;
    }
    butterflies(&plan, plan.filter);
    return plan;
}

static void transform_by_chirp(const pt_fourier *plan, double complex *x) {
    for (int64_t k = 0; k < plan->padded; k++)
        x[k] = k < plan->length ? times(x[k], plan->chirp[k]) : 0;
    butterflies(plan, x);
    for (int64_t k = 0; k < plan->padded; k++)
        x[k] = conj(times(x[k], plan->filter[k]));
    butterflies(plan, x);
    for (int64_t k = 0; k < plan->length; k++)
        x[k] = times(conj(x[k]), plan->chirp[k]);
}

/* The inverse is the same transform between two conjugations. */
void pt_fourier_transform(const pt_fourier *plan, bool forward, double complex *line, int64_t stride,
                          double complex *work) {
    for (int64_t k = 0; k < plan->length; k++)
        work[k] = forward ? line[k * stride] : conj(line[k * stride]);
    (plan->chirp ? transform_by_chirp : butterflies)(plan, work);
    for (int64_t k = 0; k < plan->length; k++)
        line[k * stride] = forward ? work[k] : conj(work[k]);
}
