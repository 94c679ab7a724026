#include "command.h"

const command cut_command = {
    .name = "cut",
    .summary = "keep the part of a program between named variables",
    .example = "--in model.pdmodel --output pool_0.tmp_0 --shape image=1x3x224x224",
    .passes = "cut",
    .run = rewrite,
};
