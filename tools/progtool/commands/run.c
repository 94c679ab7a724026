#include "command.h"

static bool run_on(invocation *call, const pt_values *inputs) {
    pt_runner *runner = pt_runner_new(call->model, &call->error);
    if (!runner)
        return false;
    const char *path = flag_value(call, "outputs");
    const pt_values *outputs = pt_runner_run(runner, inputs, library_options(call), call->report, &call->error);
    bool done =
        outputs && (!path || pt_transaction_write_values(call->files, outputs, path, &call->error)) && commit(call);
    pt_runner_free(runner);
    return done;
}

static bool run(invocation *call) {
    pt_values *inputs = read_inputs(call);
    bool done = inputs && run_on(call, inputs);
    pt_values_free(inputs);
    return done;
}

static const pt_option_def flags[] = {
    {"inputs", "NPZ|PICTURE", "arrays by variable name; the offsets of a ragged x are x.lod0, x.lod1 and so on"},
    PREPROCESS_FLAG,
    {"outputs", "NPZ", "where to write the results"},
    {0},
};

const command run_command = {
    .name = "run",
    .summary = "run a program in the interpreter",
    .example = "--in model.pdmodel --inputs inputs.npz --outputs outputs.npz",
    .flags = flags,
    .options = pt_run_options,
    .run = run,
};
