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

/* The three steps of that, in order. The first returns the op after which `*is_finite` tells whether to update. */
pt_op *pt_amp_scale_loss(const pt_pass_run *run, const pt_amp_training *training, pt_var **is_finite);
bool pt_amp_add_masters(const pt_pass_run *run, const pt_amp_settings *settings, const pt_amp_training *training);
bool pt_amp_guard_update(const pt_pass_run *run, const pt_op *after, pt_var *is_finite);

static inline bool pt_op_is_update(const pt_op *op) {
    return pt_op_has(op, PT_TRAIT_OPTIMIZER) || pt_op_role(op) & PT_ROLE_OPTIMIZE;
}

#endif
