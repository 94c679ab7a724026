/* A window that slides over planes of up to three axes, and the matrix of the patches that it sees. */
#ifndef PT_KERNELS_WINDOW_H
#define PT_KERNELS_WINDOW_H

#include "base/dtype.h"
#include "base/shape.h"

/* A plane with fewer axes has leading ones of size 1. */
enum { PT_DEPTH, PT_HEIGHT, PT_WIDTH, PT_PLANE_AXES };

/* At position p, tap t is over element `p * stride + t * dilation - padding`. */
typedef struct pt_window_axis {
    int64_t elements, positions;
    int64_t taps, stride, dilation;
    int64_t padding, padding_after;
} pt_window_axis;

typedef struct pt_window {
    pt_window_axis axes[PT_PLANE_AXES];
} pt_window;

int64_t pt_window_elements(const pt_window *window);
int64_t pt_window_positions(const pt_window *window);
int64_t pt_window_taps(const pt_window *window);
/* A line is a run of positions along the last axis. */
int64_t pt_window_lines(const pt_window *window);
/* Whether it has only height and width. */
bool pt_window_is_flat(const pt_window *window);
/* Whether each position sees just the element of the same index. */
bool pt_window_is_pointwise(const pt_window *window);

/* The positions at which one tap is over an element rather than padding, and the element at the first of them. */
typedef struct pt_reach {
    int64_t first, end, element;
} pt_reach;

pt_reach pt_reach_of(const pt_window_axis *axis, int64_t tap);

/* A matrix with a row for each tap of each plane, and a column for each position in a range of lines. */
typedef struct pt_patches {
    pt_dtype dtype; /* fp32 or fp64 */
    const pt_window *window;
    int64_t planes, first_line, end_line;
    void *matrix;
    int64_t stride; /* from row to row; 0 if there are no gaps */
} pt_patches;

/* Fills the matrix (im2col). Padding reads as zero. */
void pt_patches_gather(const pt_patches *patches, const void *planes);
/* Adds each entry to the element that it stands for (col2im). */
void pt_patches_scatter(const pt_patches *patches, void *planes);

#endif
