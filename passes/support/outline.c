#include "passes/support/outline.h"

#include "base/text.h"
#include "ir/weight.h"

static void add_vars(pt_arena *arena, pt_var_list *list, pt_var *const *vars, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (vars[i]->block)
            PT_PUSH(arena, list, vars[i]);
}

static void add_to_item(pt_arena *arena, pt_item *item, const pt_op *op) {
    PT_EACH(slot, op->inputs)
        add_vars(arena, &item->reads, slot->at, slot->count);
    PT_EACH(slot, op->outputs)
        add_vars(arena, &item->writes, slot->at, slot->count);
    PT_EACH(attr, op->attrs) {
        item->is_compound |= pt_attr_holds_blocks(attr);
        if (pt_attr_holds_vars(attr))
            add_vars(arena, &item->reads, attr->vars, attr->count);
    }
    item->has_effect |= !op->def || pt_op_has(op, PT_TRAIT_EFFECT | PT_TRAIT_COLLECTIVE);
}

static void count_uses(pt_outline *outline, const pt_item *item) {
    bool names = item->is_compound || pt_op_has(item->op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
    PT_EACH(var, item->reads) {
        pt_var_uses *uses = pt_uses_of(outline, *var);
        pt_note_read(&uses->usage);
        uses->is_named |= names;
    }
    PT_EACH(var, item->writes) {
        pt_var_uses *uses = pt_uses_of(outline, *var);
        pt_note_write(&uses->usage, (uint32_t)outline->items.count, (*var)->block != outline->block);
        uses->is_named |= names || (*var)->gradient == PT_WHOLE_GRADIENT;
    }
    outline->has_fetches |= pt_op_has(item->op, PT_TRAIT_FETCH);
    outline->has_backward |= (pt_op_role(item->op) & (PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE)) != 0;
}

static pt_outline empty_outline(pt_arena *arena, pt_program *program) {
    pt_outline outline = {.program = program, .arena = arena, .op_count = pt_program_op_count(program)};
    PT_RESERVE(arena, &outline.vars, program->vars.count);
    outline.vars.count = program->vars.count;
    return outline;
}

static void list_items(pt_outline *outline, pt_block *block, const pt_flow *flow, size_t first, size_t end) {
    outline->block = block;
    outline->items.count = 0;
    PT_RESERVE(outline->arena, &outline->items, block->ops.count);
    for (; first < end; first = flow->steps.at[first].end) {
        pt_item item = {.op = flow->steps.at[first].op};
        for (size_t step = first; step < flow->steps.at[first].end; step++)
            add_to_item(outline->arena, &item, flow->steps.at[step].op);
        count_uses(outline, &item);
        PT_PUSH(outline->arena, &outline->items, item);
    }
}

pt_outline pt_outline_of(pt_arena *arena, pt_program *program) {
    pt_outline outline = empty_outline(arena, program);
    pt_arena *scratch = pt_arena_new(arena);
    pt_flow flow = pt_flow_of(scratch, program);
    list_items(&outline, program->blocks.at[0], &flow, 0, flow.steps.count);
    pt_arena_free(scratch);
    return outline;
}

pt_bodies pt_bodies_of(pt_arena *arena, pt_program *program) {
    if (program->blocks.count == 1)
        return (pt_bodies){0};
    bool *is_off_limits = PT_ARRAY(arena, bool, program->blocks.count);
    PT_EACH(block, program->blocks)
        if (pt_program_block(program, (*block)->forward_index))
            is_off_limits[(*block)->index] = is_off_limits[(*block)->forward_index] = true;
    return (pt_bodies){
        .outline = empty_outline(arena, program), .flow = pt_flow_of(arena, program), .is_off_limits = is_off_limits};
}

static void forget_uses(const pt_outline *outline, pt_var_list vars) {
    PT_EACH(var, vars)
        *pt_uses_of(outline, *var) = (pt_var_uses){0};
}

static void outline_body(pt_bodies *bodies, size_t owner, pt_block *body) {
    pt_outline *outline = &bodies->outline;
    PT_EACH(item, outline->items) {
        forget_uses(outline, item->reads);
        forget_uses(outline, item->writes);
    }
    list_items(outline, body, &bodies->flow, owner + 1, bodies->flow.steps.at[owner].end);
    PT_EACH(item, outline->items)
        PT_EACH(var, item->writes)
            pt_uses_of(outline, *var)->is_observed = (*var)->block != body || pt_var_is(*var, PT_PERSISTABLE);
}

pt_outline *pt_next_body(pt_bodies *bodies) {
    while (bodies->next_step < bodies->flow.steps.count) {
        size_t owner = bodies->next_step;
        const pt_step *step = &bodies->flow.steps.at[owner];
        bodies->next_step = step->op->def ? owner + 1 : step->end; /* an unknown op may know any name within it */
        if (!step->op->def || step->end == owner + 1)
            continue;
        pt_block *body = step[1].op->block;
        size_t last = owner + 1;
        while (bodies->flow.steps.at[last].end < step->end)
            last = bodies->flow.steps.at[last].end;
        if (!bodies->is_off_limits[body->index] && bodies->flow.steps.at[last].op->block == body) { /* its only one */
            outline_body(bodies, owner, body);
            return &bodies->outline;
        }
    }
    return NULL;
}

bool pt_item_is_pure(const pt_item *item) {
    PT_EACH(var, item->reads)
        if ((*var)->kind != PT_VAR_TENSOR)
            return false;
    return !item->is_compound && !item->has_effect && !pt_op_has(item->op, PT_TRAIT_RANDOM | PT_TRAIT_OPTIMIZER);
}

bool pt_is_written_once(const pt_outline *outline, const pt_var *var) {
    const pt_var_uses *uses = pt_uses_of(outline, var);
    return uses->usage.writes == 1 && !uses->usage.starts_with_value && var->kind == PT_VAR_TENSOR &&
           !pt_var_is(var, PT_PERSISTABLE);
}

bool pt_is_replaceable(const pt_outline *outline, const pt_var *var) {
    const pt_var_uses *uses = pt_uses_of(outline, var);
    return pt_is_written_once(outline, var) && !uses->is_observed && !uses->is_named;
}

pt_var *pt_current_var(const pt_outline *outline, pt_var *var) {
    while (var->id < outline->vars.count && pt_uses_of(outline, var)->replacement)
        var = pt_uses_of(outline, var)->replacement;
    return var;
}

static bool writes_needed(const pt_outline *outline, const pt_item *item, const bool *needed) {
    PT_EACH(var, item->writes)
        if (needed[pt_current_var(outline, *var)->id] && !pt_uses_of(outline, *var)->is_given)
            return true;
    return false;
}

/* A branch may not be taken, an array keeps its other elements, and nobody knows what an unknown op does. */
static bool overwrites(const pt_item *item, const pt_var *var) {
    return !item->is_compound && item->op->def && var->kind == PT_VAR_TENSOR;
}

bool *pt_outline_drop_dead(pt_outline *outline, bool effects_count) {
    bool *needed = PT_ARRAY(outline->arena, bool, outline->program->vars.count);
    for (size_t id = 0; id < outline->vars.count; id++)
        needed[id] = outline->vars.at[id].is_observed;
    for (size_t i = outline->items.count; i-- > 0;) {
        pt_item *item = &outline->items.at[i];
        item->is_dropped |= !(effects_count && item->has_effect) && !writes_needed(outline, item, needed);
        if (item->is_dropped)
            continue;
        PT_EACH(var, item->writes)
            if (overwrites(item, *var) && !pt_uses_of(outline, *var)->is_given)
                needed[pt_current_var(outline, *var)->id] = false;
        PT_EACH(var, item->reads)
            needed[pt_current_var(outline, *var)->id] = true;
    }
    return needed;
}

static void replace_vars(const pt_outline *outline, pt_var **vars, size_t count) {
    for (size_t i = 0; i < count; i++)
        vars[i] = pt_current_var(outline, vars[i]);
}

void pt_outline_apply(const pt_outline *outline) {
    pt_block *block = outline->block;
    block->ops.count = 0;
    PT_EACH(item, outline->items) {
        if (item->is_dropped)
            continue;
        PT_EACH(slot, item->op->inputs)
            replace_vars(outline, slot->at, slot->count);
        PT_EACH(slot, item->op->outputs)
            replace_vars(outline, slot->at, slot->count);
        PT_EACH(attr, item->op->attrs)
            if (pt_attr_holds_vars(attr))
                replace_vars(outline, attr->vars, attr->count);
        pt_block_append(block, item->op);
    }
}

pt_removed_weights pt_outline_remove_unused(const pt_outline *outline) {
    pt_program *program = outline->program;
    const uint32_t *places = pt_usage_of(outline->arena, program).places;
    bool *reached = PT_ARRAY(outline->arena, bool, program->blocks.count);
    PT_EACH(block, program->blocks) {
        reached[(*block)->index] = !(*block)->index || places[(*block)->index] != PT_NO_PLACE;
        if (!reached[(*block)->index])
            (*block)->ops.count = 0;
    }
    const pt_usage *usage = pt_usage_of(outline->arena, program).vars;
    bool *unused = PT_ARRAY(outline->arena, bool, program->vars.count);
    for (size_t id = 0; id < program->vars.count; id++)
        unused[id] =
            !usage[id].reads && !usage[id].writes && (id >= outline->vars.count || !outline->vars.at[id].is_observed);
    pt_removed_weights removed = {0};
    PT_EACH(var, program->vars) {
        /* A gradient op finds its sub-block's variables by name. */
        unused[(*var)->id] &= !(*var)->block || !(*var)->block->index || !reached[(*var)->block->index];
        if (unused[(*var)->id] && pt_var_is_stored(*var)) {
            removed.count++;
            removed.bytes += (*var)->weight ? pt_weight_bytes((*var)->weight) : 0;
        }
    }
    pt_program_remove_vars(program, unused);
    /* Ops name blocks by their index, so only the last ones can go. */
    while (!reached[program->blocks.count - 1] && !program->blocks.at[program->blocks.count - 1]->vars.count)
        program->blocks.count--;
    return removed;
}
