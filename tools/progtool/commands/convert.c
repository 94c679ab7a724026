#include "command.h"

const command convert_command = {
    .name = "convert",
    .summary = "write a program and its weights in another format",
    .example = "--in model.json --out model.pdmodel",
    .passes = "",
    .run = rewrite,
};
