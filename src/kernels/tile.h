/* The innermost step of an fp32 matrix product: a tile of sums that stay in registers. */
#ifndef PT_KERNELS_TILE_H
#define PT_KERNELS_TILE_H

#include "kernels/isa.h"

#include <stdint.h>

enum { PT_TILE_ROWS = 6, PT_PANEL = 16 };

/* out = alpha * a * b + beta * out. `b` is in panels: [depth, PT_PANEL] each. With beta 0, `out` is not read. */
typedef struct pt_tile {
    int64_t rows, depth;
    const float *a, *b;
    float *out;
    int64_t a_stride, a_step; /* from row to row, and along a row */
    int64_t panel_stride, out_stride;
    float alpha, beta;
} pt_tile;

typedef void pt_tile_kernel(const pt_tile *tile);

/* By the columns that they take: half a panel, one, or two. The last is NULL where registers are too few. */
typedef struct pt_tile_kernels {
    pt_tile_kernel *half, *one, *two;
} pt_tile_kernels;

extern const pt_tile_kernels pt_tile_kernels_for[PT_ISA_COUNT];

#endif
