/* Removing what rules built but nobody needs. */
#ifndef PT_DECOMPOSE_LEFTOVERS_H
#define PT_DECOMPOSE_LEFTOVERS_H

#include "ir/op.h"

/* Variables from `first_new` on and those in `optional` go, with the ops that write them, unless they are read. */
void pt_remove_leftovers(pt_arena *arena, pt_program *program, size_t first_new, pt_var_list optional);

#endif
