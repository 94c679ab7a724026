#include "io/onnx/graph.h"

#include "base/text.h"
#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"

#include <inttypes.h>

bool pt_onnx_refuse(pt_onnx *onnx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!onnx->is_refused)
        pt_error_vset(&onnx->refusal, PT_FAILED, format, arguments);
    va_end(arguments);
    onnx->is_refused = true;
    return false;
}

pt_onnx_graph *pt_onnx_graph_new(pt_onnx *onnx, pt_onnx_node *owner) {
    pt_onnx_graph *graph = PT_NEW(onnx->arena, pt_onnx_graph);
    *graph = (pt_onnx_graph){.id = ++onnx->graph_count, .parent = onnx->graph, .owner = owner};
    return graph;
}

pt_edge *pt_onnx_edge_new(pt_onnx *onnx, pt_dtype dtype, pt_shape shape) {
    pt_edge *edge = PT_NEW(onnx->arena, pt_edge);
    *edge = (pt_edge){.onnx = onnx, .dtype = dtype, .shape = shape, .length = PT_UNKNOWN};
    return edge;
}

static pt_edge *add_edge(pt_edges *list, pt_onnx_graph *graph, const pt_edge *like) {
    pt_edge *edge = pt_onnx_edge_new(like->onnx, like->dtype, like->shape);
    edge->is_sequence = like->is_sequence;
    edge->length = like->length;
    edge->graph = graph;
    edge->index = list->count;
    PT_PUSH(like->onnx->arena, list, edge);
    return edge;
}

pt_edge *pt_onnx_add_input(pt_onnx_graph *graph, const pt_edge *like) {
    return add_edge(&graph->inputs, graph, like);
}

pt_edge *pt_onnx_add_output(pt_onnx_node *node, pt_onnx_graph *graph, const pt_edge *like) {
    pt_edge *edge = add_edge(&node->outputs, graph, like);
    edge->node = node;
    return edge;
}

/* Strings are not copied, since forms use literals and the program's own. */
static pt_onnx_attrs kept_attrs(pt_arena *arena, pt_onnx_attrs attrs) {
    pt_arg *copies = pt_duplicate(arena, attrs.at, attrs.count, sizeof(pt_arg));
    for (pt_arg *each = copies; each < copies + attrs.count; each++) {
        size_t size = pt_attr_storage_of(&each->item) == PT_HOLDS_STRINGS ? sizeof(char *) : sizeof(int64_t);
        each->item.items = pt_duplicate(arena, each->item.items, each->item.count, size);
    }
    return (pt_onnx_attrs){copies, attrs.count};
}

pt_onnx_node *pt_onnx_node_new(pt_onnx *onnx, pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs) {
    pt_onnx_node *node = PT_NEW(onnx->arena, pt_onnx_node);
    *node = (pt_onnx_node){
        .op = op, .attrs = kept_attrs(onnx->arena, attrs), .since = pt_onnx_schemas[op].since, .source = onnx->source};
    PT_EACH(input, inputs) {
        PT_PUSH(onnx->arena, &node->inputs, *input);
        if (*input)
            (*input)->readers++;
    }
    return node;
}

void pt_onnx_append(pt_onnx *onnx, pt_onnx_node *node) {
    node->position = onnx->graph->nodes.count;
    PT_PUSH(onnx->arena, &onnx->graph->nodes, node);
}

static const char *key_of(pt_onnx *onnx, pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, size_t outputs) {
    pt_text key = {.arena = onnx->arena};
    pt_text_printf(&key, "%d %zu", op, outputs);
    PT_EACH(input, inputs)
        pt_text_printf(&key, " %p", (void *)*input);
    PT_EACH(attr, attrs) {
        pt_text_printf(&key, " %s", attr->item.name);
        for (size_t i = 0; i < attr->item.count; i++) {
            switch (pt_attr_storage_of(&attr->item)) {
            case PT_HOLDS_STRINGS: pt_text_printf(&key, ",%s", attr->item.strings[i]); break;
            case PT_HOLDS_FLOATS: pt_text_printf(&key, ",%a", attr->item.floats[i]); break;
            default: pt_text_printf(&key, ",%" PRId64, attr->item.ints[i]);
            }
        }
    }
    return key.at;
}

static pt_shape broadcast_shape(pt_edges inputs) {
    pt_shape shape = {0};
    pt_error ignored;
    PT_EACH(input, inputs)
        if (*input && ((*input)->shape.rank < 0 || !pt_shape_broadcast(&shape, &shape, &(*input)->shape, &ignored)))
            return PT_ONNX_NO_RANK;
    return shape;
}

static pt_edge describe_output(pt_onnx_operator op, pt_edges inputs, size_t index, pt_dtype dtype) {
    pt_onnx_result result = pt_onnx_schemas[op].result;
    bool counts = result == PT_ONNX_COUNTS || (result == PT_ONNX_RANKS && index);
    return (pt_edge){.onnx = inputs.at[0]->onnx,
                     .dtype = counts                    ? PT_INT64
                              : result == PT_ONNX_TESTS ? PT_BOOL
                                                        : dtype,
                     .shape =
                         result == PT_ONNX_MAPS || result == PT_ONNX_TESTS ? broadcast_shape(inputs) : PT_ONNX_NO_RANK,
                     .length = PT_UNKNOWN};
}

