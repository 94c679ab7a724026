/* Softmax and its logarithm along the middle axis of [outer, length, inner], in fp32 or fp64. */
#ifndef PT_KERNELS_SOFTMAX_H
#define PT_KERNELS_SOFTMAX_H

#include "base/dtype.h"
#include "base/shape.h"

/* There are `outer * inner` lanes, each of `length` elements that lie `inner` apart. */
typedef struct pt_lanes {
    int64_t outer, length, inner;
} pt_lanes;

/* A scalar is one lane of one element. */
pt_lanes pt_lanes_along(const pt_shape *shape, int axis);

static inline int64_t pt_lane_count(pt_lanes lanes) {
    return lanes.outer * lanes.inner;
}

static inline int64_t pt_lane_element(pt_lanes lanes, int64_t lane, int64_t position) {
    return (lane / lanes.inner * lanes.length + position) * lanes.inner + lane % lanes.inner;
}

/* The result may overwrite `x`, and `x_grad` may overwrite `y_grad`. */
void pt_softmax(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *x, void *y);
void pt_softmax_backward(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *y, const void *y_grad,
                         void *x_grad);

#endif
