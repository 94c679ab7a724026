/* An fp32 matrix product whose right factor is supplied a block at a time, so that it can be anything: 16-bit
 * weights, or the patches of an image. The left factor is read where it lies. Nothing is kept between products. */
#ifndef PT_KERNELS_BLOCKED_H
#define PT_KERNELS_BLOCKED_H

#include "kernels/tile.h"

enum { PT_BLOCK_COLUMNS = 512 };

/* A part of the right factor. Element (k, j) of it belongs at pt_panel_at(block, k, j). */
typedef struct pt_panels {
    int64_t first_row, rows, first_column, columns;
    float *at;
    int64_t stride; /* leaves a spare row after each panel */
} pt_panels;

PT_INLINE float *pt_panel_at(const pt_panels *block, int64_t row, int64_t column) {
    return block->at + column / PT_PANEL * block->stride + row * PT_PANEL + column % PT_PANEL;
}

/* `count` runs of bytes. */
typedef struct pt_region {
    const char *at;
    int64_t bytes, stride, count;
} pt_region;

typedef struct pt_right_factor {
    const void *source;
    int64_t block_depth; /* the most rows that a block should have */
    /* Need not fill the last panel, and may write up to a panel's width past any element. */
    void (*pack)(const void *source, const pt_panels *block);
    /* What `pack` will read, which is fetched while the block before is multiplied. May be NULL. */
    pt_region (*locate)(const void *source, const pt_panels *block);
} pt_right_factor;

/* out = alpha * a * b + beta * out, with no size 0. The result does not depend on the number of threads. */
typedef struct pt_blocked_product {
    int64_t rows, columns, depth;
    const float *a;
    int64_t a_stride, a_step; /* from row to row, and along a row */
    pt_right_factor b;
    float *out;
    int64_t out_stride;
    int64_t sheet_columns, sheet_stride; /* `out` is a series of matrices of so many columns, as a batch of images is */
    float alpha, beta;
} pt_blocked_product;

void pt_multiply_blocks(const pt_blocked_product *product);

#endif
