/* Weights in 8 or 4 bits, by the stages of mixed precision on a ladder of integer formats. See docs/quantization.md. */
#include "ops/mirror.h"
#include "passes/amp/amp.h"

static bool check_program(const pt_pass_run *run) {
    if (pt_program_has_backward(run->program)) {
        pt_error_set(run->error, PT_FAILED, "quantize is for inference, and this program has a backward pass");
        pt_error_hint(run->error, "take the forward part with `cut`");
        return false;
    }
    if (run->program->lacks_weights) {
        pt_error_set(run->error, PT_FAILED, "the program came without its weights, so there is nothing to quantize");
        pt_error_hint(run->error, "name them with --params");
        return false;
    }
    return true;
}

static bool run_quantize(pt_pass_run *run) {
    pt_amp_settings settings;
    return pt_amp_read_settings(run, PT_SCHEME_W8, &settings) && check_program(run) && pt_run_stages(run, &settings);
}

const pt_pass pt_pass_quantize = {"quantize", "store weights in 8 or 4 bits", pt_quantize_options, run_quantize};
