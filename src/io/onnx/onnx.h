/* Writing an inference program as ONNX. docs/onnx.md tells what is written. */
#ifndef PT_IO_ONNX_ONNX_H
#define PT_IO_ONNX_ONNX_H

#include "io/file.h"
#include "ops/def.h"

enum { PT_ONNX_OLDEST_OPSET = 13, PT_ONNX_USUAL_OPSET = 17, PT_ONNX_NEWEST_OPSET = 21 };

typedef struct pt_onnx pt_onnx;

/* An op that has none has to be decomposed first. */
bool pt_has_onnx_form(const pt_op_def *def);

/* The graph of a program, whose weights it does not copy. With an `opset` of 0 it has the usual one, or the least later
 * one that the program needs. */
pt_onnx *pt_onnx_build(pt_arena *arena, const pt_program *program, int opset, pt_error *error);

/* Whether the weights are too large for one file. */
bool pt_onnx_needs_data_file(const pt_onnx *onnx);
/* With a sink for `data`, large weights go there, and the model refers to them by the file name `location`. */
bool pt_onnx_print(const pt_onnx *onnx, pt_sink *model, pt_sink *data, const char *location, pt_error *error);

#endif
