#include "command.h"

const command grad_command = {
    .name = "grad",
    .summary = "append the backward pass",
    .example = "--in forward.pdmodel --loss mean_0.tmp_0",
    .passes = "grad",
    .run = rewrite,
};
