/* A finished graph as the messages of proto/onnx.proto, all but the elements of its constants. */
#ifndef PT_IO_ONNX_MESSAGES_H
#define PT_IO_ONNX_MESSAGES_H

#include "io/onnx/graph.h"
#include "proto/onnx.pb-c.h"

/* Without its graph. */
Onnx__Model *pt_onnx_model_message(pt_arena *arena, int opset);
/* Without its initializers. */
Onnx__Graph *pt_onnx_graph_message(pt_arena *arena, const pt_onnx_graph *from);
Onnx__Tensor *pt_onnx_tensor_message(pt_arena *arena, const pt_edge *constant);
void pt_onnx_refer_to_file(pt_arena *arena, Onnx__Tensor *tensor, const char *location, uint64_t offset,
                           uint64_t length);

#endif
