#include "api/paddle2.h"

#include "passes/decompose/expand.h"

static bool lacks_in_paddle2(const pt_op_def *def) {
    return def && ((def->forward ? def->forward : def)->traits & PT_TRAIT_PADDLE3);
}

static const pt_op *first_lacking(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (lacks_in_paddle2((*op)->def))
                return *op;
    return NULL;
}

static bool decompose(pt_arena *arena, pt_program *program, pt_error *error) {
    pt_target paddle2 = {.name = "Paddle 2", .arena = arena};
    for (size_t i = 0; i < pt_op_def_count; i++)
        if (lacks_in_paddle2(pt_op_defs[i]) && pt_rule_name(pt_op_defs[i]) &&
            !pt_target_choose(&paddle2, pt_rule_name(pt_op_defs[i]), true, error))
            return false;
    pt_outcomes outcomes;
    if (!pt_decompose(arena, program, &paddle2, &outcomes, error))
        return false;
    const pt_op *left = first_lacking(program);
    if (!left)
        return true;
    const char *reason = "it has no rule";
    PT_EACH(outcome, outcomes)
        if (outcome->reason && outcome->type == left->def->type)
            reason = outcome->reason;
    pt_error_set(error, PT_FAILED, "Paddle 2 lacks %s, which cannot be decomposed: %s", left->type, reason);
    pt_error_hint(error, "write the program as .json");
    return false;
}

const pt_program *pt_program_for_paddle2(pt_arena *arena, const pt_program *program, pt_error *error) {
    if (!first_lacking(program))
        return program;
    pt_program *copy = pt_program_clone(arena, program);
    return decompose(arena, copy, error) ? copy : NULL;
}
