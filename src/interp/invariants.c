#include "interp/invariants.h"

#include "interp/codings.h"
#include "ir/weight.h"
#include "kernels/chain.h"
#include "ops/interface.h"

static bool reads_stored(const pt_call *call, const pt_operand *input) {
    return input->slot && input->slot->flags & PT_SLOT_STORED && !call->def->forward;
}

/* Marks what some op wants as a tensor. */
static void find_loaded(bool *is_loaded, const pt_planned_block *planned) {
    for (const pt_planned_op *op = planned->ops; op && op->call.op; op++)
        PT_EACH(input, op->call.inputs)
            is_loaded[input->var->id] |=
                !(input->slot && input->slot->role == PT_SLOT_LISTED) && !reads_stored(&op->call, input);
}

/* A weight that one op needs whole is loaded for all, so that it is in memory only once. */
static void find_stored(const pt_plan *plan, const bool *is_loaded, const pt_block *block) {
    pt_planned_op *ops = plan->blocks[block->index].ops;
    for (size_t i = 0; ops && i < block->ops.count; i++)
        PT_EACH(input, ops[i].call.inputs) {
            const pt_var *var = input->var;
            input->is_stored = reads_stored(&ops[i].call, input) && plan->is_constant[var->id] && var->weight &&
                               !is_loaded[var->id] && !var->weight->lod_levels && pt_chain_takes(var->weight->dtype);
        }
}

static bool is_ordinary(const pt_operand *operand) {
    return !operand->slot || (operand->slot->role != PT_SLOT_LISTED && operand->var->kind == PT_VAR_TENSOR);
}

static bool is_constant_call(const pt_plan *plan, const pt_usage *vars, const pt_call *call) {
    if (pt_op_has(call->op, PT_TRAITS_IMPURE) || pt_attr_def_find(call->def, "sub_block"))
        return false;
    PT_EACH(input, call->inputs)
        if (!is_ordinary(input) || !plan->is_constant[input->var->id])
            return false;
    PT_EACH(output, call->outputs)
        if (!is_ordinary(output) || vars[output->var->id].writes != 1 || pt_var_is(output->var, PT_PERSISTABLE))
            return false;
    return true;
}

void pt_find_invariants(pt_plan *plan, pt_arena *arena, const pt_program *program) {
    pt_arena *scratch = pt_arena_new(arena);
    pt_usage *vars = pt_usage_of(scratch, program).vars;
    bool *is_loaded = plan->is_loaded = PT_ARRAY(arena, bool, program->vars.count);
    pt_var_list inputs = pt_program_inputs(scratch, program);
    PT_EACH(var, inputs)
        vars[(*var)->id].writes++;
    plan->is_constant = PT_ARRAY(arena, bool, program->vars.count);
    PT_EACH(var, program->vars)
        plan->is_constant[(*var)->id] = pt_var_is_stored(*var) && !vars[(*var)->id].writes;
    PT_EACH(block, program->blocks)
        find_loaded(is_loaded, &plan->blocks[(*block)->index]);
    PT_EACH(block, program->blocks)
        find_stored(plan, is_loaded, *block);
    for (pt_planned_op *op = plan->blocks[0].ops; op->call.op; op++) {
        op->is_constant = is_constant_call(plan, vars, &op->call);
        PT_EACH(output, op->call.outputs)
            plan->is_constant[output->var->id] |= op->is_constant;
    }
    plan->codings = (pt_codings){PT_ARRAY(arena, const pt_coding *, program->vars.count),
                                 PT_ARRAY(arena, pt_grid, program->vars.count)};
    pt_find_codings(plan, arena, program, vars);
    pt_arena_free(scratch);
}

void pt_revise_invariants(pt_plan *plan) {
    for (pt_planned_op *op = plan->blocks[0].ops; op->call.op; op++) {
        if (!op->is_constant)
            continue;
        PT_EACH(input, op->call.inputs)
            op->is_constant &= plan->is_constant[input->var->id];
        op->is_folded &= op->is_constant;
        PT_EACH(output, op->call.outputs)
            plan->is_constant[output->var->id] = op->is_constant;
    }
    for (pt_planned_op *op = plan->blocks[0].ops; op->call.op; op++) {
        op->only_decodes = false;
        PT_EACH(output, op->call.outputs) {
            plan->codings.weights[output->var->id] = NULL;
            plan->codings.grids[output->var->id] = (pt_grid){0};
        }
    }
}
