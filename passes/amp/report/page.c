/* The option `report`: a page that shows what an assignment makes of the program, op by op. */
#include "passes/amp/report/parts.h"
#include "passes/amp/runs.h"

/* `before` lists the ops of `shown` as the assignment numbers them, without the new ones. */
static const char **reasons_of(const pt_assignment *assignment, const pt_flow *before, const pt_graph *shown) {
    const pt_amp_graph *graph = assignment->graph;
    const char **reasons = PT_ARRAY(graph->arena, const char *, shown->count);
    for (size_t step = 0; step < before->steps.count; step++) {
        const pt_node *node = pt_graph_find(shown, before->steps.at[step].op);
        if (node && graph->settings->scheme)
            reasons[node - shown->at] = pt_format_of_step(assignment, step);
        else if (node && graph->ops[step].is_candidate && !pt_op_is_low(assignment, step) && assignment->reasons[step])
            reasons[node - shown->at] = pt_amp_reason_words(assignment->reasons[step]);
    }
    return reasons;
}

/* NULL where there is nothing to list, or no way to set the runs side by side. */
static const pt_survey *survey_of(const pt_evidence *evidence, pt_program *result) {
    const pt_amp_graph *graph = evidence->graph;
    if (evidence->is_made_up || graph->has_backward)
        return NULL;
    pt_survey *survey = PT_NEW(graph->arena, pt_survey);
    pt_survey_request request = {.reference = graph->program,
                                 .program = result,
                                 .target = graph->settings->target,
                                 .samples = evidence->samples,
                                 .scoring = pt_scoring_request_for(graph->settings->metric, evidence->samples->config),
                                 .run = pt_request_for(evidence, &(pt_reference){0}, graph->arena, &(pt_sample){0}),
                                 .wants_exhibits = true,
                                 .progress = evidence->run->progress,
                                 .progress_context = evidence->run->progress_context};
    return pt_survey_samples(graph->arena, &request, survey, evidence->run->error) ? survey : NULL;
}

/* Returns a remark on how that went. */
static const char *compare_ops(const pt_evidence *evidence, const pt_survey *survey, pt_program *result,
                               pt_comparison *comparison) {
    pt_arena *arena = evidence->graph->arena;
    pt_sample sample;
    pt_error *why = evidence->run->error;
    const pt_reference shown = {.index = survey ? survey->samples.at[0].index : evidence->references.at[0].index};
    if (pt_load_sample(evidence, &shown, arena, &sample)) {
        pt_run_request request = pt_request_for(evidence, &shown, arena, &sample);
        if (pt_compare(arena, evidence->graph->program, result, &request, comparison, why))
            return pt_format(arena, "Ranges and errors below are those of the %s sample.\n",
                             survey ? "worst" : "first");
    }
    return pt_format(arena, "the run for this page stopped: %s\n", why->message);
}

static void add_opening(pt_page *page, const pt_verdict *verdict, const pt_program *result) {
    const pt_amp_graph *graph = verdict->evidence->graph;
    const pt_pass_run *run = verdict->evidence->run;
    const char *model = run->program_path;
    pt_text words = {.arena = graph->arena}, sizes = {.arena = graph->arena};
    if (verdict->unchecked)
        pt_text_printf(&words, "unchecked: %s", verdict->unchecked);
    else
        pt_text_add_verdict(&words, verdict);
    pt_text_add_weight_sizes(&sizes, graph->preparation->unfolded, result);
    page->title =
        pt_format(graph->arena, "%s in %s for %s%s", model ? model : "A model", pt_precision_name(graph->settings),
                  graph->settings->target->name, graph->has_backward ? ", shown before loss scaling" : "");
    page->command = pt_command_line(
        run, (const char *[]){graph->settings->scheme ? "quantize" : "amp", model ? "--in" : NULL, model, NULL});
    page->verdict = words.at;
    page->sizes = sizes.at;
    page->has_failed = verdict->unchecked || verdict->trial.excess > 1;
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
    const pt_survey *survey = verdict->unchecked ? NULL : survey_of(verdict->evidence, result);
    const char *remark = verdict->unchecked ? "" : compare_ops(verdict->evidence, survey, result, comparison);
    if (!comparison->graph.count)
        comparison->graph = pt_graph_of(graph->arena, result);
    pt_page page = {.survey = survey,
                    .summary = remark,
                    .graph = &comparison->graph,
                    .findings = comparison->ops,
                    .reasons = reasons_of(assignment, &before, &comparison->graph)};
    add_opening(&page, verdict, result);
    return pt_duplicate(graph->arena, &page, 1, sizeof page);
}
