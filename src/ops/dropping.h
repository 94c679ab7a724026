/* What the ops with a dropout inside share. A fixed seed of 0 means none, as in Paddle. */
#ifndef PT_OPS_DROPPING_H
#define PT_OPS_DROPPING_H

#include "kernels/dropout.h"
#include "ops/rewrite.h"

/* From the tensor, which may be NULL, or the fixed seed, or the run's generator. */
uint64_t pt_dropout_seed(pt_call *call, pt_dropout dropout, const pt_tensor *tensor, int64_t fixed);

/* For rules: which elements of `like` to keep, as booleans. It draws what the kernels would. */
pt_var *pt_draw_kept(pt_rewrite *r, pt_dropout dropout, int64_t fixed_seed, pt_var *like);
/* `kept` is of any type, and only read if the dropout is random. */
pt_var *pt_dropped(pt_rewrite *r, pt_dropout dropout, pt_var *kept, pt_var *x);

#endif
