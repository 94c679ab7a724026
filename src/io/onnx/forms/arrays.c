/* Tensor arrays, as ONNX's sequences. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/bodies.h"
#include "io/onnx/forms/shared.h"
#include "io/onnx/translate.h"

static pt_edge *sequence(pt_edge *edge, pt_shape items, int64_t length) {
    edge->is_sequence = true;
    edge->shape = items;
    edge->length = length;
    return edge;
}

static pt_edge *length_of(pt_edge *array) {
    if (array->length != PT_UNKNOWN)
        return pt_onnx_integer(array->onnx, array->length);
    return pt_onnx_shaped(NODE(SequenceLength, array), (pt_shape){0});
}

/* At the end, without a position. */
static pt_edge *inserted(pt_edge *array, pt_edge *item, pt_edge *position) {
    pt_edge items = *array;
    pt_onnx_generalize(&items, item);
    return sequence(NODE(SequenceInsert, array, item, position), items.shape, pt_dim_add(array->length, 1));
}

/* Fills the array with the item until it has that position. */
static pt_edge *reaching(pt_edge *array, pt_edge *item, pt_edge *position) {
    pt_edge *missing = NODE(Sub, pt_onnx_affine(position, 1, 1), length_of(array)), like = *array;
    if (missing->constant && pt_onnx_element(missing, 0) <= 0)
        return array;
    pt_onnx_generalize(&like, item);
    pt_onnx_graph *body = pt_onnx_loop_begin(array->onnx, EDGES(&like));
    pt_onnx_loop loop = {.initial = EDGES(array), .next = EDGES(inserted(pt_onnx_carried(body, 0), item, NULL))};
    loop.count = missing;
    return pt_onnx_loop_end(body, &loop).at[0];
}

static pt_edge *take_array(pt_export *e, pt_edge *array, pt_dtype dtype) {
    if (array && !array->is_sequence)
        pt_onnx_decline(e, "%s", array->refusal ? array->refusal : "its array is a tensor");
    return array && array->is_sequence && array->length ? array : pt_onnx_empty_sequence(e->onnx, dtype);
}

static pt_edge *take_position(pt_export *e, const pt_tensor *position) {
    return pt_onnx_value_of(e->onnx, pt_onnx_item(pt_onnx_take(e, position)), PT_INT64);
}

bool pt_onnx_form_create_array(pt_export *e, const create_array_args *a) {
    return pt_onnx_give(e, a->out, pt_onnx_empty_sequence(e->onnx, a->dtype));
}

bool pt_onnx_form_write_to_array(pt_export *e, const write_to_array_args *a) {
    pt_edge *item = pt_onnx_take(e, a->x), *position = take_position(e, a->i);
    pt_edge *array = take_array(e, pt_onnx_read(e->translation, e->call.outputs.at[0].var), item->dtype);
    if (position == length_of(array))
        return pt_onnx_give(e, a->out, inserted(array, item, NULL));
    array = reaching(array, item, position);
    pt_edge *rest = sequence(NODE(SequenceErase, array, position), array->shape, PT_MAX(array->length - 1, PT_UNKNOWN));
    return pt_onnx_give(e, a->out, inserted(rest, item, position));
}

/* Before the first step of a loop there may be no item yet to tell its shape. */
bool pt_onnx_give_item(pt_export *e, pt_tensor *output, pt_edge *array, pt_size position) {
    pt_shape shape = array->shape.rank < 0 ? pt_onnx_declared_rank(e) : array->shape;
    pt_edge *item = NODE(SequenceAt, array, pt_onnx_value_of(e->onnx, position, PT_INT64));
    output->dtype = array->dtype;
    return pt_onnx_give(e, output, pt_onnx_shaped(item, shape));
}

bool pt_onnx_form_read_from_array(pt_export *e, const read_from_array_args *a) {
    if (a->like)
        return pt_onnx_decline(e, "it reads the gradient of an array");
    pt_edge *array = take_array(e, pt_onnx_take(e, a->x), a->out->dtype);
    return pt_onnx_give_item(e, a->out, array, pt_onnx_item(pt_onnx_take(e, a->i)));
}

bool pt_onnx_form_array_length(pt_export *e, const lod_array_length_args *a) {
    return pt_onnx_give_reshaped(e, a->out, length_of(take_array(e, pt_onnx_take(e, a->x), PT_FP32)));
}

bool pt_onnx_form_join_array(pt_export *e, const tensor_array_to_tensor_args *a) {
    pt_edge *array = take_array(e, pt_onnx_take(e, a->x), PT_FP32);
    pt_shape shape = array->shape;
    if (shape.rank < 0 || shape.rank == PT_MAX_RANK)
        return pt_onnx_decline(e, "the rank of its items is not known");
    int axis = pt_onnx_axis(e, a->axis, shape.rank + a->use_stack);
    if (a->use_stack)
        pt_shape_insert(&shape, axis, 1, e->call.error);
    shape.dims[axis] = pt_dim_mul(shape.dims[axis], array->length);
    a->out->dtype = array->dtype;
    pt_edge *whole = NODE_WITH(ConcatFromSequence, (PT_INT("axis", axis), PT_INT("new_axis", a->use_stack)), array);
    return pt_onnx_give(e, a->out, pt_onnx_shaped(whole, shape));
}
