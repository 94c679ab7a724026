#ifndef PT_IO_DEPTH_H
#define PT_IO_DEPTH_H

#include "ir/program.h"

/* A name is looked up in each enclosing block in turn, so without a limit reading would take quadratic time. */
enum { PT_DEEPEST_BLOCK_READ = 256 };

/* For a block that is being read. */
static inline bool pt_check_block_depth(const pt_block *block, pt_error *error) {
    int depth = 0;
    for (const pt_block *at = block; at->parent_index >= 0 && at->parent_index < at->index; depth++)
        at = pt_program_block(block->program, at->parent_index);
    return depth <= PT_DEEPEST_BLOCK_READ ||
           pt_fail(error, "block %d is nested more than %d deep", block->index, PT_DEEPEST_BLOCK_READ);
}

#endif
