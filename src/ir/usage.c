#include "ir/usage.h"

static void note_op(const pt_program_usage *usage, const pt_op *op, uint32_t place) {
    PT_EACH(attr, op->attrs) {
        for (size_t i = 0; pt_attr_holds_blocks(attr) && i < attr->count; i++)
            if (pt_program_block(op->block->program, attr->ints[i]))
                usage->places[attr->ints[i]] = PT_MIN(usage->places[attr->ints[i]], place);
        for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count; i++)
            pt_note_read(&usage->vars[attr->vars[i]->id]);
    }
    PT_EACH(slot, op->inputs)
        PT_EACH(var, *slot)
            pt_note_read(&usage->vars[(*var)->id]);
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            pt_note_write(&usage->vars[(*var)->id], place, (*var)->block != op->block);
}

/* A sub-block comes after the block of its op, so one sweep places them all. */
pt_program_usage pt_usage_of(pt_arena *arena, const pt_program *program) {
    pt_program_usage usage = {PT_ARRAY(arena, pt_usage, program->vars.count),
                              PT_ARRAY(arena, uint32_t, program->blocks.count)};
    for (size_t index = 0; index < program->blocks.count; index++)
        usage.places[index] = PT_NO_PLACE;
    PT_EACH(block, program->blocks)
        for (uint32_t i = 0; i < (*block)->ops.count; i++)
            note_op(&usage, (*block)->ops.at[i], (*block)->index ? usage.places[(*block)->index] : i);
    return usage;
}
