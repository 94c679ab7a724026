/* Paddle adds a bias with an op of its own. ONNX has an input for it, and tools that quantize a graph look there. */
#include "io/onnx/constants.h"
#include "io/onnx/finish.h"
#include "io/onnx/tensors.h"

/* Whether the constant has one number for each position along axis 1 of `x`, and no other axis that counts. */
static bool is_bias_of(const pt_edge *bias, const pt_edge *x) {
    int axis = bias->shape.rank - x->shape.rank + 1;
    return pt_onnx_is_small(bias) && x->shape.rank > 1 && axis >= 0 && axis <= 1 &&
           bias->shape.dims[axis] == x->shape.dims[1] && pt_shape_count(&bias->shape) == x->shape.dims[1];
}

static bool takes_bias(const pt_onnx_node *node) {
    if (node->op == PT_ONNX_MatMul)
        return pt_dtype_is_float(node->inputs.at[0]->dtype) && node->inputs.at[0]->shape.rank == 2 &&
               node->inputs.at[1]->shape.rank == 2;
    return (node->op == PT_ONNX_Conv || node->op == PT_ONNX_ConvTranspose || node->op == PT_ONNX_Gemm) &&
           node->inputs.count == 2;
}

void pt_onnx_absorb_biases(pt_onnx *onnx, pt_onnx_graph *graph) {
    PT_EACH(each, graph->nodes) {
        pt_onnx_node *sum = *each;
        if (sum->op != PT_ONNX_Add)
            continue;
        pt_edge *x = sum->inputs.at[0], *bias = sum->inputs.at[1];
        if (x->graph != graph || !x->node || x->readers != 1 || !takes_bias(x->node) || !is_bias_of(bias, x))
            continue;
        pt_edge *vector = pt_onnx_flat(bias);
        vector->name = vector->name ? vector->name : bias->name;
        sum->op = x->node->op == PT_ONNX_MatMul ? PT_ONNX_Gemm : x->node->op;
        sum->attrs = x->node->attrs;
        sum->inputs = (pt_edges){0};
        PT_EACH(operand, x->node->inputs)
            PT_PUSH(onnx->arena, &sum->inputs, *operand);
        PT_PUSH(onnx->arena, &sum->inputs, vector);
    }
}
