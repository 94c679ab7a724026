#include "passes/support/orphans.h"

#include "base/text.h"
#include "ops/flow.h"

typedef struct var_facts {
    size_t mentions; /* in any slot or attribute */
    bool may_go;
} var_facts;

bool *pt_find_read_vars(pt_arena *arena, const pt_program *program) {
    bool *is_read = PT_ARRAY(arena, bool, program->vars.count);
    pt_arena *scratch = pt_arena_new(arena);
    pt_flow flow = pt_flow_of(scratch, program);
    for (size_t id = 0; id < program->vars.count; id++)
        is_read[id] = flow.vars[id].reads > 0;
    pt_arena_free(scratch);
    return is_read;
}

static void forget_mentions(var_facts *vars, const pt_op *op) {
    PT_EACH(slot, op->inputs)
        PT_EACH(var, *slot)
            vars[(*var)->id].mentions--;
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            vars[(*var)->id].mentions--;
    PT_EACH(attr, op->attrs)
        for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count; i++)
            vars[attr->vars[i]->id].mentions--;
}

/* A gradient op finds the gradients of its block by name. */
static bool is_temporary(const pt_var *var) {
    return !pt_var_is(var, PT_PERSISTABLE) && var->gradient == PT_NO_GRADIENT;
}

static bool is_orphan(const var_facts *vars, const pt_op *op) {
    const unsigned matters = PT_TRAIT_EFFECT | PT_TRAIT_COLLECTIVE | PT_TRAIT_RANDOM | PT_TRAIT_FEED;
    if (!op->def || pt_op_has(op, matters) || pt_op_sub_block(op))
        return false;
    size_t outputs = 0;
    PT_EACH(slot, op->outputs) {
        PT_EACH(var, *slot)
            if (!vars[(*var)->id].may_go || vars[(*var)->id].mentions > 1)
                return false;
        outputs += slot->count;
    }
    return outputs > 0;
}

static void remove_from(pt_block *block, var_facts *vars) {
    for (size_t i = block->ops.count; i-- > 0;) {
        if (is_orphan(vars, block->ops.at[i])) {
            forget_mentions(vars, block->ops.at[i]);
            block->ops.at[i] = NULL;
        }
    }
    size_t kept = 0;
    PT_EACH(op, block->ops)
        if (*op)
            block->ops.at[kept++] = *op;
    block->ops.count = kept;
}

void pt_remove_orphans(pt_arena *arena, pt_program *program, const bool *was_read, size_t count) {
    var_facts *vars = PT_ARRAY(arena, var_facts, program->vars.count);
    for (size_t id = 0; id < count; id++)
        vars[id].may_go = was_read[id] && is_temporary(program->vars.at[id]);
    const pt_usage *usage = pt_usage_of(arena, program).vars;
    for (size_t id = 0; id < program->vars.count; id++)
        vars[id].mentions = usage[id].reads + usage[id].writes;
    for (size_t i = program->blocks.count; i-- > 0;)
        remove_from(program->blocks.at[i], vars);
    bool *doomed = PT_ARRAY(arena, bool, program->vars.count);
    for (size_t id = 0; id < count; id++)
        doomed[id] = vars[id].may_go && !vars[id].mentions;
    pt_program_remove_vars(program, doomed);
}
