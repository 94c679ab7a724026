/* Stage 2. Static rules cannot know that a product reaches 200,000, so the original runs on the user's samples, or on
 * inputs that are made up. What it gives is what the search has to reproduce. */
#include "inspect/measure.h"
#include "ops/weights.h"
#include "passes/amp/calibrate/parts.h"

#include <stdlib.h>

enum { FEWEST_TO_HOLD_OUT = 8, ONE_IN = 4 };
/* Beyond both of these, the original's outputs are not kept but computed again, so that memory does not grow. */
enum { SAMPLES_KEPT = 8, BYTES_KEPT = 16 << 20 };

/* An empty output may be right, as where a picture has no faces, but not if the input was empty too. */
static const char *why_it_shows_nothing(const pt_evidence *e, const pt_reference *reference) {
    pt_extent extent = PT_NO_EXTENT;
    for (size_t i = 0; i < e->output_count; i++)
        if (pt_is_measurable(&reference->expected[i]))
            pt_extent_include(&extent, &reference->expected[i]);
    if (extent.least > extent.most && extent.nans + extent.infinities)
        return "the original program gives only NaN or infinities on it";
    return reference->is_empty ? "it is an empty batch" : NULL;
}

static bool refuse(const pt_evidence *e, const pt_reference *reference, const char *why) {
    pt_sample sample;
    return pt_load_sample(e, reference, e->graph->arena, &sample) &&
           pt_fail(e->run->error, "%s: this sample shows nothing, since %s", sample.name, why);
}

typedef struct sample_notes {
    size_t count, bytes;
    bool has_nonzero;
    double boxes;
} sample_notes;

static bool note_answers(pt_evidence *e, const pt_reference *reference, sample_notes *notes) {
    pt_arena *scratch = pt_arena_new(e->graph->arena);
    const pt_named_tensor *outputs = pt_named_results(e, scratch, reference->expected);
    const pt_scoring_request request = pt_scoring_request_for(e->graph->settings->metric, e->samples->config);
    if (!notes->count && !pt_choose_scoring(e->graph->arena, &request, e->graph->program, outputs, e->output_count,
                                            &e->scoring, e->run->error))
        return false;
    for (size_t i = 0; i < e->scoring.count; i++)
        if (e->scoring.outputs[i].metric == &pt_task_boxes)
            notes->boxes += pt_score(scratch, &e->scoring, i, outputs, outputs).count;
    pt_arena_free(scratch);
    return true;
}

static bool record_sample(pt_recorder *recorder, size_t index, pt_references *list, sample_notes *notes) {
    pt_evidence *e = recorder->evidence;
    pt_reference reference = {.index = index};
    if (!pt_record(recorder, &reference) || !note_answers(e, &reference, notes))
        return false;
    if (why_it_shows_nothing(e, &reference))
        return refuse(e, &reference, why_it_shows_nothing(e, &reference));
    notes->has_nonzero |= !reference.is_zero;
    for (size_t i = 0; i < e->fetched.count; i++)
        notes->bytes += reference.expected[i].data ? pt_tensor_bytes(&reference.expected[i]) : 0;
    if (++notes->count > SAMPLES_KEPT && notes->bytes > BYTES_KEPT) {
        for (size_t i = 0; i < e->fetched.count; i++)
            pt_tensor_release(&reference.expected[i]);
        reference.expected = NULL;
    }
    PT_PUSH(e->graph->arena, list, reference);
    pt_pass_progress(e->run, "measuring ranges", notes->count, e->samples->count);
    return true;
}

/* With no box to lose, any result would pass. The rows are then compared as numbers, unless boxes were asked for. */
static bool do_without_boxes(pt_evidence *e) {
    for (size_t i = 0; i < e->scoring.count; i++) {
        if (!e->scoring.outputs[i].has_loose_rows)
            continue;
        if (e->graph->settings->metric > 0)
            return pt_fail(e->run->error, "%s: these samples show nothing, since no box has a score above %g",
                           e->graph->settings->samples, e->scoring.threshold);
        e->scoring.outputs[i] = (pt_output_scoring){.held = PT_HELD_BY_DISTANCE};
    }
    return true;
}

static bool is_held_out(const pt_evidence *e, size_t index) {
    return e->samples->count >= FEWEST_TO_HOLD_OUT && index % ONE_IN == ONE_IN - 1;
}

static bool record_samples(pt_recorder *recorder) {
    pt_evidence *e = recorder->evidence;
    sample_notes notes = {0};
    for (size_t i = 0; i < e->samples->count; i++)
        if (!is_held_out(e, i) && !record_sample(recorder, i, &e->references, &notes))
            return false;
    float *peaks_for_search = pt_duplicate(e->graph->arena, e->peaks, e->graph->var_count, sizeof(float));
    for (size_t i = 0; i < e->samples->count; i++)
        if (is_held_out(e, i) && !record_sample(recorder, i, &e->held_out, &notes))
            return false;
    e->peaks_of_all = e->peaks;
    e->peaks = peaks_for_search;
    if (!notes.has_nonzero)
        return refuse(e, &e->references.at[0], "it is all zeros, and there is no other that is not");
    return notes.boxes > 0 || do_without_boxes(e);
}

static bool run_on_samples(pt_evidence *e) {
    const pt_pass_run *run = e->run;
    pt_sample_source source = {e->graph->settings->samples, e->graph->program, run->program_path,
                               pt_option_text(run, "preprocess", NULL)};
    if (e->graph->has_backward && e->graph->settings->metric > 0)
        return pt_fail(run->error, "this metric is for inference programs, and this one has a backward pass");
    e->samples = pt_samples_open(e->graph->arena, source, run->error);
    if (!e->samples)
        return false;
    pt_recorder recorder;
    bool done = pt_start_recorder(&recorder, e) && record_samples(&recorder);
    pt_arena_free(recorder.arena);
    return done;
}

static int largest_first(const void *a, const void *b) {
    const pt_reference *x = a, *y = b;
    return x->size != y->size ? (x->size < y->size) - (x->size > y->size)
                              : (x->index > y->index) - (x->index < y->index);
}

const pt_evidence *pt_amp_calibrate(const pt_amp_graph *graph, const pt_pass_run *run) {
    pt_evidence *e = PT_NEW(graph->arena, pt_evidence);
    *e = (pt_evidence){.graph = graph, .run = run, .pool = pt_pool_new(graph->arena)};
    if (graph->settings->runs_nothing) {
        e->unchecked = "samples is none";
        return e;
    }
    e->weights_arena = pt_arena_new(graph->arena);
    e->weights = pt_weights_new(e->weights_arena, graph->program);
    e->bytes = PT_ARRAY(graph->arena, int64_t, graph->var_count);
    e->peaks = PT_ARRAY(graph->arena, float, graph->var_count);
    e->is_made_up = !graph->settings->samples;
    pt_choose_results(e);
    pt_find_choices(e);
    if (!(e->is_made_up ? pt_probe(e) : run_on_samples(e)))
        return NULL;
    if (e->references.count)
        qsort(e->references.at, e->references.count, sizeof(pt_reference), largest_first);
    return !graph->settings->scheme || e->is_made_up || pt_gather_statistics(e) ? e : NULL;
}
