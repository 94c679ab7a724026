#include "kernels/pixels.h"

#include "kernels/strided.h"

static void transpose(size_t size, void *out, const void *in, pt_shape matrices) {
    pt_view view = pt_view_of(&matrices);
    pt_view_permute(&view, (const int[]){0, 2, 1});
    pt_view_read(size, out, in, &view);
}

void pt_planes_to_pixels(size_t size, void *pixels, const void *planes, const pt_shape *shape) {
    transpose(size, pixels, planes, PT_SHAPE(shape->dims[0], shape->dims[1], pt_shape_span(shape, 2, shape->rank)));
}

void pt_pixels_to_planes(size_t size, void *planes, const void *pixels, const pt_shape *shape) {
    transpose(size, planes, pixels, PT_SHAPE(shape->dims[0], pt_shape_span(shape, 2, shape->rank), shape->dims[1]));
}

pt_shape pt_pixels_shape(pt_shape planes) {
    int64_t channels = planes.dims[1];
    pt_shape_remove(&planes, 1);
    planes.dims[planes.rank++] = channels;
    return planes;
}

pt_shape pt_planes_shape(pt_shape pixels) {
    pt_shape planes = {pixels.rank, {pixels.dims[0], pixels.dims[pixels.rank - 1]}};
    for (int axis = 2; axis < pixels.rank; axis++)
        planes.dims[axis] = pixels.dims[axis - 1];
    return planes;
}
