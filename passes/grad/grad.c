/* The pass `grad`: appends the backward pass of a loss. */
#include "passes/grad/backward.h"
#include "passes/manager/pass.h"

static bool run_grad(pt_pass_run *run) {
    const char *name = pt_option_text(run, "loss", "");
    pt_backward_request request = {.loss = pt_block_find(run->program->blocks.at[0], name)};
    pt_backward_result result;
    if (!request.loss)
        return pt_fail(run->error, "there is no variable \"%s\"", name);
    return pt_append_backward(run->scratch, run->program, &request, &result, run->error);
}

static const pt_option_def options[] = {{"loss", "NAME", "the variable to differentiate"}, {0}};

const pt_pass pt_pass_grad = {"grad", "Append the backward pass", options, run_grad};
