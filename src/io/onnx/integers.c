/* ONNX Runtime makes an integer kernel of a product whose operands both come from DequantizeLinear. These rewrites see
 * to it that such a kernel is exact, and that no other product is taken for one. */
#include "io/onnx/constants.h"
#include "io/onnx/finish.h"
#include "io/onnx/tensors.h"

#include <math.h>

static bool is_product(const pt_onnx_node *node) {
    return node->op == PT_ONNX_Conv || node->op == PT_ONNX_ConvTranspose || node->op == PT_ONNX_Gemm ||
           node->op == PT_ONNX_MatMul;
}

/* The runtime moves a DequantizeLinear past these. */
static bool only_moves(pt_onnx_operator op) {
    return op == PT_ONNX_Reshape || op == PT_ONNX_Transpose || op == PT_ONNX_Squeeze || op == PT_ONNX_Unsqueeze ||
           op == PT_ONNX_Slice || op == PT_ONNX_MaxPool;
}

/* The DequantizeLinear of this type's levels that the edge comes from, or NULL. */
static pt_onnx_node *dequantizer_of(const pt_edge *edge, pt_dtype dtype) {
    while (edge->node && only_moves(edge->node->op))
        edge = edge->node->inputs.at[0];
    return pt_onnx_comes_from(edge, PT_ONNX_DequantizeLinear) && edge->node->inputs.at[0]->dtype == dtype ? edge->node
                                                                                                          : NULL;
}

/* The kernel holds a bias in 32 bits, in steps of the input's times the channel's. A channel that is too faint for
 * that, as after a dead batch norm, gets a larger step. Beside such a bias it loses nothing. */
static void make_room_for_bias(const pt_onnx_node *product, pt_onnx_node *dequantizer, int8_t *levels) {
    const pt_edge *bias = product->inputs.count > 2 ? product->inputs.at[2] : NULL;
    const pt_edge *input_step = dequantizer_of(product->inputs.at[0], PT_UINT8)->inputs.at[1];
    pt_edge **steps = &dequantizer->inputs.at[1];
    int64_t channels = pt_shape_count(&(*steps)->shape);
    if (!bias || !pt_onnx_is_small(bias) || !pt_onnx_is_small(*steps) || !pt_onnx_is_small(input_step) ||
        !dequantizer->attrs.count || pt_shape_count(&bias->shape) != channels)
        return;
    const pt_shape *shape = &dequantizer->inputs.at[0]->shape;
    int64_t run = pt_shape_span(shape, (int)dequantizer->attrs.at[0].item.ints[0] + 1, shape->rank);
    double *larger = PT_ARRAY(bias->onnx->arena, double, channels);
    for (int64_t c = 0; c < channels; c++) {
        double step = pt_onnx_element(*steps, c);
        larger[c] = fmax(step, fabs(pt_onnx_element(bias, c)) / pt_onnx_element(input_step, 0) * 0x1p-30);
        for (int64_t first = c * run; larger[c] > step && first < pt_shape_count(shape); first += channels * run)
            for (int64_t i = first; i < first + run; i++)
                levels[i] = (int8_t)rint(levels[i] * step / larger[c]);
    }
    *steps = pt_onnx_constant(bias->onnx, PT_FP32, (*steps)->shape, PT_FP64, larger);
}

/* Without VNNI, pairs of unsigned times signed bytes are added in 16 bits, and saturate. Two unsigned ones are not. */
static void make_unsigned(pt_onnx *onnx, const pt_onnx_node *product, pt_onnx_node *dequantizer) {
    pt_edge **inputs = dequantizer->inputs.at;
    pt_weight weight = *inputs[0]->constant;
    int64_t count = pt_shape_count(&weight.shape);
    uint8_t *bytes = pt_allocate(onnx->arena, (size_t)count, 1);
    pt_weight_take(&weight, 0, count, bytes);
    make_room_for_bias(product, dequantizer, (int8_t *)bytes);
    for (int64_t i = 0; i < count; i++)
        bytes[i] ^= 0x80;
    const char *name = inputs[0]->name;
    inputs[0] = pt_onnx_weight(onnx, &(pt_weight){PT_UINT8, weight.shape, PT_UINT8, .source = bytes});
    inputs[0]->name = name;
    int64_t channels = pt_shape_count(&inputs[1]->shape);
    inputs[2] = pt_onnx_constant(onnx, PT_UINT8, inputs[1]->shape, PT_UINT8,
                                 memset(pt_allocate(onnx->arena, (size_t)channels, 1), 0x80, (size_t)channels));
}

/* The runtime makes no integer kernel of a MatMul before a Relu that gives floats. Before a Max it does. */
static bool follows_integer_matmul(const pt_onnx_node *node) {
    return node->op == PT_ONNX_Relu && pt_onnx_comes_from(node->inputs.at[0], PT_ONNX_MatMul) &&
           dequantizer_of(node->inputs.at[0]->node->inputs.at[1], PT_UINT8);
}

void pt_onnx_fit_integer_products(pt_onnx *onnx, pt_onnx_graph *graph) {
    pt_onnx_node **nodes = pt_duplicate(onnx->arena, graph->nodes.at, graph->nodes.count, sizeof(pt_onnx_node *));
    size_t count = graph->nodes.count;
    onnx->graph = graph;
    graph->nodes.count = 0;
    for (size_t i = 0; i < count; i++) {
        pt_onnx_node *node = nodes[i];
        if (is_product(node) && dequantizer_of(node->inputs.at[0], PT_UINT8)) {
            pt_onnx_node *of_weight = dequantizer_of(node->inputs.at[1], PT_INT8);
            onnx->source = node->source;
            if (of_weight && of_weight->inputs.at[0]->constant)
                make_unsigned(onnx, node, of_weight);
            else if (node->op != PT_ONNX_MatMul && !dequantizer_of(node->inputs.at[1], PT_UINT8))
                node->inputs.at[0] =
                    NODE(Max, node->inputs.at[0]); /* or the runtime would quantize the weight itself */
        }
        if (follows_integer_matmul(node)) {
            node->op = PT_ONNX_Max;
            PT_PUSH(onnx->arena, &node->inputs, pt_onnx_number(node->inputs.at[0], 0));
        }
        pt_onnx_append(onnx, node);
    }
}
