/* A contiguous, row-major array that belongs to someone else. */
#ifndef PT_KERNELS_ARRAY_H
#define PT_KERNELS_ARRAY_H

#include "base/dtype.h"
#include "base/shape.h"

typedef struct pt_array {
    pt_dtype dtype;
    pt_shape shape;
    void *data;
} pt_array;

#endif
