#include "passes/grad/sweep.h"

#include "base/text.h"
#include "ops/call.h"
#include "ops/gradient.h"
#include "passes/grad/saved.h"

typedef struct flow {
    pt_var *gradient;
    bool is_used;
} flow;

/* One op that is being differentiated. */
typedef struct step {
    pt_gradient gradient; /* first, so that the source's functions find the rest */
    pt_sweep *sweep;
    pt_op *op;
    pt_map flows;                        /* of the outputs that have a gradient, by position and slot */
    pt_var_list replaced_arrays;         /* whose gradients start again from nothing */
    PT_VEC(pt_var_gradient) array_parts; /* to add to the arrays' gradients after that */
} step;

static bool is_array(const pt_var *var) {
    return var->kind == PT_VAR_TENSOR_ARRAY;
}

static pt_var *operand(const pt_slot_list *slots, const char *name, size_t index) {
    const pt_slot *slot = pt_slots_find(slots, name);
    return slot && index < slot->count ? slot->at[index] : NULL;
}

static flow *add_flow(step *s, const char *slot, size_t index, pt_var *gradient) {
    pt_arena *arena = s->sweep->backward->arena;
    return *pt_map_slot(arena, &s->flows, (int)index, slot) =
               pt_duplicate(arena, &(flow){.gradient = gradient}, 1, sizeof(flow));
}

static pt_var *output_grad(pt_gradient *gradient, const char *name, size_t index) {
    step *s = (step *)gradient;
    pt_var *var = operand(&s->op->outputs, name, index);
    if (!var || !var->block)
        return NULL;
    if (is_array(var)) {
        PT_PUSH(s->sweep->backward->arena, &s->replaced_arrays, var);
        return pt_gradient_array(s->sweep, var);
    }
    flow *output = pt_map_get(&s->flows, (int)index, name);
    if (!output)
        output =
            add_flow(s, name, index, pt_zero_gradient(s->sweep, var, operand(&gradient->op->outputs, name, index)));
    output->is_used = true;
    return output->gradient;
}

static pt_var *input_grad(pt_gradient *gradient, const char *name, size_t index) {
    step *s = (step *)gradient;
    pt_var *var = operand(&s->op->inputs, name, index);
    if (!var || !pt_is_active(&s->sweep->backward->activity, var))
        return NULL;
    pt_var *part = pt_new_gradient(s->sweep, var);
    if (is_array(var))
        PT_PUSH(s->sweep->backward->arena, &s->array_parts, (pt_var_gradient){var, part});
    else
        pt_contribute(s->sweep, var, part);
    return part;
}

static pt_var *array_grad(pt_gradient *gradient, const char *name) {
    step *s = (step *)gradient;
    pt_var *input = pt_op_input(s->op, name);
    return pt_gradient_array(s->sweep, input ? input : pt_op_output(s->op, name));
}

static bool may_be_unset(pt_gradient *gradient, const char *name, size_t index) {
    step *s = (step *)gradient;
    const pt_var *var = operand(&s->op->inputs, name, index);
    pt_var_activity facts = pt_activity_of(&s->sweep->backward->activity, var);
    return facts.first_write && !facts.first_sure_write && !pt_var_is(var, PT_PERSISTABLE);
}

static const pt_gradient_source source = {output_grad, input_grad, array_grad, may_be_unset};

static void settle_arrays(step *s) {
    pt_builder *builder = &s->sweep->builder;
    PT_EACH(array, s->replaced_arrays)
        PT_BUILD(builder, assign, PT_IN("X", pt_new_gradient(s->sweep, *array)),
                 PT_OUT("Out", pt_gradient_array(s->sweep, *array)));
    PT_EACH(part, s->array_parts) {
        pt_var *terms[] = {pt_gradient_array(s->sweep, part->var), part->gradient};
        PT_BUILD(builder, sum, PT_INS("X", terms, 2), PT_OUT("Out", terms[0]));
    }
}

static bool describe(pt_call *call, const pt_op *op, pt_arena *arena, pt_error *error) {
    if (!pt_call_bind(call, op, arena, error))
        return false;
    call->scratch = arena;
    call->error = error;
    pt_call_describe_inputs(call);
    return pt_call_infer(call);
}

