#include "command.h"

#include <stdio.h>
#include <stdlib.h>

/* The startup program goes beside the rewritten one, as STEM.startup with the same extension. */
static bool rewrite_startup(invocation *call, pt_model *startup) {
    const char *out = flag_value(call, "out");
    pt_model *written =
        pt_model_open(out ? out : pt_model_derived_path(call->model, "amp", &call->error), NULL, &call->error);
    const char *path = written ? pt_model_derived_path(written, "startup", &call->error) : NULL;
    char *option = NULL;
    if (path && asprintf(&option, "main=%s", pt_model_path(written)) < 0) {
        (void)pt_no_memory(&call->error);
        option = NULL;
    }
    bool done = option &&
                pt_model_rewrite(startup, "startup", (const char *[]){option, NULL}, call->report, &call->error) &&
                pt_model_write(startup, path, call->report, &call->error);
    free(option);
    pt_model_free(written);
    return done;
}

static bool run_amp(invocation *call) {
    const char *path = flag_value(call, "startup");
    if (!path)
        return rewrite(call);
    pt_model *startup = pt_model_open(path, NULL, &call->error);
    bool done =
        startup && rewrite_with(call, "amp{retype-absent},fix-casts,grad-casts") && rewrite_startup(call, startup);
    pt_model_free(startup);
    return done;
}

static const pt_option_def flags[] = {
    {"startup", "PATH", "a training job's startup program, to rewrite too as STEM.startup.pdmodel"},
    {0},
};

const command amp_command = {
    .name = "amp",
    .summary = "rewrite a program and its weights to mixed precision",
    .example = "--in model.pdmodel --dtype bf16 --out low/model.pdmodel",
    .passes = AMP_PIPELINE,
    .flags = flags,
    .run = run_amp,
};
