/* A contiguous array seen along one axis, as [outer, length, inner]. */
#ifndef PT_KERNELS_AXIS_H
#define PT_KERNELS_AXIS_H

#include "base/shape.h"

/* There are `outer * inner` lanes, each of `length` elements that lie `inner` apart. */
typedef struct pt_lanes {
    int64_t outer, length, inner;
} pt_lanes;

/* A scalar is one lane of one element. */
static inline pt_lanes pt_lanes_along(const pt_shape *shape, int axis) {
    if (shape->rank == 0)
        return (pt_lanes){1, 1, 1};
    axis += axis < 0 ? shape->rank : 0;
    return (pt_lanes){pt_shape_span(shape, 0, axis), shape->dims[axis], pt_shape_span(shape, axis + 1, shape->rank)};
}

static inline int64_t pt_lane_count(pt_lanes lanes) {
    return lanes.outer * lanes.inner;
}

static inline int64_t pt_lane_element(pt_lanes lanes, int64_t lane, int64_t position) {
    return (lane / lanes.inner * lanes.length + position) * lanes.inner + lane % lanes.inner;
}

#endif
