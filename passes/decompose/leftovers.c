#include "passes/decompose/leftovers.h"

static void mark_slot(const pt_slot *slot, bool *marks) {
    PT_EACH(var, *slot)
        marks[(*var)->id] = true;
}

static void mark_inputs(const pt_op *op, bool *marks) {
    PT_EACH(slot, op->inputs)
        mark_slot(slot, marks);
    PT_EACH(attr, op->attrs)
        if (pt_attr_holds_vars(attr))
            mark_slot(&(pt_slot){.at = attr->vars, .count = attr->count}, marks);
}

static bool is_dead(const pt_op *op, const bool *is_optional, const bool *is_used) {
    size_t outputs = 0;
    PT_EACH(slot, op->outputs) {
        PT_EACH(var, *slot)
            if (!is_optional[(*var)->id] || is_used[(*var)->id])
                return false;
        outputs += slot->count;
    }
    return outputs > 0;
}

/* Readers follow writers, within a block and from a block to its gradient, so one sweep from the end is enough. */
static void remove_dead_ops(pt_block *block, const bool *is_optional, bool *is_used) {
    size_t first_kept = block->ops.count;
    for (size_t i = block->ops.count; i-- > 0;) {
        pt_op *op = block->ops.at[i];
        if (is_dead(op, is_optional, is_used))
            continue;
        mark_inputs(op, is_used);
        PT_EACH(slot, op->outputs)
            mark_slot(slot, is_used);
        block->ops.at[--first_kept] = op;
    }
    block->ops.count -= first_kept;
    if (first_kept)
        memmove((void *)block->ops.at, (void *)(block->ops.at + first_kept), block->ops.count * sizeof(pt_op *));
}

void pt_remove_leftovers(pt_arena *arena, pt_program *program, size_t first_new, pt_var_list optional) {
    size_t count = program->vars.count;
    bool *is_optional = PT_ARRAY(arena, bool, count), *is_used = PT_ARRAY(arena, bool, count);
    for (size_t id = first_new; id < count; id++)
        is_optional[id] = true;
    PT_EACH(var, optional)
        is_optional[(*var)->id] = !pt_var_is(*var, PT_PERSISTABLE);
    for (size_t i = program->blocks.count; i-- > 0;)
        remove_dead_ops(program->blocks.at[i], is_optional, is_used);
    for (size_t id = 0; id < count; id++)
        is_optional[id] &= !is_used[id];
    pt_program_remove_vars(program, is_optional);
}
