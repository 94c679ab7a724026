/* The report of a pass that repairs things: one line, and one entry of the JSON array "changes", for each repair. */
#ifndef PT_PASSES_CHANGES_H
#define PT_PASSES_CHANGES_H

#include "ir/op.h"
#include "passes/manager/pass.h"

/* Call it first, so that the array is there even if it stays empty. */
void pt_changes_begin(const pt_pass_run *run);
/* `position` is the op's index in its block before the pass. */
void pt_changes_add(const pt_pass_run *run, const pt_op *op, size_t position, const char *format, ...) PT_PRINTF(4);

#endif
