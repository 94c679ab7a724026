#include "command.h"

const command quantize_command = {
    .name = "quantize",
    .summary = "store a model's weights in 8 or 4 bits, within a limit on the error",
    .example = "--in model.pdmodel --scheme w8 --samples samples --out small/model.pdmodel",
    .passes = "quantize",
    .run = rewrite,
};
