/* Variables get their types, and each block's ops are streamed into a new list with casts between.
 *
 * A variable has at most one current copy, in the other precision. A write ends it. */
#include "ir/weight.h"
#include "ops/types.h"
#include "passes/amp/apply/steps.h"

/* A block that is being streamed, with those around it below it on the stack. */
typedef struct frame {
    uint32_t step, end; /* of the op that owns it; that op waits, so that casts can still go before it */
    pt_block *block;
    pt_op_list ops;
} frame;

typedef struct var_state {
    pt_var *copy;
    uint32_t copy_frame; /* the step that owns the block where the copy was made */
    uint32_t copy_depth;
    uint32_t last_write, next_write;
    bool was_fp32;
} var_state;

typedef struct rewriter {
    const pt_amp_graph *graph;
    const pt_assignment *assignment;
    pt_arena *arena, *names;
    pt_flow flow;
    var_state *vars;
    PT_VEC(frame) frames;
    size_t casts;
} rewriter;

static frame *innermost(const rewriter *r) {
    return &r->frames.at[r->frames.count - 1];
}

static pt_op *add_cast(rewriter *r, frame *where, const pt_op *served, pt_var *from, pt_var *to) {
    pt_error unused; /* a cast between two declared variables cannot fail */
    pt_builder builder = {.block = where->block,
                          .ops = &where->ops,
                          .role = pt_op_role(served) & (PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE | PT_ROLE_LR_SCHEDULE),
                          .error = &unused};
    r->casts++;
    return pt_build_cast(&builder, from, to);
}

/* The gradient of `x` in the other precision is named as the gradient of the copy of `x`, where there is one. */
static pt_var *declare_copy(rewriter *r, pt_block *block, const pt_var *var, pt_dtype dtype) {
    const pt_var *primal = r->graph->vars[var->id].primal;
    const pt_var *primal_copy = primal ? r->vars[primal->id].copy : NULL;
    const char *name = primal_copy && primal_copy->dtype == dtype
                           ? pt_join(r->names, primal_copy->name, var->name + strlen(primal->name), "")
                           : pt_join(r->names, var->name, PT_COPY_INFIX, pt_dtype_short_name(dtype));
    pt_var *copy = pt_var_new(block, name, dtype, var);
    pt_arena_clear(r->names);
    return copy;
}

static bool is_written_in(const var_state *state, const frame *around) {
    return (state->last_write != PT_NO_STEP && state->last_write > around->step) || state->next_write < around->end;
}

static bool is_loop(const rewriter *r, const frame *around) {
    return pt_op_has(r->flow.steps.at[around->step].op, PT_TRAIT_LOOPS);
}

/* A copy from outside a loop is stale on the second trip if the loop writes the variable. */
static bool copy_is_current(const rewriter *r, const var_state *state) {
    if (!state->copy || state->copy_depth >= r->frames.count ||
        r->frames.at[state->copy_depth].step != state->copy_frame)
        return false;
    /* A sub-block's gradient op takes exactly the inputs of its forward op, so those may not grow. */
    if (r->graph->has_backward && state->copy_depth + 1 < r->frames.count)
        return false;
    for (size_t depth = state->copy_depth + 1; depth < r->frames.count; depth++)
        if (is_loop(r, &r->frames.at[depth]) && is_written_in(state, &r->frames.at[depth]))
            return false;
    return true;
}

/* Outside every loop that leaves the variable alone. A joined one may be unset, so it stays within its branch. */
static size_t depth_for_cast(const rewriter *r, const pt_var *var) {
    size_t best = r->frames.count - 1;
    for (size_t depth = best; depth > 0 && !r->graph->has_backward; depth--) {
        const frame *around = &r->frames.at[depth];
        bool loops = is_loop(r, around);
        if (around->block == var->block || is_written_in(&r->vars[var->id], around) ||
            (!loops && r->flow.is_joined[var->id]))
            break;
        best = loops ? depth - 1 : best;
    }
    return best;
}

void pt_list_as_input(pt_op *owner, pt_var *var) {
    PT_EACH(def, owner->def->inputs) {
        if (def->role != PT_SLOT_LISTED || !(def->flags & PT_SLOT_LIST))
            continue;
        const pt_slot *slot = pt_slots_find(&owner->inputs, def->name);
        pt_var_list listed = slot ? (pt_var_list){slot->at, slot->count, slot->count} : (pt_var_list){0};
        PT_EACH(each, listed)
            if (*each == var)
                return;
        PT_PUSH(owner->block->program->arena, &listed, var);
        pt_op_set_slot(owner, &owner->inputs, def->name, listed.at, listed.count);
        return;
    }
}

static void remember_copy(rewriter *r, var_state *state, pt_var *copy, size_t depth) {
    state->copy = copy;
    state->copy_depth = (uint32_t)depth;
    state->copy_frame = r->frames.at[depth].step;
}

