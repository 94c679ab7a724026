/* Stage 4: the one rewrite, which trials and the result share. */
#ifndef PT_AMP_APPLY_H
#define PT_AMP_APPLY_H

#include "passes/amp/assignment.h"

/* The unscaling op keeps the first scale in this attribute, for the startup program. Paddle ignores it. */
#define PT_INITIAL_SCALE_ATTR "initial_loss_scale"

typedef enum pt_scaling_outcome {
    PT_LOSS_NEEDS_NO_SCALE,
    PT_LOSS_WAS_SCALED,
    PT_LOSS_LACKS_OPTIMIZER,
    PT_LOSS_HAS_FIXED_SCALE,
    PT_LOSS_HAS_DYNAMIC_SCALE,
} pt_scaling_outcome;

/* What it did. This lasts as long as the program. */
typedef struct pt_amp_changes {
    size_t casts;
    pt_scaling_outcome scaling;
    const pt_var *scale;
    double initial_scale;
    pt_op_list unscaling; /* in order, the ops that give the gradients their true size */
} pt_amp_changes;

/* `program` is that of the assignment's graph, or a clone of it. Fails where a loss cannot be scaled. */
bool pt_amp_apply(const pt_assignment *assignment, pt_program *program, pt_amp_changes *changes, pt_error *error);

#endif
