#include "ops/control.gen.h"

#include "base/text.h"
#include "kernels/convert.h"
#include "ops/array.h"
#include "ops/scope.h"

#include <inttypes.h>

static pt_slot slot_of(const pt_slot_list *slots, const char *name) {
    const pt_slot *slot = pt_slots_find(slots, name);
    static const pt_slot absent;
    return *(slot ? slot : &absent);
}

static bool read_condition(pt_call *call, const pt_tensor *condition, bool *holds) {
    if (condition->kind != PT_VALUE_TENSOR || !condition->data || pt_tensor_count(condition) != 1 ||
        condition->dtype != PT_BOOL)
        return pt_call_fail(call, "its condition is not one bool");
    *holds = pt_load_integer(PT_BOOL, condition->data, 0);
    return true;
}

/* Runs the op's block once, and adds to `scopes`, if there are any, what its gradient will need. */
static bool run_body(pt_call *call, pt_tensor *scopes, pt_bindings *on_entry) {
    const pt_block *body = pt_op_sub_block(call->op);
    bool done = call->host->run_block(call->host, body, call->error) &&
                (!scopes || pt_scope_record(call, scopes, on_entry, body));
    pt_leave_block(call, body);
    return done;
}

static pt_tensor *scopes_to_fill(const pt_call *call, pt_tensor *output) {
    return call->host->is_differentiated[pt_op_sub_block(call->op)->index] ? output : NULL;
}

static bool infer_while(pt_call *call, const while_args *a) {
    return pt_expect_count(call, a->condition, 1);
}

/* Paddle keeps each step's first value of the loop's inputs, except of those that some op changes in place. */
static pt_var_list inputs_to_record(pt_call *call) {
    pt_map read = {0}, in_place = {0};
    PT_EACH(op, pt_op_sub_block(call->op)->ops) {
        PT_EACH(slot, (*op)->inputs)
            PT_EACH(var, *slot)
                *pt_map_slot(call->scratch, &read, 0, (*var)->name) = *op;
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                if (pt_map_get(&read, 0, (*var)->name) == *op)
                    *pt_map_slot(call->scratch, &in_place, 0, (*var)->name) = *op;
    }
    pt_var_list recorded = {0};
    pt_slot inputs = slot_of(&call->op->inputs, "X");
    PT_EACH(var, inputs)
        if ((*var)->kind == PT_VAR_TENSOR && !pt_map_get(&in_place, 0, (*var)->name))
            PT_PUSH(call->scratch, &recorded, *var);
    return recorded;
}

static bool count_step(pt_call *call) {
    if (++call->host->loop_steps <= call->host->max_loop_steps)
        return true;
    pt_error_set(call->error, PT_FAILED, "loops have taken %" PRId64 " steps, which is the limit",
                 call->host->max_loop_steps);
    pt_error_hint(call->error, "check that the loop's block makes its condition false");
    return false;
}

static bool run_while(pt_call *call, const while_args *a) {
    const pt_tensor *condition = &call->host->values[pt_op_input(call->op, "Condition")->id];
    pt_tensor *scopes = scopes_to_fill(call, a->step_scopes);
    pt_var_list recorded = scopes ? inputs_to_record(call) : (pt_var_list){0};
    pt_bindings *on_entry = pt_bindings_new(call);
    for (bool holds; read_condition(call, condition, &holds);) {
        if (!holds)
            return true;
        PT_EACH(var, recorded) {
            if (!call->host->read(call->host, *var, call->error))
                return false;
            pt_bindings_note(call, on_entry, *var);
        }
        if (!count_step(call) || !run_body(call, scopes, on_entry))
            return false;
    }
    return false;
}

static bool is_taken(pt_call *call, const branch_args *a, bool *taken) {
    if (a->is_scalar_condition)
        return a->cond.count == 1 ? read_condition(call, a->cond.at, taken)
                                  : pt_call_fail(call, "it has %zu conditions, not one", a->cond.count);
    *taken = true;
    pt_slot inputs = slot_of(&call->op->inputs, "Input");
    PT_EACH(var, inputs) {
        const pt_tensor *value = call->host->read(call->host, *var, call->error);
        if (!value)
            return false;
        *taken &= value->kind == PT_VALUE_TENSOR && pt_tensor_count(value) > 0;
    }
    return true;
}

