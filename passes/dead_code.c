#include "passes/support/cleanup.h"

static bool remove_dead_code(pt_pass_run *run) {
    pt_outline outline;
    if (!pt_cleanup_begin(run, &outline))
        return false;
    pt_cleanup_finish(run, &outline, NULL, 0, NULL);
    return true;
}

const pt_pass pt_pass_dead_code = {"dead-code", "remove the ops, variables and weights that no result depends on",
                                   pt_cleanup_options, remove_dead_code};
