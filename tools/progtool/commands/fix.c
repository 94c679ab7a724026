#include "command.h"

const command fix_command = {
    .name = "fix",
    .summary = "repair casts and gradients whose types disagree",
    .example = "--in train.pdmodel --out fixed.pdmodel",
    .passes = "fix-casts,grad-casts",
    .run = rewrite,
};
