/* Skipping a step. Zeroing the gradients, as Paddle does, still lets momentum, decay and Adam's powers move on, so the
 * whole update goes into a block that runs only if the gradients are finite. */
#include "passes/amp/training.h"

typedef struct guard {
    pt_arena *scratch;
    pt_block *body;
    bool *is_read, *is_written; /* by the body, by variable id */
    pt_var_list inputs, outputs;
} guard;

static bool touches(const pt_slot_list *slots, const bool *marked) {
    PT_EACH(slot, *slots)
        PT_EACH(var, *slot)
            if (marked[(*var)->id])
                return true;
    return false;
}

/* Other ops, such as a schedule of the learning rate, move ahead of the update where that changes nothing. */
static bool belongs_inside(const guard *g, const pt_op *op) {
    return pt_op_is_update(op) || touches(&op->inputs, g->is_written) || touches(&op->outputs, g->is_written) ||
           touches(&op->outputs, g->is_read);
}

static void take(guard *g, pt_op *op) {
    PT_EACH(slot, op->inputs) {
        PT_EACH(var, *slot) {
            if ((*var)->block && !g->is_read[(*var)->id] && !g->is_written[(*var)->id])
                PT_PUSH(g->scratch, &g->inputs, *var);
            g->is_read[(*var)->id] = true;
        }
    }
    PT_EACH(slot, op->outputs) {
        PT_EACH(var, *slot) {
            if ((*var)->block && !g->is_written[(*var)->id])
                PT_PUSH(g->scratch, &g->outputs, *var);
            g->is_written[(*var)->id] = true;
        }
    }
    pt_block_append(g->body, op);
}

bool pt_amp_guard_update(const pt_pass_run *run, const pt_op *after, pt_var *is_finite) {
    pt_program *program = run->program;
    pt_block *block = program->blocks.at[0];
    size_t first = 0, end = 0;
    for (size_t i = 0; i < block->ops.count; i++) {
        first = block->ops.at[i] == after ? i + 1 : first;
        end = pt_op_is_update(block->ops.at[i]) ? i + 1 : end;
    }
    if (end <= first)
        return true;
    guard g = {run->scratch,
               pt_block_new(program, 0),
               PT_ARRAY(run->scratch, bool, program->vars.count),
               PT_ARRAY(run->scratch, bool, program->vars.count),
               {0},
               {0}};
    pt_op_list ops = {0};
    pt_builder builder = {.block = block, .ops = &ops, .role = PT_ROLE_OPTIMIZE, .error = run->error};
    for (size_t i = 0; i < end; i++) {
        pt_op *op = block->ops.at[i];
        if (i < first || !belongs_inside(&g, op)) {
            pt_builder_emit(&builder, op);
        } else if (pt_op_sub_block(op)) {
            pt_error_set(run->error, PT_FAILED, "an update with control flow of its own cannot be skipped on overflow");
            pt_error_hint(run->error, "use --dtype bf16, which needs no scaling, or --loss-scale none");
            return pt_failed_in_op(run->error, op);
        } else {
            take(&g, op);
        }
    }
    pt_var *scope = pt_var_declare(
        block,
        &(pt_var){.name = pt_fresh_name(program, "update.scope"), .kind = PT_VAR_STEP_SCOPES, .dtype = PT_NO_DTYPE});
    PT_BUILD(&builder, conditional_block, PT_IN("Cond", is_finite), PT_INS("Input", g.inputs.at, g.inputs.count),
             PT_OUTS("Out", g.outputs.at, g.outputs.count), PT_OUT("Scope", scope), PT_INT("sub_block", g.body->index),
             PT_INT("is_scalar_condition", true));
    for (size_t i = end; i < block->ops.count; i++)
        pt_builder_emit(&builder, block->ops.at[i]);
    block->ops = ops;
    return !builder.failed;
}
