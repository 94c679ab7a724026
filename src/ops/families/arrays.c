#include "ops/arrays.gen.h"

#include "ops/array.h"
#include "ops/host.h"

#include <inttypes.h>

static bool read_position(pt_call *call, const pt_tensor *position, size_t *index) {
    int64_t value = *(const int64_t *)position->data;
    *index = (size_t)value;
    return value >= 0 || pt_call_fail(call, "the position %" PRId64 " is negative", value);
}

static bool expect_array(pt_call *call, const pt_tensor *value) {
    return value->kind != PT_VALUE_TENSOR || pt_call_fail(call, "input X is a tensor, not an array");
}

static bool infer_write(pt_call *call, const write_to_array_args *a) {
    return pt_expect_count(call, a->i, 1);
}

/* The array is taken from its variable, so that it is not shared and need not be copied. */
static bool run_write(pt_call *call, const write_to_array_args *a) {
    size_t index;
    if (!read_position(call, a->i, &index))
        return false;
    pt_tensor *held = &call->host->values[call->outputs.at[0].var->id];
    *a->out = *held;
    *held = (pt_tensor){0};
    return pt_array_put(call, a->out, index, a->x);
}

static bool infer_read(pt_call *call, const read_from_array_args *a) {
    return expect_array(call, a->x) && pt_expect_count(call, a->i, 1);
}

static bool run_read(pt_call *call, const read_from_array_args *a) {
    size_t index;
    if (!read_position(call, a->i, &index))
        return false;
    const pt_tensor *item = pt_array_item(a->x, index);
    if (item->kind == PT_VALUE_TENSOR)
        pt_tensor_share(a->out, item);
    else if (!a->like)
        return pt_call_fail(call, "there is no item %zu in an array of %zu", index, pt_array_count(a->x));
    else if (!pt_value_zeros(call, a->out, a->like))
        return false;
    call->outputs.at[0].dtype = a->out->dtype;
    return true;
}

/* Paddle cannot read a missing item, so zeros are added in first. They also replace the item afterwards, since an
 * earlier value at that position did not get past this op. */
static bool write_back(pt_gradient *gradient, const write_to_array_args *a) {
    pt_builder *builder = gradient->builder;
    pt_var *x = pt_op_input(gradient->op, "X"), *position = pt_op_input(gradient->op, "I");
    pt_var *array = pt_array_grad(gradient, "Out"), *x_grad = pt_input_grad(gradient, "X", 0);
    pt_var *zeros = PT_BUILD(builder, fill_any_like, PT_IN("X", x), PT_INT("dtype", x->dtype));
    if (x_grad) {
        pt_var *terms[] = {array, pt_var_new(builder->block, "zero_item", array->dtype, array)};
        terms[1]->kind = array->kind;
        PT_BUILD(builder, write_to_array, PT_IN("X", zeros), PT_IN("I", position), PT_OUT("Out", terms[1]));
        PT_BUILD(builder, sum, PT_INS("X", terms, 2), PT_OUT("Out", array));
        PT_BUILD(builder, read_from_array, PT_IN("X", array), PT_IN("I", position), PT_OUT("Out", x_grad));
    }
    PT_BUILD(builder, write_to_array, PT_IN("X", zeros), PT_IN("I", position), PT_OUT("Out", array));
    return !builder->failed;
}

static bool read_back(pt_gradient *gradient, const read_from_array_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        PT_BUILD(gradient->builder, write_to_array, PT_IN("X", pt_output_grad(gradient, "Out", 0)),
                 PT_IN("I", pt_op_input(gradient->op, "I")), PT_OUT("Out", x_grad));
    return !gradient->builder->failed;
}

/* Paddle gives a scalar since 2.5, and one element before that. */
static bool infer_length(pt_call *call, const lod_array_length_args *a) {
    a->out->shape = pt_op_output(call->op, "Out")->dims.count ? PT_SHAPE(1) : (pt_shape){0};
    return expect_array(call, a->x);
}

static bool run_length(pt_call *call, const lod_array_length_args *a) {
    *(int64_t *)a->out->data = (int64_t)pt_array_count(a->x);
    return true;
}

