#include "api/api.h"

#include "inspect/dot.h"
#include "io/text.h"

const pt_option_def *pt_show_options(void) {
    static const pt_option_def options[] = {
        {"brief", NULL, "leave out what does not affect results, such as call stacks and default values"},
        {"dot", NULL, "print a Graphviz graph instead, with the ops coloured by precision"},
        {0},
    };
    return options;
}

static bool show(pt_pass_run *run, void *context) {
    if (pt_option_switch(run, "dot"))
        pt_dot_print(run->program, run->text);
    else if (pt_option_switch(run, "brief"))
        pt_text_print_brief(run->program, run->text);
    else
        pt_text_print(run->program, run->text);
    json_object_set_new(run->json, "program", pt_json_string(run->text->at));
    return true;
}

bool pt_model_show(pt_model *model, const char *const *options, pt_report *report, pt_error *error) {
    pt_job job = {.work = show, .model = model, .option_defs = pt_show_options(), .options = options, .report = report};
    return pt_api_do(&job, error);
}
