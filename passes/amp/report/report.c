#include "passes/amp/report/parts.h"

struct pt_amp_report {
    const pt_pass_run *run;
    const pt_amp_graph *graph;
    const pt_verdict *verdict;
    const pt_amp_summary *summary;
    pt_page *page;      /* NULL if none is wanted */
    const char *policy; /* likewise */
};

void pt_amp_note(const pt_pass_run *run, const char *format, ...) {
    pt_error line; /* for its escaping */
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(&line, PT_OK, format, arguments);
    va_end(arguments);
    json_array_append_new(pt_json_list(run->json, "notes"), pt_json_string(line.message));
}

pt_amp_report *pt_amp_begin_report(const pt_pass_run *run, const pt_assignment *assignment, const pt_verdict *verdict) {
    const char *(*draft_policy)(const pt_assignment *) =
        assignment->graph->settings->scheme ? pt_draft_format_policy : pt_draft_policy;
    pt_amp_report report = {.run = run,
                            .graph = assignment->graph,
                            .verdict = verdict,
                            .summary = pt_draft_summary(assignment),
                            .page = pt_option_text(run, "report", NULL) ? pt_draft_page(assignment, verdict) : NULL,
                            .policy = pt_option_text(run, "save-plan", NULL) ? draft_policy(assignment) : NULL};
    return pt_duplicate(run->scratch, &report, 1, sizeof report);
}

static void report_loss_scale(const pt_amp_report *report, const pt_amp_changes *changes) {
    const pt_pass_run *run = report->run;
    bool is_dynamic = changes->scaling == PT_LOSS_HAS_DYNAMIC_SCALE;
    json_object_set_new(run->json, "loss_scale",
                        json_pack("{sb,sf,so}", "dynamic", is_dynamic, "initial", changes->initial_scale, "variable",
                                  pt_json_string(changes->scale->name)));
    pt_amp_note(run, "the loss is scaled by %s%g, which \"%s\" holds; a step that overflows is skipped",
                is_dynamic ? "a factor that starts at " : "", changes->initial_scale, changes->scale->name);
    if (run->program->lacks_weights && !report->graph->settings->has_startup)
        pt_amp_note(run, "nothing initializes that variable yet: give the startup program with --startup");
}

static void report_training(const pt_amp_report *report, const pt_amp_changes *changes) {
    const pt_pass_run *run = report->run;
    const pt_amp_settings *settings = report->graph->settings;
    if (!report->graph->has_backward && settings->scaling != PT_SCALE_IF_NEEDED)
        pt_amp_note(run, "there is no backward pass, so there is no loss to scale");
    if (changes->scaling == PT_LOSS_WAS_SCALED)
        pt_amp_note(run, "the loss is already scaled, and stays as it is");
    if (changes->scaling == PT_LOSS_LACKS_OPTIMIZER)
        pt_amp_note(run, "the loss is not scaled, since there is no optimizer that could skip a step");
    if (changes->scale)
        report_loss_scale(report, changes);
    if (report->graph->has_backward) /* each weight is its own master, so none has a second variable */
        json_object_set_new(run->json, "master_weights", json_integer(0));
}

static bool write_files(const pt_amp_report *report) {
    const pt_pass_run *run = report->run;
    if (report->policy && !pt_pass_write(run, pt_option_text(run, "save-plan", NULL), report->policy))
        return false;
    if (!report->page)
        return true;
    report->page->summary = pt_join(run->scratch, pt_text_string(run->text), report->page->summary, "");
    pt_text html = {.arena = run->scratch};
    pt_page_print(report->page, &html);
    return pt_pass_write(run, pt_option_text(run, "report", NULL), html.at);
}

bool pt_amp_finish_report(const pt_amp_report *report, const pt_amp_changes *changes) {
    const pt_pass_run *run = report->run;
    report_training(report, changes);
    pt_report_summary(run, report->summary, changes->casts);
    pt_report_verdict(run, report->verdict);
    const json_t *notes = pt_json_list(run->json, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        pt_text_printf(run->text, "note: %s\n", json_string_value(json_array_get(notes, i)));
    return write_files(report);
}
