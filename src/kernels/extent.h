#ifndef PT_KERNELS_EXTENT_H
#define PT_KERNELS_EXTENT_H

#include "base/dtype.h"

/* The least and the greatest finite element, as floats; both 0 if there is none. The data may be unaligned. */
void pt_finite_extent(pt_dtype dtype, const void *data, int64_t count, double *low, double *high);

#endif
