/* Reading a packed right factor that is stored in fewer bits. An element is widened, and a level multiplied by its
 * scale, before it meets the left factor, so the sums have the bits that a matrix of those floats would give. */
#ifndef PT_KERNELS_DECODE_H
#define PT_KERNELS_DECODE_H

#include "kernels/panels.h"

static inline int64_t pt_panel_row_bytes(pt_dtype stored) {
    return stored == PT_FP32    ? 4 * PT_PANEL
           : stored == PT_INT8  ? PT_PANEL
           : stored == PT_UINT8 ? PT_PANEL / 2
                                : 2 * PT_PANEL;
}

/* One block of a matrix of this depth, as floats. Levels need AVX2, and a block that starts with a group. */
void pt_decode_panels(const pt_panels *block, const pt_matrix *packed, int64_t depth);
/* Or, from words of two int8, as pairs of int16. */
void pt_widen_pairs(const pt_panels *block, const pt_matrix *packed, int64_t depth);

enum { PT_FEW_ROWS = 4 };

/* A product that waits only for memory, and so decodes in registers. It needs AVX2. */
typedef struct pt_few_rows {
    int64_t rows;
    const float *a[PT_FEW_ROWS];
    pt_matrix b;
    int64_t depth, block_depth; /* each block is summed apart, as bands sum it */
    int64_t first_column, end_column;
    float *out;
    int64_t out_stride;
    bool adds; /* to what `out` holds */
} pt_few_rows;

void pt_multiply_few_rows(const pt_few_rows *product);

#endif
