#include "ops/scope.h"

#include "ops/array.h"

static void release_bindings(void *resource) {
    pt_bindings *bindings = resource;
    PT_EACH(binding, *bindings)
        pt_tensor_release(&binding->value);
    bindings->count = 0;
}

pt_bindings *pt_bindings_new(pt_call *call) {
    pt_bindings *bindings = PT_NEW(call->scratch, pt_bindings);
    pt_defer(call->scratch, release_bindings, bindings);
    return bindings;
}

void pt_bindings_note(pt_call *call, pt_bindings *bindings, const pt_var *var) {
    PT_PUSH(call->scratch, bindings, (pt_binding){.var = var});
    pt_tensor_share(&bindings->at[bindings->count - 1].value, &call->host->values[var->id]);
}

void pt_bindings_shadow(pt_call *call, pt_bindings *shadowed, const pt_var *var, const pt_tensor *value) {
    pt_tensor *held = &call->host->values[var->id];
    PT_PUSH(call->scratch, shadowed, (pt_binding){var, *held});
    pt_tensor_share(held, value);
}

void pt_bindings_restore(pt_call *call, pt_bindings *bindings) {
    while (bindings->count) {
        const pt_binding *binding = &bindings->at[--bindings->count];
        pt_tensor *held = &call->host->values[binding->var->id];
        pt_tensor_release(held);
        *held = binding->value;
    }
}

static bool is_local(const pt_var *var) {
    return !pt_var_is(var, PT_PERSISTABLE) && !var->is_twin;
}

void pt_leave_block(pt_call *call, const pt_block *block) {
    PT_EACH(var, block->vars)
        if (is_local(*var))
            pt_tensor_release(&call->host->values[(*var)->id]);
}

bool pt_scope_record(pt_call *call, pt_tensor *scopes, pt_bindings *bindings, const pt_block *block) {
    PT_EACH(var, block->vars)
        if (is_local(*var) && call->host->values[(*var)->id].kind != PT_VALUE_NONE)
            pt_bindings_note(call, bindings, *var);
    pt_tensor ids, scope = {0};
    bool done = pt_tensor_create(&ids, call->pool, PT_INT64, &PT_SHAPE((int64_t)bindings->count), call->error);
    for (size_t i = bindings->count; done && i-- > 0;) {
        ((int64_t *)ids.data)[i] = bindings->at[i].var->id;
        done = pt_array_put(call, &scope, i + 1, &bindings->at[i].value);
    }
    done = done && pt_array_put(call, &scope, 0, &ids) && pt_array_put(call, scopes, pt_array_count(scopes), &scope);
    pt_tensor_release(&ids);
    pt_tensor_release(&scope);
    release_bindings(bindings);
    return done;
}

/* A program can slice a list of scopes, and write to one as to any array. */
static bool is_scope(const pt_program *program, const pt_tensor *value) {
    const pt_tensor *ids = pt_array_item(value, 0);
    if (ids->kind != PT_VALUE_TENSOR || ids->dtype != PT_INT64 || !ids->data ||
        (size_t)pt_tensor_count(ids) + 1 != pt_array_count(value))
        return false;
    for (int64_t i = 0; i < pt_tensor_count(ids); i++)
        if ((uint64_t)((const int64_t *)ids->data)[i] >= program->vars.count)
            return false;
    return true;
}

bool pt_scope_enter(pt_call *call, const pt_tensor *scope, pt_bindings *shadowed) {
    const pt_program *program = call->op->block->program;
    if (!is_scope(program, scope))
        return pt_call_fail(call, "its forward op left no scope");
    const int64_t *ids = pt_array_item(scope, 0)->data;
    for (size_t i = 1; i < pt_array_count(scope); i++)
        pt_bindings_shadow(call, shadowed, program->vars.at[ids[i - 1]], pt_array_item(scope, i));
    return true;
}
