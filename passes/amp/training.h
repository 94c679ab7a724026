/* What a training program needs once its forward and backward passes are in mixed precision. */
#ifndef PT_AMP_TRAINING_H
#define PT_AMP_TRAINING_H

#include "ops/builder.h"
#include "passes/amp/plan.h"

/* The unscaling op keeps the first scale in this attribute, for the startup program. Paddle ignores it. */
#define PT_INITIAL_SCALE_ATTR "initial_loss_scale"

typedef struct pt_amp_training {
    enum { PT_SCALE_IF_NEEDED, PT_SCALE_DYNAMIC, PT_SCALE_FIXED, PT_SCALE_NONE } scaling;
    double initial_scale; /* 0 for the default */
    bool keeps_fp32_gradients;
    bool has_startup; /* weights that are absent will be made by a startup program, which can follow a change */
} pt_amp_training;

bool pt_amp_read_training(const pt_pass_run *run, pt_amp_training *training);
/* Adds loss scaling and master weights, as far as they are wanted and missing. */
bool pt_amp_adapt_training(const pt_pass_run *run, const pt_amp_settings *settings, const pt_amp_training *training);

/* The ops of block 0 between these two, or up to its end if `before` is NULL, hold an update that needs `is_finite`. */
typedef struct pt_overflow_check {
    const pt_op *after, *before;
    pt_var *is_finite;
} pt_overflow_check;

typedef PT_VEC(pt_overflow_check) pt_overflow_checks;

/* The three steps of that, in order. */
bool pt_amp_scale_loss(const pt_pass_run *run, const pt_amp_training *training, pt_overflow_checks *checks);
bool pt_amp_add_masters(const pt_pass_run *run, const pt_amp_settings *settings, const pt_amp_training *training);
bool pt_amp_guard_updates(const pt_pass_run *run, pt_overflow_checks checks);

/* One that the table lacks is known by its role. */
static inline bool pt_op_is_optimizer(const pt_op *op) {
    return op->def ? pt_op_has(op, PT_TRAIT_OPTIMIZER) : pt_op_role(op) & PT_ROLE_OPTIMIZE;
}

/* Whether the op makes the gradient that the backward pass of a loss starts from. */
static inline bool pt_op_is_seed(const pt_op *op) {
    return pt_op_role(op) == (PT_ROLE_BACKWARD | PT_ROLE_LOSS) && pt_op_output(op, "Out") && !pt_op_input(op, "X");
}

#endif
