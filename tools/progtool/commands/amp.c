#include "command.h"

const command amp_command = {
    .name = "amp",
    .summary = "rewrite a program and its weights to mixed precision",
    .example = "--in model.pdmodel --dtype bf16 --out low/model.pdmodel",
    .passes = "amp,fix-casts,grad-casts",
    .run = rewrite,
};