static bool run_branch(pt_call *call, const branch_args *a) {
    bool taken;
    return is_taken(call, a, &taken) &&
           (!taken || run_body(call, scopes_to_fill(call, a->scope), pt_bindings_new(call)));
}

/* The op's input `var` has its gradient in the block's NAME@GRAD. NULL if there is no such variable. */
static const pt_var *inner_gradient(pt_call *call, const pt_var *var) {
    return pt_block_find(pt_op_sub_block(call->op), pt_format(call->scratch, "%s" PT_GRAD_SUFFIX, var->name));
}

static const pt_tensor *scopes_of(pt_call *call, const char *slot) {
    const pt_var *var = pt_op_input(call->op, slot);
    if (!var)
        pt_error_set(call->error, PT_FAILED, "input %s is missing", slot);
    return var ? &call->host->values[var->id] : NULL;
}

static bool expect_aligned(pt_call *call, pt_slot inputs, pt_slot gradients) {
    return !gradients.count || gradients.count == inputs.count ||
           pt_call_fail(call, "it has %zu gradients for %zu inputs", gradients.count, inputs.count);
}

/* A gradient that the block did not write is zero. */
static bool zero_the_rest(pt_call *call, pt_slot inputs, pt_slot names, pt_tensors gradients) {
    for (size_t i = 0; i < names.count; i++) {
        if (gradients.at[i].data || pt_var_is_placeholder(names.at[i]))
            continue;
        const pt_tensor *value = call->host->read(call->host, inputs.at[i], call->error);
        if (!value || !pt_value_zeros(call, &gradients.at[i], value))
            return false;
    }
    return true;
}

static bool run_branch_grad(pt_call *call, const branch_args *a) {
    const pt_block *body = pt_op_sub_block(call->op);
    const pt_tensor *scopes = scopes_of(call, "Scope");
    pt_slot inputs = slot_of(&call->op->inputs, "Input"), names = slot_of(&call->op->outputs, "Input@GRAD");
    bool taken;
    if (!scopes || !expect_aligned(call, inputs, names) || !is_taken(call, a, &taken))
        return false;
    if (taken) {
        pt_bindings *shadowed = pt_bindings_new(call);
        if (!pt_scope_enter(call, pt_array_item(scopes, 0), shadowed) ||
            !call->host->run_block(call->host, body, call->error))
            return false;
        for (size_t i = 0; i < names.count; i++) {
            const pt_var *inner = inner_gradient(call, inputs.at[i]);
            if (inner && inner->block == body && !pt_var_is_placeholder(names.at[i]))
                pt_tensor_share(&a->input_grad.at[i], &call->host->values[inner->id]);
        }
        pt_bindings_restore(call, shadowed);
        pt_leave_block(call, body);
    }
    return zero_the_rest(call, inputs, names, a->input_grad);
}

/* Where a step's gradient of one input goes. */
typedef struct outlet {
    const pt_var *inner;
    pt_tensor *result;
    pt_tensor *carried; /* the incoming gradient that it replaces for the step before; if NULL, steps add up */
} outlet;

typedef struct unrolling {
    pt_bindings *incoming; /* under the names that the block knows them by */
    pt_bindings *shadowed;
    PT_VEC(outlet) outlets;
} unrolling;

/* An output that nothing read may have no gradient yet. */
static bool take_incoming(pt_call *call, const pt_var *gradient, pt_tensor *value) {
    const char *suffix = strstr(gradient->name, PT_GRAD_SUFFIX);
    if (value->kind != PT_VALUE_NONE || !suffix)
        return true;
    const char *name = pt_string(call->scratch, gradient->name, (size_t)(suffix - gradient->name));
    const pt_var *var = pt_block_find(call->op->block, name);
    return !var || pt_value_zeros(call, value, &call->host->values[var->id]);
}

