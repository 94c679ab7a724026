#include "inspect/survey.h"

#include "inspect/thumbnail.h"

#include <stdlib.h>

enum { MOST_EXHIBITS = 6 };

typedef struct surveyor {
    pt_arena *lasting, *scratch; /* the second is cleared after each sample */
    const pt_survey_request *request;
    pt_survey *survey;
    pt_session *reference, *program;
    pt_sample sample;
    pt_named_tensors expected, got;
    pt_error *error;
} surveyor;

static bool run_both(surveyor *s, size_t index) {
    const pt_samples *samples = s->request->samples;
    pt_run_request run = s->request->run;
    pt_arena_clear(s->scratch);
    s->survey->last_index = index;
    if (!samples->load(samples, index, s->scratch, &s->sample, s->error))
        return false;
    run.inputs = s->sample.inputs.at;
    run.input_count = s->sample.inputs.count;
    bool done = pt_session_run(s->reference, &run, &s->expected, s->error) &&
                pt_session_run(s->program, &run, &s->got, s->error) &&
                (s->got.count == s->expected.count ||
                 pt_fail(s->error, "it has %zu outputs, but the reference has %zu", s->got.count, s->expected.count));
    return done || (s->sample.name && pt_failed_at(s->error, "%s", s->sample.name));
}

static bool begin(surveyor *s) {
    pt_survey *survey = s->survey;
    if (!pt_choose_scoring(s->lasting, &s->request->scoring, s->request->reference, s->expected.at, s->expected.count,
                           &survey->scoring, s->error))
        return false;
    survey->outputs = PT_ARRAY(s->lasting, pt_output_findings, s->expected.count);
    survey->tallies = PT_ARRAY(s->lasting, pt_tally, s->expected.count);
    while (survey->leading < s->expected.count && !survey->scoring.outputs[survey->leading].metric)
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

static void note_sample(surveyor *s, size_t index) {
    pt_survey *survey = s->survey;
    pt_sample_findings sample = {index, .name = pt_join(s->lasting, s->sample.name ? s->sample.name : "", "", "")};
    for (size_t i = 0; i < survey->scoring.count; i++) {
        const pt_output_scoring *scoring = &survey->scoring.outputs[i];
        const pt_output_findings found = pt_compare_output(&s->expected.at[i], &s->got.at[i]);
        const pt_tally tally =
            scoring->metric ? pt_score(s->scratch, &survey->scoring, i, s->got.at, s->expected.at) : (pt_tally){0};
        keep_worse(&survey->outputs[i], &found);
        pt_tally_add(&survey->tallies[i], tally);
        if (i == survey->leading)
            sample.tally = tally;
        if (pt_distance_means_something(&survey->scoring, i, s->expected.at[i].value.dtype)) {
            sample.error = fmax(sample.error, found.distance.relative_l2);
            sample.is_broken |= found.is_comparable && isinf(found.distance.max_abs);
        }
    }
    PT_PUSH(s->lasting, &survey->samples, sample);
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

static bool gather_exhibits(surveyor *s) {
    pt_survey *survey = s->survey;
    survey->exhibits = json_array();
    pt_defer(s->lasting, release_json, survey->exhibits);
    for (size_t i = 0; i < PT_MIN(survey->samples.count, MOST_EXHIBITS); i++) {
        json_t *exhibit = json_pack("{s:I}", "rank", (json_int_t)i);
        if (json_array_append_new(survey->exhibits, exhibit))
            return pt_no_memory(s->error);
        if (!run_both(s, survey->samples.at[i].index) || !pt_add_thumbnail(s->scratch, exhibit, &s->sample, s->error))
            return false;
        if (!pt_leading_metric(survey))
            continue;
        json_object_set_new(exhibit, "reference",
                            pt_show_answers(s->scratch, &survey->scoring, survey->leading, s->expected.at));
        json_object_set_new(exhibit, "result",
                            pt_show_answers(s->scratch, &survey->scoring, survey->leading, s->got.at));
    }
    return true;
}

static bool run_all(surveyor *s) {
    const pt_survey_request *request = s->request;
    pt_session_model(s->program, request->target);
    for (size_t i = 0; i < request->samples->count; i++) {
        if (!run_both(s, i) || (i == 0 && !begin(s)))
            return false;
        note_sample(s, i);
        if (request->progress)
            request->progress(request->progress_context, "comparing", i + 1, request->samples->count);
    }
    qsort(s->survey->samples.at, s->survey->samples.count, sizeof(pt_sample_findings), worst_first);
    return !request->wants_exhibits || gather_exhibits(s);
}

bool pt_survey_samples(pt_arena *arena, const pt_survey_request *request, pt_survey *survey, pt_error *error) {
    pt_arena *sessions = pt_arena_new(arena);
    surveyor s = {arena, pt_arena_new(sessions), request, survey, .error = error};
    *survey = (pt_survey){0};
    bool done = (s.reference = pt_session_new(sessions, request->reference, error)) &&
                (s.program = pt_session_new(sessions, request->program, error)) && run_all(&s);
    pt_arena_free(sessions);
    return done;
}