static bool draws(pt_onnx_operator op) {
    return op == PT_ONNX_RandomNormalLike || op == PT_ONNX_RandomUniformLike;
}

static const pt_onnx_node *find_node(const pt_onnx *onnx, const pt_onnx_graph *graph, const char *key) {
    const pt_onnx_node *node = pt_map_get(&onnx->shared, graph->id, key);
    return node || !graph->parent ? node : find_node(onnx, graph->parent, key);
}

static pt_edges shared_outputs(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, size_t count,
                               pt_dtype dtype) {
    pt_onnx *onnx = inputs.at[0]->onnx;
    const char *key = key_of(onnx, op, attrs, inputs, count);
    const pt_onnx_node *same = draws(op) ? NULL : find_node(onnx, onnx->graph, key);
    if (same)
        return same->outputs;
    pt_onnx_node *node = pt_onnx_node_new(onnx, op, attrs, inputs);
    *pt_map_slot(onnx->arena, &onnx->shared, onnx->graph->id, key) = node;
    pt_onnx_append(onnx, node);
    for (size_t i = 0; i < count; i++) {
        pt_edge like = describe_output(op, inputs, i, dtype);
        pt_onnx_add_output(node, onnx->graph, &like);
    }
    return node->outputs;
}

static bool is_typed(pt_onnx_operator op, pt_edges inputs, size_t index) {
    return inputs.at[index] && pt_onnx_schemas[op].typed_inputs >> PT_MIN(index, 31) & 1;
}

static pt_dtype operand_dtype(pt_onnx_operator op, pt_edges inputs) {
    pt_dtype dtype = PT_NO_DTYPE;
    for (size_t i = 0; i < inputs.count; i++) {
        if (!is_typed(op, inputs, i))
            continue;
        if (dtype != PT_NO_DTYPE && dtype != inputs.at[i]->dtype)
            pt_onnx_refuse(inputs.at[0]->onnx, "it mixes %s and %s", pt_dtype_name(dtype),
                           pt_dtype_name(inputs.at[i]->dtype));
        dtype = inputs.at[i]->dtype;
    }
    return dtype;
}

static pt_edges copy_of(pt_onnx *onnx, pt_edges edges) {
    return (pt_edges){pt_duplicate(onnx->arena, edges.at, edges.count, sizeof(pt_edge *)), edges.count, edges.count};
}

pt_edges pt_onnx_apply(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, size_t output_count) {
    pt_onnx *onnx = inputs.at[0]->onnx;
    while (!inputs.at[inputs.count - 1])
        inputs.count--;
    pt_dtype dtype = operand_dtype(op, inputs), carrier = pt_onnx_carrier(op, dtype);
    pt_edge *folded = onnx->is_refused || attrs.count ? NULL : pt_onnx_fold(op, inputs);
    if (folded)
        return copy_of(onnx, EDGES(folded));
    if (carrier == PT_NO_DTYPE)
        pt_onnx_refuse(onnx, "ONNX Runtime has no %s for %s", pt_onnx_schemas[op].name, pt_dtype_name(dtype));
    if (carrier == dtype || carrier == PT_NO_DTYPE)
        return shared_outputs(op, attrs, inputs, output_count, dtype);

    pt_edges widened = copy_of(onnx, inputs);
    for (size_t i = 0; i < inputs.count; i++)
        if (is_typed(op, inputs, i))
            widened.at[i] = pt_onnx_cast(inputs.at[i], carrier);
    pt_edges outputs = copy_of(onnx, shared_outputs(op, attrs, widened, output_count, carrier));
    for (size_t i = 0; i < output_count; i++)
        outputs.at[i] = pt_onnx_cast(outputs.at[i], describe_output(op, inputs, i, dtype).dtype);
    return outputs;
}

pt_edge *pt_onnx_node_of(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs) {
    return pt_onnx_apply(op, attrs, inputs, 1).at[0];
}

pt_edge *pt_onnx_convert(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, pt_dtype dtype) {
    return pt_onnx_shaped(shared_outputs(op, attrs, inputs, 1, dtype).at[0], inputs.at[0]->shape);
}

pt_edge *pt_onnx_since(int opset, pt_edge *edge) {
    if (edge->node)
        edge->node->since = PT_MAX(edge->node->since, opset);
    return edge;
}

pt_edge *pt_onnx_shaped(pt_edge *edge, pt_shape shape) {
    if (edge->shape.rank < 0)
        edge->shape = shape;
    else if (shape.rank >= 0 && !pt_shapes_agree(&edge->shape, &shape))
        pt_onnx_refuse(edge->onnx, "ONNX would give the shape %s in place of %s", pt_shape_text(&edge->shape).text,
                       pt_shape_text(&shape).text);
    else
        for (int axis = 0; axis < shape.rank; axis++)
            edge->shape.dims[axis] = PT_MAX(edge->shape.dims[axis], shape.dims[axis]);
    return edge;
}
