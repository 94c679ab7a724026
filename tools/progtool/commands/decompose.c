#include "command.h"

#include <string.h>

static bool only_lists(const invocation *call) {
    for (size_t i = 0; i < call->option_count; i++)
        if (strcmp(call->options[i], "list=") == 0)
            return true;
    return false;
}

static bool decompose(invocation *call) {
    if (!only_lists(call))
        return rewrite(call);
    call->model = open_empty_model(&call->error);
    return call->model && pt_model_rewrite(call->model, "decompose", library_options(call), call->report, &call->error);
}

const command decompose_command = {
    .name = "decompose",
    .summary = "rewrite the ops that a back end lacks into simpler ones",
    .example = "--in model.pdmodel --backend primitive --exclude layer_norm",
    .passes = "decompose",
    .run = decompose,
    .needs_no_input = only_lists,
};
