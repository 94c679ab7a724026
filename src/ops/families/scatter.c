#include "ops/scatter.gen.h"

#include "base/vec.h"
#include "kernels/convert.h"
#include "ops/moves.h"

#include <string.h>

/* The gradient ops lack X, but Out@GRAD has its shape. */
static const pt_tensor *whole(const scattering_args *a) {
    return a->x ? a->x : a->out_grad;
}

/* Forward this applies the updates, and backward it splits the gradient between them and X. */
static bool run_scatter(pt_call *call, const scattering_args *a, const pt_picks *picks) {
    size_t size = pt_dtype_size(call->dtype), bytes = pt_tensor_bytes(a->updates);
    pt_tensor *copy = a->x ? a->out : a->x_grad;
    if (a->updates_grad)
        pt_gather(size, a->updates_grad->data, a->out_grad->data, picks);
    if (!copy)
        return true;
    memcpy(copy->data, whole(a)->data, pt_tensor_bytes(copy));
    if (a->x && a->overwrite) {
        pt_scatter(size, copy->data, picks, a->updates->data);
        return true;
    }
    if (a->replaces) {
        void *zeros = pt_call_workspace(call, pt_tensor_count(a->updates), size);
        if (!zeros)
            return false;
        pt_scatter(size, copy->data, picks, memset(zeros, 0, bytes));
    }
    if (a->x)
        pt_scatter_add(call->dtype, copy->data, picks, a->updates->data);
    return true;
}

static bool infer_scatter_nd(pt_call *call, const scattering_args *a) {
    pt_shape picked;
    pt_output_shape(a->out, whole(a)->shape);
    return pt_coordinates_shape(call, &picked, &whole(a)->shape, a->index) && pt_expect_shape(call, a->updates, picked);
}

static bool run_scatter_nd(pt_call *call, const scattering_args *a) {
    pt_picks picks;
    return pt_pick_coordinates(call, &picks, &whole(a)->shape, a->index) && run_scatter(call, a, &picks);
}

static bool infer_scatter_rows(pt_call *call, const scattering_args *a) {
    pt_shape picked = whole(a)->shape;
    int axis;
    pt_output_shape(a->out, picked);
    if (!pt_expect_rank(call, whole(a), 1, PT_MAX_RANK) || !pt_axis(&axis, a->axis, picked.rank, call->error) ||
        !pt_expect_index_list(call, a->index))
        return false;
    picked.dims[axis] = pt_tensor_count(a->index);
    if (a->index->shape.rank == 0 && a->updates->shape.rank < picked.rank)
        pt_shape_remove(&picked, axis);
    return pt_expect_shape(call, a->updates, picked);
}

static bool run_scatter_rows(pt_call *call, const scattering_args *a) {
    pt_picks picks;
    int axis;
    return pt_axis(&axis, a->axis, whole(a)->shape.rank, call->error) &&
           pt_pick_rows(call, &picks, &whole(a)->shape, axis, a->index) && run_scatter(call, a, &picks);
}

enum { ASSIGN, ADD, MEAN, AMAX, AMIN }; /* the rest are two spellings of the product */

static bool infer_put(pt_call *call, const put_along_axis_args *a) {
    const pt_shape *index = &a->index->shape, *value = &a->value->shape;
    int rank = a->input->shape.rank;
    pt_output_shape(a->result, a->input->shape);
    if (!pt_axis(&(int){0}, a->axis, rank, call->error) || !pt_expect_rank(call, a->index, rank, rank) ||
        !pt_expect_rank(call, a->value, rank, rank))
        return false;
    for (int axis = 0; axis < rank; axis++)
        if (value->dims[axis] != PT_UNKNOWN && value->dims[axis] < index->dims[axis])
            return pt_call_fail(call, "values of shape %s are too few for indices of shape %s",
                                pt_shape_text(value).text, pt_shape_text(index).text);
    return true;
}

/* What one element of the result is made of. Its own former value counts as pick -1. */
typedef struct tally {
    int64_t count, last_pick;
    int64_t special; /* how many are zeros, in a product, or else equal to an extreme */
    double combined; /* a product leaves its zeros out */
} tally;

static void count_in(int64_t reduce, tally *t, double value, int64_t pick) {
    bool is_first = t->count++ == 0;
    t->last_pick = pick;
    switch (reduce) {
    case ASSIGN: t->combined = value; break;
    case ADD:
    case MEAN: t->combined += value; break;
    case AMAX:
    case AMIN:
        if (is_first || (reduce == AMAX ? value > t->combined : value < t->combined))
            t->combined = value, t->special = 0;
        t->special += value == t->combined;
        break;
    default: t->special += value == 0; t->combined = (is_first ? 1 : t->combined) * (value == 0 ? 1 : value);
    }
}

