/* What a program takes and gives. */
#ifndef PT_OPS_INTERFACE_H
#define PT_OPS_INTERFACE_H

#include "ir/program.h"

/* The variables of the feed ops by column or, without feed ops, those of block 0 that are read before any write and
 * are not persistable. */
pt_var_list pt_program_inputs(pt_arena *arena, const pt_program *program);
/* The variables of the fetch ops, by column. */
pt_var_list pt_program_outputs(pt_arena *arena, const pt_program *program);

#endif
