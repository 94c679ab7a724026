#include "api/api.h"

#include "io/picture/config.h"
#include "passes/manager/pipeline.h"

typedef struct request {
    pt_model *model;
    const char *pipeline;
    const char *const *options;
} request;

/* It comes first, so that a target that the user names outranks it. */
static void imply_target(pt_arena *arena, pt_stage *stage, const char *target) {
    pt_option_list options = {0};
    for (const pt_option_def *row = stage->pass->options; row && row->key; row++)
        if (pt_equal(row->key, "target"))
            PT_PUSH(arena, &options, (pt_option){row->key, target});
    PT_EACH(option, stage->options)
        PT_PUSH(arena, &options, *option);
    stage->options = options;
}

static bool apply_pipeline(pt_pass_run *run, pt_transaction *transaction, void *context) {
    const request *r = context;
    if (r->model->runners)
        return pt_misuse(run->error, "the model cannot be rewritten while it has runners");
    pt_pipeline pipeline;
    if (!pt_pipeline_parse(run->scratch, r->pipeline, pt_options_split(run->scratch, r->options), &pipeline,
                           run->error))
        return false;
    PT_EACH(stage, pipeline.stages) {
        if (r->model->target)
            imply_target(run->scratch, stage, r->model->target);
        if (!pt_add_option_files(run, transaction->outbox, stage->pass->options, stage->options))
            return false;
    }
    const char *config = pt_find_config(run->scratch, r->model->files.program);
    if (config)
        json_array_append_new(pt_json_list(run->json, "read"), pt_json_string(config));
    run->outbox = transaction->outbox;
    run->program_path = r->model->files.program;
    r->model->is_spoiled = true; /* set first, since running out of memory does not return here */
    r->model->is_spoiled = !pt_pipeline_run(&pipeline, run);
    return !r->model->is_spoiled;
}

static bool rewrite(pt_pass_run *run, void *context) {
    return pt_transact(((const request *)context)->model, run, apply_pipeline, context);
}

bool pt_model_rewrite(pt_model *model, const char *pipeline, const char *const *options, pt_report *report,
                      pt_error *error) {
    request r = {model, pipeline, options};
    return pt_api_do(&(pt_job){.work = rewrite, .context = &r, .model = model, .report = report}, error);
}

const pt_option_def *pt_rewrite_options(void) {
    return pt_pipeline_options;
}

const char *pt_pass_name(size_t index) {
    return pt_pass_at(index) ? pt_pass_at(index)->name : NULL;
}

const char *pt_pass_summary(size_t index) {
    return pt_pass_at(index) ? pt_pass_at(index)->summary : NULL;
}

const pt_option_def *pt_pass_options(size_t index) {
    static const pt_option_def none[] = {{0}};
    const pt_pass *pass = pt_pass_at(index);
    return !pass ? NULL : pass->options ? pass->options : none;
}
