/* An image is stored as planes, [batch, channels, ...], or as pixels, [batch, ..., channels]. */
#ifndef PT_KERNELS_PIXELS_H
#define PT_KERNELS_PIXELS_H

#include "base/shape.h"

/* In both, `shape` is that of the planes, and elements have `size` bytes. */
void pt_planes_to_pixels(size_t size, void *pixels, const void *planes, const pt_shape *shape);
void pt_pixels_to_planes(size_t size, void *planes, const void *pixels, const pt_shape *shape);

/* Whether the two are the same array. */
static inline bool pt_planes_are_pixels(const pt_shape *shape) {
    return shape->rank < 3 || shape->dims[1] == 1 || pt_shape_span(shape, 2, shape->rank) == 1;
}

/* From the shape of the planes to that of the pixels, and back. */
pt_shape pt_pixels_shape(pt_shape planes);
pt_shape pt_planes_shape(pt_shape pixels);

#endif
