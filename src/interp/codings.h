/* Recognising the ops by which `amp` and `quantize` restore a weight or round an activation. */
#ifndef PT_INTERP_CODINGS_H
#define PT_INTERP_CODINGS_H

#include "interp/plan.h"
#include "ir/usage.h"

/* Fills in the plan's `codings`, and sets `only_decodes` in its ops. */
void pt_find_codings(pt_plan *plan, pt_arena *arena, const pt_program *program, const pt_usage *usage);

#endif
