#include "command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The startup program goes beside the rewritten one, as STEM.startup with the same extension. */
static char *startup_path(const char *program) {
    const char *slash = strrchr(program, '/'), *name = slash ? slash + 1 : program, *dot = strrchr(name, '.');
    bool has_extension = dot && dot > name;
    int stem = (int)(has_extension ? (size_t)(dot - program) : strlen(program));
    char *path;
    return asprintf(&path, "%.*s.startup%s", stem, program, has_extension ? dot : ".pdmodel") < 0 ? NULL : path;
}

static bool rewrite_both(invocation *call, pt_model *startup) {
    const char *program, *out = model_output(call, "amp", &program);
    if (!out)
        return false;
    pt_error *error = &call->error;
    char *path = startup_path(program), *option;
    if (asprintf(&option, "main=%s", program) < 0)
        option = NULL;
    bool done = ((path && option) || pt_no_memory(error)) && pt_model_check_output(startup, path, error) &&
                pt_model_rewrite(call->model, "amp{retype-absent},fix-casts,grad-casts", library_options(call),
                                 call->report, error) &&
                pt_model_write(call->model, out, call->report, error) &&
                pt_model_rewrite(startup, "startup", (const char *[]){option, NULL}, call->report, error) &&
                pt_model_write(startup, path, call->report, error) && commit(call);
    free(option);
    free(path);
    return done;
}

static bool run_amp(invocation *call) {
    const char *path = flag_value(call, "startup");
    if (!path)
        return rewrite(call);
    pt_model *startup = open_model(call, path, NULL);
    bool done = startup && rewrite_both(call, startup);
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
