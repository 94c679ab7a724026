/* A factor of a matrix product, as it is stored. */
#ifndef PT_KERNELS_MATRIX_H
#define PT_KERNELS_MATRIX_H

#include "base/dtype.h"

typedef struct pt_matrix {
    const void *data;
    bool transposed; /* it is stored as the transpose of the factor */
    int64_t stride;  /* elements from one stored row to the next; 0 if there are no gaps */
    pt_dtype narrow; /* PT_FP16 or PT_BF16 if the right factor of an fp32 product is stored so */
    bool is_packed;  /* that factor is in panels (kernels/packed.h), whatever `transposed` and `stride` say */
} pt_matrix;

static inline pt_dtype pt_matrix_dtype(const pt_matrix *matrix, pt_dtype product) {
    return matrix->narrow == PT_FP16 || matrix->narrow == PT_BF16 ? matrix->narrow : product;
}

#endif