static bool begin_unrolling(pt_call *call, const while_args *a, pt_slot inputs, pt_slot names, unrolling *u) {
    pt_slot given = slot_of(&call->op->inputs, "Out@GRAD");
    if (given.count != a->original_output_grad.count)
        return pt_call_fail(call, "original_output_grad does not name each of its %zu gradients", given.count);
    *u = (unrolling){.incoming = pt_bindings_new(call), .shadowed = pt_bindings_new(call)};
    PT_RESERVE(call->scratch, u->incoming, given.count);
    pt_map carried = {0};
    for (size_t i = 0; i < given.count; i++) {
        pt_bindings_note(call, u->incoming, given.at[i]);
        pt_binding *incoming = &u->incoming->at[i];
        incoming->var = pt_block_find(pt_op_sub_block(call->op), a->original_output_grad.at[i]);
        *pt_map_slot(call->scratch, &carried, 0, given.at[i]->name) = &incoming->value;
        if (!take_incoming(call, given.at[i], &incoming->value))
            return false;
    }
    for (size_t i = 0; i < names.count; i++)
        if (!pt_var_is_placeholder(names.at[i]))
            PT_PUSH(call->scratch, &u->outlets,
                    (outlet){inner_gradient(call, inputs.at[i]), &a->x_grad.at[i],
                             pt_map_get(&carried, 0, names.at[i]->name)});
    return true;
}

static void take_if_set(const pt_call *call, pt_tensor *value, const pt_var *var) {
    if (!var || call->host->values[var->id].kind == PT_VALUE_NONE)
        return;
    pt_tensor_release(value);
    pt_tensor_share(value, &call->host->values[var->id]);
}

static bool unroll_step(pt_call *call, unrolling *u, const pt_tensor *scope) {
    const pt_block *body = pt_op_sub_block(call->op);
    if (!pt_scope_enter(call, scope, u->shadowed))
        return false;
    PT_EACH(incoming, *u->incoming)
        if (incoming->var)
            pt_bindings_shadow(call, u->shadowed, incoming->var, &incoming->value);
    if (!call->host->run_block(call->host, body, call->error))
        return false;
    PT_EACH(incoming, *u->incoming) /* in Paddle the two names share their memory */
        take_if_set(call, &incoming->value, incoming->var);
    PT_EACH(out, u->outlets) {
        if (out->carried)
            take_if_set(call, out->carried, out->inner);
        else if (out->inner && !pt_value_add(call, out->result, &call->host->values[out->inner->id]))
            return false;
    }
    pt_bindings_restore(call, u->shadowed);
    pt_leave_block(call, body);
    return true;
}

static bool run_while_grad(pt_call *call, const while_args *a) {
    const pt_tensor *held = scopes_of(call, "StepScopes");
    pt_slot inputs = slot_of(&call->op->inputs, "X"), names = slot_of(&call->op->outputs, "X@GRAD");
    unrolling u;
    if (!held || !expect_aligned(call, inputs, names) || !begin_unrolling(call, a, inputs, names, &u))
        return false;
    pt_bindings *scopes = pt_bindings_new(call); /* held here, whatever the block writes */
    pt_bindings_note(call, scopes, pt_op_input(call->op, "StepScopes"));
    for (size_t step = pt_array_count(held); step-- > 0;)
        if (!count_step(call) || !unroll_step(call, &u, pt_array_item(&scopes->at->value, step)))
            return false;
    PT_EACH(out, u.outlets)
        if (out->carried)
            pt_tensor_share(out->result, out->carried);
    return zero_the_rest(call, inputs, names, a->x_grad);
}

static bool run_assert(pt_call *call, const assert_args *a) {
    bool holds;
    return read_condition(call, a->cond, &holds) &&
           (holds || pt_call_fail(call, "\"%s\" is false", pt_op_input(call->op, "Cond")->name));
}
