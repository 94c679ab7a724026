#include "ops/algebra.gen.h"

#include "ops/moves.h"

/* Counted from the last axis, and 1 beyond the first. */
static int64_t trailing_size(const pt_tensor *tensor, int back) {
    return back < tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1 - back] : 1;
}

static bool infer_kron(pt_call *call, const kron_args *a) {
    int rank = a->out->shape.rank = PT_MAX(a->x->shape.rank, a->y->shape.rank);
    for (int back = 0; back < rank; back++)
        a->out->shape.dims[rank - 1 - back] = pt_dim_mul(trailing_size(a->x, back), trailing_size(a->y, back));
    return true;
}

typedef struct pair {
    int64_t x, y;
} pair;

static pair kron_factors(const kron_args *a, int64_t index) {
    pair at = {0}, stride = {1, 1};
    for (int back = 0; index > 0; back++) {
        pair size = {trailing_size(a->x, back), trailing_size(a->y, back)};
        at.y += index % size.y * stride.y;
        at.x += index / size.y % size.x * stride.x;
        index /= size.x * size.y;
        stride = (pair){stride.x * size.x, stride.y * size.y};
    }
    return at;
}

static bool run_kron(pt_call *call, const kron_args *a) {
    const double *x = a->x->data, *y = a->y->data;
    for (int64_t index = 0, count = pt_tensor_count(a->out); index < count; index++) {
        pair at = kron_factors(a, index);
        pt_doubles(a->out)[index] = x[at.x] * y[at.y];
    }
    return true;
}

static bool run_kron_grad(pt_call *call, const kron_args *a) {
    const double *x = a->x->data, *y = a->y->data, *out_grad = a->out_grad->data;
    pt_tensor_zero(a->x_grad);
    pt_tensor_zero(a->y_grad);
    for (int64_t index = 0, count = pt_tensor_count(a->out_grad); index < count; index++) {
        pair at = kron_factors(a, index);
        if (a->x_grad)
            pt_doubles(a->x_grad)[at.x] += out_grad[index] * y[at.y];
        if (a->y_grad)
            pt_doubles(a->y_grad)[at.y] += out_grad[index] * x[at.x];
    }
    return true;
}

enum { FIRST_AXIS_OF_THREE = 9 };

static bool cross_axis(pt_call *call, const cross_args *a, int *axis) {
    const pt_shape *shape = &a->x->shape;
    *axis = 0;
    if (a->dim != FIRST_AXIS_OF_THREE && !pt_axis(axis, a->dim, shape->rank, call->error))
        return false;
    while (a->dim == FIRST_AXIS_OF_THREE && *axis < shape->rank && !pt_dims_agree(shape->dims[*axis], 3))
        ++*axis;
    return (*axis < shape->rank && pt_dims_agree(shape->dims[*axis], 3)) ||
           pt_call_fail(call, "the shape %s has no such axis of size 3", pt_shape_text(shape).text);
}

static bool infer_cross(pt_call *call, const cross_args *a) {
    int axis;
    a->out->shape = a->x->shape;
    return pt_expect_shape(call, a->y, a->x->shape) && cross_axis(call, a, &axis);
}

static bool cross(pt_call *call, const cross_args *a, const double *left, const double *right, pt_tensor *out) {
    int axis;
    if (!cross_axis(call, a, &axis))
        return false;
    int64_t stride = pt_shape_span(&a->x->shape, axis + 1, a->x->shape.rank);
    for (int64_t at = 0, count = pt_tensor_count(a->x); out && at < count; at++) {
        int64_t component = at / stride % 3, first = at - component * stride;
        int64_t next = first + (component + 1) % 3 * stride, last = first + (component + 2) % 3 * stride;
        pt_doubles(out)[at] = left[next] * right[last] - left[last] * right[next];
    }
    return true;
}

static bool run_cross(pt_call *call, const cross_args *a) {
    return cross(call, a, a->x->data, a->y->data, a->out);
}

static bool run_cross_grad(pt_call *call, const cross_args *a) {
    return cross(call, a, a->y->data, a->out_grad->data, a->x_grad) &&
           cross(call, a, a->out_grad->data, a->x->data, a->y_grad);
}

/* Unlike in numpy, the offset counts along the later axis, whichever is named first. */
static pt_selection *select_diagonals(pt_call *call, const trace_args *a) {
    int first, second, rank = a->input->shape.rank;
    if (!pt_expect_rank(call, a->input, 2, PT_MAX_RANK) || !pt_axis(&first, a->axis1, rank, call->error) ||
        !pt_axis(&second, a->axis2, rank, call->error))
        return NULL;
    return pt_select_diagonal(call, &a->input->shape, a->offset, PT_INTS(PT_MIN(first, second), PT_MAX(first, second)));
}

static bool infer_trace(pt_call *call, const trace_args *a) {
    if (!pt_infer_selection(a->out, select_diagonals(call, a)))
        return false;
    pt_shape_remove(&a->out->shape, a->out->shape.rank - 1);
    return true;
}

/* Adds the diagonals of `matrices` to `sums`, or else the other way round. */
static bool add_diagonals(pt_call *call, const trace_args *a, double *matrices, double *sums, bool to_sums) {
    const pt_selection *diagonals = select_diagonals(call, a);
    double *elements = diagonals ? pt_call_workspace(call, pt_view_count(&diagonals->view), sizeof(double)) : NULL;
    if (!elements)
        return false;
    pt_shape kept = diagonals->shape;
    kept.dims[kept.rank - 1] = 1;
    pt_view totals = pt_view_broadcast(&kept, &diagonals->shape);
    pt_view_read(sizeof(double), elements, to_sums ? matrices : sums, to_sums ? &diagonals->view : &totals);
    pt_view_add(to_sums ? sums : matrices, to_sums ? &totals : &diagonals->view, elements);
    return true;
}

static bool run_trace(pt_call *call, const trace_args *a) {
    pt_tensor_zero(a->out);
    return add_diagonals(call, a, a->input->data, a->out->data, true);
}

static bool run_trace_grad(pt_call *call, const trace_args *a) {
    pt_tensor_zero(a->input_grad);
    return !a->input_grad || add_diagonals(call, a, a->input_grad->data, a->out_grad->data, false);
}
