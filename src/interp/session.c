#include "interp/session.h"

#include "interp/feeds.h"
#include "interp/fusion.h"
#include "interp/narrow_sums.h"
#include "interp/plan.h"
#include "kernels/extent.h"
#include "kernels/parallel.h"
#include "ops/host.h"
#include "ops/types.h"
#include "ops/weights.h"

/* Constants that ops compute are kept from run to run while they are small beside any model's weights. */
enum { MOST_FOLDED_BYTES = 4 << 20, MOST_FOLDED_BYTES_OF_AN_OP = 128 << 10 };

struct pt_session {
    pt_host host;        /* first, so that its functions find the rest */
    pt_arena *run_arena; /* cleared before each run */
    pt_program *program;
    pt_pool *pool;
    pt_rng rng;
    pt_plan plan;
    pt_fusion fusion;
    const char *producer_type; /* of the product that starts the chain */
    const pt_run_request *request;
    bool runs_decoders;           /* since their results are looked at */
    bool *is_fetched, *is_folded; /* by variable id */
    size_t folded_bytes;
    bool has_changed_state;
};

/* A weight is loaded when it is first read, and an array starts empty. */
static pt_tensor *value_of(pt_session *session, const pt_var *var, pt_error *error) {
    pt_tensor *value = &session->host.values[var->id];
    if (value->kind == PT_VALUE_NONE && var->kind == PT_VAR_TENSOR_ARRAY)
        *value = (pt_tensor){.kind = PT_VALUE_LIST, .dtype = var->dtype, .shape.rank = PT_UNKNOWN};
    const bool is_coded = session->plan.codings.weights[var->id];
    if (value->kind != PT_VALUE_NONE || !(is_coded || pt_var_is_stored(var)))
        return value;
    session->is_folded[var->id] |= is_coded;
    if (!var->weight && !is_coded) {
        pt_error_set(error, PT_FAILED, "there is no value for the weight \"%s\"", var->name);
        pt_error_hint(error, "give the parameter file with --params");
        return NULL;
    }
    return pt_weights_load(session->host.weights, var, session->pool, value, error) ? value : NULL;
}

static const pt_tensor *read_var(pt_host *host, const pt_var *var, pt_error *error) {
    pt_session *session = (pt_session *)host;
    pt_tensor *value = value_of(session, var, error);
    return value && pt_tensor_to_planes(value, session->pool, error) ? value : NULL;
}

static bool is_listed(const pt_operand *operand) {
    return operand->slot && operand->slot->role == PT_SLOT_LISTED;
}

/* A kernel may give a `late` or `listed` output no data, and its variable then stays as it was. */
static bool is_unwritten(const pt_operand *output) {
    return output->value->kind == PT_VALUE_TENSOR && !output->value->data && output->slot->role != PT_SLOT_SHAPE;
}

static bool load_inputs(pt_session *session, pt_call *call, bool for_chain) {
    PT_EACH(input, call->inputs) {
        if (is_listed(input))
            continue;
        const pt_coding *coding = session->plan.codings.weights[input->var->id];
        if (coding) {
            *input->value = (pt_tensor){PT_VALUE_TENSOR, PT_FP32, .shape = coding->shape};
            continue;
        }
        if (input->is_stored && session->host.values[input->var->id].kind == PT_VALUE_NONE) {
            *input->value = (pt_tensor){PT_VALUE_TENSOR, input->var->weight->dtype, .shape = input->var->weight->shape};
            continue;
        }
        bool takes_pixels =
            for_chain ? pt_is_mapped_operand(input) : input->slot && input->slot->flags & PT_SLOT_PIXELS;
        const pt_tensor *value = takes_pixels ? value_of(session, input->var, call->error)
                                              : read_var(&session->host, input->var, call->error);
        if (!value)
            return false;
        pt_tensor_share(input->value, value);
    }
    return true;
}

static bool finish_chain(pt_session *session, pt_error *error) {
    if (!session->fusion.chain.length)
        return true;
    pt_profile *profile = session->request->profile;
    double start = profile ? pt_profile_clock(profile) : 0;
    const bool has_producer = pt_fusion_produce(&session->fusion);
    if (profile && has_producer) {
        pt_profile_charge_more(profile, session->producer_type, start);
        start = pt_profile_clock(profile);
    }
    const bool has_pass = session->fusion.chain.first < session->fusion.chain.length;
    const bool done = pt_fusion_finish(&session->fusion, session->pool, error);
    if (profile && has_pass)
        pt_profile_charge(profile, "(fused pass)", start);
    return done;
}

