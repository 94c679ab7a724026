/* The option `report`: a page that shows what an assignment makes of the program, op by op. */
#include "passes/amp/report/parts.h"
#include "passes/amp/runs.h"

/* `before` lists the ops of `shown` as the assignment numbers them, without the new ones. */
static const char **reasons_of(const pt_assignment *assignment, const pt_flow *before, const pt_graph *shown) {
    const pt_amp_graph *graph = assignment->graph;
    const char **reasons = PT_ARRAY(graph->arena, const char *, shown->count);
    for (size_t step = 0; step < before->steps.count; step++) {
        const pt_node *node = pt_graph_find(shown, before->steps.at[step].op);
        if (node && graph->ops[step].is_candidate && !pt_op_is_low(assignment, step) && assignment->reasons[step])
            reasons[node - shown->at] = pt_amp_reason_words(assignment->reasons[step]);
    }
    return reasons;
}

/* Returns a remark on how that went. */
static const char *compare_on_first_sample(const pt_evidence *evidence, pt_program *result, pt_comparison *comparison) {
    pt_arena *arena = evidence->graph->arena;
    pt_sample sample;
    pt_error *why = evidence->run->error;
    if (pt_load_sample(evidence, &evidence->references.at[0], arena, &sample)) {
        pt_run_request request = pt_request_for(evidence, &(pt_reference){0}, arena, &sample);
        if (pt_compare(arena, evidence->graph->program, result, &request, comparison, why))
            return "Ranges and errors below are those of the first sample.\n";
    }
    return pt_format(arena, "the run for this page stopped: %s\n", why->message);
}

pt_page *pt_draft_page(const pt_assignment *assignment, const pt_verdict *verdict) {
    const pt_amp_graph *graph = assignment->graph;
    pt_program *result = pt_program_clone(graph->arena, graph->program);
    pt_flow before = pt_flow_of(graph->arena, result);
    pt_amp_settings unscaled = *graph->settings; /* so that gradients can be set beside the original's */
    pt_amp_graph shown = *graph;
    pt_assignment same = *assignment;
    unscaled.scaling = PT_SCALE_NONE;
    shown.settings = &unscaled;
    same.graph = &shown;
    if (!pt_amp_apply(&same, result, &(pt_amp_changes){0}, &(pt_error){0}))
        return NULL;

    pt_comparison *comparison = PT_NEW(graph->arena, pt_comparison);
    const char *remark = verdict->unchecked ? "" : compare_on_first_sample(verdict->evidence, result, comparison);
    if (!comparison->graph.count)
        comparison->graph = pt_graph_of(graph->arena, result);
    pt_page page = {.title = pt_format(graph->arena, "Mixed precision in %s%s", pt_dtype_short_name(unscaled.dtype),
                                       graph->has_backward ? ", shown before loss scaling" : ""),
                    .summary = remark,
                    .graph = &comparison->graph,
                    .findings = comparison->ops,
                    .reasons = reasons_of(assignment, &before, &comparison->graph)};
    return pt_duplicate(graph->arena, &page, 1, sizeof page);
}
