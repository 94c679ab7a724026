#include "ops/families/matrices.h"

#include "kernels/lapack.h"

#include <inttypes.h>

pt_shape pt_batch_of(pt_shape shape, int matrix_axes) {
    shape.rank -= matrix_axes;
    return shape;
}

bool pt_append_sizes(pt_call *call, pt_shape *shape, pt_shape batch, pt_ints sizes) {
    *shape = batch;
    PT_EACH(size, sizes)
        if (!pt_shape_insert(shape, shape->rank, *size, call->error))
            return false;
    return true;
}

bool pt_fits_lapack(pt_call *call, int64_t rows, int64_t columns) {
    return pt_dim_mul(rows, columns) <= PT_LAPACK_MOST_ELEMENTS ||
           pt_call_fail(call, "a matrix of %" PRId64 " by %" PRId64 " has more than 2^28 elements", rows, columns);
}

bool pt_expect_square(pt_call *call, const pt_tensor *matrices) {
    if (!pt_expect_rank(call, matrices, 2, PT_MAX_RANK))
        return false;
    pt_shape square = matrices->shape;
    square.dims[square.rank - 1] = square.dims[square.rank - 2];
    return pt_expect_shape(call, matrices, square);
}
