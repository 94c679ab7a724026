#include "interp/session.h"

#include "interp/feeds.h"
#include "ir/weight.h"
#include "kernels/parallel.h"
#include "ops/interface.h"

#include "base/text.h"

struct pt_session {
    pt_arena *arena;
    pt_arena *run_arena, *op_arena; /* cleared before each run, and after each op */
    pt_program *program;
    pt_pool *pool;
    pt_rng rng;
    pt_call *calls;    /* of block 0 */
    pt_tensor *values; /* by variable id */
    size_t *last_use;  /* by variable id: the op after which its value can go */
};

static const size_t kept = SIZE_MAX;

static bool all_ops_can_run(pt_arena *arena, const pt_program *program, pt_error *error) {
    pt_map named = {0};
    pt_text list = {.arena = arena};
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            if (pt_op_is_runnable(*op, error))
                continue;
            void **seen = pt_map_slot(arena, &named, 0, (*op)->type);
            if (!*seen)
                pt_text_printf(&list, "%s%s", list.count ? ", " : "", (*op)->type);
            if (!*seen && (*op)->def)
                pt_text_printf(&list, " (%s)", error->message);
            *seen = *op;
        }
    }
    return !list.count || pt_fail(error, "these ops cannot run: %s", list.at);
}

pt_session *pt_session_new(pt_arena *arena, pt_program *program, pt_error *error) {
    if (!all_ops_can_run(arena, program, error))
        return NULL;
    pt_op_list ops = program->blocks.at[0]->ops;
    pt_session *session = PT_NEW(arena, pt_session);
    pt_pool *pool = pt_pool_new(arena);
    *session = (pt_session){.arena = arena,
                            .run_arena = pt_arena_new(arena),
                            .op_arena = pt_arena_new(arena),
                            .program = program,
                            .pool = pool,
                            .calls = PT_ARRAY(arena, pt_call, ops.count),
                            .values = PT_ARRAY(arena, pt_tensor, program->vars.count),
                            .last_use = PT_ARRAY(arena, size_t, program->vars.count)};
    for (size_t i = 0; i < ops.count; i++) {
        pt_call *call = &session->calls[i];
        if (!pt_call_bind(call, ops.at[i], arena, error)) {
            pt_failed_in_op(error, ops.at[i]);
            return NULL;
        }
        call->scratch = session->op_arena;
        call->pool = session->pool;
        call->rng = &session->rng;
    }
    return session;
}

static void plan_lifetimes(pt_session *session, pt_var_list fetched) {
    for (size_t i = 0; i < session->program->blocks.at[0]->ops.count; i++) {
        PT_EACH(input, session->calls[i].inputs)
            session->last_use[input->var->id] = i;
        PT_EACH(output, session->calls[i].outputs)
            session->last_use[output->var->id] = i;
    }
    PT_EACH(var, session->program->vars) {
        if (pt_var_is(*var, PT_PERSISTABLE))
            session->last_use[(*var)->id] = kept;
        else
            pt_tensor_release(&session->values[(*var)->id]);
    }
    PT_EACH(var, fetched)
        session->last_use[(*var)->id] = kept;
}

/* A weight is loaded when it is first read. */
static const pt_tensor *value_of(pt_session *session, const pt_var *var, pt_error *error) {
    pt_tensor *value = &session->values[var->id];
    if (value->kind != PT_VALUE_NONE || !pt_var_is_stored(var))
        return value;
    if (!var->weight) {
        pt_error_set(error, PT_FAILED, "there is no value for the weight \"%s\"", var->name);
        pt_error_hint(error, "give the parameter file with --params");
        return NULL;
    }
    return pt_weight_load(var->weight, session->pool, value, error) ? value : NULL;
}

static void release_dead(pt_session *session, pt_operands operands, size_t index) {
    PT_EACH(operand, operands)
        if (session->last_use[operand->var->id] == index)
            pt_tensor_release(&session->values[operand->var->id]);
}

static bool run_op(pt_session *session, size_t index, const pt_run_request *request, pt_error *error) {
    pt_call *call = &session->calls[index];
    call->error = error;
    PT_EACH(input, call->inputs) {
        const pt_tensor *value = value_of(session, input->var, error);
        if (!value)
            return false;
        pt_tensor_share(input->value, value);
    }
    if (!pt_call_run(call) || (request->observe && !request->observe(request->observer_context, call, error)))
        return false;
    release_dead(session, call->inputs, index);
    PT_EACH(output, call->outputs) {
        pt_tensor_release(&session->values[output->var->id]);
        pt_tensor_share(&session->values[output->var->id], output->value);
    }
    release_dead(session, call->outputs, index);
    return true;
}

static bool run_ops(pt_session *session, const pt_run_request *request, pt_error *error) {
    pt_op_list ops = session->program->blocks.at[0]->ops;
    for (size_t i = 0; i < ops.count; i++) {
        bool done = pt_op_has(ops.at[i], PT_TRAIT_FEED | PT_TRAIT_FETCH) || run_op(session, i, request, error);
        pt_call_release(&session->calls[i]);
        pt_arena_clear(session->op_arena);
        if (!done)
            return pt_failed_in_op(error, ops.at[i]);
    }
    return true;
}

static bool take_outputs(pt_session *session, pt_var_list fetched, pt_named_tensors *outputs, pt_error *error) {
    PT_EACH(var, fetched) {
        const pt_tensor *value = value_of(session, *var, error);
        if (!value)
            return false;
        if (value->kind != PT_VALUE_TENSOR || !value->data)
            return pt_fail(error, "\"%s\" holds no tensor after the run", (*var)->name);
        PT_PUSH(session->run_arena, outputs, (pt_named_tensor){(*var)->name, *value});
    }
    return true;
}

bool pt_session_run(pt_session *session, const pt_run_request *request, pt_named_tensors *outputs, pt_error *error) {
    pt_arena_clear(session->run_arena);
    *outputs = (pt_named_tensors){0};
    pt_var_list fetched;
    if (!pt_find_fetches(session->run_arena, session->program, request, &fetched, error))
        return false;
    plan_lifetimes(session, fetched);
    int threads = pt_thread_count();
    if (request->threads > 0)
        pt_set_thread_count(request->threads);
    bool done = pt_take_feeds(session->run_arena, session->program, request, session->pool, session->values, error) &&
                run_ops(session, request, error) && take_outputs(session, fetched, outputs, error);
    pt_set_thread_count(threads);
    return done;
}

const pt_tensor *pt_session_state(const pt_session *session, const pt_var *var) {
    const pt_tensor *value = &session->values[var->id];
    return value->kind == PT_VALUE_NONE ? NULL : value;
}
