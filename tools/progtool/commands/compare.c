#include "command.h"

static bool compare(invocation *call) {
    const char *path = flag_value(call, "with");
    if (!path)
        return misused(call, "compare needs two programs");
    pt_model *other = open_model(call, path, flag_value(call, "with-params"));
    bool done = other && pt_model_compare(call->model, other, NULL, library_options(call), call->report, &call->error);
    pt_model_free(other);
    return done;
}

static const pt_option_def flags[] = {
    {"with", "PATH", "the program to judge, of which --in is the reference; both may be given bare"},
    {"with-params", "PATH", "its weights, if they are not beside it"},
    {0},
};

const command compare_command = {
    .name = "compare",
    .summary = "run two programs, and show how far and where they part",
    .example = "model.pdmodel model.amp.pdmodel --inputs inputs.npz --report compare.html",
    .flags = flags,
    .options = pt_compare_options,
    .operands = (const char *const[]){"in", "with", NULL},
    .run = compare,
};
