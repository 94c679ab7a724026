#include "passes/support/batch_norms.h"
#include "passes/support/cleanup.h"

static bool fold_batch_norm(pt_pass_run *run) {
    pt_outline outline;
    pt_var_list scaled;
    if (!pt_cleanup_begin(run, &outline))
        return false;
    if (run->program->lacks_weights)
        return pt_fail(run->error, "this changes weights, and the program's were not found");
    if (!pt_fold_batch_norms(&outline, &scaled, run->error))
        return false;
    pt_cleanup_finish(run, &outline, "folded", scaled.count, "batch norm");
    return true;
}

const pt_pass pt_pass_fold_batch_norm = {"fold-batch-norm", "fold batch normalisation into the convolution before it",
                                         pt_cleanup_options, fold_batch_norm};
