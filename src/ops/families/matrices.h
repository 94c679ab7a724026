/* What the ops on batches of matrices share. */
#ifndef PT_OPS_FAMILIES_MATRICES_H
#define PT_OPS_FAMILIES_MATRICES_H

#include "ops/call.h"

/* The shape without its last axes. */
pt_shape pt_batch_of(pt_shape shape, int matrix_axes);
/* Sets `shape` to the batch's axes and then these. */
bool pt_append_sizes(pt_call *call, pt_shape *shape, pt_shape batch, pt_ints sizes);
bool pt_fits_lapack(pt_call *call, int64_t rows, int64_t columns);
bool pt_expect_square(pt_call *call, const pt_tensor *matrices);

static inline int64_t pt_last_size(const pt_tensor *tensor) {
    return tensor->shape.dims[tensor->shape.rank - 1];
}

#endif
