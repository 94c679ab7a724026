/* Finding, for what a backward pass holds, its counterpart in the forward pass. */
#ifndef PT_OPS_MIRROR_H
#define PT_OPS_MIRROR_H

#include "ops/flow.h"

static inline bool pt_op_is_backward(const pt_op *op) {
    return (op->def && op->def->forward) || pt_op_role(op) & PT_ROLE_BACKWARD;
}

bool pt_program_has_backward(const pt_program *program);
/* By step: for a gradient op the step of its forward op, and for a recomputed op that of its first run, if that can be
 * found. For any other, the step itself. */
const uint32_t *pt_forward_steps(pt_arena *arena, const pt_program *program, const pt_flow *flow);

#endif
