/* Matrix products on row-major arrays: fp32, fp64 and int64. */
#ifndef PT_KERNELS_GEMM_H
#define PT_KERNELS_GEMM_H

#include "base/shape.h"
#include "kernels/epilogue.h"
#include "kernels/matrix.h"

/* out[rows, columns] = alpha * a[rows, depth] * b[depth, columns] + beta * out. With beta 0, `out` is not read. */
typedef struct pt_product {
    pt_dtype dtype;
    int64_t rows, columns, depth;
    pt_matrix a, b;
    void *out;
    int64_t out_stride; /* 0 if there are no gaps */
    double alpha, beta;
    const pt_epilogue *then; /* only with a packed `b` */
} pt_product;

/* Any size may be 0. It uses all threads, or just its own when called from a part of pt_parallel_for(). */
void pt_gemm(const pt_product *product);

/* The batch axes of three arrays of matrices without gaps. They broadcast against each other, as in numpy. */
typedef struct pt_batches {
    pt_shape a, b, out;
} pt_batches;

/* One product for each batch index, with beta 0. Those that fall on the same matrix of `out` are summed. */
void pt_gemm_batched(const pt_product *product, const pt_batches *batches);

#endif
