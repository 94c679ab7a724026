/* Mixed precision, in four stages. docs/precision.md tells how and why. */
#include "passes/amp/amp.h"

#include "passes/amp/apply.h"
#include "passes/amp/report.h"
#include "passes/amp/search.h"

bool pt_run_stages(pt_pass_run *run, const pt_amp_settings *settings) {
    pt_preparation preparation;
    if (!pt_amp_prepare(run, settings, &preparation))
        return false;
    const pt_amp_graph *graph = pt_amp_graph_of(run->scratch, run->program, settings, &preparation);

    /* 1. What the records, the target, the user and the program's constants rule out. */
    const pt_constraints *constraints = pt_amp_constrain(graph, run->error);
    if (!constraints)
        return false;

    /* 2. What the original program does on samples. */
    const pt_evidence *evidence = pt_amp_calibrate(graph, run);
    if (!evidence)
        return false;

    /* 3. The cheapest assignment of formats that obeys the constraints and stays within the limits. */
    pt_verdict verdict;
    const pt_assignment *assignment = pt_amp_search(constraints, evidence, &verdict);
    if (!assignment)
        return false;
    pt_arena_free(evidence->weights_arena);

    /* 4. The rewrite, which is the same that the search tried on clones. */
    pt_amp_report *report = pt_amp_begin_report(run, assignment, &verdict);
    pt_amp_changes changes;
    return pt_amp_apply(assignment, run->program, &changes, run->error) && pt_amp_finish_report(report, &changes);
}

static bool run_amp(pt_pass_run *run) {
    pt_amp_settings settings;
    return pt_amp_read_settings(run, PT_NO_SCHEME, &settings) && pt_run_stages(run, &settings);
}

const pt_pass pt_pass_amp = {"amp", "insert mixed precision", pt_amp_options, run_amp};
