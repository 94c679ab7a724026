/* Removing what a rewrite has left without a reader. It is more than tidiness: Paddle 2's predictor crashes on a
 * fill_constant that nothing reads. */
#ifndef PT_PASSES_ORPHANS_H
#define PT_PASSES_ORPHANS_H

#include "ir/op.h"

/* By id: whether any op reads the variable's value. */
bool *pt_find_read_vars(pt_arena *arena, const pt_program *program);

/* `was_read` is that of the first `count` variables before the rewrite, less any that have to stay. Those that no op
 * reads now go, with the ops that only made them. What was unread all along is left alone. */
void pt_remove_orphans(pt_arena *arena, pt_program *program, const bool *was_read, size_t count);

#endif
