/* Stage 2. Static rules cannot know that a product reaches 200,000, so the original runs on the user's samples, or on
 * inputs that are made up. What it gives is what the search has to reproduce. */
#include "kernels/isa.h"
#include "passes/amp/calibrate/parts.h"

#include <float.h>
#include <stdlib.h>

PT_VECTORIZED(raise_peak, (float *peak, const float *values, int64_t count), (peak, values, count)) {
    float largest = *peak;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(values[i]) <= FLT_MAX ? fabsf(values[i]) : 0;
        largest = size > largest ? size : largest;
    }
    *peak = largest;
}

static void note_peak(const pt_evidence *e, const pt_var *var, const pt_tensor *value) {
    if (value->kind != PT_VALUE_TENSOR || value->dtype != PT_FP32 || !value->data || var->id >= e->graph->var_count)
        return;
    e->peaks[var->id] = fmaxf(e->peaks[var->id], 0);
    raise_peak[pt_best_isa()](&e->peaks[var->id], value->data, pt_tensor_count(value));
}

static bool note_peaks(void *choices, const pt_call *call, pt_error *error) {
    PT_EACH(output, call->outputs)
        note_peak(((pt_choices *)choices)->evidence, output->var, output->value);
    return pt_note_choices(choices, call, error);
}

static bool note_inputs(pt_evidence *e, const pt_sample *sample, pt_reference *reference) {
    PT_EACH(input, sample->inputs) {
        const pt_var *var = pt_block_find(e->graph->program->blocks.at[0], input->name);
        pt_tensor value;
        reference->size += pt_tensor_count(&input->value);
        e->has_float_inputs |= pt_dtype_is_float(input->value.dtype);
        if (!var || var->dtype != PT_FP32 || !pt_dtype_is_float(input->value.dtype))
            continue;
        if (!pt_tensor_copy(&value, &input->value, PT_FP32, e->pool, e->run->error))
            return false;
        note_peak(e, var, &value);
        pt_tensor_release(&value);
    }
    return true;
}

static bool record(pt_evidence *e, pt_session *session, pt_arena *scratch, pt_reference *reference) {
    pt_sample sample;
    pt_named_tensors results;
    pt_choices choices = {.evidence = e};
    if (!pt_load_sample(e, reference, scratch, &sample) || !note_inputs(e, &sample, reference) ||
        !pt_run_sample(e, session, &sample, note_peaks, &choices, &results))
        return false;
    reference->choices = choices.digest;
    reference->expected = PT_ARRAY(e->graph->arena, pt_tensor, results.count);
    for (size_t i = 0; i < results.count; i++) {
        const pt_tensor *result = &results.at[i].value;
        if (!pt_tensor_copy(&reference->expected[i], result, result->dtype, e->pool, e->run->error))
            return false;
    }
    return true;
}

static int largest_first(const void *a, const void *b) {
    const pt_reference *x = a, *y = b;
    return x->size != y->size ? (x->size < y->size) - (x->size > y->size)
                              : (x->index > y->index) - (x->index < y->index);
}

static bool run_original(pt_evidence *e) {
    const pt_amp_graph *graph = e->graph;
    if (!e->fetched.count)
        return pt_fail(e->run->error, "the program has no outputs to measure");
    for (size_t id = 0; id < graph->var_count; id++)
        e->peaks[id] = -1;
    e->references.count = 0;
    pt_arena *arena = pt_arena_new(graph->arena), *scratch = pt_arena_new(arena);
    pt_session *session = pt_session_new(arena, pt_clone_to_run(graph, arena), e->run->error);
    bool done = session != NULL;
    for (size_t i = 0; done && i < e->samples->count; i++) {
        PT_PUSH(graph->arena, &e->references, (pt_reference){.index = i});
        done = record(e, session, scratch, &e->references.at[i]);
        pt_arena_clear(scratch);
        pt_pass_progress(e->run, "measuring ranges", i + 1, e->samples->count);
    }
    pt_arena_free(arena);
    if (done)
        qsort(e->references.at, e->references.count, sizeof(pt_reference), largest_first);
    return done;
}

/* A network may need a size to be a multiple of its stride or as small as its table of positions, or several rows. */
static bool run_on_made_up_inputs(pt_evidence *e, pt_given_shapes shapes) {
    static const pt_guess guesses[] = {{1, 32}, {1, 224}, {4, 4}, {2, 2}, {1, 1}};
    pt_error first_failure;
    pt_sample *sample = PT_NEW(e->graph->arena, pt_sample);
    e->samples = pt_samples_of(e->graph->arena, sample, 1);
    e->is_made_up = true;
    for (size_t i = 0; i < PT_COUNT(guesses); i++) {
        if (pt_make_up_inputs(e, shapes, guesses[i], &sample->inputs) && run_original(e))
            return true;
        if (i == 0)
            first_failure = *e->run->error;
        if (!pt_has_free_sizes(e, shapes))
            break;
    }
    *e->run->error = first_failure;
    return false;
}

/* Nobody asked for the probe, so where it cannot run the pass goes on without it. */
static bool probe(pt_evidence *e) {
    pt_given_shapes shapes;
    if (!pt_read_given_shapes(e, &shapes))
        return false;
    if (e->graph->program->lacks_weights)
        e->unchecked = "the program cannot run without its weights";
    else if (!run_on_made_up_inputs(e, shapes))
        e->unchecked = pt_format(e->graph->arena, "it does not run on made-up inputs (give --samples or --shape): %s",
                                 e->run->error->message);
    return true;
}

const pt_evidence *pt_amp_calibrate(const pt_amp_graph *graph, const pt_pass_run *run) {
    pt_evidence *e = PT_NEW(graph->arena, pt_evidence);
    *e = (pt_evidence){.graph = graph, .run = run, .pool = pt_pool_new(graph->arena)};
    if (graph->settings->runs_nothing) {
        e->unchecked = "samples is none";
        return e;
    }
    e->peaks = PT_ARRAY(graph->arena, float, graph->var_count);
    pt_choose_results(e);
    pt_find_choices(e);
    if (!graph->settings->samples)
        return probe(e) ? e : NULL;
    pt_sample_source source = {graph->settings->samples, graph->program, run->program_path,
                               pt_option_text(run, "preprocess", NULL)};
    e->samples = pt_samples_open(graph->arena, source, run->error);
    return e->samples && run_original(e) ? e : NULL;
}
