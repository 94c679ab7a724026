/* Gradients of loops and branches: a block of gradient ops, which runs in each scope that the forward block left.
 * Paddle takes the gradient of the op's input NAME from that block's own NAME@GRAD. */
#include "passes/grad/sweep.h"

typedef struct var_set {
    pt_map index;
    pt_var_list vars;
} var_set;

static bool has(const var_set *set, const pt_var *var) {
    return pt_map_get(&set->index, (int)var->id, var->name) != NULL;
}

static void add(pt_arena *arena, var_set *set, pt_var *var) {
    if (has(set, var))
        return;
    *pt_map_slot(arena, &set->index, (int)var->id, var->name) = var;
    PT_PUSH(arena, &set->vars, var);
}

/* The active variables outside `body` that `block` writes. The op's own list of them is not relied on. */
static void find_results(pt_backward *backward, const pt_block *body, const pt_block *block, var_set *results) {
    PT_EACH(op, block->ops) {
        const pt_block *inner = pt_differentiable_body(*op);
        if (inner) {
            find_results(backward, body, inner, results);
            continue;
        }
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                if (pt_is_outside(*var, body) && pt_is_active(&backward->activity, *var))
                    add(backward->arena, results, *var);
    }
}

static bool any_awaits_gradient(pt_sweep *sweep, pt_var_list results) {
    PT_EACH(var, results)
        if ((*var)->kind == PT_VAR_TENSOR_ARRAY || pt_account_of(sweep, *var)->parts.count)
            return true;
    return false;
}

static void begin_body(pt_sweep *inner, pt_sweep *outer, const pt_op *op) {
    pt_block *body = pt_op_sub_block(op);
    pt_block *block = pt_block_new(body->program, outer->builder.block->index);
    block->forward_index = body->index;
    *inner = (pt_sweep){
        .backward = outer->backward,
        .outer = outer,
        .block = body,
        .builder = {.block = block, .ops = &block->ops, .role = PT_ROLE_BACKWARD, .error = outer->backward->error}};
}

/* Gives the variables outside the body whose values on entry have a gradient, now in NAME@GRAD. */
static var_set end_body(pt_sweep *inner) {
    var_set reached = {0};
    PT_EACH(account, inner->accounts) {
        if (!pt_is_outside((*account)->var, inner->block)) {
            pt_close_account(inner, *account);
        } else if ((*account)->parts.count) {
            pt_close_account(inner, *account);
            add(inner->backward->arena, &reached, (*account)->var);
        }
    }
    inner->outer->builder.failed |= inner->builder.failed;
    return reached;
}

/* Has the slot list each of its variables once, and those of `more` too. */
static pt_var_list complete_slot(pt_arena *arena, pt_op *op, const char *name, pt_var_list more) {
    var_set listed = {0};
    const pt_slot *slot = pt_slots_find(&op->inputs, name);
    for (size_t i = 0; slot && i < slot->count; i++)
        add(arena, &listed, slot->at[i]);
    PT_EACH(var, more)
        add(arena, &listed, *var);
    pt_op_set_slot(op, &op->inputs, name, listed.vars.at, listed.vars.count);
    return listed.vars;
}

static void copy_slot(pt_op *grad, const pt_slot_list *from, const char *name) {
    const pt_slot *slot = pt_slots_find(from, name);
    pt_op_set_slot(grad, &grad->inputs, name, slot ? slot->at : NULL, slot ? slot->count : 0);
}

static pt_op *new_grad_op(const pt_sweep *inner, pt_op *op, const char *scopes, pt_var_list output_grads) {
    if (!pt_op_output(op, scopes)) {
        pt_var *var = pt_var_new(op->block, "scopes", PT_NO_DTYPE, NULL);
        var->kind = PT_VAR_STEP_SCOPES;
        pt_op_set_output(op, scopes, var);
    }
    pt_op *grad = pt_op_new(inner->outer->builder.block, op->def->grad->type, op->def->grad);
    copy_slot(grad, &op->outputs, "Out");
    copy_slot(grad, &op->outputs, scopes);
    pt_op_set_slot(grad, &grad->inputs, "Out@GRAD", output_grads.at, output_grads.count);
    if (inner->outer_arrays.count) { /* Paddle orders ops, and frees variables, by what slots list */
        pt_op_set_slot(grad, &grad->inputs, "Arrays", inner->outer_arrays.at, inner->outer_arrays.count);
        pt_op_set_slot(grad, &grad->outputs, "ArraysOut", inner->outer_arrays.at, inner->outer_arrays.count);
    }
    pt_op_set_int(grad, "sub_block", PT_ATTR_BLOCK, inner->builder.block->index);
    pt_op_set_int(grad, "op_role", PT_ATTR_INT, PT_ROLE_BACKWARD);
    return grad;
}

