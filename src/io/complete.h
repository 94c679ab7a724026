/* An op may leave out what has a default or is unused. Paddle's predictor and jit.load want it all the same. */
#ifndef PT_IO_COMPLETE_H
#define PT_IO_COMPLETE_H

#include "ops/def.h"

/* Whether pt_op_complete() would change nothing. */
bool pt_op_is_complete(const pt_op *op);
/* Adds default attributes, empty slots, variables for the outputs that Paddle's kernel writes anyway, and the version
 * of the op where its meaning depends on that. */
void pt_op_complete(pt_arena *scratch, pt_op *op);
/* In a program with a backward pass, Paddle wants an op_role on every op, even a forward one. */
bool pt_op_lacks_role(const pt_op *op);
/* The program if all its ops are verbatim, or complete and with the roles that they need. Otherwise a copy below
 * `arena` in which they are. */
const pt_program *pt_program_completed(pt_arena *arena, const pt_program *program);

/* Corrects the declarations of the op's results, from variable `first_id` on, by what its record infers. */
void pt_op_settle_results(pt_arena *scratch, const pt_op *op, uint32_t first_id);

#endif