static bool may_fuse(const pt_session *session) {
    return !session->request->observe || session->request->observes_no_floats;
}

/* An op that maps continues the chain, or else starts one, or else runs on its own. A product may start one too.
 * Nothing is fused for an observer that looks at every value. */
static bool compute(pt_session *session, pt_planned_op *op) {
    pt_call *call = &op->call;
    pt_fusion *fusion = &session->fusion;
    bool maps = call->def->traits & PT_TRAIT_MAPS && call->outputs.count && may_fuse(session);
    if (!(maps && pt_fusion_leads_to(fusion, call, session->host.values)) && !finish_chain(session, call->error))
        return false;
    while (maps) {
        if (!load_inputs(session, call, true))
            return false;
        if (pt_fusion_add(fusion, call, &session->host.values[call->outputs.at[0].var->id]))
            return true;
        maps = fusion->chain.length > 0;
        if (!finish_chain(session, call->error))
            return false;
        pt_fusion_discard(fusion);
    }
    if (!load_inputs(session, call, false))
        return false;
    if (call->def->values != PT_VALUES_PRODUCT || call->def->forward || !may_fuse(session) || op->terms ||
        !call->outputs.count)
        return pt_call_run(call);
    session->producer_type = call->def->type;
    return pt_fusion_start(fusion, call, &session->host.values[call->outputs.at[0].var->id]);
}

/* What outlasts the run is complete, and in the usual order. */
static bool settle(pt_session *session, const pt_var *var, pt_error *error) {
    pt_tensor *value = &session->host.values[var->id];
    bool is_pending = pt_chain_link_of(&session->fusion.chain, value->data) != PT_NO_LINK;
    return (!is_pending || finish_chain(session, error)) && pt_tensor_to_planes(value, session->pool, error);
}

static bool claim_room_to_fold(pt_session *session, const pt_call *call) {
    size_t bytes = 0;
    PT_EACH(output, call->outputs)
        bytes += output->value->data ? pt_tensor_bytes(output->value) : 0;
    if (bytes > MOST_FOLDED_BYTES_OF_AN_OP || bytes > MOST_FOLDED_BYTES - session->folded_bytes)
        return false;
    session->folded_bytes += bytes;
    return true;
}

/* As the statistics are that a frozen batch norm writes back. */
static bool is_copy_of(const pt_session *session, const pt_tensor *fresh, const pt_tensor *old) {
    return fresh->kind == PT_VALUE_TENSOR && old->kind == PT_VALUE_TENSOR && fresh->data && old->data &&
           fresh->data != old->data && pt_chain_link_of(&session->fusion.chain, fresh->data) == PT_NO_LINK &&
           fresh->dtype == old->dtype && pt_shapes_agree(&fresh->shape, &old->shape) &&
           memcmp(fresh->data, old->data, pt_tensor_bytes(old)) == 0;
}

static bool store_outputs(pt_session *session, pt_planned_op *op, pt_error *error) {
    pt_tensor *values = session->host.values;
    PT_EACH(output, op->call.outputs) {
        if (is_unwritten(output)) {
            pt_tensor_release(output->value);
            continue;
        }
        if (!session->has_changed_state && pt_var_is(output->var, PT_PERSISTABLE))
            session->has_changed_state = !is_copy_of(session, output->value, &values[output->var->id]);
        pt_tensor_release(&values[output->var->id]);
        pt_tensor_share(&values[output->var->id], output->value);
    }
    bool is_kept = op->is_constant && (op->is_folded || claim_room_to_fold(session, &op->call));
    PT_EACH(output, op->call.outputs) {
        if ((is_kept || pt_var_is(output->var, PT_PERSISTABLE)) && !settle(session, output->var, error))
            return false;
        session->is_folded[output->var->id] = is_kept;
    }
    op->is_folded = is_kept;
    return true;
}

static void raise_peaks(pt_session *session, const pt_call *call) {
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = output->value;
        float *peak = &session->request->peaks[output->var->id];
        if (value->kind != PT_VALUE_TENSOR || value->dtype != PT_FP32 || !value->data)
            continue;
        const int link = pt_chain_link_of(&session->fusion.chain, value->data);
        if (link == PT_NO_LINK)
            pt_raise_peak(peak, value->data, pt_tensor_count(value));
        else
            session->fusion.chain.links[link].peak = peak;
    }
}

