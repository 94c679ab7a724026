#include "passes/amp/rounds.h"

#include "ops/interface.h"
#include "ops/mirror.h"
#include "passes/amp/training.h"
#include "passes/amp/updates.h"

typedef struct var_facts {
    size_t scaled_in; /* the round, counted from 1, whose gradient it holds now; 0 if it holds none */
    size_t listed_in; /* the last round that has it among its gradients */
} var_facts;

typedef struct finder {
    pt_arena *arena;
    pt_flow flow;
    const bool *updates;
    pt_rounds *rounds;
    var_facts *vars;
    pt_var_list input_gradients;
    pt_error *error;
} finder;

/* Reducing a gradient over ranks is part of making it, whatever role the op has. */
static bool makes_gradient(const finder *f, const pt_step *step) {
    const pt_var *moved = pt_op_has(step->op, PT_TRAIT_COLLECTIVE) ? pt_op_input(step->op, "X") : NULL;
    return (moved && pt_var_primal(moved, f->arena)) ||
           (pt_op_is_backward(step->op) && !f->updates[step - f->flow.steps.at]);
}

static bool find_bounds(const finder *f, size_t op_count) {
    const pt_op *update = NULL; /* the first since the round began */
    pt_round *round = NULL;
    for (size_t index = 0; index < f->flow.steps.count; index = f->flow.steps.at[index].end) {
        const pt_step *step = &f->flow.steps.at[index];
        if (pt_op_is_seed(step->op) && (!round || update)) {
            if (round)
                round->end = step->position;
            PT_PUSH(f->arena, f->rounds, (pt_round){.first = step->position, .end = op_count});
            round = &f->rounds->at[f->rounds->count - 1];
            update = NULL;
        }
        if (round && makes_gradient(f, step)) {
            if (update)
                return pt_fail(f->error, "the update begins before the backward pass ends") ||
                       pt_failed_in_op(f->error, update);
            round->last = step->position;
        } else if (round && !update && f->updates[index]) {
            update = step->op;
        }
    }
    return round || pt_fail(f->error, "no op of block 0 seeds the gradient of a loss");
}

static void list_gradient(const finder *f, size_t round, pt_var *var) {
    if (f->vars[var->id].listed_in != round)
        PT_PUSH(f->arena, &f->rounds->at[round - 1].gradients, var);
    f->vars[var->id].listed_in = round;
}

static bool is_of_weight(const finder *f, const pt_var *var) {
    const pt_var *primal = pt_ends_with(var->name, PT_GRAD_SUFFIX) ? pt_var_primal(var, f->arena) : NULL;
    return primal && pt_var_is(primal, PT_PERSISTABLE);
}

/* Listed slots count here: they hold the operands of a loop's or a branch's gradient op. What a backward op makes from
 * forward values alone, such as a cast of a weight, is not scaled. */
static void note_gradients(const finder *f, size_t round, const pt_op *op) {
    bool passes_scale = pt_op_is_seed(op) || pt_op_sub_block(op);
    PT_EACH(slot, op->inputs)
        PT_EACH(var, *slot)
            passes_scale |= f->vars[(*var)->id].scaled_in > 0;
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        PT_EACH(var, *slot) {
            bool is_scaled = (passes_scale || strstr((*var)->name, PT_GRAD_SUFFIX)) &&
                             pt_dtype_is_float((*var)->dtype) && !(def && def->flags & PT_SLOT_STATISTIC);
            f->vars[(*var)->id].scaled_in = is_scaled ? round : 0;
            if (is_scaled && is_of_weight(f, *var))
                list_gradient(f, round, *var);
        }
    }
}

/* `outermost` is the step itself, or the one of block 0 that it stands within. */
static bool follow_step(const finder *f, size_t round, const pt_step *outermost, const pt_step *step) {
    bool is_after = outermost->position > f->rounds->at[round - 1].last;
    bool expects_scale = makes_gradient(f, outermost) || pt_op_has(step->op, PT_TRAIT_EFFECT | PT_TRAIT_FETCH);
    PT_EACH(input, step->inputs) {
        pt_var *var = *input->place;
        size_t scaled_in = f->vars[var->id].scaled_in;
        if (scaled_in == round && is_after)
            list_gradient(f, round, var);
        else if (scaled_in && (scaled_in == round ? !expects_scale : !pt_op_has(step->op, PT_TRAIT_FETCH)))
            return pt_fail(f->error, "it reads the gradient \"%s\", but %s", var->name,
                           scaled_in == round ? "is no part of the backward pass around it"
                                              : "another backward pass has begun since") ||
                   pt_failed_in_op(f->error, step->op);
    }
    if (!makes_gradient(f, outermost))
        PT_EACH(output, step->outputs)
            f->vars[(*output->place)->id].scaled_in = 0;
    /* Ranks that have not yet shared their gradients would not agree on whether to skip it. */
    if (is_after && step != outermost && pt_op_has(step->op, PT_TRAIT_COLLECTIVE))
        return pt_fail(f->error, "ranks communicate inside a branch of the update") ||
               pt_failed_in_op(f->error, step->op);
    return true;
}

static void list_input_gradients(const finder *f, size_t round) {
    PT_EACH(var, f->input_gradients)
        if (f->vars[(*var)->id].scaled_in == round && f->vars[(*var)->id].listed_in != round)
            PT_PUSH(f->arena, &f->rounds->at[round - 1].of_inputs, *var);
}

static bool find_gradients(const finder *f) {
    size_t round = 0;
    for (size_t index = 0; index < f->flow.steps.count; index = f->flow.steps.at[index].end) {
        const pt_step *outermost = &f->flow.steps.at[index];
        round += round < f->rounds->count && outermost->position == f->rounds->at[round].first;
        for (size_t inner = index; round && inner < outermost->end; inner++)
            if (!follow_step(f, round, outermost, &f->flow.steps.at[inner]))
                return false;
        if (round && makes_gradient(f, outermost))
            note_gradients(f, round, outermost->op);
        if (round && outermost->position + 1 == f->rounds->at[round - 1].end)
            list_input_gradients(f, round);
    }
    PT_EACH(each, *f->rounds)
        if (!each->gradients.count)
            return pt_fail(f->error, "no weight has a gradient");
    return true;
}

bool pt_find_rounds(pt_arena *arena, const pt_program *program, pt_rounds *rounds, pt_error *error) {
    *rounds = (pt_rounds){0};
    finder f = {.arena = arena,
                .flow = pt_flow_of(arena, program),
                .rounds = rounds,
                .vars = PT_ARRAY(arena, var_facts, program->vars.count),
                .error = error};
    f.updates = pt_amp_find_updates(arena, &f.flow, PT_WITHOUT_SCHEDULE);
    pt_var_list inputs = pt_program_inputs(arena, program);
    PT_EACH(input, inputs) {
        pt_var *gradient = pt_block_find(program->blocks.at[0], pt_format(arena, "%s" PT_GRAD_SUFFIX, (*input)->name));
        if (gradient && gradient->kind == PT_VAR_TENSOR)
            PT_PUSH(arena, &f.input_gradients, gradient);
    }
    return find_bounds(&f, program->blocks.at[0]->ops.count) && find_gradients(&f);
}
