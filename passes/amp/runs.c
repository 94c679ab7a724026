#include "passes/amp/runs.h"

#include "passes/amp/updates.h"

/* A loop may never end on inputs that nobody meant it to see. */
enum { MOST_MADE_UP_LOOP_STEPS = 1000 };

const pt_evidence *pt_evidence_at(const pt_evidence *evidence, const pt_seat *seat) {
    pt_evidence *copy = pt_duplicate(seat->arena, evidence, 1, sizeof *evidence);
    pt_pass_run *run = pt_duplicate(seat->arena, evidence->run, 1, sizeof *run);
    run->scratch = seat->arena;
    run->error = seat->error;
    copy->run = run;
    copy->shared = (pt_shared){seat->is_alone ? evidence->shared.weights : NULL, seat->pool};
    return copy;
}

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

static bool refuse_to_run(pt_call *call) {
    return pt_call_fail(call, "the interpreter cannot run it");
}

#define ANY_VARS(slot)                                                                                                \
    {                                                                                                                 \
        (const pt_slot_def[]){                                                                                        \
            {slot, PT_SLOT_LISTED, PT_SLOT_OPTIONAL | PT_SLOT_LIST, PT_NO_FIELD, PT_NO_FIELD, .dtype = PT_NO_DTYPE}}, \
            1                                                                                                         \
    }

static const pt_op_def unrunnable = {.type = "unrunnable",
                                     .inputs = ANY_VARS("X"),
                                     .outputs = ANY_VARS("Out"),
                                     .kernels[PT_KEY_DENSE] = {refuse_to_run, PT_ANY_DTYPE}};

static void merge_slots(pt_op *op, pt_slot_list *slots, const char *name) {
    pt_var_list all = {0};
    PT_EACH(slot, *slots)
        PT_EACH(var, *slot)
            if ((*var)->block)
                PT_PUSH(op->block->program->arena, &all, *var);
    slots->count = 0;
    pt_op_set_slot(op, slots, name, all.at, all.count);
}

pt_session *pt_start_session(const pt_evidence *evidence, pt_arena *arena, pt_program *clone) {
    PT_EACH(block, clone->blocks) {
        PT_EACH(op, (*block)->ops) {
            if (!evidence->is_made_up || pt_op_is_runnable(*op, &(pt_error){0}))
                continue;
            (*op)->def = &unrunnable;
            (*op)->attrs.count = 0;
            merge_slots(*op, &(*op)->inputs, "X");
            merge_slots(*op, &(*op)->outputs, "Out");
        }
    }
    return pt_session_sharing(arena, clone, evidence->shared, evidence->run->error);
}

bool pt_load_sample(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena, pt_sample *sample) {
    return evidence->samples->load(evidence->samples, reference->index, arena, sample, evidence->run->error);
}

pt_run_request pt_request_for(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena,
                              const pt_sample *sample) {
    pt_name_list names = {0};
    PT_EACH(var, evidence->fetched)
        PT_PUSH(arena, &names, (*var)->name);
    PT_EACH(var, reference->stand_ins)
        PT_PUSH(arena, &names, (*var)->name);
    return (pt_run_request){.inputs = sample->inputs.at,
                            .input_count = sample->inputs.count,
                            .fetch = names.at,
                            .fetch_count = names.count,
                            .max_loop_steps = evidence->is_made_up ? MOST_MADE_UP_LOOP_STEPS : 0};
}

const pt_named_tensor *pt_named_results(const pt_evidence *evidence, pt_arena *arena, const pt_tensor *results) {
    pt_named_tensor *named = PT_ARRAY(arena, pt_named_tensor, evidence->fetched.count);
    for (size_t i = 0; i < evidence->fetched.count; i++)
        named[i] = (pt_named_tensor){evidence->fetched.at[i]->name, results[i]};
    return named;
}

bool pt_run_sample(pt_watch *watch, pt_session *session, const pt_sample *sample, pt_named_tensors *results) {
    const pt_evidence *evidence = watch->evidence;
    const pt_reference *reference = watch->reference;
    pt_arena *arena = pt_arena_new(evidence->run->scratch);
    pt_run_request request = pt_request_for(evidence, reference, arena, sample);
    /* An observer turns off the interpreter's fusions, so a run has one only if it needs it. */
    if (watch->observe || watch->digests_choices || watch->recorded || reference->flips || reference->checkpoints.count)
        request.observe = pt_watch_op;
    if (evidence->is_made_up && request.observe)
        request.recover = pt_make_up_outputs;
    request.observer_context = watch;
    request.observes_no_floats = !evidence->is_made_up && (!watch->observe || watch->peaks);
    request.peaks = watch->peaks;
    watch->distance = PT_NO_DISTANCE;
    pt_session_seed(session, reference->index);
    bool done = pt_session_run(session, &request, results, evidence->run->error);
    pt_arena_free(arena);
    return done || (sample->name && pt_failed_at(evidence->run->error, "%s", sample->name));
}
