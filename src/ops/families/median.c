#include "ops/median.gen.h"

#include "ops/moves.h"
#include "ops/rewrite.h"

#include <inttypes.h>
#include <stdlib.h>

enum { AVERAGES, TAKES_LOWER };

/* X as rows, each of which has one median. */
typedef struct rows {
    pt_view view;
    pt_shape result;
    int64_t count, length;
} rows;

static bool plan_rows(pt_call *call, const middle_args *a, rows *r) {
    const pt_shape *shape = &a->x->shape;
    int named[PT_MAX_RANK], order[PT_MAX_RANK], placed = 0;
    bool is_reduced[PT_MAX_RANK] = {0};
    if (shape->rank && !pt_distinct_axes(call, named, a->axis, shape->rank))
        return false;
    for (size_t i = 0; i < (a->axis.count && shape->rank ? a->axis.count : (size_t)shape->rank); i++)
        is_reduced[a->axis.count ? named[i] : (int)i] = true;
    *r = (rows){.view = pt_view_of(shape), .count = 1, .length = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t *total = is_reduced[axis] ? &r->length : &r->count;
        *total = pt_dim_mul(*total, shape->dims[axis]);
        if (!is_reduced[axis])
            order[placed++] = axis;
        if (!is_reduced[axis] || a->keepdim)
            r->result.dims[r->result.rank++] = is_reduced[axis] ? 1 : shape->dims[axis];
    }
    for (int axis = 0; axis < shape->rank; axis++)
        if (is_reduced[axis])
            order[placed++] = axis;
    pt_view_permute(&r->view, order);
    return r->length || pt_call_fail(call, "the shape %s leaves no elements to choose from", pt_shape_text(shape).text);
}

static int positions_each(const middle_args *a) {
    return a->mode == AVERAGES ? 2 : 1;
}

static bool infer_median(pt_call *call, const middle_args *a) {
    rows r;
    if (!plan_rows(call, a, &r))
        return false;
    a->out->shape = a->positions->shape = r.result;
    return a->mode != AVERAGES || pt_shape_insert(&a->positions->shape, r.result.rank, 2, call->error);
}

static double *read_rows(pt_call *call, const middle_args *a, rows *r) {
    double *elements = plan_rows(call, a, r) ? pt_call_workspace(call, pt_tensor_count(a->x), sizeof *elements) : NULL;
    if (elements)
        pt_view_read(sizeof *elements, elements, a->x->data, &r->view);
    return elements;
}

/* Pointers into one row, so that equal elements keep their order. */
static int compare_elements(const void *left, const void *right) {
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    return *a != *b ? (*a < *b ? -1 : 1) : (a > b) - (a < b);
}

/* The positions of the middle two, which are the same in an odd number, and -1 if there is none. */
static void find_middle(const middle_args *a, const double *row, int64_t length, const double **sorted,
                        int64_t middle[2]) {
    size_t count = 0;
    middle[0] = middle[1] = -1;
    for (int64_t i = 0; i < length; i++) {
        if (!isnan(row[i])) {
            sorted[count++] = &row[i];
        } else if (!a->skips_nan) {
            middle[0] = middle[1] = i;
            return;
        }
    }
    if (!count)
        return;
    qsort((void *)sorted, count, sizeof *sorted, compare_elements);
    middle[0] = sorted[(count - 1) / 2] - row;
    middle[1] = sorted[a->mode == AVERAGES ? count / 2 : (count - 1) / 2] - row;
}

static bool run_median(pt_call *call, const middle_args *a) {
    rows r;
    const double *row = read_rows(call, a, &r);
    const double **sorted = row ? (const double **)pt_call_workspace(call, r.length, sizeof *sorted) : NULL;
    for (int64_t i = 0; sorted && i < r.count; i++, row += r.length) {
        int64_t middle[2];
        find_middle(a, row, r.length, sorted, middle);
        pt_doubles(a->out)[i] = middle[0] < 0 ? NAN : row[middle[0]] / 2 + row[middle[1]] / 2;
        memcpy((int64_t *)a->positions->data + i * positions_each(a), middle, positions_each(a) * sizeof *middle);
    }
    return sorted;
}

/* Replaces a row by its gradient. With `avg`, all elements that equal the median share it, as in Paddle 3. */
static void spread_gradient(const middle_args *a, double *row, int64_t length, const int64_t *middle, double grad) {
    int64_t low = middle[0], high = middle[positions_each(a) - 1], equals = 0;
    double median = low < 0 ? NAN : row[low] / 2 + row[high] / 2;
    for (int64_t i = 0; a->mode == AVERAGES && i < length; i++)
        equals += row[i] == median;
    for (int64_t i = 0; i < length; i++)
        row[i] = equals ? (row[i] == median ? grad / (double)equals : 0) : grad / 2 * ((i == low) + (i == high));
}

