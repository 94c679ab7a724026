#include "passes/amp/apply/phases.h"

#include "ops/interface.h"
#include "ops/mirror.h"
#include "passes/amp/apply/steps.h"
#include "passes/amp/updates.h"

typedef struct var_facts {
    size_t scaled_in; /* the phase, counted from 1, whose gradient it holds now; 0 if it holds none */
    size_t listed_in; /* the last phase that has it among its gradients */
    bool is_shared;   /* it follows from what ranks have exchanged, and from no gradient of one rank alone */
} var_facts;

typedef struct finder {
    pt_arena *arena;
    pt_flow flow;
    const bool *updates;
    pt_phases *phases;
    var_facts *vars;
    pt_var_list input_gradients;
    pt_error *error;
} finder;

/* Reducing a gradient over ranks is part of making it, whatever role the op has. */
static bool makes_gradient(const finder *f, const pt_step *step) {
    const pt_var *moved = pt_op_has(step->op, PT_TRAIT_COLLECTIVE) ? pt_op_input(step->op, "X") : NULL;
    return (moved && pt_var_primal(moved)) || (pt_op_is_backward(step->op) && !f->updates[step - f->flow.steps.at]);
}

static bool find_bounds(const finder *f, size_t op_count) {
    const pt_op *update = NULL; /* the first since the phase began */
    pt_phase *phase = NULL;
    for (size_t index = 0; index < f->flow.steps.count; index = f->flow.steps.at[index].end) {
        const pt_step *step = &f->flow.steps.at[index];
        if (pt_op_is_seed(step->op) && (!phase || update)) {
            if (phase)
                phase->end = step->position;
            PT_PUSH(f->arena, f->phases, (pt_phase){.first = step->position, .end = op_count});
            phase = &f->phases->at[f->phases->count - 1];
            update = NULL;
        }
        if (phase && makes_gradient(f, step)) {
            if (update)
                return pt_fail(f->error, "the update begins before the backward pass ends") ||
                       pt_failed_in_op(f->error, update);
            phase->last = step->position;
        } else if (phase && !update && f->updates[index]) {
            update = step->op;
        }
    }
    return phase || pt_fail(f->error, "no op of block 0 seeds the gradient of a loss");
}

static void list_gradient(const finder *f, size_t phase, pt_var *var) {
    if (f->vars[var->id].listed_in != phase)
        PT_PUSH(f->arena, &f->phases->at[phase - 1].gradients, var);
    f->vars[var->id].listed_in = phase;
}

static bool is_of_weight(const pt_var *var) {
    const pt_var *primal = var->gradient == PT_WHOLE_GRADIENT ? pt_var_primal(var) : NULL;
    return primal && pt_var_is(primal, PT_PERSISTABLE);
}

/* Listed slots count here: they hold the operands of a loop's or a branch's gradient op. What a backward op makes from
 * forward values alone, such as a cast of a weight, is not scaled. */
static void note_gradients(const finder *f, size_t phase, const pt_op *op) {
    bool passes_scale = pt_op_is_seed(op) || pt_op_sub_block(op);
    bool reads_shared = false, reads_local = passes_scale;
    PT_EACH(slot, op->inputs) {
        PT_EACH(var, *slot) {
            const var_facts *facts = &f->vars[(*var)->id];
            passes_scale |= facts->scaled_in > 0;
            *(facts->is_shared ? &reads_shared : &reads_local) |= facts->scaled_in > 0;
        }
    }
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        PT_EACH(var, *slot) {
            bool is_scaled = (passes_scale || (*var)->gradient != PT_NO_GRADIENT) && pt_dtype_is_float((*var)->dtype) &&
                             !(def && def->flags & PT_SLOT_STATISTIC);
            f->vars[(*var)->id].scaled_in = is_scaled ? phase : 0;
            f->vars[(*var)->id].is_shared = pt_op_has(op, PT_TRAIT_COLLECTIVE) || (reads_shared && !reads_local);
            if (is_scaled && is_of_weight(*var))
                list_gradient(f, phase, *var);
        }
    }
}

/* `outermost` is the step itself, or the one of block 0 that it stands within. */
static bool follow_step(const finder *f, size_t phase, const pt_step *outermost, const pt_step *step) {
    bool is_after = outermost->position > f->phases->at[phase - 1].last;
    bool expects_scale = makes_gradient(f, outermost) || pt_op_has(step->op, PT_TRAIT_EFFECT | PT_TRAIT_FETCH);
    PT_EACH(input, step->inputs) {
        pt_var *var = *input->place;
        size_t scaled_in = f->vars[var->id].scaled_in;
        if (scaled_in == phase && is_after)
            list_gradient(f, phase, var);
        else if (scaled_in && (scaled_in == phase ? !expects_scale : !pt_op_has(step->op, PT_TRAIT_FETCH)))
            return pt_fail(f->error, "it reads the gradient \"%s\", but %s", var->name,
                           scaled_in == phase ? "is no part of the backward pass around it"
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

static void list_input_gradients(const finder *f, size_t phase) {
    PT_EACH(var, f->input_gradients)
        if (f->vars[(*var)->id].scaled_in == phase && f->vars[(*var)->id].listed_in != phase)
            PT_PUSH(f->arena, &f->phases->at[phase - 1].of_inputs, *var);
}

static void list_agreed_gradients(const finder *f, pt_phase *phase, bool has_ranks) {
    PT_EACH(var, phase->gradients)
        if (!has_ranks || f->vars[(*var)->id].is_shared)
            PT_PUSH(f->arena, &phase->agreed, *var);
}

static bool find_gradients(const finder *f) {
    size_t phase = 0;
    bool has_ranks = false;
    PT_EACH(step, f->flow.steps)
        has_ranks |= pt_op_has(step->op, PT_TRAIT_COLLECTIVE);
    for (size_t index = 0; index < f->flow.steps.count; index = f->flow.steps.at[index].end) {
        const pt_step *outermost = &f->flow.steps.at[index];
        phase += phase < f->phases->count && outermost->position == f->phases->at[phase].first;
        for (size_t inner = index; phase && inner < outermost->end; inner++)
            if (!follow_step(f, phase, outermost, &f->flow.steps.at[inner]))
                return false;
        if (phase && makes_gradient(f, outermost))
            note_gradients(f, phase, outermost->op);
        if (phase && outermost->position + 1 == f->phases->at[phase - 1].end) {
            list_input_gradients(f, phase);
            list_agreed_gradients(f, &f->phases->at[phase - 1], has_ranks);
        }
    }
    PT_EACH(each, *f->phases)
        if (!each->gradients.count)
            return pt_fail(f->error, "no weight has a gradient");
    return true;
}

bool pt_find_phases(pt_arena *arena, const pt_program *program, pt_phases *phases, pt_error *error) {
    *phases = (pt_phases){0};
    finder f = {.arena = arena,
                .flow = pt_flow_of(arena, program),
                .phases = phases,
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
