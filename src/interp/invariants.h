/* What is the same in every run: the weights that no op writes, and what block 0 computes from them alone. */
#ifndef PT_INTERP_INVARIANTS_H
#define PT_INTERP_INVARIANTS_H

#include "interp/plan.h"

/* Sets `is_constant` in the plan and its ops, and `is_stored` in their operands. Finds the codings. */
void pt_find_invariants(pt_plan *plan, pt_arena *arena, const pt_program *program);
/* For after weights have lost `is_constant`: what is computed from them loses it too, and no coding is trusted. */
void pt_revise_invariants(pt_plan *plan);

#endif