static double outcome(int64_t reduce, const tally *t) {
    return reduce == MEAN ? t->combined / (double)t->count : reduce > AMIN && t->special ? 0 : t->combined;
}

/* The derivative of the outcome by one of the values that were counted in. */
static double share(int64_t reduce, const tally *t, double value, int64_t pick) {
    switch (reduce) {
    case ASSIGN: return pick == t->last_pick;
    case ADD: return 1;
    case MEAN: return 1 / (double)t->count;
    case AMAX:
    case AMIN: return value == t->combined ? 1 / (double)t->special : 0;
    default: return t->special > (value == 0) ? 0 : value == 0 ? t->combined : t->combined / value;
    }
}

typedef struct placement {
    pt_picks picks;
    pt_view used;   /* the part of Value that Index covers */
    double *values; /* that part, contiguous */
    tally *tallies; /* one for each element of Input */
} placement;

static bool place_values(pt_call *call, const put_along_axis_args *a, placement *p) {
    const double *input = a->input->data;
    int axis;
    if (!pt_axis(&axis, a->axis, a->input->shape.rank, call->error) ||
        !pt_pick_along_axis(call, &p->picks, &a->input->shape, axis, a->index) ||
        !(p->values = pt_call_workspace(call, p->picks.count, sizeof *p->values)) ||
        !(p->tallies = pt_call_workspace(call, p->picks.rows, sizeof *p->tallies)))
        return false;
    p->used = pt_view_of(&a->value->shape);
    for (int each = 0; each < p->used.rank; each++)
        pt_view_narrow(&p->used, each, 0, a->index->shape.dims[each], 1);
    pt_view_read(sizeof *p->values, p->values, a->value->data, &p->used);
    memset(p->tallies, 0, (size_t)p->picks.rows * sizeof *p->tallies);
    for (int64_t pick = 0; pick < p->picks.count; pick++) {
        int64_t element = p->picks.index[pick];
        if (a->include_self && !p->tallies[element].count)
            count_in(a->reduce, &p->tallies[element], input[element], -1);
        count_in(a->reduce, &p->tallies[element], p->values[pick], pick);
    }
    return true;
}

static bool run_put(pt_call *call, const put_along_axis_args *a) {
    const double *input = a->input->data;
    double *result = a->result->data;
    placement p;
    if (!place_values(call, a, &p))
        return false;
    for (int64_t i = 0; i < p.picks.rows; i++)
        result[i] = p.tallies[i].count ? outcome(a->reduce, &p.tallies[i]) : input[i];
    return true;
}

static bool run_put_grad(pt_call *call, const put_along_axis_args *a) {
    const double *input = a->input->data, *result_grad = a->result_grad->data;
    placement p;
    if (!place_values(call, a, &p))
        return false;
    for (int64_t i = 0; a->input_grad && i < p.picks.rows; i++) {
        double own = !p.tallies[i].count ? 1 : a->include_self ? share(a->reduce, &p.tallies[i], input[i], -1) : 0;
        pt_doubles(a->input_grad)[i] = own * result_grad[i];
    }
    if (!a->value_grad)
        return true;
    for (int64_t pick = 0; pick < p.picks.count; pick++) {
        int64_t element = p.picks.index[pick];
        p.values[pick] = result_grad[element] * share(a->reduce, &p.tallies[element], p.values[pick], pick);
    }
    pt_tensor_zero(a->value_grad);
    pt_view_write(sizeof *p.values, a->value_grad->data, &p.used, p.values);
    return true;
}

static bool is_mask(const pt_tensor *index) {
    return index->dtype == PT_BOOL;
}

static bool infer_index_put(pt_call *call, const index_put_args *a) {
    int axes = 0;
    pt_output_shape(a->out, a->x->shape);
    PT_EACH(index, a->indices) {
        if (!is_mask(index) && !pt_dtype_is_integer(index->dtype))
            return pt_call_fail(call, "an index is %s, not integers or a mask", pt_dtype_name(index->dtype));
        int first = axes;
        axes += is_mask(index) ? index->shape.rank : 1;
        if (axes > a->x->shape.rank)
            return pt_call_fail(call, "there are too many indices for the shape %s", pt_shape_text(&a->x->shape).text);
        pt_shape covered = {.rank = axes - first};
        memcpy(covered.dims, a->x->shape.dims + first, (size_t)covered.rank * sizeof *covered.dims);
        if (is_mask(index) && !pt_expect_shape(call, index, covered))
            return false;
    }
    return true;
}

