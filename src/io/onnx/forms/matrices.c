/* Diagonals, triangles, and products that are spelled out element by element. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"

/* For each element of a matrix, how far it is above the main diagonal. */
static pt_edge *heights(pt_onnx *onnx, pt_size rows, pt_size columns) {
    return NODE(Sub, pt_onnx_range(onnx, columns, PT_INT64), pt_onnx_along(pt_onnx_range(onnx, rows, PT_INT64), 0, 2));
}

bool pt_onnx_form_triangle(pt_export *e, const banded_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x), *offset = pt_onnx_integer(e->onnx, a->offset);
    if (e->onnx->opset >= 14)
        return pt_onnx_give(e, a->out, NODE_WITH(Trilu, (PT_INT("upper", !a->lower)), x, offset));
    pt_edge *above = heights(e->onnx, pt_onnx_dim(x, x->shape.rank - 2), pt_onnx_dim(x, x->shape.rank - 1));
    pt_edge *stays = a->lower ? NODE(LessOrEqual, above, offset) : NODE(GreaterOrEqual, above, offset);
    return pt_onnx_give(e, a->out, pt_onnx_unless(stays, x, 0));
}

/* The order in which the other axes come first, and then these two. */
static pt_ints with_two_last(pt_export *e, int rank, int64_t rows, int64_t columns) {
    int first = pt_onnx_axis(e, rows, rank), second = pt_onnx_axis(e, columns, rank);
    PT_VEC(int64_t) order = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != first && axis != second)
            PT_PUSH(e->call.scratch, &order, axis);
    PT_PUSH(e->call.scratch, &order, first);
    PT_PUSH(e->call.scratch, &order, second);
    return (pt_ints){order.at, order.count};
}

static pt_edge *diagonal_of(pt_export *e, pt_edge *x, int64_t offset, int64_t rows, int64_t columns) {
    int last = x->shape.rank - 1;
    offset = PT_MAX(-PT_MAX_ELEMENTS, PT_MIN(offset, PT_MAX_ELEMENTS));
    x = pt_onnx_transpose(x, with_two_last(e, x->shape.rank, rows, columns));
    x = pt_onnx_slice(x, offset < 0 ? last - 1 : last, KNOWN(offset < 0 ? -offset : offset), KNOWN(INT64_MAX));
    pt_size width = pt_onnx_dim(x, last),
            count = pt_onnx_combine(e->onnx, PT_ONNX_Min, pt_onnx_dim(x, last - 1), width);
    pt_edge *step = pt_onnx_affine(pt_onnx_value_of(e->onnx, width, PT_INT64), 1, 1);
    return pt_onnx_gather(pt_onnx_merge_axes(x, last - 1, last + 1), last - 1,
                          NODE(Mul, pt_onnx_range(e->onnx, count, PT_INT64), step));
}

/* Square matrices that have the last axis of `x` on a diagonal. */
static pt_edge *embedded(pt_export *e, const banded_args *a, pt_edge *x) {
    int last = x->shape.rank - 1;
    pt_size margins[2 * PT_MAX_RANK] = {0};
    margins[a->offset > 0 ? last : 2 * last + 1] = KNOWN(a->offset < 0 ? -a->offset : a->offset);
    x = pt_onnx_pad(x, (pt_sizes){margins, .count = 2 * (size_t)x->shape.rank}, "constant", NULL);
    pt_edge *above = heights(e->onnx, pt_onnx_dim(x, last), pt_onnx_dim(x, last));
    return pt_onnx_unless(NODE(Equal, above, pt_onnx_integer(e->onnx, a->offset)), pt_onnx_unsqueeze(x, PT_INTS(last)),
                          a->padding_value);
}

bool pt_onnx_form_diagonal(pt_export *e, const banded_args *a) {
    return pt_onnx_give(e, a->out, diagonal_of(e, pt_onnx_take(e, a->x), a->offset, a->axis1, a->axis2));
}

bool pt_onnx_form_diag(pt_export *e, const banded_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    return pt_onnx_give(e, a->out,
                        x->shape.rank == 2 ? diagonal_of(e, x, a->offset, 0, 1) : embedded(e, a, pt_onnx_flat(x)));
}

bool pt_onnx_form_diag_embed(pt_export *e, const banded_args *a) {
    pt_ints order = with_two_last(e, a->out->shape.rank, a->axis1, a->axis2);
    int64_t back[PT_MAX_RANK];
    for (size_t axis = 0; axis < order.count; axis++)
        back[order.at[axis]] = (int64_t)axis;
    return pt_onnx_give(e, a->out,
                        pt_onnx_transpose(embedded(e, a, pt_onnx_take(e, a->x)), (pt_ints){back, order.count}));
}

/* The offset counts along the later axis, whichever is named first. */
bool pt_onnx_form_trace(pt_export *e, const trace_args *a) {
    int rank = a->input->shape.rank, first = pt_onnx_axis(e, a->axis1, rank), second = pt_onnx_axis(e, a->axis2, rank);
    pt_edge *diagonal =
        diagonal_of(e, pt_onnx_take(e, a->input), a->offset, PT_MIN(first, second), PT_MAX(first, second));
    return pt_onnx_give(e, a->out, pt_onnx_reduce(PT_ONNX_ReduceSum, diagonal, PT_INTS(rank - 2), false));
}

static pt_edge *turned(pt_edge *x, int axis, int64_t by) {
    return pt_onnx_gather(x, axis, pt_onnx_integers(x->onnx, PT_INTS(by, (by + 1) % 3, (by + 2) % 3)));
}

bool pt_onnx_form_cross(pt_export *e, const cross_args *a) {
    enum { FIRST_AXIS_OF_THREE = 9 };
    pt_edge *x = pt_onnx_take(e, a->x), *y = pt_onnx_take(e, a->y);
    int axis = a->dim == FIRST_AXIS_OF_THREE ? 0 : pt_onnx_axis(e, a->dim, x->shape.rank);
    for (; a->dim == FIRST_AXIS_OF_THREE && axis < x->shape.rank && x->shape.dims[axis] != 3; axis++)
        if (x->shape.dims[axis] < 0)
            return pt_onnx_decline(e, "it takes the first axis of size 3, which depends on a free size");
    return pt_onnx_give(e, a->out,
                        NODE(Sub, NODE(Mul, turned(x, axis, 1), turned(y, axis, 2)),
                             NODE(Mul, turned(x, axis, 2), turned(y, axis, 1))));
}
