#include "passes/amp/report.h"
#include "passes/amp/measure/measurement.h"

enum { RESULTS_SHOWN = 8 };

static const char *result_name(const pt_measurement *m, size_t result) {
    return result < m->output_count ? m->fetched.at[result]->name : "all gradients";
}

/* Top-1 agreement says something only of scores, so it is shown to those who limit it. */
static void add_result(pt_text *text, const pt_measurement *m, size_t result) {
    const pt_distance *distance = &m->verdict.distances[result];
    pt_text_add_shown(text, result_name(m, result));
    if (isinf(distance->relative_l2)) {
        pt_text_add(text, ": another shape, or infinities or NaN that the original lacks");
        return;
    }
    pt_text_printf(text, ": relative error %.1e, largest %.1e, cosine %.6f", distance->relative_l2, distance->max_abs,
                   distance->cosine);
    if (!isnan(m->tolerance.top1))
        pt_text_printf(text, ", top-1 agreement %.4f", distance->top1);
}

bool pt_fail_with_verdict(const pt_measurement *m) {
    pt_text text = {.arena = m->arena};
    add_result(&text, m, m->verdict.worst_result);
    pt_error_set(m->run->error, PT_FAILED, "the tolerance cannot be met; with all that is free in fp32, %s", text.at);
    pt_error_hint(m->run->error, "ask for less with --low, --store-low and --io, or allow a larger error");
    return false;
}

static json_t *json_of_verdict(const pt_measurement *m) {
    json_t *json = json_pack("{ss,sI,sI}", "inputs", m->is_made_up ? "made_up" : "samples", "samples",
                             (json_int_t)m->samples.count, "trials", (json_int_t)m->trial_count);
    for (size_t result = 0; result < pt_result_count(m); result++) {
        const pt_distance *distance = &m->verdict.distances[result];
        json_array_append_new(pt_json_list(json, "results"),
                              json_pack("{so,so,so,so,so}", "name", pt_json_string(result_name(m, result)),
                                        "relative_l2", pt_json_number(distance->relative_l2), "max_abs",
                                        pt_json_number(distance->max_abs), "cosine", pt_json_number(distance->cosine),
                                        "top1", pt_json_number(distance->top1)));
    }
    return json;
}

static void print_verdict(pt_text *text, const pt_measurement *m) {
    pt_text_add(text, m->is_made_up ? "probed on made-up inputs" : "run on ");
    if (!m->is_made_up)
        pt_text_add_count(text, m->samples.count, "sample");
    if (m->has_tolerance) {
        pt_text_add(text, ", within the tolerance after ");
        pt_text_add_count(text, m->trial_count, "trial");
    }
    pt_text_add(text, ":\n");
    for (size_t result = 0; result < pt_result_count(m); result++) {
        if (result >= RESULTS_SHOWN && result != m->verdict.worst_result)
            continue;
        pt_text_add(text, "  ");
        add_result(text, m, result);
        pt_text_add(text, "\n");
    }
}

static void note_large_error(const pt_measurement *m) {
    const char *name = result_name(m, m->large_error.result);
    const char *remedy = m->is_made_up ? "check it on real inputs with --samples" : "--tolerance limits it";
    double moved = m->large_error.of_original;
    if (isfinite(moved) && moved > 0)
        pt_amp_note(
            m->run,
            "the error of %s is large, and the original's is %.1e if only its inputs are moved by a rounding; %s", name,
            moved, remedy);
    else
        pt_amp_note(m->run, "the error of %s is large; %s", name, remedy);
}

void pt_amp_report_measurement(const pt_measurement *m) {
    const pt_pass_run *run = m->run;
    json_object_set_new(run->json, "measured", m->unchecked ? json_null() : json_of_verdict(m));
    if (m->unchecked) {
        pt_amp_note(run, "the result is unchecked: %s", m->unchecked);
        return;
    }
    print_verdict(run->text, m);
    if (m->large_error.exists)
        note_large_error(m);
    if (m->unranked)
        pt_amp_note(run, "more may be in fp32 than is needed, since no backward pass could rank the ops: %s",
                    m->unranked);
    if (m->verdict.is_broken)
        pt_amp_note(run, "the result has infinities or NaN that the original lacks, because of what was forced low");
    else if (m->trial_count > 1 && !m->has_tolerance)
        pt_amp_note(run, "the first plan gave infinities or NaN, so finite results served as the tolerance");
}
