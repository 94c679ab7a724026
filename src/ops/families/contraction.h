/* Sums of products of fp32 or fp64 tensors, in the notation of numpy's einsum. */
#ifndef PT_OPS_FAMILIES_CONTRACTION_H
#define PT_OPS_FAMILIES_CONTRACTION_H

#include "ops/call.h"

typedef struct pt_contraction {
    const char *equation;
    pt_tensors operands;
} pt_contraction;

/* Checks the equation against the operands, whose sizes may be unknown. */
bool pt_contraction_shape(pt_call *call, pt_contraction contraction, pt_shape *shape);
bool pt_contraction_run(pt_call *call, pt_contraction contraction, pt_tensor *out);
/* The gradient of the operand at `index`. It takes NULL or a placeholder, for one that is not wanted. */
bool pt_contraction_gradient(pt_call *call, pt_contraction contraction, const pt_tensor *out_grad, size_t index,
                             pt_tensor *gradient);

#endif
