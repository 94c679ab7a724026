#include "passes/amp/report/parts.h"

enum { RESULTS_SHOWN = 8 };

static const char *result_name(const pt_evidence *evidence, size_t result) {
    if (result < evidence->output_count)
        return evidence->fetched.at[result]->name;
    return result == evidence->output_count && pt_has_gradients(evidence) ? "all gradients"
                                                                          : "what choices are made from";
}

static const pt_output_scoring *scoring_of(const pt_evidence *evidence, size_t result) {
    static const pt_output_scoring by_distance = {.held = PT_HELD_BY_DISTANCE};
    return result < evidence->scoring.count ? &evidence->scoring.outputs[result] : &by_distance;
}

static bool has_distance(const pt_evidence *evidence, size_t result) {
    return result >= evidence->scoring.count ||
           pt_distance_means_something(&evidence->scoring, result, evidence->fetched.at[result]->dtype);
}

/* Top-1 agreement says something only of scores, so it is shown to those who limit it. */
static void add_distance(pt_text *text, const pt_evidence *evidence, const pt_distance *distance) {
    if (isinf(distance->relative_l2)) {
        pt_text_add(text, "another shape, or infinities or NaN that the original lacks");
        return;
    }
    pt_text_printf(text, "relative error %.1e, largest %.1e, cosine %.6f", distance->relative_l2, distance->max_abs,
                   distance->cosine);
    if (pt_limit_on(evidence->graph->settings->limits, &pt_metric_top1))
        pt_text_printf(text, ", top-1 agreement %.4f", distance->top1);
}

void pt_text_add_result(pt_text *text, const pt_evidence *evidence, const pt_trial *trial, size_t result) {
    const pt_output_scoring *scoring = scoring_of(evidence, result);
    pt_text_add_shown(text, result_name(evidence, result));
    pt_text_add(text, ": ");
    if (scoring->metric)
        pt_text_add_tally(text, scoring->metric, trial->tallies[result]);
    if (has_distance(evidence, result) || (!scoring->metric && !scoring->has_loose_rows)) {
        pt_text_add(text, scoring->metric ? "; " : "");
        add_distance(text, evidence, &trial->distances[result]);
    } else if (!scoring->metric) {
        pt_text_add(text, "it follows the boxes");
    }
}

static json_t *json_of_results(const pt_evidence *e, const pt_trial *trial) {
    json_t *results = json_array();
    for (size_t result = 0; result < pt_result_count(e); result++) {
        const pt_distance *distance = &trial->distances[result];
        const pt_output_scoring *scoring = scoring_of(e, result);
        json_array_append_new(
            results,
            json_pack("{so,so,so,so,so,so?,sb}", "name", pt_json_string(result_name(e, result)), "relative_l2",
                      pt_json_number(distance->relative_l2), "max_abs", pt_json_number(distance->max_abs), "cosine",
                      pt_json_number(distance->cosine), "top1", pt_json_number(distance->top1), "task",
                      scoring->metric ? pt_json_of_tally(scoring->metric, trial->tallies[result]) : NULL,
                      "has_distance", has_distance(e, result)));
    }
    return results;
}

static json_t *json_of_verdict(const pt_verdict *verdict) {
    const pt_evidence *e = verdict->evidence;
    json_t *held_out = !e->held_out.count ? json_null()
                                          : json_pack("{sI,so,sb}", "samples", (json_int_t)e->held_out.count, "results",
                                                      json_of_results(e, &verdict->held_out), "searched_again",
                                                      verdict->searched_again);
    return json_pack("{ss,sI,sI,so,so}", "inputs", e->is_made_up ? "made_up" : "samples", "samples",
                     (json_int_t)e->references.count + (json_int_t)e->held_out.count, "trials",
                     (json_int_t)verdict->trial_count, "results", json_of_results(e, &verdict->trial), "held_out",
                     held_out);
}

static void add_results(pt_text *text, const pt_evidence *e, const pt_trial *trial) {
    for (size_t result = 0; result < pt_result_count(e); result++) {
        if (result >= RESULTS_SHOWN && result != trial->worst_result)
            continue;
        pt_text_add(text, "  ");
        pt_text_add_result(text, e, trial, result);
        pt_text_add(text, "\n");
    }
}

void pt_text_add_verdict(pt_text *text, const pt_verdict *verdict) {
    const pt_evidence *e = verdict->evidence;
    pt_text_add(text, e->is_made_up ? "probed on made-up inputs" : "run on ");
    if (!e->is_made_up)
        pt_text_add_count(text, e->references.count + e->held_out.count, "sample");
    const pt_amp_settings *settings = e->graph->settings;
    if (settings->limits.count && verdict->trial.excess <= 1) {
        if (settings->has_own_limits)
            pt_text_add(text, ", within the tolerance after ");
        else
            pt_text_printf(text, ", within the default tolerance of %g after ", settings->limits.at[0].most);
        pt_text_add_count(text, verdict->trial_count, "trial");
    }
    pt_text_add(text, ":\n");
    add_results(text, e, &verdict->trial);
    if (!e->held_out.count)
        return;
    if (verdict->searched_again)
        pt_text_printf(text,
                       "%zu of them were kept out of a first search and missed, so none is unseen now. They gave:\n",
                       e->held_out.count);
    else
        pt_text_printf(text, "%zu of them were kept out of the search, and give:\n", e->held_out.count);
    add_results(text, e, &verdict->held_out);
}

void pt_report_verdict(const pt_pass_run *run, const pt_verdict *verdict) {
    json_object_set_new(run->json, "measured", verdict->unchecked ? json_null() : json_of_verdict(verdict));
    if (verdict->unchecked) {
        pt_amp_note(run, "the result is unchecked: %s", verdict->unchecked);
        return;
    }
    const pt_evidence *e = verdict->evidence;
    bool has_limits = e->graph->settings->limits.count > 0;
    pt_text_add_verdict(run->text, verdict);
    if (e->first_failure)
        pt_amp_note(run, "the outputs of what could not run were made up too, first those of %s", e->first_failure);
    if (verdict->unranked)
        pt_amp_note(run, "more may be in fp32 than is needed, since no backward pass could rank the ops: %s",
                    verdict->unranked);
    if (verdict->trial.is_broken)
        pt_amp_note(run, "the result has infinities or NaN that the original lacks, because of what was forced low");
    else if (verdict->trial.excess > 1)
        pt_amp_note(run, "the error is above the default tolerance, because of what was forced low");
    else if (verdict->trial_count > 1 && !has_limits)
        pt_amp_note(run, "the first plan gave infinities or NaN, so finite results served as the tolerance");
}
