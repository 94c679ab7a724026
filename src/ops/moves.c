#include "ops/moves.h"

#include "base/vec.h"
#include "kernels/convert.h"

pt_selection *pt_select_all(pt_call *call, const pt_shape *shape) {
    pt_selection *selection = PT_NEW(call->scratch, pt_selection);
    *selection = (pt_selection){pt_view_of(shape), *shape};
    return selection;
}

void pt_select_range(pt_selection *selection, int axis, int64_t first, int64_t count, int64_t step) {
    pt_view_narrow(&selection->view, axis, first, count, step);
    selection->shape.dims[axis] = count;
}

pt_selection *pt_select_diagonal(pt_call *call, const pt_shape *shape, int64_t offset, pt_ints named) {
    int axes[PT_MAX_RANK] = {0};
    if (!pt_distinct_axes(call, axes, named, shape->rank))
        return NULL;
    offset = PT_MAX(-PT_MAX_ELEMENTS, PT_MIN(offset, PT_MAX_ELEMENTS)); /* so that sums with sizes cannot overflow */
    pt_view whole = pt_view_of(shape);
    struct pt_view_axis down = whole.axes[axes[0]], across = whole.axes[axes[1]];
    int64_t top = PT_MAX(-offset, 0), left = PT_MAX(offset, 0);
    int64_t length = PT_MAX(0, PT_MIN(down.size - top, across.size - left));

    pt_selection *selection = PT_NEW(call->scratch, pt_selection);
    pt_view *view = &selection->view;
    view->offset = length ? top * down.stride + left * across.stride : 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != axes[0] && axis != axes[1])
            view->axes[view->rank++] = whole.axes[axis];
    view->axes[view->rank++] =
        (struct pt_view_axis){down.size < 0 || across.size < 0 ? PT_UNKNOWN : length, down.stride + across.stride};
    for (int axis = 0; axis < view->rank; axis++)
        selection->shape.dims[selection->shape.rank++] = view->axes[axis].size;
    return selection;
}

bool pt_infer_selection(pt_tensor *output, const pt_selection *selection) {
    if (selection)
        pt_output_shape(output, selection->shape);
    return selection;
}

/* The operand that is moved: the first compute one or, in a gradient op, the first gradient. */
static pt_tensor *moved(const pt_call *call, pt_operands operands) {
    PT_EACH(operand, operands)
        if (operand->slot &&
            (call->def->forward ? operand->slot->flags & PT_SLOT_GRADIENT : operand->slot->role == PT_SLOT_COMPUTE))
            return operand->value;
    return NULL;
}

bool pt_run_selection(pt_call *call, const pt_selection *selection) {
    if (!selection)
        return false;
    const pt_tensor *in = moved(call, call->inputs), *out = moved(call, call->outputs);
    if (out)
        pt_view_read(pt_dtype_size(in->dtype), out->data, in->data, &selection->view);
    return true;
}

bool pt_run_selection_or_grad(pt_call *call, const pt_selection *selection) {
    if (!selection || !call->def->forward)
        return pt_run_selection(call, selection);
    pt_tensor *out_grad = moved(call, call->inputs), *in_grad = moved(call, call->outputs);
    if (!pt_expect_count(call, out_grad, pt_view_count(&selection->view)))
        return false;
    pt_tensor_zero(in_grad);
    if (in_grad && pt_view_repeats(&selection->view))
        pt_view_add(in_grad->data, &selection->view, out_grad->data);
    else if (in_grad)
        pt_view_write(pt_dtype_size(in_grad->dtype), in_grad->data, &selection->view, out_grad->data);
    return true;
}

bool pt_picks_init(pt_call *call, pt_picks *picks, const pt_shape *shape, int first, int end, int64_t count) {
    *picks = (pt_picks){.outer = pt_shape_span(shape, 0, first),
                        .rows = pt_shape_span(shape, first, end),
                        .count = count,
                        .inner = pt_shape_span(shape, end, shape->rank),
                        .index = pt_call_workspace(call, count, sizeof(int64_t))};
    return picks->index;
}

/* Turns an index in [-size, size) into one in [0, size). */
static bool check_index(pt_call *call, int64_t *result, int64_t index, int64_t size) {
    if (index < -size || index >= size)
        return pt_call_fail(call, "the index %lld is outside an axis of size %lld", (long long)index, (long long)size);
    *result = index < 0 ? index + size : index;
    return true;
}

bool pt_pick_rows(pt_call *call, pt_picks *picks, const pt_shape *shape, int axis, const pt_tensor *index) {
    const int64_t *at = index->data;
    if (!pt_picks_init(call, picks, shape, axis, axis + 1, pt_tensor_count(index)))
        return false;
    for (int64_t i = 0; i < picks->count; i++)
        if (!check_index(call, &picks->index[i], at[i], picks->rows))
            return false;
    return true;
}

