#include "ops/diagonal.gen.h"

#include "kernels/convert.h"
#include "ops/gradient.h"
#include "ops/moves.h"

#include <string.h>

/* Bounded, so that sums with sizes cannot overflow. */
static int64_t offset_of(const banded_args *a) {
    return PT_MAX(-PT_MAX_ELEMENTS, PT_MIN(a->offset, PT_MAX_ELEMENTS));
}

static bool infer_triangle(pt_call *call, const banded_args *a) {
    const pt_tensor *in = a->x ? a->x : a->out_grad;
    pt_output_shape(a->x ? a->out : a->x_grad, in->shape);
    return pt_expect_rank(call, in, 2, PT_MAX_RANK);
}

static bool run_triangle(pt_call *call, const banded_args *a) {
    const pt_tensor *in = a->x ? a->x : a->out_grad;
    pt_tensor *out = a->x ? a->out : a->x_grad;
    int rank = in->shape.rank;
    int64_t rows = in->shape.dims[rank - 2], columns = in->shape.dims[rank - 1];
    int64_t size = (int64_t)pt_dtype_size(in->dtype), lines = out && columns ? pt_tensor_count(in) / columns : 0;
    pt_tensor_zero(out);
    for (int64_t line = 0; line < lines; line++) {
        int64_t edge = PT_MAX(0, PT_MIN(line % rows + offset_of(a) + a->lower, columns));
        int64_t first = (line * columns + (a->lower ? 0 : edge)) * size, kept = a->lower ? edge : columns - edge;
        memcpy((char *)out->data + first, (const char *)in->data + first, (size_t)(kept * size));
    }
    return true;
}

static bool infer_diagonal(pt_call *call, const banded_args *a) {
    return pt_infer_selection(a->out, pt_select_diagonal(call, &a->x->shape, a->offset, PT_INTS(a->axis1, a->axis2)));
}

static bool run_diagonal(pt_call *call, const banded_args *a) {
    return pt_run_selection_or_grad(call,
                                    pt_select_diagonal(call, &a->x->shape, a->offset, PT_INTS(a->axis1, a->axis2)));
}

/* The side of the square whose diagonal holds the input's last axis. */
static int64_t square_side(const banded_args *a) {
    const pt_shape *x = &a->x->shape;
    return pt_dim_add(x->rank ? x->dims[x->rank - 1] : 1, PT_MAX(offset_of(a), -offset_of(a)));
}

static bool embed(pt_call *call, const banded_args *a, pt_ints axes) {
    const pt_selection *place = pt_select_diagonal(call, &a->out->shape, a->offset, axes);
    if (!place)
        return false;
    pt_fill_tensor(a->out, a->padding_value);
    pt_view_write(pt_dtype_size(a->out->dtype), a->out->data, &place->view, a->x->data);
    return true;
}

static bool infer_diag(pt_call *call, const banded_args *a) {
    if (a->x->shape.rank >= 2)
        return pt_expect_rank(call, a->x, 0, 2) &&
               pt_infer_selection(a->out, pt_select_diagonal(call, &a->x->shape, a->offset, PT_INTS(0, 1)));
    pt_output_shape(a->out, PT_SHAPE(square_side(a), square_side(a)));
    return true;
}

static bool run_diag(pt_call *call, const banded_args *a) {
    if (a->x->shape.rank == 2)
        return pt_run_selection_or_grad(call, pt_select_diagonal(call, &a->x->shape, a->offset, PT_INTS(0, 1)));
    if (a->out_grad)
        return pt_run_selection(call, pt_select_diagonal(call, &a->out_grad->shape, a->offset, PT_INTS(0, 1)));
    return embed(call, a, PT_INTS(0, 1));
}

static bool infer_diag_embed(pt_call *call, const banded_args *a) {
    pt_shape shape = a->x->shape;
    int axes[PT_MAX_RANK];
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK - 1) ||
        !pt_distinct_axes(call, axes, PT_INTS(a->axis1, a->axis2), shape.rank + 1))
        return false;
    shape.rank--;
    if (!pt_shape_insert(&shape, PT_MIN(axes[0], axes[1]), square_side(a), call->error) ||
        !pt_shape_insert(&shape, PT_MAX(axes[0], axes[1]), square_side(a), call->error))
        return false;
    pt_output_shape(a->out, shape);
    return true;
}

