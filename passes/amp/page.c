#include "passes/amp/page.h"

/* `before` lists the ops of `graph` as they were numbered in the plan, without the new casts. */
static const char **reasons_of(const pt_amp_plan *plan, const pt_flow *before, const pt_graph *graph) {
    const char **reasons = PT_ARRAY(plan->arena, const char *, graph->count);
    for (size_t step = 0; step < before->steps.count; step++) {
        const pt_node *node = pt_graph_find(graph, before->steps.at[step].op);
        const pt_amp_op *decided = &plan->ops[step];
        if (node && decided->is_candidate && !decided->is_low && decided->reason != PT_REASON_NONE)
            reasons[node - graph->at] = pt_amp_reason_words(decided->reason);
    }
    return reasons;
}

pt_page *pt_amp_draft_page(const pt_pass_run *run, const pt_amp_plan *plan, const pt_run_request *sample) {
    if (!pt_option_text(run, "report", NULL))
        return NULL;
    pt_program *result = pt_program_clone(plan->arena, plan->program);
    pt_flow before = pt_flow_of(plan->arena, result);
    pt_amp_rewrite(plan, result);

    pt_comparison *comparison = PT_NEW(plan->arena, pt_comparison);
    pt_error why;
    bool has_failed = sample && !pt_compare(plan->arena, plan->program, result, sample, comparison, &why);
    if (!sample)
        comparison->graph = pt_graph_of(plan->arena, result);
    const char *remark = sample ? "Ranges and errors below are those of the first sample.\n" : "";
    if (has_failed)
        remark = pt_format(plan->arena, "the run for this page stopped: %s\n", why.message);
    pt_page page = {.title =
                        pt_format(plan->arena, "Mixed precision in %s%s", pt_dtype_short_name(plan->settings.dtype),
                                  plan->has_backward ? ", shown before loss scaling" : ""),
                    .summary = remark,
                    .graph = &comparison->graph,
                    .findings = comparison->ops,
                    .reasons = reasons_of(plan, &before, &comparison->graph)};
    return pt_duplicate(plan->arena, &page, 1, sizeof page);
}

bool pt_amp_write_page(const pt_pass_run *run, pt_page *page) {
    if (!page)
        return true;
    page->summary = pt_format(run->scratch, "%s%s", pt_text_string(run->text), page->summary);
    return pt_page_write(run->scratch, page, pt_option_text(run, "report", NULL), run->error);
}
