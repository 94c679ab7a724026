#include "command.h"

static bool print(invocation *call) {
    return pt_model_show(call->model, library_options(call), call->report, &call->error);
}

const command print_command = {
    .name = "print",
    .summary = "print a program as text, which every command reads back",
    .example = "--in model.pdmodel --brief",
    .options = pt_show_options,
    .run = print,
};
