/* Moving elements between a contiguous array and a strided view of another: slices, transposes and broadcasts. */
#ifndef PT_KERNELS_STRIDED_H
#define PT_KERNELS_STRIDED_H

#include "base/shape.h"

enum { PT_VIEW_MAX_RANK = 2 * PT_MAX_RANK }; /* tiling splits every axis in two */

/* Elements of an array, in the row-major order of `axes`. A stride may be negative or zero. */
typedef struct pt_view {
    int rank;
    int64_t offset;
    struct pt_view_axis {
        int64_t size, stride;
    } axes[PT_VIEW_MAX_RANK];
} pt_view;

/* All of a contiguous array. */
pt_view pt_view_of(const pt_shape *shape);
/* A contiguous array of shape `from`, broadcast to `to` as numpy does it. */
pt_view pt_view_broadcast(const pt_shape *from, const pt_shape *to);
/* Keeps `count` positions of an axis: first, first + step and so on. */
void pt_view_narrow(pt_view *view, int axis, int64_t first, int64_t count, int64_t step);
/* Axis i becomes the former axis order[i]. */
void pt_view_permute(pt_view *view, const int *order);
int64_t pt_view_count(const pt_view *view);
/* Where in the array a position of the view is. */
int64_t pt_view_element(const pt_view *view, const int64_t *position);
/* Whether it shows an element more than once. */
bool pt_view_repeats(const pt_view *view);

/* Elements have `size` bytes and need no alignment. Writing needs a view that does not repeat. */
void pt_view_read(size_t size, void *out, const void *array, const pt_view *view);
void pt_view_write(size_t size, void *array, const pt_view *view, const void *in);
void pt_view_add(double *array, const pt_view *view, const double *in);

#endif
