/* Matching an expression backwards from its last op. Every function takes NULL, and gives NULL where nothing fits. */
#ifndef PT_FUSE_MATCH_H
#define PT_FUSE_MATCH_H

#include "ops/builder.h"
#include "passes/fuse/sizes.h"

enum { PT_MATCH_ITEMS = 40 };

typedef struct pt_match {
    pt_outline *outline;
    pt_sizes *sizes;
    pt_item *items[PT_MATCH_ITEMS]; /* those taken so far; to backtrack, lower the count */
    size_t count;
} pt_match;

/* An operand of attention that may be broadcast along an axis, to the size that `like` has there. The axis counts from
 * the end of [batch, heads, steps, depth]. */
typedef struct pt_stretch {
    enum { PT_QUERIES, PT_KEYS, PT_VALUES } operand;
    int axis;
    pt_var *like;
} pt_stretch;

enum { PT_MOST_STRETCHES = 15 }; /* four batches for each operand, and three lengths */

/* What a pattern found. Each uses the fields that its op has. */
typedef struct pt_found {
    pt_var *x, *y, *weight, *bias;
    pt_var *cos, *sin;
    pt_var *keys, *values, *mask; /* x is the queries */
    pt_var *filter;               /* booleans that choose between each score and `fill` */
    bool fills_where_true;
    double epsilon, gain, fill;
    bool is_approximate, pairs_neighbours;
    bool has_heads_first; /* [batch, heads, steps, depth], where the op wants the steps first */
    pt_stretch stretches[PT_MOST_STRETCHES];
    size_t stretch_count;
} pt_found;

/* An attribute that is one number, or else NaN, which equals nothing. */
double pt_match_number(const pt_op *op, const char *name);
bool pt_match_list(const pt_op *op, const char *name, pt_ints expected);
/* Constants in files are floats, and were often typed with fewer digits than that. */
bool pt_is_near(double value, double expected);
/* As declared. That proves nothing of free sizes, which `sizes` follows. */
bool pt_same_dims(const pt_var *a, const pt_var *b);

/* Takes the op that wrote the variable, if it is of this record and does no more than its record says. */
const pt_op *pt_match_op(pt_match *m, const pt_var *var, const pt_op_def *def);
/* The X of the op that was taken last. Gives that op back unless it fits. */
pt_var *pt_match_x_if(pt_match *m, const pt_op *op, bool fits);
/* The X of such an op. */
pt_var *pt_match_unary(pt_match *m, const pt_var *var, const pt_op_def *def);
/* X and Y, or the other way round, of an op that broadcasts as numpy does. */
bool pt_match_binary(pt_match *m, const pt_var *var, const pt_op_def *def, bool swapped, pt_var *operands[2]);
/* Takes an op of this record that fills the variable with one value, and gives that or else NaN. */
double pt_match_filling(pt_match *m, const pt_var *var, const pt_op_def *def);
/* Sees the variable as `result * factor + term`, which is the variable itself unless `scale` wrote it. */
pt_var *pt_match_affine(pt_match *m, pt_var *var, double *factor, double *term);
pt_var *pt_match_square(pt_match *m, const pt_var *var);
/* The mean over the last axis, which is kept. */
pt_var *pt_match_row_mean(pt_match *m, const pt_var *var);
pt_var *pt_match_transpose(pt_match *m, const pt_var *var, pt_ints axes);

typedef bool pt_pair_pattern(pt_match *m, pt_var *const pair[2], pt_found *found);
/* Tries a pattern on the operands of a commutative op in both orders. */
bool pt_match_either_way(pt_match *m, const pt_var *var, const pt_op_def *def, pt_pair_pattern *rest, pt_found *found);

/* Whether the variable has one value throughout. */
bool pt_is_steady(const pt_outline *outline, const pt_var *var);
/* Whether nothing else needs what the taken ops wrote, but for `result`, nothing overwrites what they read, and no
 * gradient is stopped among them. */
bool pt_match_is_closed(const pt_match *m, const pt_var *result);

#endif
