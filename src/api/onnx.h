/* A program on its way to ONNX. */
#ifndef PT_API_ONNX_H
#define PT_API_ONNX_H

#include "ir/program.h"

/* The program if each op with a rule has an ONNX form, and otherwise a copy below `arena` in which those that lack one
 * are decomposed. NULL on failure. */
const pt_program *pt_program_for_onnx(pt_arena *arena, const pt_program *program, pt_error *error);

#endif
