/* Mixed precision: decide (plan.h), then rewrite. docs/precision.md tells how and why. */
#include "passes/amp/measure.h"
#include "passes/amp/page.h"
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
    const pt_measurement *measurement = pt_amp_measure(plan, run, &training);
    const char *policy_path = pt_option_text(run, "save-plan", NULL);
    if (!measurement || (policy_path && !pt_amp_save_policy(plan, policy_path, run->error)))
        return false;
    const pt_amp_summary *summary = pt_amp_summarize(plan);
    pt_page *page = pt_amp_draft_page(run, plan, pt_amp_first_sample(measurement));
    size_t casts = pt_amp_rewrite(plan, run->program);
    if (!pt_amp_adapt_training(run, &settings, &training))
        return false;
    pt_amp_report(run, summary, casts);
    pt_amp_report_measurement(measurement);
    pt_amp_print_notes(run);
    return pt_amp_write_page(run, page);
}

static const pt_option_def options[] = {
    {"dtype", "fp16|bf16", "the 16-bit type (fp16)"},
    {"level", PT_AMP_LEVELS, "OD lowers only products; O1 keeps sensitive ops in fp32; O2 keeps only hazards (O1)"},
    {"target", "NAME|FILE", "what has to run the result: paddle-gpu (default), paddle-cpu, native or a back end"},
    {"low", "PATTERN", "lower the ops of this type, variable name or glob; may repeat"},
    {"keep", "PATTERN", "keep them in fp32; may repeat"},
    {"store-low", "PATTERN", "store these weights in 16 bits even if their readers are fp32; may repeat"},
    {"io", "keep|low", "whether fp32 inputs and outputs keep their type (keep)"},
    {"policy", "FILE", "take these settings from a JSON file"},
    {"report", "HTML", "also write a page that shows each op's precision, range and error, and why it is fp32"},
    {"loss-scale", "dynamic|N|none", "training: how to scale the loss (dynamic for fp16, none for bf16)"},
    {"master-grad", NULL, "training at O2: the optimizer gets fp32 gradients"},
    {"retype-absent", NULL, "training at O2: change the types of weights that a startup program will make"},
    {"save-plan", "FILE", "write the decisions as such a file"},
    {"samples", "NPZ|FOLDER|none", "inputs to measure ranges and the error on (made-up ones)"},
    {"shape", "NAME=1x3x224x224", "the shape of a made-up input; may repeat"},
    {"tolerance", "REL_L2", "keep enough in fp32 that each output of each sample has at most this relative error"},
    {"max-abs-error", "NUMBER", "or no element a larger error than this"},
    {"min-cosine", "NUMBER", "or at least this cosine with the original"},
    {"min-top1", "SHARE", "or its largest element in the same place in this share of its rows"},
    {NULL, NULL, NULL},
};

const pt_pass pt_pass_amp = {"amp", "insert mixed precision", options, run_amp};
