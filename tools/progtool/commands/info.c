#include "command.h"

static bool info(invocation *call) {
    return pt_model_describe(call->model, call->report, &call->error);
}

const command info_command = {
    .name = "info",
    .summary = "summarise a program's inputs, outputs, weights and ops",
    .example = "--in model_folder",
    .run = info,
};
