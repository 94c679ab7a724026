#include "passes/amp/runs.h"

#include "passes/amp/updates.h"

/* A loop may never end on inputs that nobody meant it to see. */
enum { MOST_MADE_UP_LOOP_STEPS = 1000 };

void pt_drop_update(const pt_amp_graph *graph, pt_program *clone, pt_op_list spared) {
    if (!graph->has_backward)
        return;
    pt_arena *arena = pt_arena_new(graph->arena);
    pt_flow flow = pt_flow_of(arena, clone);
    const bool *is_update = pt_amp_find_updates(arena, &flow, PT_WITH_SCHEDULE);
    pt_block *block = clone->blocks.at[0];
    block->ops.count = 0;
    for (size_t index = 0, next = 0; index < flow.steps.count; index = flow.steps.at[index].end) {
        bool is_spared = next < spared.count && spared.at[next] == flow.steps.at[index].op;
        next += is_spared;
        if (is_spared || !is_update[index])
            pt_block_append(block, flow.steps.at[index].op);
    }
    pt_arena_free(arena);
}

pt_program *pt_clone_to_run(const pt_amp_graph *graph, pt_arena *arena) {
    pt_program *clone = pt_program_clone(arena, graph->program);
    pt_drop_update(graph, clone, (pt_op_list){0});
    return clone;
}

bool pt_load_sample(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena, pt_sample *sample) {
    return evidence->samples->load(evidence->samples, reference->index, arena, sample, evidence->run->error);
}

pt_run_request pt_request_for(const pt_evidence *evidence, pt_arena *arena, const pt_sample *sample) {
    const char **names = PT_ARRAY(arena, const char *, evidence->fetched.count);
    for (size_t i = 0; i < evidence->fetched.count; i++)
        names[i] = evidence->fetched.at[i]->name;
    return (pt_run_request){.inputs = sample->inputs.at,
                            .input_count = sample->inputs.count,
                            .fetch = names,
                            .fetch_count = evidence->fetched.count,
                            .max_loop_steps = evidence->is_made_up ? MOST_MADE_UP_LOOP_STEPS : 0};
}

bool pt_run_sample(const pt_evidence *evidence, pt_session *session, const pt_sample *sample, pt_observer *observe,
                   void *context, pt_named_tensors *results) {
    pt_arena *arena = pt_arena_new(evidence->graph->arena);
    pt_run_request request = pt_request_for(evidence, arena, sample);
    request.observe = observe;
    request.observer_context = context;
    bool done = pt_session_run(session, &request, results, evidence->run->error);
    pt_arena_free(arena);
    return done || (sample->name && pt_failed_at(evidence->run->error, "%s", sample->name));
}

bool pt_note_choices(void *choices, const pt_call *call, pt_error *error) {
    pt_choices *seen = choices;
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = output->value;
        uint32_t id = output->var->id;
        if (id >= seen->evidence->graph->var_count || !seen->evidence->is_choice[id] || value->kind != PT_VALUE_TENSOR)
            continue;
        for (size_t i = 0, bytes = value->data ? pt_tensor_bytes(value) : 0; i < bytes; i++)
            seen->digest = pt_rng_next(&(pt_rng){seen->digest + ((const uint8_t *)value->data)[i]});
    }
    return true;
}
