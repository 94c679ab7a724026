/* Mixed precision: decide (plan.h), then rewrite. docs/precision.md tells how and why. */
#include "passes/amp/report.h"
#include "passes/amp/training.h"

static bool run_amp(pt_pass_run *run) {
    pt_amp_settings settings;
    pt_amp_training training;
    if (!pt_amp_read_settings(run, &settings) || !pt_amp_read_training(run, &training))
        return false;
    pt_amp_plan *plan = pt_amp_plan_new(run->scratch, run->program, &settings);
    if (!pt_amp_apply_patterns(plan, run->error))
        return false;
    pt_amp_pin_hazards(plan);
    pt_amp_place(plan);
    const pt_amp_summary *summary = pt_amp_summarize(plan);
    size_t casts = pt_amp_rewrite(plan, run->program);
    if (!pt_amp_adapt_training(run, &settings, &training))
        return false;
    pt_amp_report(run, summary, casts);
    return true;
}

static const pt_option_def options[] = {
    {"dtype", "fp16|bf16", "the 16-bit type (fp16)"},
    {"level", PT_AMP_LEVELS, "OD lowers only products; O1 keeps sensitive ops in fp32; O2 keeps only hazards (O1)"},
    {"target", PT_AMP_TARGETS, "what has to run the result (paddle-gpu)"},
    {"low", "PATTERN", "lower the ops of this type, variable name or glob; may repeat"},
    {"keep", "PATTERN", "keep them in fp32; may repeat"},
    {"store-low", "PATTERN", "store these weights in 16 bits even if their readers are fp32; may repeat"},
    {"io", "keep|low", "whether fp32 inputs and outputs keep their type (keep)"},
    {"policy", "FILE", "take these settings from a JSON file"},
    {"loss-scale", "dynamic|N|none", "training: how to scale the loss (dynamic for fp16, none for bf16)"},
    {"master-grad", NULL, "training at O2: the optimizer gets fp32 gradients"},
    {"retype-absent", NULL, "training at O2: change the types of weights that a startup program will make"},
    {NULL, NULL, NULL},
};

const pt_pass pt_pass_amp = {"amp", "insert mixed precision", options, run_amp};
