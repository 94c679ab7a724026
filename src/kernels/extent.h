/* The ends of an array of floats. */
#ifndef PT_KERNELS_EXTENT_H
#define PT_KERNELS_EXTENT_H

#include "base/dtype.h"

/* The least and the greatest finite element, as floats; both 0 if there is none. The data may be unaligned. */
void pt_finite_extent(pt_dtype dtype, const void *data, int64_t count, double *low, double *high);
/* Raises `*peak` to the largest finite magnitude. The first runs on this thread. */
void pt_raise_peak_here(float *peak, const float *values, int64_t count);
void pt_raise_peak(float *peak, const float *values, int64_t count);
/* For a peak that other threads raise too. */
void pt_raise_shared_peak(float *peak, float value);

#endif
