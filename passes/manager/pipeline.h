/* Pipelines of passes, written as `amp{dtype=bf16,keep="a,b"},fix-casts`. */
#ifndef PT_PASSES_PIPELINE_H
#define PT_PASSES_PIPELINE_H

#include "passes/manager/options.h"

typedef struct pt_stage {
    const pt_pass *pass;
    pt_option_list options;
} pt_stage;

typedef struct pt_pipeline {
    PT_VEC(pt_stage) stages;
    pt_option_list options; /* those of pt_pipeline_options */
} pt_pipeline;

extern const pt_option_def pt_pipeline_options[];

/* By name, and NULL after the last. */
const pt_pass *pt_pass_at(size_t index);

/* Each of the `shared` options is the pipeline's own, or goes to every pass that lists it, before those in braces. */
bool pt_pipeline_parse(pt_arena *arena, const char *text, pt_option_list shared, pt_pipeline *pipeline,
                       pt_error *error);
/* Runs the passes on `run->program`, and fails if they leave errors that it lacked. `run->options` is not read. */
bool pt_pipeline_run(const pt_pipeline *pipeline, const pt_pass_run *run);

#endif
