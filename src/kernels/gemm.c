#include "kernels/gemm.h"

#include "kernels/blocked.h"
#include "kernels/convert.h"

#include <cblas.h>
#include <limits.h>

static int64_t stride_of(const pt_matrix *factor, int64_t rows, int64_t columns) {
    return factor->stride ? factor->stride : factor->transposed ? rows : columns;
}

static int64_t position(const pt_matrix *factor, int64_t row, int64_t column) {
    return factor->transposed ? column * factor->stride + row : row * factor->stride + column;
}

static void multiply_integers(const pt_product *p, int64_t row, int64_t column, int64_t *out) {
    const int64_t *a = p->a.data, *b = p->b.data;
    int64_t sum = 0;
    for (int64_t k = 0; k < p->depth; k++)
        sum += a[position(&p->a, row, k)] * b[position(&p->b, k, column)];
    *out = pt_truncated(p->alpha) * sum + (p->beta != 0 ? pt_truncated(p->beta) * *out : 0);
}

static void multiply_floats(const pt_product *p, int64_t row, int64_t column, void *out) {
    double sum = 0;
    for (int64_t k = 0; k < p->depth; k++)
        sum += pt_load_double(p->dtype, p->a.data, position(&p->a, row, k)) *
               pt_load_double(p->dtype, p->b.data, position(&p->b, k, column));
    sum = p->alpha * sum + (p->beta != 0 ? p->beta * pt_load_double(p->dtype, out, 0) : 0);
    pt_convert(p->dtype, out, PT_FP64, &sum, 1);
}

/* For what BLAS does not take: integers, no depth, and sizes beyond an int. */
static void multiply_plainly(const pt_product *p) {
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t column = 0; column < p->columns; column++) {
            void *out = (char *)p->out + (size_t)(row * p->out_stride + column) * pt_dtype_size(p->dtype);
            if (p->dtype == PT_INT64)
                multiply_integers(p, row, column, out);
            else
                multiply_floats(p, row, column, out);
        }
}

static enum CBLAS_TRANSPOSE transpose_if(bool transposed) {
    return transposed ? CblasTrans : CblasNoTrans;
}

/* A single row is bound by reading `b`, which the general routine would first copy. */
static void multiply_row(const pt_product *p) {
    int rows = (int)(p->b.transposed ? p->columns : p->depth), columns = (int)(p->b.transposed ? p->depth : p->columns);
    cblas_sgemv(CblasRowMajor, transpose_if(!p->b.transposed), rows, columns, (float)p->alpha, p->b.data,
                (int)p->b.stride, p->a.data, p->a.transposed ? (int)p->a.stride : 1, (float)p->beta, p->out, 1);
}

/* BLAS copies both factors before it multiplies, and waits for memory meanwhile. That pays only with many rows. */
static bool suits_blocks(const pt_product *p) {
    enum { MOST_ROWS = 1024 };
    if (p->b.is_packed || pt_matrix_dtype(&p->b, p->dtype) != p->dtype)
        return true;
    return p->dtype == PT_FP32 && pt_blocks_are_fast() && !p->a.transposed && p->rows > 1 && p->rows <= MOST_ROWS;
}

static void multiply_blocks(const pt_product *p) {
    pt_blocked_product blocked = {.a = p->a.data,
                                  .b = p->b,
                                  .columns = p->columns,
                                  .out = p->out,
                                  .out_stride = p->out_stride,
                                  .alpha = (float)p->alpha,
                                  .beta = (float)p->beta,
                                  .then = p->then};
    pt_steps_add(&blocked.rows, p->rows, position(&p->a, 1, 0));
    pt_steps_add(&blocked.depth, p->depth, position(&p->a, 0, 1));
    pt_multiply_blocks(&blocked);
}

void pt_gemm(const pt_product *product) {
    pt_product p = *product;
    if (p.rows == 0 || p.columns == 0)
        return;
    p.a.stride = stride_of(&p.a, p.rows, p.depth);
    p.b.stride = stride_of(&p.b, p.depth, p.columns);
    p.out_stride = p.out_stride ? p.out_stride : p.columns;
    enum CBLAS_TRANSPOSE turn_a = transpose_if(p.a.transposed), turn_b = transpose_if(p.b.transposed);
    bool fits = (p.rows | p.columns | p.depth | p.a.stride | p.b.stride | p.out_stride) <= INT_MAX;
    if (p.depth > 0 && suits_blocks(&p))
        multiply_blocks(&p);
    else if (p.dtype == PT_INT64 || p.depth == 0 || !fits)
        multiply_plainly(&p);
    else if (p.dtype == PT_FP64)
        cblas_dgemm(CblasRowMajor, turn_a, turn_b, (int)p.rows, (int)p.columns, (int)p.depth, p.alpha, p.a.data,
                    (int)p.a.stride, p.b.data, (int)p.b.stride, p.beta, p.out, (int)p.out_stride);
    else if (p.rows == 1) {
        /* Some releases scale the old contents by a beta of 0, which would keep a NaN. */
        for (int64_t column = 0; p.beta == 0 && column < p.columns; column++)
            ((float *)p.out)[column] = 0;
        multiply_row(&p);
    } else
        cblas_sgemm(CblasRowMajor, turn_a, turn_b, (int)p.rows, (int)p.columns, (int)p.depth, (float)p.alpha, p.a.data,
                    (int)p.a.stride, p.b.data, (int)p.b.stride, (float)p.beta, p.out, (int)p.out_stride);
}
