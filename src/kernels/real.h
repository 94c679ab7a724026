/* Arrays of fp32 or fp64 elements, read and written as doubles. A function that takes the type as a parameter serves
 * both. Where speed matters, mark it PT_INLINE and call it with each type as a constant. */
#ifndef PT_KERNELS_REAL_H
#define PT_KERNELS_REAL_H

#include "base/dtype.h"
#include "kernels/isa.h"

PT_INLINE double pt_real_get(pt_dtype dtype, const void *array, int64_t index) {
    return dtype == PT_FP32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

PT_INLINE void pt_real_put(pt_dtype dtype, void *array, int64_t index, double value) {
    if (dtype == PT_FP32)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

PT_INLINE void pt_real_add(pt_dtype dtype, void *array, int64_t index, double value) {
    pt_real_put(dtype, array, index, pt_real_get(dtype, array, index) + value);
}

PT_INLINE size_t pt_real_bytes(pt_dtype dtype, int64_t count) {
    return (size_t)count * (dtype == PT_FP32 ? sizeof(float) : sizeof(double));
}

/* The address of an element. Like strchr, it serves constant and writable arrays alike. */
PT_INLINE void *pt_real_at(pt_dtype dtype, const void *array, int64_t index) {
    return (char *)array + pt_real_bytes(dtype, index);
}

#endif
