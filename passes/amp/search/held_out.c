/* A search fits its samples, so they flatter the result. Those that it has not seen tell what to expect. If they miss
 * the limits, the search starts again with them, and the report says so. */
#include "passes/amp/search/judge.h"
#include "passes/amp/search/trial.h"

static const pt_evidence *with_references(const pt_evidence *evidence, pt_references first, pt_references second) {
    pt_evidence *other = pt_duplicate(evidence->graph->arena, evidence, 1, sizeof *evidence);
    other->references = other->held_out = (pt_references){0};
    other->peaks = evidence->peaks_of_all;
    PT_EACH(reference, first)
        PT_PUSH(evidence->graph->arena, &other->references, *reference);
    PT_EACH(reference, second)
        PT_PUSH(evidence->graph->arena, &other->references, *reference);
    return other;
}

static void add_trial(const pt_evidence *evidence, pt_trial *sum, const pt_trial *more) {
    for (size_t result = 0; result < pt_result_count(evidence); result++) {
        bool is_worst = result == more->worst_result;
        pt_note_result(result, more->distances[result], is_worst ? more->excess : 0, is_worst && more->is_broken, sum);
        pt_tally_add(&sum->tallies[result], more->tallies[result]);
    }
}

const pt_assignment *pt_amp_search(const pt_constraints *constraints, const pt_evidence *evidence,
                                   pt_verdict *verdict) {
    const pt_assignment *assignment = pt_search_on(constraints, evidence, verdict);
    if (!assignment || !evidence->held_out.count)
        return assignment;
    pt_trials trials = {with_references(evidence, evidence->held_out, (pt_references){0}), .only_reports = true};
    if (!pt_try(&trials, assignment, &verdict->held_out))
        return NULL;
    if (verdict->held_out.excess <= 1 || verdict->trial.excess > 1) {
        add_trial(evidence, &verdict->trial, &verdict->held_out);
        return assignment;
    }
    const pt_verdict first = *verdict;
    assignment =
        pt_search_on(constraints, with_references(evidence, evidence->held_out, evidence->references), verdict);
    verdict->evidence = evidence;
    verdict->trial_count += first.trial_count;
    verdict->held_out = first.held_out;
    verdict->searched_again = true;
    return assignment;
}
