#include "command.h"

#include <stdio.h>

static bool opt(invocation *call) {
    const char *pipeline = flag_value(call, "passes");
    return pipeline ? rewrite_with(call, pipeline) : misused(call, "opt needs --passes PIPELINE");
}

static void list_passes(void) {
    puts("\npasses, and their options:");
    for (size_t i = 0; pt_pass_name(i); i++) {
        printf("  %s: %s\n", pt_pass_name(i), pt_pass_summary(i));
        print_options(pt_pass_options(i), "      ", '=');
    }
}

const command opt_command = {
    .name = "opt",
    .summary = "apply any pipeline of passes",
    .example = "--in model.pdmodel --passes 'amp{dtype=bf16,level=O2},fix-casts,grad-casts'",
    .passes = "",
    .flags = (const pt_option_def[]){{"passes", "PIPELINE", "passes in order, each with its options in braces"}, {0}},
    .options = pt_rewrite_options,
    .run = opt,
    .add_help = list_passes,
};