/* Export for inference strips the outputs that only the gradient op reads. */
static bool restore_side_outputs(pt_backward *backward, pt_op *op) {
    size_t first_new = op->block->program->vars.count;
    PT_EACH(slot, op->def->outputs) {
        if ((slot->flags & PT_SLOT_LIST) || pt_op_output(op, slot->name) || !pt_input_def(op->def->grad, slot->name))
            continue;
        const char *name = pt_format(backward->arena, "%s.%s", op->type, slot->name);
        pt_op_set_output(op, slot->name, pt_var_new(op->block, name, PT_FP32, NULL));
    }
    pt_call call;
    if (first_new == op->block->program->vars.count)
        return true;
    if (!describe(&call, op, backward->arena, backward->error))
        return false;
    PT_EACH(output, call.outputs) {
        if (output->var->id < first_new)
            continue;
        if (output->value->dtype != PT_NO_DTYPE)
            pt_var_set_dtype(output->var, output->value->dtype);
        pt_var_set_shape(output->var, &output->value->shape);
    }
    return true;
}

/* Fills the slot NAME@GRAD with the gradients of the forward slot NAME. */
static void fill_gradient_slot(step *s, pt_op *grad, bool is_output, const pt_slot_def *def) {
    pt_arena *arena = s->sweep->backward->arena;
    const char *name = def->name;
    const char *primal = def->primal ? def->primal : pt_string(arena, name, strlen(name) - strlen(PT_GRAD_SUFFIX));
    const pt_slot *slot = pt_slots_find(is_output ? &s->op->inputs : &s->op->outputs, primal);
    size_t count = slot ? slot->count : 0;
    pt_var **vars = PT_ARRAY(arena, pt_var *, count);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        vars[i] = (is_output ? input_grad : output_grad)(&s->gradient, primal, i);
        any |= vars[i] != NULL;
    }
    for (size_t i = 0; any && i < count; i++)
        vars[i] = vars[i] ? vars[i] : pt_block_resolve(grad->block, PT_EMPTY_NAME);
    pt_op_set_slot(grad, is_output ? &grad->outputs : &grad->inputs, name, vars, any ? count : 0);
}

/* Paddle fills in no defaults for a gradient op. */
static void inherit_attrs(pt_op *grad, const pt_op *forward) {
    PT_EACH(attr, forward->attrs)
        if (!pt_equal(attr->name, "op_callstack") && !pt_equal(attr->name, "op_role_var"))
            pt_op_set_attr(grad, attr);
    PT_EACH(attr, grad->def->attrs)
        if (!(attr->flags & (PT_ATTR_REQUIRED | PT_ATTR_CONSTANT)) && !pt_op_attr(grad, attr->fallback.name))
            pt_op_set_attr(grad, &attr->fallback);
    if (pt_op_int(grad, "is_sparse", false)) /* Paddle would write sparse rows into our dense variable, and crash */
        pt_op_set_int(grad, "is_sparse", PT_ATTR_BOOL, false);
    pt_op_set_int(grad, "op_role", PT_ATTR_INT, PT_ROLE_BACKWARD);
}

static void build_grad_op(step *s) {
    const pt_op *view = s->gradient.op;
    const pt_op_def *def = view->def->grad;
    pt_op *grad = pt_op_new(s->sweep->builder.block, def->type, def);
    PT_EACH(slot, def->inputs) {
        const pt_slot *same =
            pt_slots_find(pt_input_def(view->def, slot->name) ? &view->inputs : &view->outputs, slot->name);
        if (slot->flags & PT_SLOT_GRADIENT)
            fill_gradient_slot(s, grad, false, slot);
        else if (same && same->count)
            pt_op_set_slot(grad, &grad->inputs, slot->name, same->at, same->count);
    }
    PT_EACH(slot, def->outputs) {
        if (slot->flags & PT_SLOT_GRADIENT)
            fill_gradient_slot(s, grad, true, slot);
        else if (pt_op_input(s->op, slot->name)) /* state that the gradient op may update */
            pt_op_set_output(grad, slot->name, pt_op_input(s->op, slot->name));
    }
    inherit_attrs(grad, view);
    pt_builder_emit(&s->sweep->builder, grad);
}

/* Takes the outputs' gradients, and tells whether there are any. */
static bool take_outputs(step *s) {
    bool any = false;
    PT_EACH(slot, s->op->outputs) {
        for (size_t i = 0; i < slot->count; i++) {
            pt_var *gradient = pt_take_gradient(s->sweep, slot->at[i]);
            if (gradient)
                add_flow(s, slot->name, i, gradient);
            any |= gradient || (is_array(slot->at[i]) && pt_is_active(&s->sweep->backward->activity, slot->at[i]));
        }
    }
    return any;
}