/* What a loop carries has one NAME@GRAD outside, which each step reads under another name and then replaces. */
typedef struct carried {
    var_set vars;
    pt_var_list outside, inside;
} carried;

static carried carry_in(pt_sweep *inner, pt_var_list results) {
    pt_sweep *sweep = inner->outer;
    pt_arena *arena = sweep->backward->arena;
    carried c = {0};
    PT_EACH(var, results) {
        if ((*var)->kind == PT_VAR_TENSOR_ARRAY)
            continue;
        pt_var *last = pt_take_gradient(sweep, *var);
        add(arena, &c.vars, *var);
        PT_PUSH(arena, &c.outside, pt_named_gradient(sweep, *var));
        PT_BUILD(&sweep->builder, assign, PT_IN("X", last ? last : pt_zero_gradient(sweep, *var, *var)),
                 PT_OUT("Out", pt_named_gradient(sweep, *var)));
        PT_PUSH(arena, &c.inside, pt_new_gradient(inner, *var));
        pt_contribute(inner, *var, c.inside.at[c.inside.count - 1]);
    }
    return c;
}

/* A step may overwrite a value without reading it, and there may then be none before the first step. */
static void zero_the_unread(pt_sweep *inner, const carried *c) {
    for (size_t i = 0; i < c->inside.count; i++) {
        pt_var *var = c->vars.vars.at[i];
        bool is_set = pt_activity_of(&inner->backward->activity, var).first_sure_write > 0;
        if (!pt_account_of(inner, var)->parts.count)
            pt_contribute(inner, var, pt_zero_gradient(inner, var, is_set ? var : c->inside.at[i]));
    }
}

static void name_inside_gradients(pt_arena *arena, pt_op *grad, pt_var_list inside) {
    const char **names = PT_ARRAY(arena, const char *, inside.count);
    for (size_t i = 0; i < inside.count; i++)
        names[i] = inside.at[i]->name;
    pt_attr attr = {
        .name = "original_output_grad", .type = PT_ATTR_STRINGS, .count = (uint32_t)inside.count, .strings = names};
    pt_op_set_attr(grad, &attr);
}

static void emit_loop_gradient(pt_sweep *inner, pt_op *op, const carried *c, const var_set *reached) {
    pt_sweep *sweep = inner->outer;
    pt_arena *arena = sweep->backward->arena;
    pt_var_list inputs = complete_slot(arena, op, "X", reached->vars);
    pt_var **input_grads = PT_ARRAY(arena, pt_var *, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        pt_var *var = inputs.at[i];
        if (has(&c->vars, var))
            input_grads[i] = pt_named_gradient(sweep, var);
        else if (has(reached, var)) /* Paddle leaves it unset if the loop never ran */
            pt_contribute(sweep, var, input_grads[i] = pt_zero_gradient(sweep, var, var));
        else
            input_grads[i] = pt_block_resolve(sweep->builder.block, PT_EMPTY_NAME);
    }
    pt_op *grad = new_grad_op(inner, op, "StepScopes", c->outside);
    copy_slot(grad, &op->inputs, "X");
    pt_op_set_slot(grad, &grad->outputs, "X@GRAD", input_grads, inputs.count);
    name_inside_gradients(arena, grad, c->inside);
    pt_op_set_int(grad, "is_test", PT_ATTR_BOOL, false);
    pt_op_set_int(op, "is_test", PT_ATTR_BOOL, false);
    pt_builder_emit(&sweep->builder, grad);
}

bool pt_differentiate_loop(pt_sweep *sweep, pt_op *op, size_t position) {
    var_set results = {0};
    find_results(sweep->backward, pt_op_sub_block(op), pt_op_sub_block(op), &results);
    if (!any_awaits_gradient(sweep, results.vars))
        return true;
    pt_sweep inner;
    begin_body(&inner, sweep, op);
    carried c = carry_in(&inner, results.vars);
    if (!pt_sweep_block(&inner))
        return false;
    zero_the_unread(&inner, &c);
    var_set reached = end_body(&inner);
    emit_loop_gradient(&inner, op, &c, &reached);
    PT_EACH(var, c.vars.vars) {
        if (!pt_may_be_set_before(pt_activity_of(&sweep->backward->activity, *var), position))
            continue;
        pt_var *first = pt_new_gradient(sweep, *var);
        PT_BUILD(&sweep->builder, assign, PT_IN("X", pt_named_gradient(sweep, *var)), PT_OUT("Out", first));
        pt_contribute(sweep, *var, first);
    }
    return !sweep->builder.failed;
}

