/* Bounding what a backward pass holds. Forward values are let go, and their ops run again when they are wanted. */
#ifndef PT_PASSES_SUPPORT_RECOMPUTE_H
#define PT_PASSES_SUPPORT_RECOMPUTE_H

#include "ir/op.h"

/* Repeats ops of block 0, with new variables for results, so that the values in use take about `budget` bytes. The
 * budget grows if the repeats would cost more than three times the forward ops. `bytes` goes by variable, and has 0 for
 * one that is of no account. Returns the budget that holds. */
int64_t pt_recompute(pt_arena *arena, pt_program *program, const int64_t *bytes, int64_t budget);

#endif