static bool has_active_input(const pt_activity *activity, const pt_op *op) {
    PT_EACH(slot, op->inputs)
        if (pt_passes_gradient(op, slot->name))
            PT_EACH(var, *slot)
                if (pt_is_active(activity, *var))
                    return true;
    return false;
}

static bool writes_active_array(const pt_activity *activity, const pt_op *op) {
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            if (is_array(*var) && pt_is_active(activity, *var))
                return op->def && (op->def->grad || op->def->gradient);
    return false;
}

static void note_ignored_inputs(pt_backward *backward, const pt_op *op) {
    PT_EACH(slot, op->inputs) {
        const pt_slot_def *def = pt_input_def(op->def, slot->name);
        if (pt_passes_gradient(op, slot->name) || !def || def->role == PT_SLOT_SHAPE || def->role == PT_SLOT_FP32)
            continue;
        PT_EACH(var, *slot)
            if (pt_activity_of(&backward->activity, *var).varies)
                PT_PUSH(backward->arena, &backward->result->ignored, (pt_ignored_input){op, *var});
    }
}

static bool lacks_gradient(pt_error *error, const char *slot, const pt_var *var) {
    pt_error_set(error, PT_FAILED, "the loss depends on its output %s (\"%s\"), which has no gradient", slot,
                 var->name);
    pt_error_hint(error, "set stop_gradient on that variable to treat it as a constant");
    return false;
}

static bool check_all_used(const step *s) {
    PT_EACH(slot, s->op->outputs) {
        for (size_t i = 0; i < slot->count; i++) {
            const flow *output = pt_map_get(&s->flows, (int)i, slot->name);
            if (output && !output->is_used)
                return lacks_gradient(s->sweep->backward->error, slot->name, slot->at[i]);
        }
    }
    return true;
}

static bool differentiate(pt_sweep *sweep, pt_op *op, size_t position, pt_saved *saved) {
    pt_backward *backward = sweep->backward;
    step s = {.gradient = {.builder = &sweep->builder, .source = &source}, .sweep = sweep, .op = op};
    if (!take_outputs(&s))
        return true;
    note_ignored_inputs(backward, op);
    if (!has_active_input(&backward->activity, op) && !writes_active_array(&backward->activity, op))
        return true;
    if (!op->def || !(op->def->grad || op->def->gradient))
        return check_all_used(&s) && pt_fail(backward->error, "the loss depends on it, but it has no gradient");
    if (op->def->grad && !restore_side_outputs(backward, op))
        return false;

    *saved = pt_offer_copies(sweep, op, position);
    s.gradient.op = saved->view;
    pt_call call;
    if (!op->def->gradient)
        build_grad_op(&s);
    else if (!describe(&call, saved->view, backward->arena, backward->error) ||
             !op->def->gradient(&s.gradient, call.args))
        return false;
    settle_arrays(&s);
    return !sweep->builder.failed && check_all_used(&s);
}

static bool visit(pt_sweep *sweep, pt_op *op, size_t position, pt_saved *saved) {
    if (!pt_differentiable_body(op))
        return differentiate(sweep, op, position, saved) || pt_failed_in_op(sweep->backward->error, op);
    if (pt_op_has(op, PT_TRAIT_LOOPS))
        return pt_differentiate_loop(sweep, op, position);
    *saved = pt_offer_copies(sweep, op, position);
    return pt_differentiate_branch(sweep, op, saved->view, position);
}

bool pt_sweep_block(pt_sweep *sweep) {
    pt_block *block = sweep->block;
    const pt_op_list *built = sweep->builder.ops;
    pt_op_list ops = {0};
    for (size_t i = block->ops.count; i-- > 0;) {
        pt_saved saved = {0};
        size_t before = built->count;
        if (!visit(sweep, block->ops.at[i], sweep->backward->activity.positions[block->index][i], &saved))
            return false;
        pt_op_list readers = {.at = built->at ? built->at + before : NULL, .count = built->count - before};
        pt_keep_copies(sweep, block->ops.at[i], &saved, readers, &ops);
    }
    for (size_t i = 0; i < ops.count / 2; i++) {
        pt_op *first = ops.at[i];
        ops.at[i] = ops.at[ops.count - 1 - i];
        ops.at[ops.count - 1 - i] = first;
    }
    block->ops = ops;
    return !sweep->builder.failed;
}
