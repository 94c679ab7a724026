/* The steps that several commands share. */
#include "command.h"

pt_values *read_inputs(invocation *call) {
    const char *path = flag_value(call, "inputs");
    return path ? pt_values_read(path, &call->error) : pt_values_new(&call->error);
}

pt_model *open_empty_model(pt_error *error) {
    static const char text[] = "progtool 1\n";
    return pt_model_open_memory(text, sizeof text - 1, NULL, 0, error);
}

bool rewrite_with(invocation *call, const char *pipeline) {
    const char *out = flag_value(call, "out");
    if (!out)
        out = pt_model_derived_path(call->model, call->command->name, &call->error);
    return out && pt_model_rewrite(call->model, pipeline, library_options(call), call->report, &call->error) &&
           pt_model_write(call->model, out, call->report, &call->error);
}

bool rewrite(invocation *call) {
    return rewrite_with(call, call->command->passes);
}
