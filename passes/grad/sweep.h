/* The walk from a block's last op to its first. Each variable has an account of the contributions to the gradient of
 * the value that it holds at that point. Reaching the op that wrote the value sums them and empties the account, so a
 * variable may be overwritten any number of times. A tensor array instead has one array of gradients throughout. */
#ifndef PT_PASSES_GRAD_SWEEP_H
#define PT_PASSES_GRAD_SWEEP_H

#include "ops/builder.h"
#include "passes/grad/activity.h"
#include "passes/grad/backward.h"

typedef struct pt_account {
    pt_var *var;
    pt_var_list parts;
    pt_var *total; /* the gradient of its earliest value so far, which is the sum that was taken last */
    pt_var *named; /* NAME@GRAD in this block, once there is one */
    int serial;
} pt_account;

typedef struct pt_backward {
    pt_arena *arena;
    pt_activity activity;
    pt_var_list unused; /* copies that no gradient op read after all */
    pt_backward_result *result;
    pt_error *error;
} pt_backward;

typedef struct pt_sweep {
    pt_backward *backward;
    struct pt_sweep *outer;
    pt_block *block;    /* the forward one */
    pt_builder builder; /* of gradient ops */
    pt_map index;
    PT_VEC(pt_account *) accounts;
    pt_var_list outer_arrays; /* gradients of arrays that are updated here and declared further out */
} pt_sweep;

/* accounts.c */

pt_account *pt_account_of(pt_sweep *sweep, pt_var *var);
/* A variable that could hold a gradient of `var`. */
pt_var *pt_new_gradient(pt_sweep *sweep, pt_var *var);
void pt_contribute(pt_sweep *sweep, pt_var *var, pt_var *part);
/* Empties the account and gives the sum, or NULL if it was empty. */
pt_var *pt_take_gradient(pt_sweep *sweep, pt_var *var);
/* Zeros in the shape of `like`, as a gradient of `var`. */
pt_var *pt_zero_gradient(pt_sweep *sweep, pt_var *var, pt_var *like);
/* NAME@GRAD in this block, declared if need be. */
pt_var *pt_named_gradient(pt_sweep *sweep, pt_var *var);
/* Leaves the account's sum, or else the one that was taken last, in NAME@GRAD. NULL if there is neither. */
pt_var *pt_close_account(pt_sweep *sweep, pt_account *account);
pt_var *pt_gradient_array(pt_sweep *sweep, pt_var *array);

/* sweep.c */

/* Builds the gradient ops, and adds to the forward block the copies that they need. */
bool pt_sweep_block(pt_sweep *sweep);

/* blocks.c: `view` is the op with saved copies for operands. */

bool pt_differentiate_loop(pt_sweep *sweep, pt_op *op, size_t position);
bool pt_differentiate_branch(pt_sweep *sweep, pt_op *op, const pt_op *view, size_t position);

#endif
