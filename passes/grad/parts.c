#include "passes/grad/parts.h"

#include "ops/def.h"
#include "passes/decompose/expand.h"
#include "passes/grad/activity.h"

static bool matters(const pt_activity *activity, const pt_op *op) {
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            if (pt_activity_of(activity, *var).matters)
                return true;
    return false;
}

/* Labels and statistics are meant to be constants, and their slots have other roles. */
static bool loses_gradient(const void *activity, const pt_op *op) {
    PT_EACH(slot, op->inputs) {
        const pt_slot_def *def = pt_input_def(op->def, slot->name);
        bool is_lost = def && def->role == PT_SLOT_COMPUTE && !pt_passes_gradient(op, slot->name);
        if (!is_lost && !pt_op_has(op, PT_TRAIT_PARTS))
            continue;
        PT_EACH(var, *slot)
            if (pt_activity_of(activity, *var).varies)
                return matters(activity, op);
    }
    return false;
}

static bool any_loses_gradient(const pt_activity *activity, const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if ((*op)->def && (*op)->def->decompose && loses_gradient(activity, *op))
                return true;
    return false;
}

/* A gradient that is no longer lost in one op may go on to the next. */
bool pt_decompose_for_gradients(pt_arena *scratch, pt_program *program, const pt_backward_request *request,
                                size_t *count, pt_error *error) {
    pt_var_list wanted = pt_wanted_variables(scratch, program, request), results = {0};
    PT_PUSH(scratch, &results, request->loss);
    pt_arena *arena = pt_arena_new(scratch);
    size_t before;
    *count = 0;
    do {
        pt_activity activity;
        pt_outcomes outcomes = {0};
        before = *count;
        if (!pt_find_activity(&activity, arena, program, wanted, results, error) ||
            (any_loses_gradient(&activity, program) &&
             !pt_decompose_chosen(arena, program, loses_gradient, &activity, &outcomes, error)))
            return false;
        PT_EACH(outcome, outcomes)
            *count += outcome->reason ? 0 : outcome->count;
        pt_arena_clear(arena);
    } while (*count > before);
    return true;
}
