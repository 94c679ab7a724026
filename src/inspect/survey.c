#include "inspect/survey.h"

#include "inspect/thumbnail.h"
#include "kernels/parallel.h"
#include "measure/seats.h"

#include <stdlib.h>

enum { MOST_EXHIBITS = 6 };

typedef struct surveyor {
    pt_arena *lasting, *scratch; /* the second is cleared after each sample */
    const pt_survey_request *request;
    pt_survey *survey;
    bool is_ranked; /* the samples are run again, worst first */
    pt_error *error;
} surveyor;

/* A seat's state. */
typedef struct pair {
    pt_session *reference, *program;
    pt_sample sample;
    pt_named_tensors expected, got;
} pair;

static bool start_pair(const pt_survey_request *request, pt_seat *seat) {
    const pt_shared shared = {.pool = seat->pool};
    pair *p = seat->state = PT_NEW(seat->arena, pair);
    if (!(p->reference = pt_session_sharing(seat->arena, request->reference, shared, seat->error)) ||
        !(p->program = pt_session_sharing(seat->arena, request->program, shared, seat->error)))
        return false;
    pt_session_model(p->program, request->target);
    return true;
}

static bool run_both(const void *context, pt_seat *seat) {
    const surveyor *s = context;
    const pt_samples *samples = s->request->samples;
    const size_t index = s->is_ranked ? s->survey->samples.at[seat->number].index : seat->number;
    if (!seat->state && !start_pair(s->request, seat))
        return false;
    pair *p = seat->state;
    if (!samples->load(samples, index, seat->scratch, &p->sample, seat->error))
        return false;
    pt_run_request run = s->request->run;
    run.inputs = p->sample.inputs.at;
    run.input_count = p->sample.inputs.count;
    run.threads = 0; /* those of the seat */
    pt_session_seed(p->reference, index);
    pt_session_seed(p->program, index);
    bool done =
        pt_session_run(p->reference, &run, &p->expected, seat->error) &&
        pt_session_run(p->program, &run, &p->got, seat->error) &&
        (p->got.count == p->expected.count ||
         pt_fail(seat->error, "it has %zu outputs, but the reference has %zu", p->got.count, p->expected.count));
    seat->stays_alone = pt_session_has_changed_state(p->reference) || pt_session_has_changed_state(p->program);
    return done || (p->sample.name && pt_failed_at(seat->error, "%s", p->sample.name));
}

static bool begin(const surveyor *s, const pair *p) {
    pt_survey *survey = s->survey;
    if (!pt_choose_scoring(s->lasting, &s->request->scoring, s->request->reference, p->expected.at, p->expected.count,
                           &survey->scoring, s->error))
        return false;
    survey->outputs = PT_ARRAY(s->lasting, pt_output_findings, p->expected.count);
    survey->tallies = PT_ARRAY(s->lasting, pt_tally, p->expected.count);
    while (survey->leading < p->expected.count && !survey->scoring.outputs[survey->leading].metric)
        survey->leading++;
    return true;
}

static void keep_worse(pt_output_findings *worst, const pt_output_findings *found) {
    pt_output_findings merged = worst->name && !worst->is_comparable ? *worst : *found;
    if (worst->name) {
        merged.distance = pt_distance_worse(worst->distance, found->distance);
        merged.losses = (pt_losses){worst->losses.overflows + found->losses.overflows,
                                    worst->losses.underflows + found->losses.underflows};
    }
    *worst = merged;
}

static bool note_sample(void *context, const pt_seat *seat) {
    const surveyor *s = context;
    const pair *p = seat->state;
    pt_survey *survey = s->survey;
    if (seat->number == 0 && !begin(s, p))
        return false;
    pt_sample_findings sample = {seat->number,
                                 .name = pt_join(s->lasting, p->sample.name ? p->sample.name : "", "", "")};
    for (size_t i = 0; i < survey->scoring.count; i++) {
        const pt_output_scoring *scoring = &survey->scoring.outputs[i];
        const pt_output_findings found = pt_compare_output(&p->expected.at[i], &p->got.at[i]);
        const pt_tally tally =
            scoring->metric ? pt_score(s->scratch, &survey->scoring, i, p->got.at, p->expected.at) : (pt_tally){0};
        keep_worse(&survey->outputs[i], &found);
        pt_tally_add(&survey->tallies[i], tally);
        if (i == survey->leading)
            sample.tally = tally;
        if (pt_distance_means_something(&survey->scoring, i, p->expected.at[i].value.dtype)) {
            sample.error = fmax(sample.error, found.distance.relative_l2);
            sample.is_broken |= found.is_comparable && isinf(found.distance.max_abs);
        }
    }
    PT_PUSH(s->lasting, &survey->samples, sample);
    pt_arena_clear(s->scratch);
    if (s->request->progress)
        s->request->progress(s->request->progress_context, "comparing", seat->number + 1, s->request->samples->count);
    return true;
}

static int worst_first(const void *first, const void *second) {
    const pt_sample_findings *a = first, *b = second;
    const double keys[][2] = {{b->is_broken, a->is_broken},
                              {pt_disagreement(b->tally), pt_disagreement(a->tally)},
                              {b->error, a->error},
                              {b->tally.count, a->tally.count},
                              {(double)a->index, (double)b->index}};
    for (size_t i = 0; i < PT_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void release_json(void *json) {
    json_decref(json);
}

static bool add_exhibit(void *context, const pt_seat *seat) {
    const surveyor *s = context;
    const pair *p = seat->state;
    pt_survey *survey = s->survey;
    json_t *exhibit = json_pack("{s:I}", "rank", (json_int_t)seat->number);
    pt_arena_clear(s->scratch);
    if (json_array_append_new(survey->exhibits, exhibit))
        return pt_no_memory(s->error);
    if (!pt_add_thumbnail(s->scratch, exhibit, &p->sample, s->error))
        return false;
    if (!pt_leading_metric(survey))
        return true;
    json_object_set_new(exhibit, "reference",
                        pt_show_answers(s->scratch, &survey->scoring, survey->leading, p->expected.at));
    json_object_set_new(exhibit, "result", pt_show_answers(s->scratch, &survey->scoring, survey->leading, p->got.at));
    return true;
}

static bool run_all(surveyor *s) {
    const pt_survey_request *request = s->request;
    pt_survey *survey = s->survey;
    pt_sample_job job = {request->reference, request->samples->count, run_both, note_sample, .context = s};
    if (!pt_run_in_seats(s->lasting, &job, s->error))
        return false;
    qsort(survey->samples.at, survey->samples.count, sizeof(pt_sample_findings), worst_first);
    if (!request->wants_exhibits)
        return true;
    survey->exhibits = json_array();
    pt_defer(s->lasting, release_json, survey->exhibits);
    s->is_ranked = true;
    job.count = PT_MIN(job.count, MOST_EXHIBITS);
    job.take = add_exhibit;
    return pt_run_in_seats(s->lasting, &job, s->error);
}

bool pt_survey_samples(pt_arena *arena, const pt_survey_request *request, pt_survey *survey, pt_error *error) {
    surveyor s = {arena, pt_arena_new(arena), request, survey, .error = error};
    *survey = (pt_survey){0};
    const int threads = pt_thread_count();
    if (request->run.threads > 0)
        pt_set_thread_count(request->run.threads);
    const bool done = run_all(&s);
    pt_set_thread_count(threads);
    pt_arena_free(s.scratch);
    return done;
}
