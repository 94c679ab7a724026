/* A factor of a matrix product, as it is stored. */
#ifndef PT_KERNELS_MATRIX_H
#define PT_KERNELS_MATRIX_H

#include "base/dtype.h"

/* Levels of 4 bits lie in groups of this many. A byte holds one of a group's first half in its low bits, and the same
 * one of the second half in its high bits. PT_NIBBLE_OFFSET is added to each. */
enum { PT_LEVEL_GROUP = 32, PT_NIBBLE_OFFSET = 8 };

typedef struct pt_matrix {
    const void *data;
    bool transposed; /* it is stored as the transpose of the factor */
    int64_t stride;  /* elements from one stored row to the next; 0 if there are no gaps */
    pt_dtype narrow; /* PT_FP16 or PT_BF16 if the right factor of an fp32 product is stored so */
    bool is_packed;  /* that factor is in panels (kernels/packed.h), whatever `transposed` and `stride` say */

    /* A packed factor may hold levels. `narrow` is then PT_INT16, PT_INT8, or PT_UINT8 for two levels of 4 bits. */
    const float *scales; /* in panels too, with one row */
    bool has_groups;     /* or with one for each PT_LEVEL_GROUP rows of levels */
} pt_matrix;

static inline pt_dtype pt_matrix_dtype(const pt_matrix *matrix, pt_dtype product) {
    return matrix->narrow == PT_FP16 || matrix->narrow == PT_BF16 || matrix->scales ? matrix->narrow : product;
}

#endif
