/* For kernels that list only complex128. */
#ifndef PT_OPS_COMPLEXES_H
#define PT_OPS_COMPLEXES_H

#include "ops/call.h"

#include <complex.h>

static inline double complex *pt_complexes(const pt_tensor *tensor) {
    return tensor->data;
}

#endif
