#include "ops/slice.gen.h"

#include "base/vec.h"
#include "kernels/convert.h"
#include "ops/array.h"
#include "ops/moves.h"

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return PT_MAX(least, PT_MIN(value, most));
}

static void select_steps(pt_selection *selection, int axis, int64_t start, int64_t end, int64_t step) {
    int64_t size = selection->shape.dims[axis], direction = step < 0 ? -1 : 1;
    int64_t lowest_end = step < 0 ? -1 : 0; /* going down, -1 is the place before the first element */
    start = PT_MIN(PT_MAX(start < 0 ? start + size : start, 0), size + lowest_end);
    end = clamp(end < lowest_end ? end + size : end, lowest_end, size);
    int64_t length = (end - start) * direction;
    int64_t stride = PT_MAX(clamp(step, -PT_MAX_ELEMENTS, PT_MAX_ELEMENTS) * direction, 1);
    pt_select_range(selection, axis, start, length > 0 ? (length - 1) / stride + 1 : 0, stride * direction);
}

static bool mark_decreased(pt_call *call, const slicing_args *a, int rank, bool decreased[PT_MAX_RANK]) {
    int axes[PT_MAX_RANK];
    if (!pt_distinct_axes(call, axes, a->decrease_axis, rank))
        return false;
    for (size_t i = 0; i < a->decrease_axis.count; i++)
        decreased[axes[i]] = true;
    return true;
}

/* Narrows the selection to the slice, and leaves its rank alone. */
static bool narrow(pt_call *call, const slicing_args *a, pt_selection *selection, bool decreased[PT_MAX_RANK]) {
    int axes[PT_MAX_RANK], rank = selection->shape.rank;
    size_t count = a->axes.count;
    if (a->starts.count != count || a->ends.count != count || (a->steps.count && a->steps.count != count))
        return pt_call_fail(call, "there are %zu axes, but %zu starts, %zu ends and %zu steps", count, a->starts.count,
                            a->ends.count, a->steps.count);
    if (count && rank == 0)
        return pt_call_fail(call, "a scalar has no axis to slice");
    if (!pt_distinct_axes(call, axes, a->axes, rank) || !mark_decreased(call, a, rank, decreased))
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t start = a->starts.at[i], end = a->ends.at[i], step = a->steps.count ? a->steps.at[i] : 1;
        if (step == 0)
            return pt_call_fail(call, "the step along axis %d is 0", axes[i]);
        if (decreased[axes[i]] && start == -1 && end == 0 &&
            step > 0) /* x[i] is x[i : i + 1], even if i turns out to be -1 */
            end = INT64_MAX;
        if (selection->shape.dims[axes[i]] != PT_UNKNOWN)
            select_steps(selection, axes[i], start, end, step);
    }
    return true;
}

static pt_selection *select_slice(pt_call *call, const slicing_args *a, const pt_shape *whole) {
    pt_selection *selection = pt_select_all(call, whole);
    bool decreased[PT_MAX_RANK] = {0};
    if (!narrow(call, a, selection, decreased))
        return NULL;
    for (int axis = selection->shape.rank; axis-- > 0;) {
        if (!decreased[axis])
            continue;
        if (!pt_dims_agree(selection->shape.dims[axis], 1)) {
            (void)pt_call_fail(call, "axis %d of %s is to be removed, but the slice leaves it %lld elements", axis,
                               pt_shape_text(whole).text, (long long)selection->shape.dims[axis]);
            return NULL;
        }
        pt_shape_remove(&selection->shape, axis);
    }
    return selection;
}

static bool infer_slice(pt_call *call, const slicing_args *a) {
    return a->input->kind == PT_VALUE_LIST || pt_infer_selection(a->out, select_slice(call, a, &a->input->shape));
}

/* Gives an array of the chosen items or, if the axis is removed, the one item. */
static bool slice_array(pt_call *call, const slicing_args *a) {
    if (!pt_tensor_is_array(a->input))
        return pt_call_fail(call, "Input is neither a tensor nor an array");
    const pt_selection *chosen = select_slice(call, a, &PT_SHAPE((int64_t)pt_array_count(a->input)));
    if (!chosen)
        return false;
    if (chosen->shape.rank == 0) {
        pt_tensor_share(a->out, pt_array_item(a->input, (size_t)chosen->view.offset));
        return a->out->data || pt_call_fail(call, "item %lld of the array is unset", (long long)chosen->view.offset);
    }
    *a->out = (pt_tensor){.kind = PT_VALUE_LIST, .dtype = a->input->dtype};
    for (int64_t i = 0; i < chosen->shape.dims[0]; i++)
        if (!pt_array_put(call, a->out, (size_t)i, pt_array_item(a->input, (size_t)pt_view_element(&chosen->view, &i))))
            return false;
    return true;
}

