/* Matching an expression backwards from its last op. Every function takes NULL, and gives NULL where nothing fits. */
#ifndef PT_FUSE_MATCH_H
#define PT_FUSE_MATCH_H

#include "ops/builder.h"
#include "passes/support/outline.h"

enum { PT_MATCH_ITEMS = 24 };

typedef struct pt_match {
    pt_outline *outline;
    pt_item *items[PT_MATCH_ITEMS]; /* those taken so far; to backtrack, lower the count */
    size_t count;
} pt_match;

/* Takes the op that wrote the variable, if it is of this record and does no more than its record says. */
const pt_op *pt_match_op(pt_match *m, const pt_var *var, const pt_op_def *def);
/* The X of such an op. */
pt_var *pt_match_unary(pt_match *m, const pt_var *var, const pt_op_def *def);
/* X and Y, or the other way round, of an op that broadcasts as numpy does. */
bool pt_match_binary(pt_match *m, const pt_var *var, const pt_op_def *def, bool swapped, pt_var *operands[2]);
/* Sees the variable as `result * factor + term`, which is the variable itself unless `scale` wrote it. */
pt_var *pt_match_affine(pt_match *m, pt_var *var, double *factor, double *term);
pt_var *pt_match_square(pt_match *m, const pt_var *var);
/* The mean over the last axis, which is kept. */
pt_var *pt_match_row_mean(pt_match *m, const pt_var *var);

/* Whether nothing else needs what the taken ops wrote, but for `result`, and nothing overwrites what they read. */
bool pt_match_is_closed(const pt_match *m, const pt_var *result);

#endif