bool pt_coordinates_shape(pt_call *call, pt_shape *picked, const pt_shape *shape, const pt_tensor *index) {
    if (!pt_expect_rank(call, index, 1, PT_MAX_RANK))
        return false;
    *picked = index->shape;
    int64_t depth = picked->dims[--picked->rank];
    if (depth > shape->rank)
        return pt_call_fail(call, "%lld coordinates are too many for %s", (long long)depth, pt_shape_text(shape).text);
    if (depth == PT_UNKNOWN)
        picked->rank = PT_UNKNOWN;
    for (int64_t axis = depth; axis >= 0 && axis < shape->rank; axis++)
        if (!pt_shape_insert(picked, picked->rank, shape->dims[axis], call->error))
            return false;
    return true;
}

bool pt_pick_coordinates(pt_call *call, pt_picks *picks, const pt_shape *shape, const pt_tensor *index) {
    const int64_t *at = index->data;
    int last = index->shape.rank - 1, depth = (int)index->shape.dims[last];
    if (!pt_picks_init(call, picks, shape, 0, depth, pt_shape_span(&index->shape, 0, last)))
        return false;
    for (int64_t i = 0; i < picks->count; i++) {
        picks->index[i] = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t place;
            if (!check_index(call, &place, *at++, shape->dims[axis]))
                return false;
            picks->index[i] = picks->index[i] * shape->dims[axis] + place;
        }
    }
    return true;
}

bool pt_pick_along_axis(pt_call *call, pt_picks *picks, const pt_shape *shape, int axis, const pt_tensor *index) {
    const int64_t *at = index->data;
    bool fits = index->shape.rank == shape->rank;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = i == axis || index->shape.dims[i] <= shape->dims[i];
    if (!fits)
        return pt_call_fail(call, "indices of shape %s do not fit within %s", pt_shape_text(&index->shape).text,
                            pt_shape_text(shape).text);
    if (!pt_picks_init(call, picks, shape, 0, shape->rank, pt_tensor_count(index)))
        return false;
    int64_t position[PT_MAX_RANK] = {0};
    for (int64_t i = 0; i < picks->count; i++, pt_next_position(position, &index->shape)) {
        int64_t place, element = 0;
        if (!check_index(call, &place, at[i], shape->rank ? shape->dims[axis] : 1))
            return false;
        for (int each = 0; each < shape->rank; each++)
            element = element * shape->dims[each] + (each == axis ? place : position[each]);
        picks->index[i] = element;
    }
    return true;
}

static bool has_gaps(const pt_picks *picks) {
    for (int64_t i = 0; i < picks->count; i++)
        if (picks->index[i] == PT_NO_ROW)
            return true;
    return false;
}

bool pt_run_picks(pt_call *call, const pt_picks *picks) {
    pt_tensor *in = moved(call, call->inputs), *out = moved(call, call->outputs);
    if (!out)
        return true;
    if (!call->def->forward) {
        if (has_gaps(picks))
            pt_tensor_zero(out);
        pt_gather(pt_dtype_size(in->dtype), out->data, in->data, picks);
        return true;
    }
    if (!pt_expect_count(call, in, pt_dim_mul(pt_dim_mul(picks->outer, picks->count), picks->inner)))
        return false;
    pt_tensor_zero(out);
    pt_scatter_add(out->dtype, out->data, picks, in->data);
    return true;
}

bool pt_expect_index_list(pt_call *call, const pt_tensor *index) {
    return index->shape.rank < 2 || pt_expect_shape(call, index, PT_SHAPE(PT_UNKNOWN, 1));
}

bool pt_distinct_axes(pt_call *call, int result[PT_MAX_RANK], pt_ints axes, int rank) {
    bool seen[PT_MAX_RANK] = {0};
    for (size_t i = 0; i < axes.count; i++) {
        int axis;
        if (!pt_axis(&axis, axes.at[i], rank, call->error))
            return false;
        if (seen[axis])
            return pt_call_fail(call, "axis %d is named twice", axis);
        seen[axis] = true;
        result[i] = axis;
    }
    return true;
}

bool pt_infer_batch_like(pt_call *call, pt_tensor *output, pt_ints dims, int64_t output_axis, const pt_tensor *input,
                         int64_t input_axis) {
    if (!pt_shape_from(&output->shape, dims, call->error))
        return false;
    if (input_axis < 0 || input_axis >= input->shape.rank || output_axis < 0 || output_axis >= output->shape.rank)
        return pt_call_fail(call, "axis %lld of %s cannot give axis %lld of %s", (long long)input_axis,
                            pt_shape_text(&input->shape).text, (long long)output_axis,
                            pt_shape_text(&output->shape).text);
    output->shape.dims[output_axis] = input->shape.dims[input_axis];
    return true;
}

void pt_next_position(int64_t position[PT_MAX_RANK], const pt_shape *shape) {
    for (int axis = shape->rank; axis-- > 0 && ++position[axis] == shape->dims[axis];)
        position[axis] = 0;
}

void pt_fill_tensor(pt_tensor *tensor, double value) {
    double element[2] = {0}; /* room for any type */
    if (pt_dtype_is_number(tensor->dtype))
        pt_convert(tensor->dtype, element, PT_FP64, &value, 1);
    pt_view everywhere = {.rank = 1, .axes = {{pt_tensor_count(tensor), 0}}};
    pt_view_read(pt_dtype_size(tensor->dtype), tensor->data, element, &everywhere);
}