static bool run_op(pt_session *session, pt_planned_op *op, pt_error *error) {
    const pt_run_request *request = session->request;
    pt_call *call = &op->call;
    if (call->def->traits & (PT_TRAIT_FEED | PT_TRAIT_FETCH) || (op->is_folded && !request->observe) ||
        (op->only_decodes && !session->runs_decoders))
        return true;
    call->pool = session->pool;
    call->rng = &session->rng;
    call->host = &session->host;
    call->error = error;
    call->leaves_pixels = may_fuse(session) && !session->plan.has_gradient_ops;
    if (!compute(session, op))
        return request->recover && request->recover(request->observer_context, call, error);
    if (request->peaks)
        raise_peaks(session, call);
    if (!store_outputs(session, op, error))
        return false;
    if (op->terms)
        pt_add_error_of_narrow_sums(call, pt_count_terms(op->terms, call->op, session->host.values));
    return !request->observe || request->observe(request->observer_context, call, error);
}

static bool run_block(pt_host *host, const pt_block *block, pt_error *error) {
    pt_session *session = (pt_session *)host;
    const pt_planned_block *planned = &session->plan.blocks[block->index];
    pt_profile *profile = session->request->profile;
    for (size_t i = 0; i < block->ops.count; i++) {
        pt_planned_op *op = &planned->ops[i];
        double start = profile ? pt_profile_clock(profile) : 0;
        bool done = run_op(session, op, error);
        pt_call_release(&op->call);
        pt_arena_clear(planned->scratch);
        if (profile)
            pt_profile_charge(profile, op->call.def->type, start);
        if (!done)
            return pt_failed_in_op(error, block->ops.at[i]);
        PT_EACH(var, op->dying)
            if (!session->is_fetched[(*var)->id] && !session->is_folded[(*var)->id])
                pt_tensor_release(&host->values[(*var)->id]);
    }
    return finish_chain(session, error);
}

pt_session *pt_session_new(pt_arena *arena, pt_program *program, pt_error *error) {
    return pt_session_sharing(arena, program, (pt_shared){0}, error);
}

pt_session *pt_session_sharing(pt_arena *arena, pt_program *program, pt_shared shared, pt_error *error) {
    pt_session *session = PT_NEW(arena, pt_session);
    session->program = program;
    session->pool = shared.pool ? shared.pool : pt_pool_new(arena);
    session->is_folded = PT_ARRAY(arena, bool, program->vars.count);
    session->fusion.scratch = pt_arena_new(arena);
    session->run_arena = pt_arena_new(arena);
    if (!pt_plan_program(&session->plan, arena, program, error))
        return NULL;
    const pt_weight_uses uses = {program, session->plan.is_constant, session->plan.is_loaded, &session->plan.codings};
    pt_weights *weights = shared.weights;
    if (!weights || !pt_weights_serve(weights, arena, uses))
        pt_weights_serve(weights = pt_weights_new(arena, program), arena, uses);
    session->host = (pt_host){.values = PT_ARRAY(arena, pt_tensor, program->vars.count),
                              .is_differentiated = session->plan.is_differentiated,
                              .weights = weights,
                              .codings = &session->plan.codings,
                              .read = read_var,
                              .run_block = run_block};
    return session;
}

void pt_session_model(pt_session *session, const pt_target *target) {
    PT_EACH(block, session->program->blocks) {
        for (pt_planned_op *op = session->plan.blocks[(*block)->index].ops; op && op->call.op; op++) {
            pt_dtype dtype = pt_op_precision(op->call.op);
            pt_target_kernel kernel = {0};
            if (target && pt_dtype_is_low(dtype))
                kernel = pt_target_kernel_of(target, op->call.def, op->call.op);
            op->terms = pt_dtypes_have(kernel.narrow_sums, dtype) ? kernel.terms : NULL;
        }
    }
}

pt_pool *pt_session_pool(const pt_session *session) {
    return session->pool;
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
    session->runs_decoders = !may_fuse(session) || request->peaks;
    for (const pt_planned_op *op = session->plan.blocks[0].ops; op->call.op; op++)
        for (size_t i = 0; op->only_decodes && i < op->call.outputs.count; i++)
            session->runs_decoders |= session->is_fetched[op->call.outputs.at[i].var->id];
    PT_EACH(var, session->program->vars)
        if (!pt_var_is(*var, PT_PERSISTABLE) && !session->is_folded[(*var)->id])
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
    bool done = pt_take_feeds(session->run_arena, session->program, request, &session->plan, session->pool,
                              session->host.values, error) &&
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

bool pt_session_has_changed_state(const pt_session *session) {
    return session->has_changed_state;
}
