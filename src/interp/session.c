#include "interp/session.h"

#include "interp/constants.h"
#include "interp/feeds.h"
#include "interp/fusion.h"
#include "interp/plan.h"
#include "kernels/parallel.h"
#include "ops/host.h"

struct pt_session {
    pt_host host;        /* first, so that its functions find the rest */
    pt_arena *run_arena; /* cleared before each run */
    pt_program *program;
    pt_pool *pool;
    pt_constants constants;
    pt_rng rng;
    pt_plan plan;
    pt_fusion fusion;
    const pt_run_request *request;
    bool *is_fetched; /* by variable id */
};

/* A weight is loaded when it is first read, and an array starts empty. */
static const pt_tensor *read_var(pt_host *host, const pt_var *var, pt_error *error) {
    pt_tensor *value = &host->values[var->id];
    if (value->kind == PT_VALUE_NONE && var->kind == PT_VAR_TENSOR_ARRAY)
        *value = (pt_tensor){.kind = PT_VALUE_LIST, .dtype = var->dtype, .shape.rank = PT_UNKNOWN};
    if (value->kind != PT_VALUE_NONE || !pt_var_is_stored(var))
        return value;
    if (!var->weight) {
        pt_error_set(error, PT_FAILED, "there is no value for the weight \"%s\"", var->name);
        pt_error_hint(error, "give the parameter file with --params");
        return NULL;
    }
    pt_session *session = (pt_session *)host;
    return pt_constants_load(&session->constants, var, session->pool, value, error) ? value : NULL;
}

static bool is_listed(const pt_operand *operand) {
    return operand->slot && operand->slot->role == PT_SLOT_LISTED;
}

/* A kernel may give a `late` or `listed` output no data, and its variable then stays as it was. */
static bool is_unwritten(const pt_operand *output) {
    return output->value->kind == PT_VALUE_TENSOR && !output->value->data && output->slot->role != PT_SLOT_SHAPE;
}

static bool load_inputs(pt_session *session, pt_call *call) {
    PT_EACH(input, call->inputs) {
        const pt_tensor *value = is_listed(input) ? input->value : read_var(&session->host, input->var, call->error);
        if (!value)
            return false;
        pt_tensor_share(input->value, value);
    }
    return true;
}

/* An observer sees every value, so nothing is fused for it. */
static bool compute(pt_session *session, pt_planned_op *op) {
    pt_call *call = &op->call;
    pt_fusion *fusion = &session->fusion;
    if (pt_op_has(call->op, PT_TRAIT_MAPS) && !session->request->observe) {
        if (!load_inputs(session, call))
            return false;
        if (pt_fusion_add(fusion, call))
            return (op->hands_on && !session->is_fetched[fusion->result->id]) ||
                   pt_fusion_finish(fusion, call->outputs.at[0].value, session->pool, call->error);
        if (fusion->result &&
            !pt_fusion_finish(fusion, &session->host.values[fusion->result->id], session->pool, call->error))
            return false;
        pt_fusion_discard(fusion);
    }
    return load_inputs(session, call) && pt_call_run(call);
}

static bool run_op(pt_session *session, pt_planned_op *op, pt_error *error) {
    pt_call *call = &op->call;
    call->pool = session->pool;
    call->rng = &session->rng;
    call->host = &session->host;
    call->error = error;
    if (!compute(session, op))
        return false;
    PT_EACH(output, call->outputs) {
        if (is_unwritten(output)) {
            pt_tensor_release(output->value);
            continue;
        }
        pt_tensor_release(&session->host.values[output->var->id]);
        pt_tensor_share(&session->host.values[output->var->id], output->value);
    }
    const pt_run_request *request = session->request;
    return !request->observe || request->observe(request->observer_context, call, error);
}

static bool run_block(pt_host *host, const pt_block *block, pt_error *error) {
    pt_session *session = (pt_session *)host;
    const pt_planned_block *planned = &session->plan.blocks[block->index];
    pt_profile *profile = session->request->profile;
    for (size_t i = 0; i < block->ops.count; i++) {
        pt_planned_op *op = &planned->ops[i];
        double start = profile ? pt_profile_clock(profile) : 0;
        bool done = pt_op_has(block->ops.at[i], PT_TRAIT_FEED | PT_TRAIT_FETCH) || run_op(session, op, error);
        pt_call_release(&op->call);
        pt_arena_clear(planned->scratch);
        if (profile)
            pt_profile_charge(profile, op->call.def->type, start);
        if (!done)
            return pt_failed_in_op(error, block->ops.at[i]);
        PT_EACH(var, op->dying)
            if (!session->is_fetched[(*var)->id])
                pt_tensor_release(&host->values[(*var)->id]);
    }
    return true;
}

pt_session *pt_session_new(pt_arena *arena, pt_program *program, pt_error *error) {
    pt_session *session = PT_NEW(arena, pt_session);
    session->program = program;
    session->pool = pt_pool_new(arena);
    session->constants = pt_constants_of(arena, program);
    session->fusion.scratch = pt_arena_new(arena);
    session->run_arena = pt_arena_new(arena);
    if (!pt_plan_program(&session->plan, arena, program, error))
        return NULL;
    session->host = (pt_host){.values = PT_ARRAY(arena, pt_tensor, program->vars.count),
                              .is_differentiated = session->plan.is_differentiated,
                              .read = read_var,
                              .run_block = run_block};
    return session;
}

void pt_session_seed(pt_session *session, uint64_t seed) {
    session->rng = (pt_rng){seed};
}

static void begin_run(pt_session *session, const pt_run_request *request, pt_var_list fetched) {
    pt_fusion_discard(&session->fusion); /* of a run that failed */
    session->request = request;
    session->host.loop_steps = 0;
    session->host.max_loop_steps = request->max_loop_steps > 0 ? request->max_loop_steps : PT_DEFAULT_LOOP_STEPS;
    session->is_fetched = PT_ARRAY(session->run_arena, bool, session->program->vars.count);
    PT_EACH(var, fetched)
        session->is_fetched[(*var)->id] = true;
    PT_EACH(var, session->program->vars)
        if (!pt_var_is(*var, PT_PERSISTABLE))
            pt_tensor_release(&session->host.values[(*var)->id]);
}

static bool take_outputs(pt_session *session, pt_var_list fetched, pt_named_tensors *outputs, pt_error *error) {
    PT_EACH(var, fetched) {
        const pt_tensor *value = read_var(&session->host, *var, error);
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
    begin_run(session, request, fetched);
    int threads = pt_thread_count();
    if (request->threads > 0)
        pt_set_thread_count(request->threads);
    bool done =
        pt_take_feeds(session->run_arena, session->program, request, session->pool, session->host.values, error) &&
        run_block(&session->host, session->program->blocks.at[0], error) &&
        take_outputs(session, fetched, outputs, error);
    pt_set_thread_count(threads);
    if (request->profile)
        request->profile->live_bytes = pt_pool_peak_bytes(session->pool);
    return done;
}

const pt_tensor *pt_session_state(const pt_session *session, const pt_var *var) {
    const pt_tensor *value = &session->host.values[var->id];
    return value->kind == PT_VALUE_NONE ? NULL : value;
}
