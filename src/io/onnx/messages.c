#include "io/onnx/messages.h"

#include "base/text.h"
#include "io/wire.h"

#include <inttypes.h>

enum { REAL = 1, INTEGER, TEXT, TENSOR, GRAPH, REALS, INTEGERS, TEXTS }; /* the types of attributes */
enum { IN_ANOTHER_FILE = 1 };

#define NEW(name) pt_wire_new(arena, &onnx__##name##__descriptor)
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

/* The earliest version of the file format that has the opset, so that old runtimes open what they can run. */
static int ir_version(int opset) {
    return opset <= 14 ? 7 : opset <= 18 ? 8 : opset <= 20 ? 9 : 10;
}

Onnx__Model *pt_onnx_model_message(pt_arena *arena, int opset) {
    Onnx__Model *model = NEW(model);
    Onnx__OperatorSet *standard = NEW(operator_set);
    standard->domain = "";
    SET(standard, version, opset);
    SET(model, ir_version, ir_version(opset));
    model->producer_name = "progtool";
    model->producer_version = PROGTOOL_VERSION;
    model->opset_import = pt_duplicate(arena, &standard, model->n_opset_import = 1, sizeof standard);
    return model;
}

Onnx__Tensor *pt_onnx_tensor_message(pt_arena *arena, const pt_edge *constant) {
    Onnx__Tensor *tensor = NEW(tensor);
    tensor->name = (char *)constant->name;
    tensor->dims = (int64_t *)constant->shape.dims;
    tensor->n_dims = (size_t)constant->shape.rank;
    SET(tensor, data_type, pt_onnx_element_type(constant->dtype));
    return tensor;
}

void pt_onnx_refer_to_file(pt_arena *arena, Onnx__Tensor *tensor, const char *location, uint64_t offset,
                           uint64_t length) {
    const char *entries[][2] = {{"location", location},
                                {"offset", pt_format(arena, "%" PRIu64, offset)},
                                {"length", pt_format(arena, "%" PRIu64, length)}};
    tensor->external_data = PT_ARRAY(arena, Onnx__Entry *, tensor->n_external_data = PT_COUNT(entries));
    for (size_t i = 0; i < PT_COUNT(entries); i++) {
        Onnx__Entry *entry = tensor->external_data[i] = NEW(entry);
        entry->key = (char *)entries[i][0];
        entry->value = (char *)entries[i][1];
    }
    SET(tensor, data_location, IN_ANOTHER_FILE);
}

/* Each free size has a name of its own, since a runtime takes sizes of one name to be equal. */
static Onnx__Shape *shape_message(pt_arena *arena, const pt_edge *edge, bool names_sizes) {
    Onnx__Shape *shape = NEW(shape);
    shape->dim = PT_ARRAY(arena, Onnx__Size *, shape->n_dim = (size_t)edge->shape.rank);
    for (int axis = 0; axis < edge->shape.rank; axis++) {
        Onnx__Size *size = shape->dim[axis] = NEW(size);
        if (edge->shape.dims[axis] >= 0)
            SET(size, value, edge->shape.dims[axis]);
        else if (names_sizes)
            size->name = pt_format(arena, "%s_dim%d", edge->name, axis);
    }
    return shape;
}

static Onnx__Value **value_messages(pt_arena *arena, pt_edges edges, bool is_interface) {
    Onnx__Value **values = PT_ARRAY(arena, Onnx__Value *, edges.count);
    for (size_t i = 0; i < edges.count; i++) {
        const pt_edge *edge = edges.at[i];
        values[i] = NEW(value);
        values[i]->name = (char *)edge->name;
        Onnx__Type *type = values[i]->type = NEW(type);
        if (edge->is_sequence) {
            type->sequence = NEW(sequence_type);
            type = type->sequence->item = NEW(type);
        }
        type->tensor = NEW(tensor_type);
        SET(type->tensor, element, pt_onnx_element_type(edge->dtype));
        if (!edge->is_sequence && edge->shape.rank >= 0)
            type->tensor->shape = shape_message(arena, edge, is_interface);
    }
    return values;
}

