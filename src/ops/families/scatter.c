#include "ops/scatter.gen.h"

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
