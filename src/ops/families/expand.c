#include "ops/expand.gen.h"

#include "base/vec.h"
#include "ops/moves.h"

static bool expanded_shape(pt_call *call, const repeating_args *a, pt_shape *shape) {
    const pt_shape *x = &a->x->shape;
    const pt_tensor *model = a->out_grad ? a->out_grad : a->y;
    if (model)
        *shape = model->shape;
    else if (!pt_shape_from(shape, a->shape, call->error))
        return false;
    bool fits = shape->rank >= x->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        int own = axis - (shape->rank - x->rank);
        int64_t *size = &shape->dims[axis];
        if (own < 0)
            fits = model || *size != PT_UNKNOWN;
        else if (*size == PT_UNKNOWN)
            *size = model && x->dims[own] == 1 ? PT_UNKNOWN : x->dims[own];
        else
            fits = x->dims[own] == 1 || pt_dims_agree(x->dims[own], *size);
    }
    return fits || pt_call_fail(call, "%s cannot be expanded to %s", pt_shape_text(x).text, pt_shape_text(shape).text);
}

static pt_selection *select_expand(pt_call *call, const repeating_args *a) {
    pt_selection *selection = PT_NEW(call->scratch, pt_selection);
    if (!expanded_shape(call, a, &selection->shape))
        return NULL;
    selection->view = pt_view_broadcast(&a->x->shape, &selection->shape);
    return selection;
}

static bool infer_expand(pt_call *call, const repeating_args *a) {
    return pt_infer_selection(a->out, select_expand(call, a));
}

static bool run_expand(pt_call *call, const repeating_args *a) {
    return pt_run_selection_or_grad(call, select_expand(call, a));
}

/* Puts an axis that does not move before each of the input's. */
static pt_selection *select_tile(pt_call *call, const repeating_args *a) {
    pt_shape times, x = a->x->shape;
    if (!pt_shape_from(&times, a->repeat_times, call->error))
        return NULL;
    if (call->running && !pt_shape_is_known(&times)) {
        (void)pt_call_fail(call, "the number of repeats is negative");
        return NULL;
    }
    while (x.rank != times.rank)
        if (!pt_shape_insert(x.rank < times.rank ? &x : &times, 0, 1, call->error))
            return NULL;
    pt_selection *selection = pt_select_all(call, &x);
    pt_view whole = selection->view;
    selection->view.rank = 0;
    for (int axis = 0; axis < x.rank; axis++) {
        selection->view.axes[selection->view.rank++] = (struct pt_view_axis){times.dims[axis], 0};
        selection->view.axes[selection->view.rank++] = whole.axes[axis];
        selection->shape.dims[axis] = pt_dim_mul(times.dims[axis], x.dims[axis]);
    }
    return selection;
}

static bool infer_tile(pt_call *call, const repeating_args *a) {
    return pt_infer_selection(a->out, select_tile(call, a));
}

static bool run_tile(pt_call *call, const repeating_args *a) {
    return pt_run_selection_or_grad(call, select_tile(call, a));
}

static bool infer_repeat_interleave(pt_call *call, const repeating_args *a) {
    pt_shape shape = a->x->shape;
    int axis;
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK) || !pt_axis(&axis, a->dim, shape.rank, call->error) ||
        !pt_expect_count(call, a->repeats_tensor, shape.dims[axis]))
        return false;
    shape.dims[axis] = a->repeats_tensor ? PT_UNKNOWN : pt_dim_mul(shape.dims[axis], a->repeats);
    pt_output_shape(a->out, shape);
    return true;
}

static int64_t repeats_of(const repeating_args *a, int64_t position) {
    return a->repeats_tensor ? ((const int64_t *)a->repeats_tensor->data)[position] : a->repeats;
}

static bool run_repeat_interleave(pt_call *call, const repeating_args *a) {
    pt_shape shape = a->x->shape;
    int axis = (int)(a->dim + shape.rank) % shape.rank;
    int64_t count = 0;
    for (int64_t row = 0; row < shape.dims[axis]; row++)
        count = pt_dim_add(count, repeats_of(a, row));
    if (count == PT_UNKNOWN)
        return pt_call_fail(call, "a number of repeats is negative");
    pt_picks picks;
    if (!pt_picks_init(call, &picks, &shape, axis, axis + 1, count))
        return false;
    for (int64_t row = 0, pick = 0; row < picks.rows; row++)
        for (int64_t left = repeats_of(a, row); left > 0; left--)
            picks.index[pick++] = row;
    shape.dims[axis] = count;
    return (!a->out || pt_call_allocate(call, a->out, shape)) && pt_run_picks(call, &picks);
}

/* The shape under which input `index` broadcasts. */
static pt_shape placed_shape(const spreading_args *a, size_t index) {
    if (!a->is_grid)
        return a->x.at[index].shape;
    pt_shape shape = {.rank = (int)a->x.count};
    for (size_t axis = 0; axis < a->x.count; axis++)
        shape.dims[axis] = axis == index ? pt_tensor_count(&a->x.at[index]) : 1;
    return shape;
}

static bool spread_shape(pt_call *call, const spreading_args *a, pt_shape *shape) {
    if (a->is_grid && a->x.count > PT_MAX_RANK)
        return pt_call_fail(call, "a grid of %zu axes has too many", a->x.count);
    *shape = (pt_shape){0};
    for (size_t i = 0; i < a->x.count; i++) {
        pt_shape placed = placed_shape(a, i);
        if ((a->is_grid && !pt_expect_rank(call, &a->x.at[i], 0, 1)) ||
            !pt_shape_broadcast(shape, shape, &placed, call->error))
            return false;
    }
    return true;
}

static bool infer_spreading(pt_call *call, const spreading_args *a) {
    pt_shape shape;
    size_t results = a->out_grad.count ? a->out_grad.count : a->out.count;
    if (results != a->x.count || a->x_grad.count > results)
        return pt_call_fail(call, "there are %zu inputs but %zu outputs", a->x.count, results);
    if (!spread_shape(call, a, &shape))
        return false;
    PT_EACH(out, a->out)
        out->shape = shape;
    return true;
}

static bool run_spreading(pt_call *call, const spreading_args *a) {
    pt_shape shape;
    if (!spread_shape(call, a, &shape))
        return false;
    for (size_t i = 0; i < a->x.count; i++) {
        pt_shape placed = placed_shape(a, i);
        pt_view view = pt_view_broadcast(&placed, &shape);
        if (i < a->out.count && a->out.at[i].data)
            pt_view_read(pt_dtype_size(a->x.at[i].dtype), a->out.at[i].data, a->x.at[i].data, &view);
        if (i >= a->x_grad.count || !a->x_grad.at[i].data)
            continue;
        pt_tensor_zero(&a->x_grad.at[i]);
        if (!a->out_grad.at[i].data)
            continue;
        if (!pt_expect_shape(call, &a->out_grad.at[i], shape))
            return false;
        pt_view_add(a->x_grad.at[i].data, &view, a->out_grad.at[i].data);
    }
    return true;
}