static bool run_diag_embed(pt_call *call, const banded_args *a) {
    return embed(call, a, PT_INTS(a->axis1, a->axis2));
}

static const pt_selection *diagonal_to_fill(pt_call *call, const banded_args *a) {
    if (!pt_expect_rank(call, a->x, 2, PT_MAX_RANK))
        return NULL;
    return pt_select_diagonal(call, &a->x->shape, a->offset, PT_INTS(a->axis1, a->axis2));
}

static bool infer_fill_diagonal(pt_call *call, const banded_args *a) {
    const pt_selection *place = diagonal_to_fill(call, a);
    a->out->shape = a->x->shape;
    return place && pt_expect_count(call, a->y, pt_shape_count(&place->shape));
}

static bool run_fill_diagonal(pt_call *call, const banded_args *a) {
    const pt_selection *place = diagonal_to_fill(call, a);
    if (!place)
        return false;
    memcpy(a->out->data, a->x->data, pt_tensor_bytes(a->x));
    pt_view_write(pt_dtype_size(a->out->dtype), a->out->data, &place->view, a->y->data);
    return true;
}

/* Paddle's gradient op leaves Y out. */
static bool fill_diagonal_gradient(pt_gradient *gradient, const banded_args *a) {
    pt_builder *b = gradient->builder;
    pt_var *y = pt_op_input(gradient->op, "Y"), *out_grad = pt_output_grad(gradient, "Out", 0);
    pt_var *x_grad = pt_input_grad(gradient, "X", 0), *y_grad = pt_input_grad(gradient, "Y", 0);
    if (x_grad) {
        pt_var *zeros = PT_BUILD(b, fill_any_like, PT_IN("X", y), PT_FLOAT("value", 0));
        PT_BUILD(b, fill_diagonal_tensor, PT_IN("X", out_grad), PT_IN("Y", zeros), PT_OUT("Out", x_grad),
                 PT_INT("offset", a->offset), PT_INT("dim1", a->axis1), PT_INT("dim2", a->axis2));
    }
    if (y_grad) {
        pt_var *line = PT_BUILD(b, diagonal, PT_IN("Input", out_grad), PT_INT("offset", a->offset),
                                PT_INT("axis1", a->axis1), PT_INT("axis2", a->axis2));
        pt_var *shape = PT_BUILD(b, shape, PT_IN("Input", y));
        PT_BUILD(b, reshape2, PT_IN("X", line), PT_IN("Shape", shape), PT_OUT("Out", y_grad));
    }
    return !b->failed;
}

static bool infer_triangle_indices(pt_call *call, const triangle_indices_args *a) {
    a->out->shape = PT_SHAPE(2, PT_UNKNOWN);
    return (a->rows >= 0 && a->columns >= 0) || pt_call_fail(call, "a size is negative");
}

/* The first column of a row's part of the triangle, and the one after its last. */
static void columns_of(const triangle_indices_args *a, int64_t row, int64_t *first, int64_t *end) {
    int64_t offset = PT_MAX(-a->rows - 1, PT_MIN(a->offset, a->columns));
    int64_t edge = PT_MAX(0, PT_MIN(row + offset + a->lower, a->columns));
    *first = a->lower ? 0 : edge;
    *end = a->lower ? edge : a->columns;
}

static bool run_triangle_indices(pt_call *call, const triangle_indices_args *a) {
    int64_t first, end, count = 0, size = pt_dim_mul(a->rows, a->columns);
    int64_t *rows = pt_call_workspace(call, pt_dim_mul(2, size), sizeof *rows);
    if (!rows)
        return false;
    int64_t *columns = rows + size;
    for (int64_t row = 0; size && row < a->rows; row++) {
        for (columns_of(a, row, &first, &end); first < end; count++) {
            rows[count] = row;
            columns[count] = first++;
        }
    }
    if (!pt_call_allocate(call, a->out, PT_SHAPE(2, count)))
        return false;
    memmove(rows + count, columns, (size_t)count * sizeof *rows);
    pt_convert(a->out->dtype, a->out->data, PT_INT64, rows, 2 * count);
    return true;
}
