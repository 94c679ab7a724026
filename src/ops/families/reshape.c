#include "ops/reshape.gen.h"

#include "base/vec.h"

static bool infer_reshape(pt_call *call, const reshaping_args *a) {
    pt_shape shape, rest = a->x->shape; /* without the unknown sizes that are copied, which cancel out */
    if (!pt_shape_from(&shape, a->shape, call->error))
        return false;
    int open = -1;
    int64_t placed = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = a->shape.at[axis];
        if (size < -1 || (size == -1 && open >= 0))
            return pt_call_fail(call, "a shape may hold one -1 and no other negative size");
        if (size == 0 && axis < rest.rank)
            shape.dims[axis] = rest.dims[axis];
        if (size == -1)
            open = axis;
        else if (shape.dims[axis] == PT_UNKNOWN)
            rest.dims[axis] = 1;
        else
            placed = pt_dim_mul(placed, shape.dims[axis]);
    }
    int64_t count = pt_shape_count(&rest);
    if (count != PT_UNKNOWN && (open < 0 ? count != placed : placed == 0 || count % placed))
        return pt_call_fail(call, "a tensor of shape %s cannot take the shape %s", pt_shape_text(&a->x->shape).text,
                            pt_shape_text(&shape).text);
    if (count != PT_UNKNOWN && open >= 0)
        shape.dims[open] = count / placed;
    pt_output_shape(a->out, shape);
    return true;
}

static bool infer_squeeze(pt_call *call, const reshaping_args *a) {
    pt_shape shape = a->x->shape;
    bool listed[PT_MAX_RANK] = {0};
    PT_EACH(item, a->axes) {
        int axis;
        if (!pt_axis(&axis, *item, shape.rank, call->error))
            return false;
        listed[axis] = true;
    }
    for (int axis = shape.rank; axis-- > 0;) {
        if (a->axes.count && !listed[axis])
            continue;
        if (shape.dims[axis] == PT_UNKNOWN) /* then so is the rank */
            return true;
        if (shape.dims[axis] == 1)
            pt_shape_remove(&shape, axis);
    }
    pt_output_shape(a->out, shape);
    return true;
}

static bool infer_unsqueeze(pt_call *call, const reshaping_args *a) {
    pt_shape shape = a->x->shape;
    PT_EACH(item, a->axes) {
        int axis;
        if (!pt_axis(&axis, *item, shape.rank + 1, call->error) || !pt_shape_insert(&shape, axis, 1, call->error))
            return false;
    }
    pt_output_shape(a->out, shape);
    return true;
}

static bool infer_flatten(pt_call *call, const reshaping_args *a) {
    const pt_shape *x = &a->x->shape;
    if (a->axis < 0 || a->axis > x->rank)
        return pt_call_fail(call, "axis is %lld, but must be from 0 to the rank, %d", (long long)a->axis, x->rank);
    pt_output_shape(a->out, PT_SHAPE(pt_shape_span(x, 0, (int)a->axis), pt_shape_span(x, (int)a->axis, x->rank)));
    return true;
}

static bool infer_flatten_range(pt_call *call, const reshaping_args *a) {
    pt_shape shape = a->x->shape.rank ? a->x->shape : PT_SHAPE(1);
    int first, last;
    if (!pt_axis(&first, a->start_axis, shape.rank, call->error) ||
        !pt_axis(&last, a->stop_axis, shape.rank, call->error))
        return false;
    if (first > last)
        return pt_call_fail(call, "start_axis %d comes after stop_axis %d", first, last);
    shape.dims[first] = pt_shape_span(&shape, first, last + 1);
    for (int axis = last; axis > first; axis--)
        pt_shape_remove(&shape, axis);
    pt_output_shape(a->out, shape);
    return true;
}
