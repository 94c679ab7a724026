/* Sizes travel in small tensors too (shape, slice, reshape), so the ops on those are run as inference goes along. */
#include "passes/cut/reshape.h"

#include "ir/weight.h"
#include "ops/flow.h"
#include "ops/interface.h"
#include "passes/support/evaluate.h"

enum { MOST_BYTES_OF_SIZES = 256 };

typedef struct var_state {
    bool is_affected; /* by an input whose shape was given */
    bool has_rank;    /* it was inferred; otherwise no dimensions may mean that nobody knew them */
    bool is_input;    /* so it keeps its declaration, */
    bool is_reshaped; /* even when an op overwrites it with another shape */
} var_state;

typedef struct inference {
    pt_flow flow;
    pt_evaluator *evaluator;
    var_state *vars;
    bool only_narrows; /* the new shapes are cases of the old, so what was declared still holds */
} inference;

static bool give_shape(const pt_pass_run *run, inference *f, const char *option) {
    const char *equals = strrchr(option, '=');
    pt_shape shape;
    if (!equals || !pt_parse_shape(equals + 1, &shape))
        return pt_misuse(run->error, "a shape reads like image=?x3x224x224, not \"%s\"", option);
    pt_var *var = pt_named_var(run, pt_string(run->scratch, option, (size_t)(equals - option)));
    if (!var)
        return false;
    if (!f->vars[var->id].is_input)
        return pt_fail(run->error, "\"%s\" is no input, so its shape cannot be set", var->name);
    pt_shape old = pt_var_shape(var);
    f->only_narrows &= old.rank == shape.rank;
    for (int axis = 0; f->only_narrows && axis < old.rank; axis++)
        f->only_narrows = old.dims[axis] < 0 || old.dims[axis] == shape.dims[axis];
    pt_var_set_shape(var, &shape);
    f->vars[var->id] = (var_state){.is_affected = true, .has_rank = true, .is_input = true};
    return true;
}

static void forget_sizes(pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = PT_UNKNOWN;
    if (shape.rank > 0)
        pt_var_set_shape(var, &shape);
}

static bool can_redeclare(const pt_var *var) {
    return var->block && !pt_var_is(var, PT_PERSISTABLE) && var->dtype != PT_NO_DTYPE;
}

/* `inferred` is NULL where nothing could be. */
static void redeclare(inference *f, pt_var *var, const pt_shape *inferred) {
    var_state *state = &f->vars[var->id];
    pt_shape old = pt_var_shape(var);
    state->is_reshaped = state->is_input && !(inferred && pt_shape_is_known(&old) && pt_shape_is_known(inferred) &&
                                              pt_shapes_agree(inferred, &old));
    if (!can_redeclare(var) || state->is_input)
        return;
    if (!inferred || inferred->rank < 0 || var->kind != PT_VAR_TENSOR || f->flow.is_joined[var->id]) {
        if (state->is_affected && !f->only_narrows)
            forget_sizes(var);
        return;
    }
    pt_shape shape = *inferred;
    bool old_holds = (f->only_narrows || !state->is_affected) && pt_shapes_agree(&old, &shape);
    for (int axis = 0; old_holds && axis < old.rank; axis++)
        shape.dims[axis] = PT_MAX(shape.dims[axis], old.dims[axis]);
    pt_var_set_shape(var, &shape);
    state->has_rank = true;
}

static bool is_small_constant(const inference *f, const pt_var *var) {
    const pt_usage *flow = &f->flow.vars[var->id];
    if (var->weight)
        return !flow->writes && pt_weight_bytes(var->weight) <= MOST_BYTES_OF_SIZES;
    return !f->flow.is_joined[var->id] && f->evaluator->values[var->id].kind == PT_VALUE_TENSOR;
}

/* Whether all that the op reads is known. */
static bool supply_inputs(inference *f, pt_call *call) {
    bool is_complete = true;
    PT_EACH(input, call->inputs) {
        pt_shape *shape = &input->value->shape;
        if (is_small_constant(f, input->var) && pt_evaluator_supply(f->evaluator, input))
            continue;
        const var_state *state = &f->vars[input->var->id];
        if (state->is_reshaped || (shape->rank == 0 && !state->has_rank && !pt_var_is(input->var, PT_NEED_CHECK_FEED)))
            shape->rank = PT_UNKNOWN;
        is_complete &= input->slot && input->slot->role == PT_SLOT_SHAPE && pt_shape_is_known(shape) &&
                       input->value->kind == PT_VALUE_TENSOR;
    }
    return is_complete;
}

static bool infer_step(inference *f, const pt_step *step, pt_error *error) {
    bool is_affected = false;
    PT_EACH(use, step->inputs)
        is_affected |= f->vars[(*use->place)->id].is_affected;
    pt_call call;
    bool is_bound = pt_evaluator_bind(f->evaluator, step->op, &call);
    bool is_complete = is_bound && supply_inputs(f, &call), fits = is_bound && pt_call_infer(&call);
    if (is_bound && !fits && is_affected) {
        *error = f->evaluator->error;
        return pt_failed_in_op(error, step->op);
    }
    PT_EACH(use, step->outputs) {
        pt_var *var = *use->place;
        f->vars[var->id].is_affected |= is_affected && can_redeclare(var);
        pt_tensor_release(&f->evaluator->values[var->id]);
        if (!fits)
            redeclare(f, var, NULL);
    }
    for (size_t i = 0; fits && i < call.outputs.count; i++)
        redeclare(f, call.outputs.at[i].var, &call.outputs.at[i].value->shape);
    if (fits && is_complete && !pt_op_has(step->op, PT_TRAIT_RANDOM | PT_TRAIT_EFFECT) && !pt_op_sub_block(step->op))
        pt_evaluator_run(f->evaluator, &call, MOST_BYTES_OF_SIZES);
    else if (is_bound)
        pt_call_release(&call);
    return true;
}

bool pt_reshape_inputs(const pt_pass_run *run) {
    pt_name_list options = pt_option_all(run, "shape");
    if (!options.count)
        return true;
    inference f = {.flow = pt_flow_of(run->scratch, run->program),
                   .evaluator = pt_evaluator_new(run->scratch, run->program),
                   .vars = PT_ARRAY(run->scratch, var_state, run->program->vars.count),
                   .only_narrows = true};
    pt_var_list inputs = pt_program_inputs(run->scratch, run->program);
    PT_EACH(var, inputs)
        f.vars[(*var)->id].is_input = true;
    PT_EACH(option, options)
        if (!give_shape(run, &f, *option))
            return false;
    PT_EACH(var, run->program->vars) { /* a loop reads these before the write that may affect them */
        if (!f.flow.is_joined[(*var)->id])
            continue;
        f.vars[(*var)->id].is_affected = true;
        redeclare(&f, *var, NULL);
    }
    PT_EACH(step, f.flow.steps)
        if (!pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH) && !infer_step(&f, step, run->error))
            return pt_failed_at(run->error, "the new shapes do not fit");
    return true;
}
