#include "command.h"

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