static pt_var *read_as(rewriter *r, const pt_op *reader, pt_var *var, pt_dtype dtype) {
    var_state *state = &r->vars[var->id];
    if (!copy_is_current(r, state)) {
        size_t depth = depth_for_cast(r, var);
        frame *where = &r->frames.at[depth];
        remember_copy(r, state, declare_copy(r, where->block, var, dtype), depth);
        add_cast(r, where, reader, var, state->copy);
    }
    for (size_t depth = state->copy_depth + 1; depth < r->frames.count; depth++)
        pt_list_as_input(r->flow.steps.at[r->frames.at[depth].step].op, state->copy);
    return state->copy;
}

static bool was_fp32(const rewriter *r, const pt_var *var) {
    return var->id < r->graph->var_count && r->vars[var->id].was_fp32;
}

/* The type in which the op reads or writes this formerly fp32 operand. */
static pt_dtype operand_dtype(const rewriter *r, size_t index, const pt_use *use, bool is_input) {
    const pt_var *var = *use->place;
    const pt_slot_def *slot = use->slot;
    bool is_border = pt_op_has(r->flow.steps.at[index].op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
    if (is_border ||
        (pt_amp_use_is_free(use) && (is_input || slot->role == PT_SLOT_SHAPE || r->graph->vars[var->id].primal)))
        return var->dtype;
    return pt_slot_follows(slot) ? pt_format_dtype(r->assignment->ops[index]) : PT_FP32;
}

/* An attribute that names a type follows its operand. An unset one stays so while that still means the right type. */
static void update_type_attrs(const pt_step *step) {
    pt_op *op = step->op;
    PT_EACH(use, step->uses) {
        pt_dtype dtype = (*use->place)->dtype;
        if (!use->slot || !use->slot->type_attr || !pt_dtype_is_float(dtype))
            continue;
        pt_dtype implied = pt_stated_dtype(op, use->slot);
        if (implied == PT_NO_DTYPE && !use->is_output)
            continue;
        PT_EACH(input, step->inputs)
            if (implied == PT_NO_DTYPE && input->slot && input->slot->role != PT_SLOT_OWN &&
                input->slot->role != PT_SLOT_INDEX)
                implied = (*input->place)->dtype;
        if (implied != dtype)
            pt_op_set_int(op, use->slot->type_attr, PT_ATTR_INT, dtype);
    }
}

/* op_role_var pairs a weight with its gradient on the op that finishes it, which is where fleet later adds reductions.
 */
static void hand_over_gradient(rewriter *r, pt_op *op, pt_op *cast, const pt_var *gradient) {
    const pt_attr *pairs = pt_op_attr(op, "op_role_var");
    for (uint32_t i = 0; pairs && pairs->type == PT_ATTR_STRINGS && i + 1 < pairs->count; i += 2) {
        if (!pt_equal(pairs->strings[i + 1], gradient->name))
            continue;
        pt_attr moved = *pairs, rest = *pairs;
        const char **others = pt_duplicate(r->arena, pairs->strings, pairs->count, sizeof(char *));
        memmove(others + i, others + i + 2, (pairs->count - i - 2) * sizeof(char *));
        moved.strings += i;
        moved.count = 2;
        rest.strings = others;
        rest.count -= 2;
        pt_op_set_attr(cast, &moved);
        pt_op_set_attr(op, &rest);
        return;
    }
}

static void rewrite_step(rewriter *r, uint32_t index) {
    const pt_step *step = &r->flow.steps.at[index];
    frame *here = innermost(r);
    bool is_touched = false;
    PT_EACH(use, step->inputs) {
        pt_var *var = *use->place;
        pt_dtype wanted = was_fp32(r, var) ? operand_dtype(r, index, use, true) : var->dtype;
        if (wanted != var->dtype)
            *use->place = read_as(r, step->op, var, wanted);
        is_touched |= was_fp32(r, var) && wanted != PT_FP32;
    }
    if (step->end == index + 1)
        PT_PUSH(here->block->program->arena, &here->ops, step->op);
    PT_EACH(use, step->outputs) {
        pt_var *var = *use->place;
        var_state *state = &r->vars[var->id];
        pt_dtype made = was_fp32(r, var) ? operand_dtype(r, index, use, false) : var->dtype;
        is_touched |= was_fp32(r, var) && made != PT_FP32;
        *state = (var_state){.last_write = index, .next_write = use->next_write, .was_fp32 = state->was_fp32};
        if (made != var->dtype) {
            *use->place = declare_copy(r, here->block, var, made);
            remember_copy(r, state, *use->place, r->frames.count - 1);
            hand_over_gradient(r, step->op, add_cast(r, here, step->op, *use->place, var), var);
        }
    }
    if (is_touched)
        update_type_attrs(step);
    if (pt_op_is_low(r->assignment, index))
        pt_select_kernel(r->graph->settings->target, step->op);
}

static void close_frame(rewriter *r) {
    frame done = r->frames.at[--r->frames.count];
    done.block->ops = done.ops;
    if (r->frames.count)
        PT_PUSH(done.block->program->arena, &innermost(r)->ops, r->flow.steps.at[done.step].op);
}

static void open_frame(rewriter *r, uint32_t step, uint32_t end, pt_block *block) {
    PT_PUSH(r->arena, &r->frames, (frame){.step = step, .end = end, .block = block});
    PT_RESERVE(block->program->arena, &innermost(r)->ops, block->ops.count);
}

/* An XShape holds no data, and old files declare masks and indices fp32. In a 16-bit op those would look like faults.
 */
static void retype_side_output(rewriter *r, const pt_op *op, const pt_use *use) {
    pt_var *var = *use->place;
    pt_dtype real = use->slot ? pt_output_dtype(op, use->slot, r->graph->settings->dtype) : PT_NO_DTYPE;
    if (real == PT_NO_DTYPE || !was_fp32(r, var) || (use->slot->role != PT_SLOT_SHAPE && pt_dtype_is_float(real)))
        return;
    pt_var_set_dtype(var, real);
    r->vars[var->id].was_fp32 = false;
}

static void retype_vars(rewriter *r, pt_program *program) {
    for (size_t id = 0; id < r->graph->var_count; id++) {
        pt_var *var = program->vars.at[id];
        r->vars[id] = (var_state){.last_write = PT_NO_STEP,
                                  .next_write = r->flow.vars[id].writes ? r->flow.vars[id].first_write : PT_NO_STEP,
                                  .was_fp32 = var->dtype == PT_FP32};
    }
    for (size_t id = 0; id < r->graph->var_count; id++)
        if (pt_dtype_is_low(pt_format_dtype(r->assignment->vars[id])) && !program->vars.at[id]->is_twin)
            pt_weight_retype(program->vars.at[id], pt_format_dtype(r->assignment->vars[id]));
    for (size_t index = 0; index < r->flow.steps.count; index++)
        PT_EACH(use, r->flow.steps.at[index].outputs)
            if (pt_op_is_low(r->assignment, index))
                retype_side_output(r, r->flow.steps.at[index].op, use);
}

/* Paddle's recomputation leaves its drafts behind, as blocks that no op names. Their ops would keep the old types. */
static void empty_unreached_blocks(pt_arena *arena, const pt_flow *flow, const pt_program *program) {
    bool *is_reached = PT_ARRAY(arena, bool, program->blocks.count);
    PT_EACH(step, flow->steps)
        is_reached[step->op->block->index] = true;
    PT_EACH(block, program->blocks)
        if (!is_reached[(*block)->index])
            (*block)->ops.count = 0;
}

/* A clone has the same steps, in which operands take the roles that the graph gave them. */
static pt_flow flow_in(const pt_amp_graph *graph, pt_arena *arena, const pt_program *program) {
    if (program == graph->program)
        return graph->flow;
    pt_flow flow = pt_flow_of(arena, program);
    for (size_t index = 0; index < flow.steps.count; index++)
        for (size_t i = 0; i < flow.steps.at[index].uses.count; i++)
            flow.steps.at[index].uses.at[i].slot = graph->flow.steps.at[index].uses.at[i].slot;
    return flow;
}

void pt_insert_casts(const pt_application *run) {
    const pt_amp_graph *graph = run->assignment->graph;
    pt_program *program = run->program;
    pt_arena *arena = pt_arena_new(run->scratch);
    rewriter r = {.graph = graph,
                  .assignment = run->assignment,
                  .arena = arena,
                  .names = pt_arena_new(arena),
                  .flow = flow_in(graph, arena, program),
                  .vars = PT_ARRAY(arena, var_state, graph->var_count)};
    retype_vars(&r, program);
    open_frame(&r, PT_NO_STEP, PT_NO_STEP, program->blocks.at[0]);
    for (uint32_t index = 0; index < r.flow.steps.count;) {
        const pt_step *step = &r.flow.steps.at[index];
        bool is_opaque = !step->op->def && step->end > index + 1; /* nothing in or around it changes */
        if (is_opaque)
            PT_PUSH(program->arena, &innermost(&r)->ops, step->op);
        else
            rewrite_step(&r, index);
        if (!is_opaque && step->end > index + 1)
            open_frame(&r, index, step->end, step[1].op->block);
        index = is_opaque ? step->end : index + 1;
        while (innermost(&r)->end == index)
            close_frame(&r);
    }
    close_frame(&r);
    empty_unreached_blocks(arena, &r.flow, program);
    pt_arena_free(arena);
    run->changes->casts = r.casts;
}
