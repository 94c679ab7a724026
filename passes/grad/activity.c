#include "passes/grad/activity.h"

#include "base/text.h"
#include "ops/def.h"
#include "ops/interface.h"

/* Variables are the first nodes, and each op adds one that joins its inputs to its outputs. */
typedef struct node {
    PT_VEC(size_t) next[2];
    bool reached[2];
} node;

enum { ONWARD, BACK };

typedef struct loop {
    const pt_block *body;
    size_t start;
    pt_var_list carried;
} loop;

typedef struct survey {
    pt_activity *activity;
    pt_arena *arena;
    node *nodes;
    size_t position;
    loop loops[PT_MAX_BLOCK_DEPTH];
    size_t loop_count;
    pt_error *error;
} survey;

static bool is_gradient_slot_of(const char *gradient, const char *slot) {
    return pt_starts_with(gradient, slot) && pt_equal(gradient + strlen(slot), PT_GRAD_SUFFIX);
}

bool pt_passes_gradient(const pt_op *op, const char *slot) {
    if (!op->def)
        return true;
    if (op->def->grad && !op->def->gradient) {
        PT_EACH(output, op->def->grad->outputs)
            if (is_gradient_slot_of(output->name, slot))
                return true;
        return false;
    }
    const pt_slot_def *def = pt_input_def(op->def, slot);
    return !def || (def->role != PT_SLOT_SHAPE && def->role != PT_SLOT_INDEX && !(def->flags & PT_SLOT_OVERRIDE));
}

pt_block *pt_differentiable_body(const pt_op *op) {
    return op->def && op->def->grad ? pt_op_sub_block(op) : NULL;
}

bool pt_is_outside(const pt_var *var, const pt_block *body) {
    return !var->block || var->block->index < body->index || pt_var_is(var, PT_PERSISTABLE);
}

static bool carries_gradient(const survey *s, const pt_var *var) {
    bool stops = pt_var_is(var, PT_STOP_GRADIENT) && !s->activity->vars[var->id].is_wanted;
    return var->block && pt_dtype_is_continuous(var->dtype) && !stops;
}

static void join(survey *s, size_t from, size_t to) {
    PT_PUSH(s->arena, &s->nodes[from].next[ONWARD], to);
    PT_PUSH(s->arena, &s->nodes[to].next[BACK], from);
}

/* An op with a list of outputs that may be unset writes only one of them. */
static bool always_writes(const pt_slot_def *slot) {
    return !slot || !(slot->flags & PT_SLOT_LIST) || !(slot->flags & PT_SLOT_TIED);
}

static void note_write(survey *s, pt_var *var, bool is_sure) {
    pt_var_activity *facts = &s->activity->vars[var->id];
    size_t first = s->position;
    for (loop *around = s->loops; around < s->loops + s->loop_count; around++) {
        if (pt_is_outside(var, around->body)) {
            PT_PUSH(s->arena, &around->carried, var);
            first = around->start;
            break;
        }
    }
    facts->first_write = facts->first_write ? facts->first_write : first;
    facts->last_write = s->position;
    if (is_sure && !facts->first_sure_write)
        facts->first_sure_write = s->position;
}

static void note_reads(survey *s, const pt_slot *slot) {
    PT_EACH(var, *slot) {
        pt_var_activity *facts = &s->activity->vars[(*var)->id];
        facts->starts_with_value |= !facts->first_write;
    }
}

static void survey_op(survey *s, const pt_op *op) {
    size_t joint = s->activity->var_count + s->position;
    PT_EACH(slot, op->inputs)
        note_reads(s, slot);
    PT_EACH(slot, op->inputs)
        if (pt_passes_gradient(op, slot->name))
            PT_EACH(var, *slot)
                if (carries_gradient(s, *var))
                    join(s, (*var)->id, joint);
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        PT_EACH(var, *slot) {
            note_write(s, *var, op->block == (*var)->block && always_writes(def));
            if (carries_gradient(s, *var) && !(def && def->role == PT_SLOT_SHAPE))
                join(s, joint, (*var)->id);
        }
    }
}

static bool survey_block(survey *s, const pt_block *block, int depth);

static bool survey_body(survey *s, const pt_op *op, const pt_block *body, int depth) {
    if (body->parent_index != op->block->index || s->activity->positions[body->index])
        return pt_fail(s->error, "block %d is not its own", body->index) || pt_failed_in_op(s->error, op);
    if (depth == PT_MAX_BLOCK_DEPTH)
        return pt_fail(s->error, "blocks nest more than %d deep", PT_MAX_BLOCK_DEPTH) || pt_failed_in_op(s->error, op);
    if (!pt_op_has(op, PT_TRAIT_LOOPS))
        return survey_block(s, body, depth + 1);

    loop *entered = &s->loops[s->loop_count++];
    *entered = (loop){.body = body, .start = s->position};
    if (!survey_block(s, body, depth + 1))
        return false;
    PT_EACH(var, entered->carried)
        s->activity->vars[(*var)->id].last_write = s->position + 1;
    s->position++;
    s->loop_count--;
    return true;
}

static bool survey_block(survey *s, const pt_block *block, int depth) {
    size_t *positions = s->activity->positions[block->index] = PT_ARRAY(s->arena, size_t, block->ops.count + 1);
    PT_EACH(op, block->ops) {
        *positions++ = ++s->position;
        const pt_block *body = pt_differentiable_body(*op);
        if (!body)
            survey_op(s, *op);
        else if (!survey_body(s, *op, body, depth))
            return false;
    }
    return true;
}

static void spread(survey *s, pt_var_list starts, int direction) {
    PT_VEC(size_t) work = {0};
    PT_EACH(var, starts)
        PT_PUSH(s->arena, &work, (*var)->id);
    while (work.count) {
        node *visited = &s->nodes[work.at[--work.count]];
        if (visited->reached[direction])
            continue;
        visited->reached[direction] = true;
        PT_EACH(next, visited->next[direction])
            PT_PUSH(s->arena, &work, *next);
    }
}

bool pt_find_activity(pt_activity *activity, pt_arena *arena, const pt_program *program, pt_var_list wanted,
                      pt_var_list results, pt_error *error) {
    *activity = (pt_activity){.vars = PT_ARRAY(arena, pt_var_activity, program->vars.count),
                              .var_count = program->vars.count,
                              .positions = PT_ARRAY(arena, size_t *, program->blocks.count)};
    size_t most_positions = pt_program_op_count(program) + program->blocks.count + 1;
    survey s = {.activity = activity,
                .arena = arena,
                .nodes = PT_ARRAY(arena, node, activity->var_count + most_positions),
                .error = error};
    PT_EACH(var, wanted)
        activity->vars[(*var)->id].is_wanted = true;
    PT_EACH(var, program->vars)
        activity->vars[(*var)->id].starts_with_value = (*var)->flags & (PT_PERSISTABLE | PT_NEED_CHECK_FEED);
    if (!survey_block(&s, program->blocks.at[0], 0))
        return false;
    spread(&s, wanted, ONWARD);
    spread(&s, results, BACK);
    for (size_t id = 0; id < activity->var_count; id++) {
        activity->vars[id].varies = s.nodes[id].reached[ONWARD];
        activity->vars[id].matters = s.nodes[id].reached[BACK];
    }
    return true;
}
