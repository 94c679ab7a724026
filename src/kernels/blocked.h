/* A matrix product whose left factor is read where it lies, so that it can be the patches of an image. */
#ifndef PT_KERNELS_BLOCKED_H
#define PT_KERNELS_BLOCKED_H

#include "kernels/band.h"
#include "kernels/epilogue.h"
#include "kernels/matrix.h"

enum { PT_STEP_AXES = 4 };

/* The offsets that nested loops visit, innermost first. Zeroed, it is the one offset 0. */
typedef struct pt_steps {
    int rank;
    struct pt_step_axis {
        int64_t count, stride;
    } axes[PT_STEP_AXES];
} pt_steps;

/* Puts a loop around those so far. */
void pt_steps_add(pt_steps *steps, int64_t count, int64_t stride);

/* out = alpha * a * b + beta * out, with no size 0. The result does not depend on the number of threads or rows. */
typedef struct pt_blocked_product {
    const float *a;
    pt_steps rows, depth; /* an element of `a` is at the sum of two offsets */
    pt_matrix b;          /* packed, or with its stride stated */
    int64_t columns;
    float *out;
    int64_t out_stride;
    float alpha, beta;
    pt_words words;          /* with pairs, `b` is packed, and a word of it is stored as two int8 */
    const pt_epilogue *then; /* `out` is in the first row of its sums. May be NULL */
    /* Panels that the caller will read next, to be fetched meanwhile: as many and as deep as the last block's. */
    const void *then_read;
    int64_t then_stride; /* in bytes */
} pt_blocked_product;

void pt_multiply_blocks(const pt_blocked_product *product);

/* Whether this processor has a kernel that beats BLAS. */
static inline bool pt_blocks_are_fast(void) {
    return pt_best_isa() != PT_ISA_PORTABLE;
}

#endif
