#include "command.h"

const command widen_command = {
    .name = "widen",
    .summary = "return a 16-bit program and its weights to fp32",
    .example = "--in low.pdmodel --out wide.pdmodel",
    .passes = "widen,fold-casts",
    .run = rewrite,
};
