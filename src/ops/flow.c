#include "ops/flow.h"

typedef struct pending_block {
    const pt_block *block;
    size_t next_op;
    uint32_t parent;
} pending_block;

typedef PT_VEC(pending_block) block_stack;

static void add_uses(pt_uses *uses, pt_var **vars, size_t count, const pt_slot_def *slot) {
    for (size_t i = 0; i < count && !(slot && slot->role == PT_SLOT_LISTED); i++)
        if (vars[i]->block)
            uses->at[uses->count++] = (pt_use){.place = &vars[i], .slot = slot, .next_write = PT_NO_STEP};
}

static pt_step step_of(pt_arena *arena, pt_op *op, uint32_t parent) {
    size_t most = 0;
    PT_EACH(slot, op->inputs)
        most += slot->count;
    PT_EACH(slot, op->outputs)
        most += slot->count;
    PT_EACH(attr, op->attrs)
        most += pt_attr_holds_vars(attr) ? attr->count : 0;
    pt_step step = {.op = op, .inputs.at = PT_ARRAY(arena, pt_use, most), .parent = parent};
    PT_EACH(slot, op->inputs)
        add_uses(&step.inputs, slot->at, slot->count, pt_input_def(op->def, slot->name));
    PT_EACH(attr, op->attrs)
        if (pt_attr_holds_vars(attr))
            add_uses(&step.inputs, attr->vars, attr->count, NULL);
    step.outputs.at = step.inputs.at + step.inputs.count;
    PT_EACH(slot, op->outputs)
        add_uses(&step.outputs, slot->at, slot->count, pt_output_def(op->def, slot->name));
    PT_EACH(use, step.outputs)
        use->is_output = true;
    step.uses = (pt_uses){step.inputs.at, step.inputs.count + step.outputs.count};
    return step;
}

/* A block is entered once, however many ops name it, so that no file can make a cycle. */
static void push_sub_blocks(pt_arena *arena, block_stack *stack, bool *entered, const pt_op *op, uint32_t step) {
    PT_EACH(attr, op->attrs) {
        for (size_t i = pt_attr_holds_blocks(attr) ? attr->count : 0; i-- > 0;) {
            const pt_block *block = pt_program_block(op->block->program, attr->ints[i]);
            if (block && !entered[block->index]) {
                entered[block->index] = true;
                PT_PUSH(arena, stack, (pending_block){block, 0, step});
            }
        }
    }
}

static void list_steps(pt_arena *arena, const pt_program *program, pt_flow *flow) {
    bool *entered = PT_ARRAY(arena, bool, program->blocks.count);
    block_stack stack = {0};
    entered[0] = true;
    PT_RESERVE(arena, &flow->steps, pt_program_op_count(program));
    PT_PUSH(arena, &stack, (pending_block){program->blocks.at[0], 0, PT_NO_STEP});
    while (stack.count) {
        pending_block *top = &stack.at[stack.count - 1];
        uint32_t index = (uint32_t)flow->steps.count;
        if (top->next_op == top->block->ops.count) {
            if (top->parent != PT_NO_STEP)
                flow->steps.at[top->parent].end = index;
            stack.count--;
            continue;
        }
        pt_op *op = top->block->ops.at[top->next_op++];
        PT_PUSH(arena, &flow->steps, step_of(arena, op, top->parent));
        flow->steps.at[index].position = (uint32_t)top->next_op - 1;
        flow->steps.at[index].end = index + 1;
        push_sub_blocks(arena, &stack, entered, op, index);
    }
}

static size_t link_writes(pt_flow *flow) {
    size_t writes = 0;
    for (uint32_t index = (uint32_t)flow->steps.count; index-- > 0;) {
        const pt_step *step = &flow->steps.at[index];
        for (size_t i = step->outputs.count; i-- > 0; writes++) {
            const pt_var *var = *step->outputs.at[i].place;
            pt_usage *usage = &flow->vars[var->id];
            step->outputs.at[i].next_write = usage->writes ? usage->first_write : PT_NO_STEP;
            pt_note_write(usage, index, var->block != step->op->block);
            flow->is_joined[var->id] |=
                step->op->block->index > 0 && (var->block != step->op->block || pt_var_is(var, PT_PERSISTABLE));
        }
    }
    return writes;
}

static uint32_t add_value(pt_arena *arena, pt_flow *flow, pt_var *var, uint32_t writer) {
    PT_PUSH(arena, &flow->values, (pt_flow_value){.var = var, .writer = writer});
    return (uint32_t)flow->values.count;
}

pt_flow pt_flow_of(pt_arena *arena, const pt_program *program) {
    pt_flow flow = {.vars = PT_ARRAY(arena, pt_usage, program->vars.count),
                    .is_joined = PT_ARRAY(arena, bool, program->vars.count)};
    list_steps(arena, program, &flow);
    size_t writes = link_writes(&flow);
    PT_RESERVE(arena, &flow.values, writes + program->vars.count);
    uint32_t *current = PT_ARRAY(arena, uint32_t, program->vars.count); /* a value's index plus one */
    for (uint32_t index = 0; index < flow.steps.count; index++) {
        PT_EACH(use, flow.steps.at[index].inputs) {
            pt_var *var = *use->place;
            if (!current[var->id]) {
                current[var->id] = add_value(arena, &flow, var, PT_NO_STEP);
                flow.vars[var->id].starts_with_value = true;
            }
            use->value = current[var->id] - 1;
            flow.values.at[use->value].read_count++;
            flow.vars[var->id].reads++;
        }
        PT_EACH(use, flow.steps.at[index].outputs) {
            pt_var *var = *use->place;
            if (!current[var->id] || !flow.is_joined[var->id])
                current[var->id] = add_value(arena, &flow, var, index);
            use->value = current[var->id] - 1;
            flow.values.at[use->value].writer = index;
        }
    }
    return flow;
}