static bool run_create(pt_call *call, const create_array_args *a) {
    a->out->kind = PT_VALUE_LIST;
    return true;
}

static bool joins_with(const pt_tensor *first, const pt_tensor *item, int free_axis) {
    bool fits = item->kind == PT_VALUE_TENSOR && item->dtype == first->dtype && item->shape.rank == first->shape.rank;
    for (int axis = 0; fits && axis < item->shape.rank; axis++)
        fits = axis == free_axis || item->shape.dims[axis] == first->shape.dims[axis];
    return fits;
}

static bool join_axis(pt_call *call, const tensor_array_to_tensor_args *a, int *axis) {
    int rank = pt_array_item(a->x, 0)->shape.rank + a->use_stack;
    return rank ? pt_axis(axis, a->axis, rank, call->error) : pt_call_fail(call, "scalars cannot be concatenated");
}

static bool infer_join(pt_call *call, const tensor_array_to_tensor_args *a) {
    if (!call->running)
        return expect_array(call, a->x);
    const pt_tensor *first = pt_array_item(a->x, 0);
    int axis;
    if (!pt_array_count(a->x))
        return pt_call_fail(call, "input X is not an array with items");
    if (!join_axis(call, a, &axis))
        return false;
    pt_shape shape = first->shape;
    if (a->use_stack && !pt_shape_insert(&shape, axis, 0, call->error))
        return false;
    shape.dims[axis] = 0;
    for (size_t i = 0; i < pt_array_count(a->x); i++) {
        const pt_tensor *item = pt_array_item(a->x, i);
        if (!joins_with(first, item, a->use_stack ? -1 : axis))
            return pt_call_fail(call, "item %zu is unset, or does not fit item 0", i);
        shape.dims[axis] = pt_dim_add(shape.dims[axis], a->use_stack ? 1 : item->shape.dims[axis]);
    }
    a->out->shape = shape;
    return true;
}

/* Copies between an item and its place in the whole, which starts `*offset` bytes into each row. */
static void copy_item(const pt_tensor *whole, const pt_tensor *item, int axis, size_t *offset, bool into_whole) {
    size_t rows = (size_t)pt_shape_span(&whole->shape, 0, axis);
    size_t width = rows ? pt_tensor_bytes(item) / rows : 0, stride = rows ? pt_tensor_bytes(whole) / rows : 0;
    for (size_t row = 0; width && row < rows; row++) {
        char *part = (char *)item->data + row * width, *place = (char *)whole->data + row * stride + *offset;
        memcpy(into_whole ? place : part, into_whole ? part : place, width);
    }
    *offset += width;
}

static bool run_join(pt_call *call, const tensor_array_to_tensor_args *a) {
    size_t count = pt_array_count(a->x), offset = 0;
    int axis;
    a->out->dtype = pt_array_item(a->x, 0)->dtype;
    if (!join_axis(call, a, &axis) || !pt_call_allocate(call, a->out, a->out->shape) ||
        (a->out_index && !pt_call_allocate(call, a->out_index, PT_SHAPE((int64_t)count))))
        return false;
    for (size_t i = 0; i < count; i++) {
        const pt_tensor *item = pt_array_item(a->x, i);
        copy_item(a->out, item, axis, &offset, true);
        if (a->out_index)
            ((int32_t *)a->out_index->data)[i] = axis < item->shape.rank ? (int32_t)item->shape.dims[axis] : 1;
    }
    return true;
}

static bool run_join_grad(pt_call *call, const tensor_array_to_tensor_args *a) {
    size_t offset = 0;
    int axis;
    bool done = join_axis(call, a, &axis);
    for (size_t i = 0; done && a->x_grad && i < pt_array_count(a->x); i++) {
        pt_tensor item;
        done = pt_tensor_create(&item, call->pool, a->out_grad->dtype, &pt_array_item(a->x, i)->shape, call->error);
        if (done)
            copy_item(a->out_grad, &item, axis, &offset, false);
        done = done && pt_array_put(call, a->x_grad, i, &item);
        pt_tensor_release(&item);
    }
    return done;
}