/* What one index selects among the axes that it covers, which count as one. */
typedef struct selector {
    pt_shape shape;
    int64_t *places;
} selector;

static bool read_selector(pt_call *call, const pt_tensor *index, selector *s) {
    int64_t count = pt_tensor_count(index);
    *s = (selector){index->shape, pt_call_workspace(call, count, sizeof(int64_t))};
    if (!s->places)
        return false;
    pt_convert(PT_INT64, s->places, index->dtype, index->data, count);
    if (!is_mask(index))
        return true;
    s->shape = PT_SHAPE(0);
    for (int64_t i = 0; i < count; i++)
        if (s->places[i])
            s->places[s->shape.dims[0]++] = i;
    return true;
}

/* The blocks of x that the indices name, and `value` broadcast to them. */
static bool pick_indexed(pt_call *call, const index_put_args *a, pt_picks *picks, pt_view *values) {
    const pt_shape *x = &a->x->shape;
    selector *selectors = PT_ARRAY(call->scratch, selector, a->indices.count);
    pt_shape picked = {0}, merged = {0};
    int axes = 0;
    for (size_t i = 0; i < a->indices.count; i++) {
        int first = axes;
        axes += is_mask(&a->indices.at[i]) ? a->indices.at[i].shape.rank : 1;
        if (!read_selector(call, &a->indices.at[i], &selectors[i]) ||
            !pt_shape_broadcast(&picked, &picked, &selectors[i].shape, call->error) ||
            !pt_shape_insert(&merged, merged.rank, pt_shape_span(x, first, axes), call->error))
            return false;
    }
    int64_t count = pt_shape_count(&picked);
    pt_tensor rows = {.shape = PT_SHAPE(count, merged.rank),
                      .data = pt_call_workspace(call, pt_dim_mul(count, merged.rank), sizeof(int64_t))};
    if (!rows.data)
        return false;
    for (int i = 0; i < merged.rank; i++) {
        pt_view from = pt_view_broadcast(&selectors[i].shape, &picked);
        int64_t position[PT_MAX_RANK] = {0};
        for (int64_t row = 0; row < count; row++, pt_next_position(position, &picked))
            ((int64_t *)rows.data)[row * merged.rank + i] = selectors[i].places[pt_view_element(&from, position)];
    }
    for (int axis = axes; axis < x->rank; axis++)
        if (!pt_shape_insert(&picked, picked.rank, x->dims[axis], call->error))
            return false;
    pt_shape value = pt_tensor_count(a->value) == 1 ? (pt_shape){0} : a->value->shape;
    if ((value.rank && !pt_expect_broadcast(call, a->value, picked)) ||
        !pt_pick_coordinates(call, picks, &merged, &rows))
        return false;
    picks->inner = pt_shape_span(x, axes, x->rank);
    *values = pt_view_broadcast(&value, &picked);
    return true;
}

static bool run_index_put(pt_call *call, const index_put_args *a) {
    size_t size = pt_dtype_size(call->dtype);
    pt_picks picks;
    pt_view view;
    void *values = pick_indexed(call, a, &picks, &view) ? pt_call_workspace(call, pt_view_count(&view), size) : NULL;
    if (!values)
        return false;
    pt_view_read(size, values, a->value->data, &view);
    memcpy(a->out->data, a->x->data, pt_tensor_bytes(a->x));
    if (a->accumulate)
        pt_scatter_add(call->dtype, a->out->data, &picks, values);
    else
        pt_scatter(size, a->out->data, &picks, values);
    return true;
}

/* As in Paddle, a value that a later one overwrites gets a gradient too. */
static bool run_index_put_grad(pt_call *call, const index_put_args *a) {
    pt_picks picks;
    pt_view view;
    double *picked =
        pick_indexed(call, a, &picks, &view) ? pt_call_workspace(call, pt_view_count(&view), sizeof *picked) : NULL;
    if (!picked)
        return false;
    if (a->value_grad) {
        pt_gather(sizeof *picked, picked, a->out_grad->data, &picks);
        pt_tensor_zero(a->value_grad);
        pt_view_add(a->value_grad->data, &view, picked);
    }
    if (a->x_grad)
        memcpy(a->x_grad->data, a->out_grad->data, pt_tensor_bytes(a->x_grad));
    if (a->x_grad && !a->accumulate)
        pt_scatter(sizeof *picked, a->x_grad->data, &picks,
                   memset(picked, 0, (size_t)pt_view_count(&view) * sizeof *picked));
    return true;
}