/* A gradient of `var`: one or the other of these. NULL on failure. */
static pt_var *by_condition(pt_sweep *sweep, const pt_op *view, pt_var *var, pt_var *if_skipped, pt_var *if_taken) {
    pt_builder *builder = &sweep->builder;
    pt_var *condition = pt_op_input(view, "Cond");
    if (!condition || !pt_op_int(view, "is_scalar_condition", false)) {
        pt_error_set(builder->error, PT_FAILED, "without a scalar condition it may not overwrite \"%s\"", var->name);
        return NULL;
    }
    pt_var *taken = pt_var_new(builder->block, "branch_taken", PT_INT32, condition);
    pt_build_cast(builder, condition, taken);
    pt_var *choices[] = {if_skipped, if_taken};
    return PT_BUILD(builder, select_input, PT_INS("X", choices, 2), PT_IN("Mask", taken),
                    PT_OUT("Out", pt_new_gradient(sweep, var)));
}

/* Hands the gradient of one of the branch's results to its block. */
static bool enter_result(pt_sweep *inner, const pt_op *view, size_t position, pt_var *var, pt_var_list *entered) {
    pt_sweep *sweep = inner->outer;
    pt_account *account = pt_account_of(sweep, var);
    pt_var *of_later_value = account->total, *gradient = pt_take_gradient(sweep, var);
    if (!gradient)
        return true;
    PT_PUSH(sweep->backward->arena, entered, gradient);
    pt_contribute(inner, var, gradient);

    /* If the branch is skipped the variable keeps its earlier value, which then gets the gradient. */
    pt_var_activity facts = pt_activity_of(&sweep->backward->activity, var);
    if (pt_may_be_set_before(facts, position)) {
        pt_var *part = by_condition(sweep, view, var, gradient, pt_zero_gradient(sweep, var, gradient));
        if (!part)
            return false;
        pt_contribute(sweep, var, part);
    }
    /* And if it had none, its first value is a later one, such as that of the `else`. */
    if (facts.is_wanted && !sweep->outer && of_later_value && !pt_is_set_before(facts, position))
        account->total = by_condition(sweep, view, var, of_later_value, gradient);
    return account->total != NULL;
}

static void emit_branch_gradient(pt_sweep *inner, pt_op *op, const pt_op *view, pt_var_list output_grads) {
    pt_sweep *sweep = inner->outer;
    var_set reached = end_body(inner);
    pt_var_list inputs = complete_slot(sweep->backward->arena, op, "Input", reached.vars);
    pt_var **input_grads = PT_ARRAY(sweep->backward->arena, pt_var *, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        if (has(&reached, inputs.at[i]))
            pt_contribute(sweep, inputs.at[i], input_grads[i] = pt_new_gradient(sweep, inputs.at[i]));
        else
            input_grads[i] = pt_block_resolve(sweep->builder.block, PT_EMPTY_NAME);
    }
    pt_op *grad = new_grad_op(inner, op, "Scope", output_grads);
    copy_slot(grad, &view->inputs, "Cond");
    copy_slot(grad, &op->inputs, "Input");
    pt_op_set_slot(grad, &grad->outputs, "Input@GRAD", input_grads, inputs.count);
    pt_op_set_int(grad, "is_scalar_condition", PT_ATTR_BOOL, pt_op_int(op, "is_scalar_condition", false));
    pt_builder_emit(&sweep->builder, grad);
}

bool pt_differentiate_branch(pt_sweep *sweep, pt_op *op, const pt_op *view, size_t position) {
    pt_backward *backward = sweep->backward;
    var_set results = {0};
    find_results(backward, pt_op_sub_block(op), pt_op_sub_block(op), &results);
    if (!any_awaits_gradient(sweep, results.vars))
        return true;
    pt_sweep inner;
    begin_body(&inner, sweep, op);
    pt_var_list output_grads = {0};
    PT_EACH(var, results.vars)
        if (!enter_result(&inner, view, position, *var, &output_grads))
            return pt_failed_in_op(backward->error, op);
    if (!pt_sweep_block(&inner))
        return false;
    emit_branch_gradient(&inner, op, view, output_grads);
    return !sweep->builder.failed;
}
