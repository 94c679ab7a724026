#include "io/onnx/bodies.h"

#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"

pt_edge *pt_onnx_empty_sequence(pt_onnx *onnx, pt_dtype dtype) {
    pt_onnx_node *node = pt_onnx_node_new(onnx, PT_ONNX_SequenceEmpty,
                                          ATTRS(PT_INT("dtype", pt_onnx_element_type(dtype))), (pt_edges){0});
    pt_onnx_append(onnx, node);
    return pt_onnx_add_output(node, onnx->graph,
                              &(pt_edge){.onnx = onnx, .dtype = dtype, .shape = PT_ONNX_NO_RANK, .is_sequence = true});
}

pt_edge *pt_onnx_placeholder(const pt_edge *like) {
    if (like->is_sequence)
        return pt_onnx_empty_sequence(like->onnx, like->dtype);
    pt_shape shape = {.rank = PT_MAX(like->shape.rank, 0)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return pt_onnx_constant(like->onnx, like->dtype, shape, PT_FP64, &(double){0});
}

bool pt_onnx_generalize(pt_edge *both, const pt_edge *other) {
    pt_shape shape = both->shape;
    bool changed = both->length != other->length && both->length != PT_UNKNOWN;
    if (both->is_sequence && (both->length == 0 || other->length == 0)) /* no item, so no shape */
        shape = both->length == 0 ? other->shape : shape;
    else if (shape.rank != other->shape.rank)
        shape = PT_ONNX_NO_RANK;
    for (int axis = 0; axis < shape.rank && other->length != 0; axis++) {
        changed |= shape.dims[axis] != other->shape.dims[axis] && shape.dims[axis] != PT_UNKNOWN;
        shape.dims[axis] = shape.dims[axis] == other->shape.dims[axis] ? shape.dims[axis] : PT_UNKNOWN;
    }
    changed |= shape.rank != both->shape.rank;
    both->shape = shape;
    both->length = both->length == other->length ? both->length : PT_UNKNOWN;
    return changed;
}

pt_onnx_node *pt_onnx_if_new(pt_edge *condition) {
    pt_onnx *onnx = condition->onnx;
    pt_onnx_node *node = pt_onnx_node_new(onnx, PT_ONNX_If, NO_ATTRS, EDGES(condition));
    node->bodies[PT_ONNX_THEN] = pt_onnx_graph_new(onnx, node);
    node->bodies[PT_ONNX_ELSE] = pt_onnx_graph_new(onnx, node);
    return node;
}

static void add_result(pt_onnx *onnx, pt_onnx_graph *body, pt_edge *result) {
    PT_PUSH(onnx->arena, &body->outputs, result);
    if (result)
        result->readers++;
}

pt_edge *pt_onnx_if_output(pt_onnx_node *node, pt_edge *then, pt_edge *otherwise) {
    pt_edge both = *(then ? then : otherwise);
    if (then && otherwise)
        pt_onnx_generalize(&both, otherwise);
    add_result(both.onnx, node->bodies[PT_ONNX_THEN], then);
    add_result(both.onnx, node->bodies[PT_ONNX_ELSE], otherwise);
    return pt_onnx_add_output(node, both.onnx->graph, &both);
}

pt_onnx_graph *pt_onnx_loop_begin(pt_onnx *onnx, pt_edges carried) {
    pt_onnx_graph *body = pt_onnx_graph_new(onnx, NULL);
    pt_onnx_add_input(body, pt_onnx_integer(onnx, 0));
    pt_onnx_add_input(body, pt_onnx_scalar(onnx, PT_BOOL, true));
    PT_EACH(each, carried)
        pt_onnx_add_input(body, *each);
    onnx->graph = body;
    return body;
}

pt_edges pt_onnx_loop_end(pt_onnx_graph *body, const pt_onnx_loop *loop) {
    pt_onnx *onnx = pt_onnx_step(body)->onnx;
    onnx->graph = body->parent;
    pt_edges inputs = {0};
    PT_PUSH(onnx->arena, &inputs, loop->count);
    PT_PUSH(onnx->arena, &inputs, loop->enters ? loop->enters : pt_onnx_scalar(onnx, PT_BOOL, true));
    PT_EACH(each, loop->initial)
        PT_PUSH(onnx->arena, &inputs, *each);
    pt_onnx_node *node = body->owner = pt_onnx_node_new(onnx, PT_ONNX_Loop, NO_ATTRS, inputs);
    node->bodies[0] = body;
    pt_onnx_append(onnx, node);
    add_result(onnx, body, loop->goes_on ? loop->goes_on : body->inputs.at[1]);
    for (size_t i = 0; i < loop->next.count; i++) {
        add_result(onnx, body, loop->next.at[i]);
        pt_onnx_add_output(node, onnx->graph, pt_onnx_carried(body, i));
    }
    PT_EACH(each, loop->stacked) {
        pt_error error;
        add_result(onnx, body, *each);
        pt_edge *stack = pt_onnx_add_output(node, onnx->graph, *each);
        if (stack->shape.rank >= 0 && !pt_shape_insert(&stack->shape, 0, PT_UNKNOWN, &error))
            pt_onnx_refuse(onnx, "%s", error.message);
    }
    return node->outputs;
}