static bool run_slice(pt_call *call, const slicing_args *a) {
    if (a->input->kind == PT_VALUE_LIST)
        return slice_array(call, a);
    return (!a->out || pt_call_allocate(call, a->out, a->out->shape)) &&
           pt_run_selection_or_grad(call, select_slice(call, a, &a->input->shape));
}

/* The slice's shape as the user indexed it: without the decreased axes, and with one of size 1 for each None. */
static bool indexed_shape(pt_call *call, const slicing_args *a, pt_shape *shape, const bool *decreased) {
    for (int axis = shape->rank, end = shape->rank; axis >= 0; axis--) {
        if (axis < end && decreased[axis] && pt_dims_agree(shape->dims[axis], 1))
            pt_shape_remove(shape, axis);
        PT_EACH(none, a->none_axes)
            if (clamp(*none, 0, end) == axis && !pt_shape_insert(shape, axis, 1, call->error))
                return false;
    }
    return true;
}

/* Where set_value writes within a tensor of shape `whole`, and what it reads there from its value. */
typedef struct assignment {
    pt_view place, value;
} assignment;

static bool plan_assignment(pt_call *call, const slicing_args *a, const pt_shape *whole, pt_shape value,
                            assignment *plan) {
    pt_selection *selection = pt_select_all(call, whole);
    bool decreased[PT_MAX_RANK] = {0};
    if (!narrow(call, a, selection, decreased) || !indexed_shape(call, a, &selection->shape, decreased))
        return false;
    const pt_shape *place = &selection->shape;
    while (value.rank > place->rank && pt_dims_agree(value.dims[0], 1))
        pt_shape_remove(&value, 0);
    bool fits = value.rank <= place->rank;
    for (int back = 1; fits && back <= value.rank; back++)
        fits = value.dims[value.rank - back] == 1 ||
               pt_dims_agree(value.dims[value.rank - back], place->dims[place->rank - back]);
    if (!fits && pt_shape_count(place) != 0)
        return pt_call_fail(call, "a value of shape %s cannot fill a slice of shape %s", pt_shape_text(&value).text,
                            pt_shape_text(place).text);
    *plan = (assignment){selection->view, pt_view_broadcast(fits ? &value : place, place)};
    return true;
}

/* As doubles, scalars above 2^53 would lose digits. */
static pt_tensor whole_scalars(pt_call *call, const pt_attr *scalars) {
    int64_t *items = PT_ARRAY(call->scratch, int64_t, scalars->count);
    for (size_t i = 0; i < scalars->count; i++)
        items[i] = pt_attr_integer(scalars, i);
    return (pt_tensor){.dtype = PT_INT64, .shape = PT_SHAPE(scalars->count), .data = items};
}

/* set_value's value: its tensor, or else the one list of constants that is filled. */
static pt_tensor assigned_value(pt_call *call, const slicing_args *a) {
    if (a->value_tensor)
        return *a->value_tensor;
    const pt_attr *scalars = pt_op_attr(call->op, "values");
    if (a->input->dtype == PT_INT64 && scalars && scalars->count && pt_attr_is_numeric(scalars))
        return whole_scalars(call, scalars);
    const pt_floats reals[] = {a->values, a->fp32_values, a->fp64_values, a->fp16_values};
    const pt_ints integers[] = {a->int32_values, a->int64_values, a->bool_values};
    for (size_t i = 0; i < PT_COUNT(reals); i++)
        if (reals[i].count)
            return (pt_tensor){.dtype = PT_FP64, .shape = PT_SHAPE(reals[i].count), .data = (void *)reals[i].at};
    for (size_t i = 0; i < PT_COUNT(integers); i++)
        if (integers[i].count)
            return (pt_tensor){.dtype = PT_INT64, .shape = PT_SHAPE(integers[i].count), .data = (void *)integers[i].at};
    return (pt_tensor){.dtype = PT_FP64, .shape = PT_SHAPE(0)};
}

static bool plan_set_value(pt_call *call, const slicing_args *a, pt_tensor *value, assignment *plan) {
    *value = assigned_value(call, a);
    if (!a->value_tensor) {
        int64_t count = pt_tensor_count(value);
        if (!pt_shape_from(&value->shape, a->shape, call->error))
            return false;
        if (pt_tensor_count(value) != count)
            return pt_call_fail(call, "%lld values do not make the shape %s", (long long)count,
                                pt_shape_text(&value->shape).text);
    }
    return plan_assignment(call, a, &a->input->shape, value->shape, plan);
}

