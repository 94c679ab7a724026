/* Skipping a step. Zeroing the gradients, as Paddle does, still lets momentum, decay and Adam's powers move on, so the
 * whole update goes into a block that runs only if the gradients are finite. */
#include "passes/amp/apply/steps.h"
#include "passes/amp/updates.h"
#include "passes/support/outline.h"

/* What the ops that are being moved do with a variable. Each is the number of the latest guard for which it holds. */
typedef struct var_marks {
    size_t read, written;
    size_t steers; /* a branch of the update depends on it for its condition */
} var_marks;

typedef struct guard {
    pt_outline outline;
    bool *is_update, *goes_inside; /* by item */
    var_marks *vars;
    size_t number; /* of the guard that is being built, from 1 */
    pt_builder builder;
} guard;

/* A counter that has every n-th step apply the merged gradients must not count a step that is skipped. */
static void take_what_steers(const guard *g, size_t first, size_t end) {
    for (size_t i = end; i-- > first;) {
        const pt_item *item = &g->outline.items.at[i];
        const pt_var *condition = item->is_compound && g->is_update[i] ? pt_op_input(item->op, "Cond") : NULL;
        if (condition)
            g->vars[condition->id].steers = g->number;
        if (g->is_update[i] || pt_op_role(item->op) & PT_ROLE_LR_SCHEDULE)
            continue;
        PT_EACH(var, item->writes)
            g->goes_inside[i] |= g->vars[(*var)->id].steers == g->number;
        for (size_t read = 0; g->goes_inside[i] && read < item->reads.count; read++)
            g->vars[item->reads.at[read]->id].steers = g->number;
    }
}

/* Other ops, such as a schedule of the learning rate, move ahead of the update where that changes nothing. */
static bool can_move_ahead(const guard *g, const pt_item *item) {
    PT_EACH(var, item->reads)
        if (g->vars[(*var)->id].written == g->number)
            return false;
    PT_EACH(var, item->writes)
        if (g->vars[(*var)->id].written == g->number || g->vars[(*var)->id].read == g->number)
            return false;
    return true;
}

static void note_uses(const guard *g, const pt_item *item, pt_var_list *inputs, pt_var_list *outputs) {
    const pt_block *block = g->builder.block;
    PT_EACH(var, item->reads) {
        var_marks *marks = &g->vars[(*var)->id];
        if (marks->read != g->number && marks->written != g->number && pt_block_find(block, (*var)->name) == *var)
            PT_PUSH(g->outline.arena, inputs, *var);
        marks->read = g->number;
    }
    PT_EACH(var, item->writes) {
        var_marks *marks = &g->vars[(*var)->id];
        if (marks->written != g->number && pt_block_find(block, (*var)->name) == *var)
            PT_PUSH(g->outline.arena, outputs, *var);
        marks->written = g->number;
    }
}

/* A block has to come before those within it. */
static pt_block *new_block_of(pt_program *program, pt_op_list ops) {
    int index = (int)program->blocks.count;
    PT_EACH(op, ops)
        if (pt_op_sub_block(*op) && pt_op_sub_block(*op)->index > 0)
            index = PT_MIN(index, pt_op_sub_block(*op)->index);
    pt_block *body = pt_block_insert(program, index, 0);
    PT_EACH(op, ops) {
        pt_block *inner = pt_op_sub_block(*op);
        if (inner && inner->parent_index == 0)
            inner->parent_index = body->index;
        pt_block_append(body, *op);
    }
    return body;
}

static void guard_items(guard *g, size_t first, size_t end, pt_var *is_finite) {
    pt_program *program = g->outline.program;
    pt_op_list inside = {0};
    pt_var_list inputs = {0}, outputs = {0};
    g->number++;
    take_what_steers(g, first, end);
    for (size_t i = first; i < end; i++) {
        const pt_item *item = &g->outline.items.at[i];
        if (g->is_update[i] || g->goes_inside[i] || !can_move_ahead(g, item)) {
            note_uses(g, item, &inputs, &outputs);
            PT_PUSH(g->outline.arena, &inside, item->op);
        } else {
            pt_builder_emit(&g->builder, item->op);
        }
    }
    const pt_block *body = new_block_of(program, inside);
    pt_var *scope = pt_var_declare(
        g->builder.block,
        &(pt_var){.name = pt_fresh_name(program, "update.scope"), .kind = PT_VAR_STEP_SCOPES, .dtype = PT_NO_DTYPE});
    PT_BUILD(&g->builder, conditional_block, PT_IN("Cond", is_finite), PT_INS("Input", inputs.at, inputs.count),
             PT_OUTS("Out", outputs.at, outputs.count), PT_OUT("Scope", scope), PT_INT("sub_block", body->index),
             PT_INT("is_scalar_condition", true));
}

static bool *find_update_items(pt_arena *arena, const pt_program *program) {
    pt_flow flow = pt_flow_of(arena, program);
    const bool *by_step = pt_amp_find_updates(arena, &flow, PT_WITHOUT_SCHEDULE);
    bool *by_item = PT_ARRAY(arena, bool, program->blocks.at[0]->ops.count);
    for (size_t index = 0; index < flow.steps.count; index = flow.steps.at[index].end)
        by_item[flow.steps.at[index].position] = by_step[index];
    return by_item;
}

/* Just past the last op of the update that follows `first`. */
static size_t end_of_update(const guard *g, size_t first, const pt_op *before) {
    size_t end = first;
    for (size_t i = first; i < g->outline.items.count && g->outline.items.at[i].op != before; i++)
        end = g->is_update[i] ? i + 1 : end;
    return end;
}

bool pt_guard_updates(const pt_application *run, pt_overflow_checks checks) {
    pt_block *block = run->program->blocks.at[0];
    pt_op_list ops = {0};
    guard g = {.outline = pt_outline_of(run->scratch, run->program),
               .is_update = find_update_items(run->scratch, run->program),
               .goes_inside = PT_ARRAY(run->scratch, bool, block->ops.count),
               .vars = PT_ARRAY(run->scratch, var_marks, run->program->vars.count),
               .builder = {.block = block, .ops = &ops, .role = PT_ROLE_OPTIMIZE, .error = run->error}};
    size_t done = 0;
    for (size_t i = 0; i < g.outline.items.count;) {
        pt_op *op = g.outline.items.at[i++].op;
        pt_builder_emit(&g.builder, op);
        if (done == checks.count || op != checks.at[done].after)
            continue;
        size_t end = end_of_update(&g, i, checks.at[done].before);
        if (end > i)
            guard_items(&g, i, end, checks.at[done].is_finite);
        i = end;
        done++;
    }
    block->ops = ops;
    return !g.builder.failed;
}
