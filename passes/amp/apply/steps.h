/* The steps of the rewrite, in order. */
#ifndef PT_AMP_APPLY_STEPS_H
#define PT_AMP_APPLY_STEPS_H

#include "ops/builder.h"
#include "passes/amp/apply.h"

typedef struct pt_application {
    const pt_assignment *assignment;
    const pt_amp_settings *settings;
    pt_program *program;
    pt_arena *scratch;
    pt_amp_changes *changes;
    pt_error *error;
} pt_application;

/* The ops of block 0 between these two, or up to its end if `before` is NULL, hold an update that needs `is_finite`. */
typedef struct pt_overflow_check {
    const pt_op *after, *before;
    pt_var *is_finite;
} pt_overflow_check;

typedef PT_VEC(pt_overflow_check) pt_overflow_checks;

void pt_insert_casts(const pt_application *run);
/* Puts the ops that round to 8 bits before the integer layers. */
bool pt_round_activations(const pt_application *run);
/* Stores weights as levels, behind the ops that give back their values. */
bool pt_store_scaled_weights(const pt_application *run);
/* Writes the 16-bit ops that only copy as products with a number, if the target asks for that. */
bool pt_replace_low_copies(const pt_application *run);
/* Keeps the target's own optimizer from the fusions that would harm the program. */
bool pt_prevent_fusions(const pt_application *run);
bool pt_scale_loss(const pt_application *run, pt_overflow_checks *checks);
bool pt_guard_updates(const pt_application *run, pt_overflow_checks checks);

/* A new fp32 weight, named after its owner. */
pt_var *pt_add_constant(pt_builder *builder, const pt_var *owner, const char *suffix, pt_shape shape,
                        const float *values);
/* Paddle frees a variable after its last use in a block, so an op has to list what its sub-block reads. */
void pt_list_as_input(pt_op *owner, pt_var *var);

/* Whether the op makes the gradient that the backward pass of a loss starts from. */
static inline bool pt_op_is_seed(const pt_op *op) {
    return pt_op_role(op) == (PT_ROLE_BACKWARD | PT_ROLE_LOSS) && pt_op_output(op, "Out") && !pt_op_input(op, "X");
}

#endif
