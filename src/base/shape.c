#include "base/shape.h"

#include "base/arena.h"

#include <inttypes.h>
#include <stdio.h>

int64_t pt_shape_span(const pt_shape *shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product = pt_dim_mul(product, shape->dims[axis]);
    return product;
}

int64_t pt_shape_count(const pt_shape *shape) {
    return shape->rank < 0 ? PT_UNKNOWN : pt_shape_span(shape, 0, shape->rank);
}

bool pt_shape_is_known(const pt_shape *shape) {
    return pt_shape_count(shape) >= 0;
}

bool pt_shapes_agree(const pt_shape *a, const pt_shape *b) {
    if (a->rank != b->rank)
        return a->rank < 0 || b->rank < 0;
    for (int axis = 0; axis < a->rank; axis++)
        if (!pt_dims_agree(a->dims[axis], b->dims[axis]))
            return false;
    return true;
}

void pt_shape_strides(const pt_shape *shape, int64_t strides[PT_MAX_RANK]) {
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride = pt_dim_mul(stride, shape->dims[axis]);
    }
}

static bool rank_fits(size_t rank, pt_error *error) {
    return rank <= PT_MAX_RANK || pt_fail(error, "rank %zu is above the limit of %d", rank, PT_MAX_RANK);
}

bool pt_shape_from(pt_shape *shape, pt_ints dims, pt_error *error) {
    if (!rank_fits(dims.count, error))
        return false;
    shape->rank = (int)dims.count;
    for (size_t axis = 0; axis < dims.count; axis++)
        shape->dims[axis] = PT_MAX(dims.at[axis], PT_UNKNOWN);
    return true;
}

bool pt_shape_insert(pt_shape *shape, int axis, int64_t size, pt_error *error) {
    if (!rank_fits((size_t)shape->rank + 1, error))
        return false;
    for (int moved = shape->rank++; moved > axis; moved--)
        shape->dims[moved] = shape->dims[moved - 1];
    shape->dims[axis] = PT_MAX(size, PT_UNKNOWN);
    return true;
}

void pt_shape_remove(pt_shape *shape, int axis) {
    for (shape->rank--; axis < shape->rank; axis++)
        shape->dims[axis] = shape->dims[axis + 1];
}

bool pt_shape_broadcast(pt_shape *result, const pt_shape *a, const pt_shape *b, pt_error *error) {
    pt_shape joined = {.rank = PT_MAX(a->rank, b->rank)};
    for (int back = 1; back <= joined.rank; back++) {
        int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1, y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != 1 && y != 1 && !pt_dims_agree(x, y))
            return pt_fail(error, "shapes %s and %s do not broadcast", pt_shape_text(a).text, pt_shape_text(b).text);
        joined.dims[joined.rank - back] = x == 1 ? y : y == 1 ? x : PT_MAX(x, y);
    }
    *result = joined;
    return true;
}

bool pt_axis(int *result, int64_t axis, int rank, pt_error *error) {
    int axes = PT_MAX(rank, 1);
    if (axis < -axes || axis >= axes)
        return pt_fail(error, "axis %" PRId64 " is outside a tensor of rank %d", axis, rank);
    *result = (int)(axis < 0 ? axis + axes : axis);
    return true;
}

pt_shape_words pt_shape_text(const pt_shape *shape) {
    pt_shape_words words = {{0}};
    char *at = words.text, *end = at + sizeof words.text;
    at += snprintf(at, (size_t)(end - at), shape->rank < 0 ? "[..." : "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *comma = axis ? ", " : "";
        if (shape->dims[axis] < 0)
            at += snprintf(at, (size_t)(end - at), "%s?", comma);
        else
            at += snprintf(at, (size_t)(end - at), "%s%" PRId64, comma, shape->dims[axis]);
    }
    snprintf(at, (size_t)(end - at), "]");
    return words;
}