static bool run_median_grad(pt_call *call, const middle_args *a) {
    rows r;
    double *elements = read_rows(call, a, &r);
    if (!elements || !pt_expect_count(call, a->positions, r.count * positions_each(a)))
        return false;
    const int64_t *positions = a->positions->data;
    for (int64_t i = 0; i < r.count * positions_each(a); i++)
        if (positions[i] >= r.length || (positions[i] < 0) != (positions[i - i % positions_each(a)] < 0))
            return pt_call_fail(call, "the position %" PRId64 " is outside a row of %" PRId64, positions[i], r.length);
    for (int64_t i = 0; i < r.count; i++)
        spread_gradient(a, elements + i * r.length, r.length, positions + i * positions_each(a),
                        pt_doubles(a->out_grad)[i]);
    if (a->x_grad)
        pt_view_write(sizeof *elements, a->x_grad->data, &r.view, elements);
    return true;
}

static pt_var *taken(pt_rewrite *r, pt_var *x, pt_var *positions, int64_t axis) {
    return PT_BUILD(&r->builder, take_along_axis, PT_IN("Input", x), PT_IN("Index", positions), PT_INT("Axis", axis));
}

static pt_var *largest(pt_rewrite *r, pt_var *x, int64_t axis) {
    return PT_BUILD(&r->builder, reduce_max, PT_IN("X", x), PT_INT_LIST("dim", PT_INTS(axis)),
                    PT_INT("keep_dim", true));
}

/* The positions of the middle two along an axis, which stays. A NaN wins both. */
static void build_middle(pt_rewrite *r, pt_var *x, int64_t axis, pt_var *middle[2]) {
    pt_builder *b = &r->builder;
    pt_var *last = largest(r, pt_positions_like(r, x, axis), axis);
    pt_var *lower = PT_COMBINE(r, elementwise_floordiv, last, pt_constant(r, PT_INT64, 2));
    pt_var *is_nan = pt_as_type(r, PT_APPLY(r, isnan_v2, x), PT_INT32);
    pt_var *has_nan = pt_as_type(r, largest(r, is_nan, axis), PT_BOOL);
    pt_var *first_nan = PT_BUILD(b, arg_max, PT_IN("X", is_nan), PT_INT("axis", axis), PT_INT("keepdims", true));
    pt_var *order = PT_BUILD(b, argsort, PT_IN("X", x), PT_INT("axis", axis)) ? pt_op_output(b->last, "Indices") : NULL;
    middle[0] = pt_where(r, has_nan, first_nan, taken(r, order, lower, axis));
    middle[1] = pt_where(r, has_nan, first_nan, taken(r, order, pt_minus(r, last, lower), axis));
}

static pt_var *as_result(pt_rewrite *r, const middle_args *a, pt_var *x, int64_t axis, bool is_flat) {
    if (is_flat)
        return pt_reshaped(r, x, (pt_ints){a->out->shape.dims, (size_t)a->out->shape.rank});
    return a->keepdim ? x : PT_BUILD(&r->builder, squeeze2, PT_IN("X", x), PT_INT_LIST("axes", PT_INTS(axis)));
}

static bool decompose_median(pt_rewrite *r, const middle_args *a) {
    int rank = a->x->shape.rank;
    if (a->axis.count > 1)
        return pt_decline(r, "it has several axes");
    bool is_flat = !a->axis.count || !rank;
    int64_t axis = is_flat ? 0 : (a->axis.at[0] + rank) % rank;
    pt_var *x = is_flat ? pt_reshaped(r, pt_take(r, a->x), PT_INTS(-1)) : pt_take(r, a->x), *middle[2], *values[2];
    build_middle(r, x, axis, middle);
    for (int i = 0; i < 2; i++) {
        values[i] = as_result(r, a, taken(r, x, middle[i], axis), axis, is_flat);
        middle[i] = as_result(r, a, middle[i], axis, is_flat);
    }
    if (a->mode == TAKES_LOWER)
        return pt_give(r, a->positions, middle[0]) && pt_give(r, a->out, values[0]);
    pt_give(r, a->positions, PT_BUILD(&r->builder, stack, PT_INS("X", middle, 2), PT_INT("axis", -1)));
    return pt_give(r, a->out, pt_plus(r, pt_affine(r, values[0], 0.5, 0), pt_affine(r, values[1], 0.5, 0)));
}
