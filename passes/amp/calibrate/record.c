/* One run of the original: the peak of each variable, and the results. */
#include "inspect/measure.h"
#include "kernels/extent.h"
#include "passes/amp/calibrate/parts.h"

static void note_size(pt_recorder *r, const pt_var *var, const pt_tensor *value) {
    if (!pt_holds_fp32(value))
        return;
    r->elements += pt_tensor_count(value);
    r->evidence->bytes[var->id] = PT_MAX(r->evidence->bytes[var->id], (int64_t)pt_tensor_bytes(value));
}

static bool note_sizes(void *recorder, const pt_call *call, pt_error *error) {
    ((pt_recorder *)recorder)->block_ran[call->op->block->index] = true;
    PT_EACH(output, call->outputs)
        note_size(recorder, output->var, output->value);
    return true;
}

static bool note_inputs(pt_recorder *r, const pt_sample *sample, pt_reference *reference) {
    pt_evidence *e = r->evidence;
    pt_extent extent = PT_NO_EXTENT;
    bool has_empty_batch = false;
    reference->size = 0;
    PT_EACH(input, sample->inputs) {
        const pt_var *var = pt_block_find(e->graph->program->blocks.at[0], input->name);
        pt_tensor value;
        if (!var || pt_var_is(var, PT_PERSISTABLE))
            continue;
        reference->size += pt_tensor_count(&input->value);
        has_empty_batch |= input->value.shape.rank > 0 && input->value.shape.dims[0] == 0;
        e->has_float_inputs |= pt_dtype_is_float(input->value.dtype);
        if (pt_is_measurable(&input->value))
            pt_extent_include(&extent, &input->value);
        if (var->dtype != PT_FP32 || !pt_dtype_is_float(input->value.dtype))
            continue;
        if (!pt_tensor_copy(&value, &input->value, PT_FP32, e->pool, e->run->error))
            return false;
        note_size(r, var, &value);
        pt_raise_peak(&r->peaks[var->id], value.data, pt_tensor_count(&value));
        pt_tensor_release(&value);
    }
    reference->is_empty = has_empty_batch || (sample->inputs.count && !reference->size);
    reference->is_zero = extent.least == 0 && extent.most == 0;
    return true;
}

static bool keep_results(const pt_evidence *e, pt_named_tensors results, pt_reference *reference) {
    reference->expected = PT_ARRAY(e->graph->arena, pt_tensor, results.count);
    for (size_t i = 0; i < results.count; i++) {
        const pt_tensor *result = &results.at[i].value;
        if (!pt_tensor_copy(&reference->expected[i], result, result->dtype, e->pool, e->run->error))
            return false;
    }
    return true;
}

bool pt_record(pt_recorder *r, pt_reference *reference) {
    pt_evidence *e = r->evidence;
    pt_arena *scratch = pt_arena_new(r->arena);
    pt_sample sample;
    pt_named_tensors results;
    pt_watch watch = {e, reference, note_sizes, r, .peaks = r->peaks, .recorded = reference, .digests_choices = true};
    for (size_t id = 0; id < e->graph->var_count; id++)
        r->peaks[id] = -1;
    r->elements = 0;
    reference->checkpoints.count = 0;
    bool done = pt_load_sample(e, reference, scratch, &sample) && note_inputs(r, &sample, reference) &&
                pt_run_sample(&watch, r->session, &sample, &results) && keep_results(e, results, reference);
    for (size_t id = 0; id < e->graph->var_count; id++)
        e->peaks[id] = fmaxf(e->peaks[id], r->peaks[id]);
    reference->choices = watch.choices;
    PT_EACH(checkpoint, reference->checkpoints)
        PT_EACH(input, checkpoint->inputs)
            e->has_checkpoints |= input->data != NULL;
    e->first_failure = e->first_failure || reference->flips ? e->first_failure : watch.first_failure;
    pt_arena_free(scratch);
    return done;
}

void pt_forget_records(pt_recorder *recorder) {
    pt_evidence *e = recorder->evidence;
    for (size_t id = 0; id < e->graph->var_count; id++)
        e->peaks[id] = -1;
    memset(recorder->block_ran, 0, e->graph->program->blocks.count * sizeof(bool));
    e->references.count = 0;
    e->first_failure = NULL;
    e->has_checkpoints = false;
}

bool pt_start_recorder(pt_recorder *recorder, pt_evidence *evidence) {
    const pt_amp_graph *graph = evidence->graph;
    pt_arena *arena = pt_arena_new(graph->arena);
    *recorder = (pt_recorder){.evidence = evidence,
                              .arena = arena,
                              .peaks = PT_ARRAY(arena, float, graph->var_count),
                              .block_ran = PT_ARRAY(arena, bool, graph->program->blocks.count)};
    pt_forget_records(recorder);
    if (!evidence->fetched.count)
        return pt_fail(evidence->run->error, "the program has no outputs to measure");
    recorder->session = pt_start_session(evidence, arena, pt_clone_to_run(graph, arena));
    return recorder->session != NULL;
}
