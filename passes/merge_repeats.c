/* Common subexpressions. An op's key names the writes that it reads, so an overwritten operand makes another key. */
#include "io/text/printer.h"
#include "passes/support/cleanup.h"

#include <stdlib.h>

typedef struct merger {
    pt_outline outline;
    uint32_t *writes_so_far; /* by variable id */
    pt_map first_ops;        /* by key */
    pt_arena *op_arena;
} merger;

static void add_operand(const merger *m, pt_text *text, pt_var *var) {
    var = pt_current_var(&m->outline, var);
    pt_text_printf(text, " %u.%u", var->id, m->writes_so_far[var->id]);
}

static const char *slot_part(const merger *m, const pt_slot *slot, bool is_output) {
    pt_text text = {.arena = m->op_arena};
    pt_text_add(&text, is_output ? ">" : "<");
    pt_print_name(&text, slot->name);
    PT_EACH(var, *slot) {
        if (is_output)
            pt_text_printf(&text, " %d.%d", (int)(*var)->dtype, pt_var_is(*var, PT_STOP_GRADIENT));
        else
            add_operand(m, &text, *var);
    }
    return text.at;
}

static const char *attr_part(const merger *m, const pt_attr *attr) {
    pt_text text = {.arena = m->op_arena};
    pt_print_attr(&text, attr, NULL);
    for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count; i++)
        add_operand(m, &text, attr->vars[i]);
    return text.at;
}

static int compare_parts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The parts are sorted, since files keep slots and attributes in no fixed order. */
static const char *key_of(const merger *m, const pt_op *op) {
    pt_name_list parts = {0};
    PT_PUSH(m->op_arena, &parts, op->type);
    PT_EACH(slot, op->inputs)
        if (slot->count)
            PT_PUSH(m->op_arena, &parts, slot_part(m, slot, false));
    PT_EACH(slot, op->outputs)
        if (slot->count)
            PT_PUSH(m->op_arena, &parts, slot_part(m, slot, true));
    PT_EACH(attr, op->attrs)
        if (!pt_attr_is_annotation(attr) && attr == pt_op_attr(op, attr->name))
            PT_PUSH(m->op_arena, &parts, attr_part(m, attr));
    qsort((void *)parts.at, parts.count, sizeof *parts.at, compare_parts);
    pt_text key = {.arena = m->op_arena};
    PT_EACH(part, parts)
        pt_text_printf(&key, "%s\n", *part);
    return key.at;
}

static bool all_writes_are(const merger *m, const pt_item *item, bool (*test)(const pt_outline *, const pt_var *)) {
    PT_EACH(slot, item->op->outputs)
        if (slot != pt_slots_find(&item->op->outputs, slot->name))
            return false;
    PT_EACH(var, item->writes)
        if (!test(&m->outline, *var))
            return false;
    return true;
}

static bool merge(merger *m, pt_item *item) {
    if (!pt_item_is_pure(item) || !all_writes_are(m, item, pt_is_written_once))
        return false;
    const char *key = key_of(m, item->op);
    const pt_op *first = pt_map_get(&m->first_ops, 0, key);
    if (!first)
        *pt_map_slot(m->outline.arena, &m->first_ops, 0, pt_string(m->outline.arena, key, strlen(key))) = item->op;
    if (!first || !all_writes_are(m, item, pt_is_replaceable))
        return false;
    PT_EACH(slot, item->op->outputs)
        for (size_t i = 0; i < slot->count; i++)
            if (slot->at[i]->block)
                pt_uses_of(&m->outline, slot->at[i])->replacement = pt_slots_find(&first->outputs, slot->name)->at[i];
    item->is_dropped = true;
    return true;
}

static bool merge_repeats(pt_pass_run *run) {
    merger m = {.writes_so_far = PT_ARRAY(run->scratch, uint32_t, run->program->vars.count),
                .op_arena = pt_arena_new(run->scratch)};
    if (!pt_cleanup_begin(run, &m.outline))
        return false;
    size_t merged = 0;
    PT_EACH(item, m.outline.items) {
        merged += merge(&m, item);
        PT_EACH(var, item->writes)
            m.writes_so_far[(*var)->id]++;
        pt_arena_clear(m.op_arena);
    }
    pt_cleanup_finish(run, &m.outline, "merged", merged, "repeated op");
    return true;
}

const pt_pass pt_pass_merge_repeats = {"merge-repeats", "compute each common subexpression once", pt_cleanup_options,
                                       merge_repeats};