static Onnx__Attribute *add_attribute(pt_arena *arena, Onnx__Node *node, const char *name, int type) {
    Onnx__Attribute *attribute = node->attribute[node->n_attribute++] = NEW(attribute);
    attribute->name = (char *)name;
    SET(attribute, type, type);
    return attribute;
}

static void add_plain_attribute(pt_arena *arena, Onnx__Node *node, const pt_attr *attr) {
    Onnx__Attribute *attribute = add_attribute(arena, node, attr->name, 0);
    switch (attr->type) {
    case PT_ATTR_DOUBLE:
        attribute->type = REAL;
        SET(attribute, real, (float)attr->floats[0]);
        break;
    case PT_ATTR_STRING:
        attribute->type = TEXT;
        attribute->text = (char *)attr->strings[0];
        break;
    case PT_ATTR_STRINGS:
        attribute->type = TEXTS;
        attribute->texts = (char **)attr->strings;
        attribute->n_texts = attr->count;
        break;
    case PT_ATTR_LONGS:
        attribute->type = INTEGERS;
        attribute->integers = (int64_t *)attr->ints;
        attribute->n_integers = attr->count;
        break;
    default: attribute->type = INTEGER; SET(attribute, integer, attr->ints[0]);
    }
}

static char **names_of(pt_arena *arena, pt_edges edges) {
    char **names = PT_ARRAY(arena, char *, edges.count);
    for (size_t i = 0; i < edges.count; i++)
        names[i] = edges.at[i] ? (char *)edges.at[i]->name : "";
    return names;
}

static Onnx__Node *node_message(pt_arena *arena, const pt_onnx_node *from) {
    static const char *const sides[] = {[PT_ONNX_THEN] = "then_branch", [PT_ONNX_ELSE] = "else_branch"};
    Onnx__Node *node = NEW(node);
    node->op_type = (char *)pt_onnx_schemas[from->op].name;
    node->name = (char *)from->outputs.at[0]->name;
    node->input = names_of(arena, from->inputs);
    node->n_input = from->inputs.count;
    node->output = names_of(arena, from->outputs);
    node->n_output = from->outputs.count;
    node->attribute = PT_ARRAY(arena, Onnx__Attribute *, from->attrs.count + PT_COUNT(sides));
    PT_EACH(attr, from->attrs)
        add_plain_attribute(arena, node, &attr->item);
    for (size_t side = 0; side < PT_COUNT(sides) && from->bodies[side]; side++)
        add_attribute(arena, node, from->op == PT_ONNX_Loop ? "body" : sides[side], GRAPH)->graph =
            pt_onnx_graph_message(arena, from->bodies[side]);
    if (from->filling) {
        Onnx__Tensor *value = pt_onnx_tensor_message(arena, from->filling);
        value->name = NULL;
        SET(value, raw_data,
            ((ProtobufCBinaryData){pt_weight_bytes(from->filling->constant),
                                   (uint8_t *)from->filling->constant->source}));
        add_attribute(arena, node, "value", TENSOR)->tensor = value;
    }
    return node;
}

Onnx__Graph *pt_onnx_graph_message(pt_arena *arena, const pt_onnx_graph *from) {
    Onnx__Graph *graph = NEW(graph);
    graph->name = from->owner ? pt_format(arena, "body%d", from->id) : "model";
    graph->input = value_messages(arena, from->inputs, !from->owner);
    graph->n_input = from->inputs.count;
    graph->output = value_messages(arena, from->outputs, !from->owner);
    graph->n_output = from->outputs.count;
    graph->node = PT_ARRAY(arena, Onnx__Node *, graph->n_node = from->nodes.count);
    for (size_t i = 0; i < from->nodes.count; i++)
        graph->node[i] = node_message(arena, from->nodes.at[i]);
    return graph;
}
