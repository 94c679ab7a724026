#include "interp/plan.h"

#include "base/text.h"
#include "interp/invariants.h"
#include "ops/interface.h"

static const size_t kept = SIZE_MAX;

typedef struct planner {
    pt_plan *plan;
    pt_arena *arena;
    size_t *last_use; /* by variable id: one past the place of an op in the variable's block, or `kept` */
    pt_map refused;
    pt_text refusals;
    pt_error *error;
} planner;

static void note_refusal(planner *p, const pt_op *op) {
    void **seen = pt_map_slot(p->arena, &p->refused, 0, op->type);
    if (*seen)
        return;
    *seen = p;
    pt_text_printf(&p->refusals, "%s%s", p->refusals.count ? ", " : "", op->type);
    if (op->def)
        pt_text_printf(&p->refusals, " (%s)", p->error->message);
}

/* A use within a nested block counts for the op that runs that block. A variable that belongs to none of the
 * enclosing blocks is a forward block's, and stays for its scope. */
static void note_uses(planner *p, const pt_planned_block *block, size_t place, pt_operands operands) {
    PT_EACH(operand, operands) {
        const pt_var *var = operand->var;
        const pt_planned_block *home = var->block ? &p->plan->blocks[var->block->index] : NULL, *at = block;
        size_t use = place;
        for (; at && at != home; at = at->outer)
            use = at->place;
        bool stays = !at || pt_var_is(var, PT_PERSISTABLE);
        p->last_use[var->id] = stays ? kept : PT_MAX(p->last_use[var->id], use + 1);
    }
}

/* The op takes NAME@GRAD from its block for each of its inputs. */
static void keep_gradients(planner *p, const pt_call *call, const pt_block *body) {
    PT_EACH(input, call->inputs) {
        const pt_var *var = pt_block_find(body, pt_format(p->arena, "%s" PT_GRAD_SUFFIX, input->var->name));
        if (var && var->block == body)
            p->last_use[var->id] = kept;
    }
    if (pt_program_block(body->program, body->forward_index))
        p->plan->is_differentiated[body->forward_index] = true;
}

static bool plan_block(planner *p, const pt_block *block, int depth);

static bool plan_body(planner *p, const pt_call *call, size_t place, int depth) {
    const pt_block *body = pt_op_sub_block(call->op);
    if (!body || p->plan->blocks[body->index].ops)
        return pt_fail(p->error, "it has no block of its own") || pt_failed_in_op(p->error, call->op);
    if (depth == PT_MAX_BLOCK_DEPTH)
        return pt_fail(p->error, "blocks nest more than %d deep", PT_MAX_BLOCK_DEPTH) ||
               pt_failed_in_op(p->error, call->op);
    p->plan->blocks[body->index] =
        (pt_planned_block){.outer = &p->plan->blocks[call->op->block->index], .place = place};
    if (call->def->forward)
        keep_gradients(p, call, body);
    return plan_block(p, body, depth + 1);
}

static bool plan_block(planner *p, const pt_block *block, int depth) {
    pt_planned_block *planned = &p->plan->blocks[block->index];
    planned->ops = PT_ARRAY(p->arena, pt_planned_op, block->ops.count + 1);
    planned->scratch = pt_arena_new(p->arena);
    for (size_t i = 0; i < block->ops.count; i++) {
        const pt_op *op = block->ops.at[i];
        pt_call *call = &planned->ops[i].call;
        if (!pt_op_is_runnable(op, p->error)) {
            note_refusal(p, op);
            continue;
        }
        if (!pt_call_bind(call, op, p->arena, p->error))
            return pt_failed_in_op(p->error, op);
        call->scratch = planned->scratch;
        p->plan->has_gradient_ops |= call->def->forward != NULL;
        note_uses(p, planned, i, call->inputs);
        note_uses(p, planned, i, call->outputs);
        if (pt_attr_def_find(op->def, "sub_block") && !plan_body(p, call, i, depth))
            return false;
    }
    return true;
}

bool pt_plan_program(pt_plan *plan, pt_arena *arena, const pt_program *program, pt_error *error) {
    *plan = (pt_plan){.blocks = PT_ARRAY(arena, pt_planned_block, program->blocks.count),
                      .is_differentiated = PT_ARRAY(arena, bool, program->blocks.count)};
    planner p = {.plan = plan,
                 .arena = arena,
                 .last_use = PT_ARRAY(arena, size_t, program->vars.count),
                 .refusals = {.arena = arena},
                 .error = error};
    bool planned = plan_block(&p, program->blocks.at[0], 0);
    if (p.refusals.count)
        return pt_fail(error, "these ops cannot run: %s", p.refusals.at);
    PT_EACH(var, program->vars) {
        size_t use = p.last_use[(*var)->id];
        if (planned && use && use != kept)
            PT_PUSH(arena, &plan->blocks[(*var)->block->index].ops[use - 1].dying, *var);
    }
    if (planned)
        pt_find_invariants(plan, arena, program);
    return planned;
}
