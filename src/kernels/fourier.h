/* The discrete Fourier transform in fp64, in time n log n for every length. */
#ifndef PT_KERNELS_FOURIER_H
#define PT_KERNELS_FOURIER_H

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct pt_fourier {
    int64_t length;
    int64_t padded; /* the power of two that the butterflies work on */
    double complex *roots, *chirp, *filter;
} pt_fourier;

/* How many elements the tables for this length take. It has to be positive. */
int64_t pt_fourier_table_size(int64_t length);
pt_fourier pt_fourier_plan(int64_t length, double complex *tables);
/* Replaces a line by the sums of x[j] exp(-2 pi i j k / length), or of their opposite turns, without a factor. `work`
 * has room for `padded` elements. */
void pt_fourier_transform(const pt_fourier *plan, bool forward, double complex *line, int64_t stride,
                          double complex *work);

#endif
