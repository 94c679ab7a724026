#include "base/text.h"
#include "passes/grad/sweep.h"

pt_account *pt_account_of(pt_sweep *sweep, pt_var *var) {
    pt_arena *arena = sweep->backward->arena;
    pt_account *account = pt_map_get(&sweep->index, (int)var->id, var->name);
    if (!account) {
        account = PT_NEW(arena, pt_account);
        account->var = var;
        *pt_map_slot(arena, &sweep->index, (int)var->id, var->name) = account;
        PT_PUSH(arena, &sweep->accounts, account);
    }
    return account;
}

static pt_var *declare_like(pt_sweep *sweep, const pt_var *var, const char *name) {
    pt_var fields = {
        .name = name, .kind = var->kind, .dtype = var->dtype, .lod_level = var->lod_level, .dims = var->dims};
    return pt_var_declare(sweep->builder.block, &fields);
}

pt_var *pt_new_gradient(pt_sweep *sweep, pt_var *var) {
    pt_block *block = sweep->builder.block;
    const char *name = pt_format(sweep->backward->arena, "%s" PT_GRAD_SUFFIX "@RENAME@block%d@%d", var->name,
                                 block->index, pt_account_of(sweep, var)->serial++);
    return declare_like(sweep, var, pt_fresh_name(block->program, name));
}

void pt_contribute(pt_sweep *sweep, pt_var *var, pt_var *part) {
    pt_account *account = pt_account_of(sweep, var);
    PT_PUSH(sweep->backward->arena, &account->parts, part);
}

pt_var *pt_take_gradient(pt_sweep *sweep, pt_var *var) {
    pt_account *account = pt_map_get(&sweep->index, (int)var->id, var->name);
    if (!account || !account->parts.count)
        return NULL;
    pt_var_list parts = account->parts;
    account->parts.count = 0;
    account->total = parts.count == 1 ? parts.at[0] : pt_new_gradient(sweep, var);
    if (parts.count > 1)
        PT_BUILD(&sweep->builder, sum, PT_INS("X", parts.at, parts.count), PT_OUT("Out", account->total));
    return account->total;
}

pt_var *pt_zero_gradient(pt_sweep *sweep, pt_var *var, pt_var *like) {
    pt_var *zeros = pt_new_gradient(sweep, var);
    PT_BUILD(&sweep->builder, fill_any_like, PT_IN("X", like), PT_OUT("Out", zeros), PT_FLOAT("value", 0),
             PT_INT("dtype", var->dtype));
    return zeros;
}

/* Paddle finds a block's gradients by this name, so it may hide the same name further out. */
static const char *gradient_name(pt_sweep *sweep, const pt_var *var) {
    const char *name = pt_format(sweep->backward->arena, "%s" PT_GRAD_SUFFIX, var->name);
    const pt_var *taken = pt_block_find(sweep->builder.block, name);
    if (taken && taken->id < sweep->backward->activity.var_count && !sweep->builder.failed) {
        pt_error_set(sweep->backward->error, PT_FAILED, "the program already has a variable \"%s\"", name);
        pt_error_hint(sweep->backward->error, "give the forward program, without its backward pass");
        sweep->builder.failed = true;
    }
    return name;
}

pt_var *pt_named_gradient(pt_sweep *sweep, pt_var *var) {
    pt_account *account = pt_account_of(sweep, var);
    if (!account->named)
        account->named = declare_like(sweep, var, gradient_name(sweep, var));
    return account->named;
}

pt_var *pt_close_account(pt_sweep *sweep, pt_account *account) {
    pt_take_gradient(sweep, account->var);
    pt_var *total = account->total;
    if (!total)
        return NULL;
    bool is_ours = total->block == sweep->builder.block && total->id >= sweep->backward->activity.var_count;
    if (is_ours && !account->named) {
        pt_var_rename(total, gradient_name(sweep, account->var));
        account->named = total;
    } else {
        PT_BUILD(&sweep->builder, assign, PT_IN("X", total), PT_OUT("Out", pt_named_gradient(sweep, account->var)));
    }
    account->total = NULL;
    return account->named;
}

pt_var *pt_gradient_array(pt_sweep *sweep, pt_var *array) {
    if (!sweep->outer || !pt_is_outside(array, sweep->block))
        return pt_named_gradient(sweep, array);
    pt_account *account = pt_account_of(sweep, array);
    if (!account->named) {
        account->named = pt_gradient_array(sweep->outer, array);
        PT_PUSH(sweep->backward->arena, &sweep->outer_arrays, account->named);
    }
    return account->named;
}
