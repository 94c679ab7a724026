#include "passes/amp/updates.h"

#include "ops/mirror.h"

/* Paddle's gradient merging gives such ops the backward role, but their sums outlive the step and its loss scale. */
static bool accumulates_gradient(const pt_step *step) {
    const pt_op *op = step->op;
    const pt_var *sum = step->outputs.count == 1 ? *step->outputs.at[0].place : NULL;
    if (!sum || !pt_var_is(sum, PT_PERSISTABLE) || pt_var_primal(sum) || (op->def && op->def->forward) ||
        pt_op_has(op, PT_TRAIT_COLLECTIVE | PT_TRAIT_EFFECT))
        return false;
    bool reads_sum = false, reads_gradient = false;
    PT_EACH(input, step->inputs) {
        reads_sum |= *input->place == sum;
        reads_gradient |= pt_var_primal(*input->place) != NULL;
    }
    return reads_sum && (reads_gradient || pt_op_is_backward(op));
}

const bool *pt_amp_find_updates(pt_arena *arena, const pt_flow *flow, pt_update_scope scope) {
    int roles = PT_ROLE_OPTIMIZE | (scope == PT_WITH_SCHEDULE ? PT_ROLE_LR_SCHEDULE : 0);
    bool *is_update = PT_ARRAY(arena, bool, flow->steps.count);
    for (size_t index = flow->steps.count; index-- > 0;) {
        const pt_step *step = &flow->steps.at[index];
        is_update[index] |=
            pt_op_has(step->op, PT_TRAIT_OPTIMIZER) || pt_op_role(step->op) & roles || accumulates_gradient(step);
        if (step->parent != PT_NO_STEP)
            is_update[step->parent] |= is_update[index];
    }
    return is_update;
}
