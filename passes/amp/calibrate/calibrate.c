/* Stage 2. Static rules cannot know that a product reaches 200,000, so the original runs on the user's samples, or on
 * inputs that are made up. What it gives is what the search has to reproduce. */
#include "inspect/measure.h"
#include "passes/amp/calibrate/parts.h"

#include <stdlib.h>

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

static bool record_samples(pt_recorder *recorder) {
    pt_evidence *e = recorder->evidence;
    bool all_zero = true;
    for (size_t i = 0; i < e->samples->count; i++) {
        pt_reference reference = {.index = i};
        if (!pt_record(recorder, &reference))
            return false;
        if (why_it_shows_nothing(e, &reference))
            return refuse(e, &reference, why_it_shows_nothing(e, &reference));
        all_zero &= reference.is_zero;
        PT_PUSH(e->graph->arena, &e->references, reference);
        pt_pass_progress(e->run, "measuring ranges", i + 1, e->samples->count);
    }
    return !all_zero || refuse(e, &e->references.at[0], "it is all zeros, and there is no other that is not");
}

static bool run_on_samples(pt_evidence *e) {
    const pt_pass_run *run = e->run;
    pt_sample_source source = {e->graph->settings->samples, e->graph->program, run->program_path,
                               pt_option_text(run, "preprocess", NULL)};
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
    e->peaks = PT_ARRAY(graph->arena, float, graph->var_count);
    e->is_made_up = !graph->settings->samples;
    pt_choose_results(e);
    pt_find_choices(e);
    if (!(e->is_made_up ? pt_probe(e) : run_on_samples(e)))
        return NULL;
    if (e->references.count)
        qsort(e->references.at, e->references.count, sizeof(pt_reference), largest_first);
    return e;
}
