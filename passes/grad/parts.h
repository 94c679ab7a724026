/* Some of Paddle's gradient ops give nothing to an input, such as the mask of attention. Their parts do. */
#ifndef PT_PASSES_GRAD_PARTS_H
#define PT_PASSES_GRAD_PARTS_H

#include "passes/grad/backward.h"

/* Decomposes the ops in which a gradient on its way from the loss to a wanted variable would be lost. */
bool pt_decompose_for_gradients(pt_arena *scratch, pt_program *program, const pt_backward_request *request,
                                size_t *count, pt_error *error);

#endif
