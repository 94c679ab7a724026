#ifndef PT_IO_ONNX_FINISH_H
#define PT_IO_ONNX_FINISH_H

#include "io/onnx/graph.h"

/* Leaves in each graph only what the outputs need, and gives every edge a name of its own. Returns the node that needs
 * the latest opset, or NULL if there are no nodes. */
const pt_onnx_node *pt_onnx_finish(pt_onnx *onnx);

/* Moves what is added to the result of a convolution or a product into that node. Needs the live edges' readers. */
void pt_onnx_absorb_biases(pt_onnx *onnx, pt_onnx_graph *graph);
/* Gives the products of quantized operands the form that ONNX Runtime computes as it is written. */
void pt_onnx_fit_integer_products(pt_onnx *onnx, pt_onnx_graph *graph);

#endif
