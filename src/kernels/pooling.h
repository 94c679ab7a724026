/* The maximum or the mean of boxes in planes of fp32 or fp64. */
#ifndef PT_KERNELS_POOLING_H
#define PT_KERNELS_POOLING_H

#include "kernels/window.h"

/* One side of a box, within the plane. */
typedef struct pt_pool_span {
    int64_t first, end;
    int64_t divisor; /* its factor in the divisor of a mean, which may count padding */
} pt_pool_span;

typedef struct pt_pooling {
    pt_dtype dtype;
    bool maximum;
    int64_t planes;
    pt_window window;                         /* only its elements and positions are read */
    const pt_pool_span *spans[PT_PLANE_AXES]; /* one for each position */
} pt_pooling;

/* `lines` has room for one line of elements for each thread. */
void pt_pool_planes(const pt_pooling *pooling, const void *in, void *out, double *lines);
/* The same for fp32 pixels, each of so many of the planes. */
void pt_pool_pixels(const pt_pooling *pooling, int64_t channels, const float *in, float *out);
/* Where in its plane each maximum first occurs; -1 for an empty box. */
void pt_pool_winners(const pt_pooling *pooling, const void *in, int64_t *winners);
void pt_pool_gradient(const pt_pooling *pooling, const void *in, const void *out_grad, void *in_grad);

#endif