static bool infer_set_value(pt_call *call, const slicing_args *a) {
    pt_tensor value;
    assignment plan;
    pt_output_shape(a->out, a->input->shape);
    return plan_set_value(call, a, &value, &plan);
}

static bool run_set_value(pt_call *call, const slicing_args *a) {
    pt_tensor value;
    assignment plan;
    if (!plan_set_value(call, a, &value, &plan))
        return false;
    if (value.dtype != a->out->dtype && !pt_dtype_is_real(a->out->dtype))
        return pt_call_fail(call, "constants of type %s are not supported", pt_dtype_name(a->out->dtype));
    size_t size = pt_dtype_size(a->out->dtype);
    void *converted = pt_call_workspace(call, pt_tensor_count(&value), size);
    void *broadcast = converted ? pt_call_workspace(call, pt_view_count(&plan.value), size) : NULL;
    if (!broadcast)
        return false;
    pt_convert(a->out->dtype, converted, value.dtype, value.data, pt_tensor_count(&value));
    pt_view_read(size, broadcast, converted, &plan.value);
    memcpy(a->out->data, a->input->data, pt_tensor_bytes(a->out));
    pt_view_write(size, a->out->data, &plan.place, broadcast);
    return true;
}

static bool infer_set_value_grad(pt_call *call, const slicing_args *a) {
    if (a->value_tensor_grad && !a->value_tensor)
        return pt_call_fail(call, "there is a ValueTensor@GRAD but no ValueTensor");
    pt_output_shape(a->input_grad, a->out_grad->shape);
    return true;
}

static bool run_set_value_grad(pt_call *call, const slicing_args *a) {
    assignment plan;
    if (!plan_assignment(call, a, &a->out_grad->shape, a->value_tensor ? a->value_tensor->shape : PT_SHAPE(1), &plan))
        return false;
    int64_t count = pt_view_count(&plan.place);
    double *slice = pt_call_workspace(call, count, sizeof *slice);
    if (!slice)
        return false;
    if (a->value_tensor_grad) {
        pt_view_read(sizeof *slice, slice, a->out_grad->data, &plan.place);
        pt_tensor_zero(a->value_tensor_grad);
        pt_view_add(a->value_tensor_grad->data, &plan.value, slice);
    }
    if (a->input_grad) {
        memcpy(a->input_grad->data, a->out_grad->data, pt_tensor_bytes(a->input_grad));
        pt_view_write(sizeof *slice, a->input_grad->data, &plan.place, memset(slice, 0, (size_t)count * sizeof *slice));
    }
    return true;
}

static bool crop_box(pt_call *call, const slicing_args *a, pt_selection *selection) {
    const pt_shape *whole = &a->input->shape;
    const pt_tensor *model = a->out_grad ? a->out_grad : a->y;
    pt_shape box = model ? model->shape : *whole;
    if (!model && a->shape.count && !pt_shape_from(&box, a->shape, call->error))
        return false;
    if (box.rank != whole->rank || (a->offsets.count && a->offsets.count != (size_t)whole->rank))
        return pt_call_fail(call, "the input has rank %d, but there are %d sizes and %zu offsets", whole->rank,
                            box.rank, a->offsets.count);
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t offset = a->offsets.count ? a->offsets.at[axis] : 0, size = whole->dims[axis];
        if (offset < 0 || (size != PT_UNKNOWN && PT_MAX(box.dims[axis], 0) > size - offset))
            return pt_call_fail(call, "the box %s at offset %lld leaves axis %d of %s", pt_shape_text(&box).text,
                                (long long)offset, axis, pt_shape_text(whole).text);
        bool to_end = !model && box.dims[axis] == PT_UNKNOWN && size != PT_UNKNOWN;
        pt_select_range(selection, axis, offset, to_end ? size - offset : box.dims[axis], 1);
    }
    return true;
}

static pt_selection *select_crop(pt_call *call, const slicing_args *a) {
    pt_selection *selection = pt_select_all(call, &a->input->shape);
    return crop_box(call, a, selection) ? selection : NULL;
}

static bool infer_crop(pt_call *call, const slicing_args *a) {
    return pt_infer_selection(a->out, select_crop(call, a));
}

static bool run_crop(pt_call *call, const slicing_args *a) {
    return pt_run_selection_or_grad(call, select_crop(call, a));
}
