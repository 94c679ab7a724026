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

typedef struct recording {
    pt_evidence *evidence;
    pt_program *clone;
    pt_reference *references; /* of the present job */

    /* Of all samples so far. */
    size_t count, bytes;
    bool has_nonzero;
    double boxes;
} recording;

static bool note_answers(recording *r, const pt_reference *reference) {
    pt_evidence *e = r->evidence;
    pt_arena *scratch = pt_arena_new(e->graph->arena);
    const pt_named_tensor *outputs = pt_named_results(e, scratch, reference->expected);
    const pt_scoring_request request = pt_scoring_request_for(e->graph->settings->metric, e->samples->config);
    if (!r->count && !pt_choose_scoring(e->graph->arena, &request, e->graph->program, outputs, e->output_count,
                                        &e->scoring, e->run->error))
        return false;
    for (size_t i = 0; i < e->scoring.count; i++)
        if (e->scoring.outputs[i].metric == &pt_task_boxes)
            r->boxes += pt_score(scratch, &e->scoring, i, outputs, outputs).count;
    pt_arena_free(scratch);
    return true;
}

/* A seat's state. */
typedef struct recorded {
    pt_recorder recorder;
    pt_reference reference;
} recorded;

static bool run_sample(const void *context, pt_seat *seat) {
    const recording *r = context;
    recorded *state = seat->state;
    if (!state) {
        seat->state = state = PT_NEW(seat->arena, recorded);
        if (!pt_start_recorder(&state->recorder, pt_evidence_at(r->evidence, seat), seat->arena, r->clone))
            return false;
    }
    state->reference = r->references[seat->number];
    const bool done = pt_run_original(&state->recorder, &state->reference, seat->scratch);
    seat->stays_alone = pt_session_has_changed_state(state->recorder.session);
    return done;
}

static bool take_sample(void *context, const pt_seat *seat) {
    recording *r = context;
    pt_evidence *e = r->evidence;
    const recorded *state = seat->state;
    pt_reference *reference = &r->references[seat->number];
    *reference = state->reference;
    if (!pt_add_record(e, &state->recorder, reference) || !note_answers(r, reference))
        return false;
    if (why_it_shows_nothing(e, reference))
        return refuse(e, reference, why_it_shows_nothing(e, reference));
    r->has_nonzero |= !reference->is_zero;
    for (size_t i = 0; i < e->fetched.count; i++)
        r->bytes += reference->expected[i].data ? pt_tensor_bytes(&reference->expected[i]) : 0;
    if (++r->count > SAMPLES_KEPT && r->bytes > BYTES_KEPT) {
        for (size_t i = 0; i < e->fetched.count; i++)
            pt_tensor_release(&reference->expected[i]);
        reference->expected = NULL;
    }
    pt_pass_progress(e->run, "measuring ranges", r->count, e->samples->count);
    return true;
}

static bool record(recording *r, pt_references references) {
    const pt_evidence *e = r->evidence;
    const pt_sample_job job = {r->clone, references.count, run_sample, take_sample, .context = r};
    r->references = references.at;
    return pt_run_in_seats(e->graph->arena, &job, e->run->error);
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

static bool record_samples(pt_evidence *e, pt_arena *arena) {
    recording r = {e, .clone = pt_clone_to_run(e->graph, arena)};
    for (size_t i = 0; i < e->samples->count; i++) {
        pt_references *list = is_held_out(e, i) ? &e->held_out : &e->references;
        PT_PUSH(e->graph->arena, list, (pt_reference){.index = i});
    }
    if (!record(&r, e->references))
        return false;
    float *peaks_for_search = pt_duplicate(e->graph->arena, e->peaks, e->graph->var_count, sizeof(float));
    if (!record(&r, e->held_out))
        return false;
    e->peaks_of_all = e->peaks;
    e->peaks = peaks_for_search;
    if (!r.has_nonzero)
        return refuse(e, &e->references.at[0], "it is all zeros, and there is no other that is not");
    return r.boxes > 0 || do_without_boxes(e);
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
    pt_arena *arena = pt_arena_new(e->graph->arena);
    bool done = record_samples(e, arena);
    pt_arena_free(arena);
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
    e->shared.weights = pt_weights_new(e->weights_arena, graph->program);
    e->bytes = PT_ARRAY(graph->arena, int64_t, graph->var_count);
    e->peaks = PT_ARRAY(graph->arena, float, graph->var_count);
    for (size_t id = 0; id < graph->var_count; id++)
        e->peaks[id] = -1;
    e->is_made_up = !graph->settings->samples;
    pt_choose_results(e);
    pt_find_choices(e);
    if (!(e->is_made_up ? pt_probe(e) : run_on_samples(e)))
        return NULL;
    if (e->references.count)
        qsort(e->references.at, e->references.count, sizeof(pt_reference), largest_first);
    return !graph->settings->scheme || e->is_made_up || pt_gather_statistics(e) ? e : NULL;
}
