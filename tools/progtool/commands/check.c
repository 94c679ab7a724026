#include "command.h"

static bool check(invocation *call) {
    return pt_model_check(call->model, library_options(call), call->report, &call->error);
}

const command check_command = {
    .name = "check",
    .summary = "report every error in a program, and the oddities that Paddle tolerates",
    .example = "--in model.pdmodel",
    .options = pt_check_options,
    .run = check,
};
