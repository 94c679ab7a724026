/* What a program takes and gives. */
#ifndef PT_OPS_INTERFACE_H
#define PT_OPS_INTERFACE_H

#include "ir/program.h"

/* Blocks that nest deeper are neither run nor differentiated. */
enum { PT_MAX_BLOCK_DEPTH = 64 };

/* The variables of the feed ops by column or, without feed ops, those of block 0 that are read before any write and
 * are not persistable. */
pt_var_list pt_program_inputs(pt_arena *arena, const pt_program *program);
/* The variables of the fetch ops, by column. */
pt_var_list pt_program_outputs(pt_arena *arena, const pt_program *program);

/* A feed or fetch op for block 0, not yet in its list. The holder that it needs is declared if there is none. */
pt_op *pt_feed_op_new(pt_program *program, pt_var *var, size_t position);
pt_op *pt_fetch_op_new(pt_program *program, pt_var *var, size_t position);

#endif
