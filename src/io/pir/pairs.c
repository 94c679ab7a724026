#include "io/pir/pairs.h"

#include "base/text.h"
#include "ops/all.gen.h"

/* The backward pass runs in nearly the reverse order, so the op that is looked for is among the last few. */
enum { MOST_CANDIDATES = 64 };

pt_pir_lineage *pt_pir_lineage_of(pt_pir_pairs *pairs, const pt_var *var) {
    while (pairs->vars.count <= var->id)
        PT_PUSH(pairs->arena, &pairs->vars, (pt_pir_lineage){0});
    return &pairs->vars.at[var->id];
}

/* Some gradient ops have records of their own, and are known by their names. */
const pt_op_def *pt_pir_forward_def(const pt_op_def *def) {
    if (!def || def->forward || !pt_ends_with(def->type, "_grad"))
        return def ? def->forward : NULL;
    size_t length = strlen(def->type) - strlen("_grad");
    for (size_t i = 0; i < pt_op_def_count; i++)
        if (!strncmp(pt_op_defs[i]->type, def->type, length) && !pt_op_defs[i]->type[length])
            return pt_op_defs[i];
    return NULL;
}

pt_slot pt_pir_forward_slot(pt_arena *scratch, const pt_op *forward, const pt_slot_def *slot) {
    const char *name = slot->primal ? slot->primal : pt_string(scratch, slot->name, strcspn(slot->name, "@"));
    const pt_slot *found = pt_slots_find(&forward->inputs, name);
    found = found ? found : pt_slots_find(&forward->outputs, name);
    return found ? *found : (pt_slot){0};
}

static const pt_var *first_of(const pt_slot_list *slots, pt_slot_defs defs) {
    const pt_slot *slot = defs.count ? pt_slots_find(slots, defs.at[0].name) : NULL;
    return slot && slot->count ? slot->at[0] : NULL;
}

void pt_pir_note_op(pt_pir_pairs *pairs, pt_op *op) {
    PT_EACH(slot, op->outputs) {
        PT_EACH(var, *slot) {
            pt_pir_lineage *lineage = pt_pir_lineage_of(pairs, *var);
            lineage->writer = op;
            lineage->is_paired = false;
        }
    }
    for (size_t i = 0; op->def && op->def->grad && i < op->inputs.count; i++) {
        if (!op->inputs.at[i].count)
            continue;
        pt_op_list **readers =
            (pt_op_list **)pt_map_slot(pairs->arena, &pairs->readers, (int)op->inputs.at[i].at[0]->id, op->def->type);
        if (!*readers)
            *readers = PT_NEW(pairs->arena, pt_op_list);
        PT_PUSH(pairs->arena, *readers, op);
    }
}

/* A copy, and an op that works in place, have no gradient op. */
static pt_op *maker_of(pt_pir_pairs *pairs, const pt_var *var, const pt_op_def *def) {
    for (int step = 0; var && step < MOST_CANDIDATES; step++) {
        pt_op *writer = pt_pir_lineage_of(pairs, var)->writer;
        if (!writer || writer->def != &pt_op_assign)
            return writer && writer->def == def ? writer : NULL;
        var = pt_op_input(writer, "X");
    }
    return NULL;
}

static bool has_same_operands(const pt_op *gradient, const pt_op *forward) {
    PT_EACH(slot, gradient->inputs) {
        const pt_slot_def *def = pt_input_def(forward->def, slot->name);
        const pt_var *own = def && !def->overridden ? pt_op_input(forward, slot->name) : NULL;
        if (own && slot->count && slot->at[0] != own)
            return false;
    }
    return true;
}

static pt_op *by_results(pt_pir_pairs *pairs, const pt_op *gradient, const pt_op_def *def) {
    PT_EACH(slot, gradient->inputs) {
        pt_op *maker = slot->count && pt_output_def(def, slot->name) ? maker_of(pairs, slot->at[0], def) : NULL;
        if (maker)
            return maker;
    }
    return NULL;
}

static pt_op *by_gradients(pt_pir_pairs *pairs, const pt_op *gradient, const pt_op_def *def) {
    PT_EACH(slot, gradient->inputs) {
        const pt_slot_def *own = pt_input_def(gradient->def, slot->name);
        for (size_t i = 0; own && (own->flags & PT_SLOT_GRADIENT) && i < slot->count; i++) {
            pt_op *maker = maker_of(pairs, pt_pir_lineage_of(pairs, slot->at[i])->primal, def);
            if (maker)
                return maker;
        }
    }
    return NULL;
}

static bool *is_paired(pt_pir_pairs *pairs, const pt_op *op) {
    const pt_var *result = first_of(&op->outputs, op->def->outputs);
    return result ? &pt_pir_lineage_of(pairs, result)->is_paired : PT_NEW(pairs->arena, bool);
}

static pt_op *unpaired_reader(pt_pir_pairs *pairs, const pt_var *var, const pt_op *gradient, const pt_op_def *def) {
    pt_op_list *readers = var ? pt_map_get(&pairs->readers, (int)var->id, def->type) : NULL;
    while (readers && readers->count && *is_paired(pairs, readers->at[readers->count - 1]))
        readers->count--;
    for (size_t back = 1; readers && back <= PT_MIN(readers->count, MOST_CANDIDATES); back++) {
        pt_op *reader = readers->at[readers->count - back];
        if (!*is_paired(pairs, reader) && has_same_operands(gradient, reader))
            return reader;
    }
    return NULL;
}

/* By the forward inputs that the gradient op reads, or gives the gradients of. */
static pt_op *by_operands(pt_pir_pairs *pairs, const pt_op *gradient, const pt_op_def *def) {
    pt_op *found = NULL;
    PT_EACH(slot, gradient->inputs)
        if (!found && slot->count && pt_input_def(def, slot->name))
            found = unpaired_reader(pairs, slot->at[0], gradient, def);
    PT_EACH(slot, gradient->outputs)
        if (!found && slot->count)
            found = unpaired_reader(pairs, pt_pir_lineage_of(pairs, slot->at[0])->primal, gradient, def);
    return found;
}

pt_op *pt_pir_find_forward(pt_pir_pairs *pairs, const pt_op *gradient) {
    const pt_op_def *def = pt_pir_forward_def(gradient->def);
    pt_op *found = by_results(pairs, gradient, def);
    found = found ? found : by_gradients(pairs, gradient, def);
    if (!found || !has_same_operands(gradient, found)) {
        pt_op *better = by_operands(pairs, gradient, def);
        found = better ? better : found;
    }
    if (found)
        *is_paired(pairs, found) = true;
    return found;
}
