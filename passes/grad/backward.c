#include "passes/grad/backward.h"

#include "passes/grad/parameters.h"
#include "passes/grad/sweep.h"

static pt_var_list trainable_parameters(pt_arena *arena, const pt_program *program) {
    bool marked = pt_marks_parameters(program);
    pt_var_list parameters = {0};
    PT_EACH(var, program->vars)
        if (pt_is_trainable(*var, marked))
            PT_PUSH(arena, &parameters, *var);
    return parameters;
}

static bool check_floating(pt_var_list vars, pt_error *error) {
    PT_EACH(var, vars)
        if ((*var)->kind != PT_VAR_TENSOR || !pt_dtype_is_continuous((*var)->dtype))
            return pt_fail(error, "\"%s\" is not a floating tensor, so it has no gradient", (*var)->name);
    return true;
}

static void mark_loss_op(pt_block *block, const pt_var *loss) {
    for (size_t i = block->ops.count; i-- > 0;) {
        pt_op *op = block->ops.at[i];
        PT_EACH(slot, op->outputs) {
            PT_EACH(var, *slot) {
                if (*var == loss) {
                    pt_op_set_int(op, "op_role", PT_ATTR_INT, PT_ROLE_LOSS);
                    return;
                }
            }
        }
    }
}

static bool seed_loss(pt_sweep *sweep, pt_var *loss) {
    pt_shape shape = pt_var_shape(loss);
    if (pt_shape_count(&shape) != 1) {
        pt_error *error = sweep->backward->error;
        pt_error_set(error, PT_FAILED, "the loss \"%s\" has the shape %s, but must be one number", loss->name,
                     pt_shape_text(&shape).text);
        pt_error_hint(error, "take its mean first");
        return false;
    }
    mark_loss_op(sweep->block, loss);
    pt_var *one = pt_new_gradient(sweep, loss);
    sweep->builder.role = PT_ROLE_BACKWARD | PT_ROLE_LOSS;
    PT_BUILD(&sweep->builder, fill_constant, PT_OUT("Out", one), PT_INT_LIST("shape", loss->dims), PT_FLOAT("value", 1),
             PT_INT("dtype", loss->dtype));
    sweep->builder.role = PT_ROLE_BACKWARD;
    pt_contribute(sweep, loss, one);
    return !sweep->builder.failed;
}

/* Tools for data parallelism find each parameter's gradient by op_role_var, on the op that finishes it. */
static void mark_finishing_ops(pt_arena *arena, pt_program *program, pt_op_list ops, const pt_backward_result *result) {
    const pt_var **parameter_of = PT_ARRAY(arena, const pt_var *, program->vars.count);
    PT_EACH(pair, result->gradients)
        if (pair->gradient && pt_var_is(pair->var, PT_PERSISTABLE))
            parameter_of[pair->gradient->id] = pair->var;
    for (size_t i = ops.count; i-- > 0;) {
        PT_VEC(const char *) names = {0};
        PT_EACH(slot, ops.at[i]->outputs) {
            PT_EACH(var, *slot) {
                if (!parameter_of[(*var)->id])
                    continue;
                PT_PUSH(arena, &names, parameter_of[(*var)->id]->name);
                PT_PUSH(arena, &names, (*var)->name);
                parameter_of[(*var)->id] = NULL;
            }
        }
        pt_attr attr = {
            .name = "op_role_var", .type = PT_ATTR_STRINGS, .count = (uint32_t)names.count, .strings = names.at};
        if (names.count)
            pt_op_set_attr(ops.at[i], &attr);
    }
}

static void remove_unused(pt_program *program, const pt_backward *backward) {
    bool *doomed = PT_ARRAY(backward->arena, bool, program->vars.count);
    PT_EACH(var, backward->unused)
        doomed[(*var)->id] = true;
    pt_program_remove_vars(program, doomed);
}

static bool sweep_program(pt_backward *backward, pt_program *program, const pt_backward_request *request,
                          pt_var_list wanted) {
    pt_block *block = program->blocks.at[0];
    pt_op_list ops = {0};
    pt_sweep sweep = {.backward = backward,
                      .block = block,
                      .builder = {.block = block, .ops = &ops, .role = PT_ROLE_BACKWARD, .error = backward->error}};
    if (request->loss && !seed_loss(&sweep, request->loss))
        return false;
    for (size_t i = 0; i < request->seed_count; i++)
        pt_contribute(&sweep, request->seeds[i].var, request->seeds[i].gradient);
    if (!pt_sweep_block(&sweep))
        return false;

    PT_EACH(account, sweep.accounts) {
        const pt_var *total = (*account)->total;
        bool is_seed = !(*account)->parts.count && total && total->id < backward->activity.var_count;
        if (!is_seed || pt_activity_of(&backward->activity, (*account)->var).is_wanted)
            pt_close_account(&sweep, *account);
    }
    PT_EACH(var, wanted)
        PT_PUSH(backward->arena, &backward->result->gradients,
                (pt_var_gradient){*var, pt_account_of(&sweep, *var)->named});
    mark_finishing_ops(backward->arena, program, ops, backward->result);
    PT_EACH(op, ops)
        pt_block_append(block, *op);
    remove_unused(program, backward);
    return !sweep.builder.failed;
}

pt_var_list pt_wanted_variables(pt_arena *arena, const pt_program *program, const pt_backward_request *request) {
    pt_var_list wanted = {0};
    for (size_t i = 0; i < request->wanted_count; i++)
        PT_PUSH(arena, &wanted, request->wanted[i]);
    return wanted.count ? wanted : trainable_parameters(arena, program);
}

bool pt_append_backward(pt_arena *scratch, pt_program *program, const pt_backward_request *request,
                        pt_backward_result *result, pt_error *error) {
    pt_var_list wanted = pt_wanted_variables(scratch, program, request), results = {0};
    for (size_t i = 0; i < request->seed_count; i++)
        PT_PUSH(scratch, &results, request->seeds[i].var);
    if (request->loss)
        PT_PUSH(scratch, &results, request->loss);

    *result = (pt_backward_result){0};
    pt_backward backward = {.arena = scratch, .result = result, .error = error};
    return check_floating(wanted, error) && check_floating(results, error) &&
           pt_find_activity(&backward.activity, scratch, program, wanted, results, error) &&
           sweep_program(&backward, program, request, wanted);
}
