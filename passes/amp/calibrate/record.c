/* One run of the original: the peak of each variable, and the results. */
#include "inspect/measure.h"
#include "kernels/extent.h"
#include "passes/amp/calibrate/parts.h"

static void note_size(pt_recorder *r, const pt_var *var, const pt_tensor *value) {
    if (!pt_holds_fp32(value))
        return;
    r->elements += pt_tensor_count(value);
    r->bytes[var->id] = PT_MAX(r->bytes[var->id], (int64_t)pt_tensor_bytes(value));
}

static bool note_sizes(void *recorder, const pt_call *call, pt_error *error) {
    ((pt_recorder *)recorder)->block_ran[call->op->block->index] = true;
    PT_EACH(output, call->outputs)
        note_size(recorder, output->var, output->value);
    return true;
}

static bool note_inputs(pt_recorder *r, const pt_sample *sample, pt_reference *reference) {
    const pt_evidence *e = r->evidence;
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
        r->has_float_inputs |= pt_dtype_is_float(input->value.dtype);
        if (pt_is_measurable(&input->value))
            pt_extent_include(&extent, &input->value);
        if (var->dtype != PT_FP32 || !pt_dtype_is_float(input->value.dtype))
            continue;
        if (!pt_tensor_copy(&value, &input->value, PT_FP32, pt_session_pool(r->session), e->run->error))
            return false;
        note_size(r, var, &value);
        pt_raise_peak(&r->peaks[var->id], value.data, pt_tensor_count(&value));
        pt_tensor_release(&value);
    }
    reference->is_empty = has_empty_batch || (sample->inputs.count && !reference->size);
    reference->is_zero = extent.least == 0 && extent.most == 0;
    return true;
}

bool pt_run_original(pt_recorder *r, pt_reference *reference, pt_arena *scratch) {
    const pt_evidence *e = r->evidence;
    pt_sample sample;
    pt_watch watch = {e, reference, note_sizes, r, .peaks = r->peaks, .recorded = reference, .digests_choices = true};
    for (size_t id = 0; id < e->graph->var_count; id++)
        r->peaks[id] = -1;
    r->elements = 0;
    r->results = (pt_named_tensors){0};
    reference->checkpoints.count = 0;
    const bool done = pt_load_sample(e, reference, scratch, &sample) && note_inputs(r, &sample, reference) &&
                      pt_run_sample(&watch, r->session, &sample, &r->results);
    reference->choices = watch.choices;
    r->first_failure = watch.first_failure;
    return done;
}

bool pt_add_record(pt_evidence *e, const pt_recorder *r, pt_reference *reference) {
    for (size_t id = 0; id < e->graph->var_count; id++) {
        e->peaks[id] = fmaxf(e->peaks[id], r->peaks[id]);
        e->bytes[id] = PT_MAX(e->bytes[id], r->bytes[id]);
    }
    e->has_float_inputs |= r->has_float_inputs;
    PT_EACH(checkpoint, reference->checkpoints)
        PT_EACH(input, checkpoint->inputs)
            e->has_checkpoints |= input->data != NULL;
    e->first_failure = e->first_failure || reference->flips ? e->first_failure : r->first_failure;
    reference->expected = PT_ARRAY(e->graph->arena, pt_tensor, r->results.count);
    for (size_t i = 0; i < r->results.count; i++) {
        const pt_tensor *result = &r->results.at[i].value;
        if (!pt_tensor_copy(&reference->expected[i], result, result->dtype, e->pool, e->run->error))
            return false;
    }
    return true;
}

bool pt_start_recorder(pt_recorder *recorder, const pt_evidence *evidence, pt_arena *arena, pt_program *clone) {
    const pt_amp_graph *graph = evidence->graph;
    *recorder = (pt_recorder){.evidence = evidence,
                              .arena = arena,
                              .peaks = PT_ARRAY(arena, float, graph->var_count),
                              .bytes = PT_ARRAY(arena, int64_t, graph->var_count),
                              .block_ran = PT_ARRAY(arena, bool, graph->program->blocks.count)};
    if (!evidence->fetched.count)
        return pt_fail(evidence->run->error, "the program has no outputs to measure");
    recorder->session = pt_start_session(evidence, arena, clone);
    return recorder->session != NULL;
}
