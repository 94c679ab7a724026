#include "passes/grad/saved.h"

typedef struct offer {
    pt_sweep *sweep;
    pt_op *op, *view;
    size_t position;
    pt_saved saved;
} offer;

static pt_var *copy_if_overwritten(offer *o, pt_var **place, const pt_slot_def *slot, bool is_output) {
    pt_backward *backward = o->sweep->backward;
    const pt_var *var = *place;
    if (pt_activity_of(&backward->activity, var).last_write < o->position + is_output || !var->block ||
        (slot && slot->role == PT_SLOT_LISTED))
        return NULL;
    pt_var *copy = pt_var_new(o->op->block, pt_format(backward->arena, "%s@SAVED", var->name), var->dtype, var);
    copy->kind = var->kind;
    bool stands_in = slot && slot->role == PT_SLOT_COMPUTE && !(slot->flags & PT_SLOT_TIED);
    PT_PUSH(backward->arena, &o->saved.operands,
            (pt_saved_operand){.place = place, .copy = copy, .is_output = is_output, .stands_in = stands_in});
    if (!o->view)
        o->saved.view = o->view = pt_op_copy(o->op->block, o->op);
    return copy;
}

static void offer_slots(offer *o, bool outputs) {
    const pt_slot_list *slots = outputs ? &o->op->outputs : &o->op->inputs;
    for (size_t i = 0; i < slots->count; i++) {
        const pt_slot *slot = &slots->at[i];
        const pt_slot_def *def = (outputs ? pt_output_def : pt_input_def)(o->op->def, slot->name);
        for (size_t j = 0; j < slot->count; j++) {
            pt_var *copy = copy_if_overwritten(o, &slot->at[j], def, outputs);
            if (copy)
                (outputs ? o->view->outputs : o->view->inputs).at[i].at[j] = copy;
        }
    }
}

pt_saved pt_offer_copies(pt_sweep *sweep, pt_op *op, size_t position) {
    offer o = {.sweep = sweep, .op = op, .position = position, .saved.view = op};
    offer_slots(&o, false);
    offer_slots(&o, true);
    for (size_t i = 0; i < op->attrs.count; i++) {
        for (size_t j = 0; pt_attr_holds_vars(&op->attrs.at[i]) && j < op->attrs.at[i].count; j++) {
            pt_var *copy = copy_if_overwritten(&o, &op->attrs.at[i].vars[j], NULL, false);
            if (copy)
                o.view->attrs.at[i].vars[j] = copy;
        }
    }
    return o.saved;
}

/* The copies were declared one after another, so an id tells which one it is. */
static void note_reads(pt_saved *saved, pt_var *const *vars, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)vars[i]->id - saved->operands.at[0].copy->id;
        if (index < saved->operands.count)
            saved->operands.at[index].is_read = true;
    }
}

static void make_copies(pt_sweep *sweep, const pt_saved *saved, bool outputs, pt_op_list *reversed) {
    pt_builder builder = {.block = sweep->block, .ops = reversed, .error = sweep->backward->error};
    PT_EACH(operand, saved->operands) {
        if (operand->is_output != outputs)
            continue;
        if (!operand->is_read) {
            PT_PUSH(sweep->backward->arena, &sweep->backward->unused, operand->copy);
            continue;
        }
        pt_var *var = *operand->place, *copy = operand->copy;
        bool from_copy = outputs && operand->stands_in;
        PT_BUILD(&builder, assign, PT_IN("X", from_copy ? copy : var), PT_OUT("Out", from_copy ? var : copy));
        if (operand->stands_in)
            *operand->place = copy;
    }
    sweep->builder.failed |= builder.failed;
}

void pt_keep_copies(pt_sweep *sweep, pt_op *op, pt_saved *saved, pt_op_list readers, pt_op_list *reversed) {
    for (size_t i = 0; saved->operands.count && i < readers.count; i++) {
        PT_EACH(slot, readers.at[i]->inputs)
            note_reads(saved, slot->at, slot->count);
        PT_EACH(attr, readers.at[i]->attrs)
            if (pt_attr_holds_vars(attr))
                note_reads(saved, attr->vars, attr->count);
    }
    make_copies(sweep, saved, true, reversed);
    PT_PUSH(op->block->program->arena, reversed, op);
    make_copies(sweep, saved, false, reversed);
}
