#include "passes/amp/training.h"

#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/report.h"

#include <float.h>

bool pt_amp_read_training(const pt_pass_run *run, pt_amp_training *training) {
    *training = (pt_amp_training){.keeps_fp32_gradients = pt_option_switch(run, "master-grad"),
                                  .has_startup = pt_option_switch(run, "retype-absent")};
    const char *scale = pt_option_text(run, "loss-scale", NULL);
    if (!scale)
        return true;
    if (pt_equal(scale, "dynamic") || pt_equal(scale, "none")) {
        training->scaling = pt_equal(scale, "none") ? PT_SCALE_NONE : PT_SCALE_DYNAMIC;
        return true;
    }
    training->scaling = PT_SCALE_FIXED;
    bool is_number = pt_option_number(run, "loss-scale", &training->initial_scale);
    return (is_number && training->initial_scale >= FLT_MIN && training->initial_scale <= FLT_MAX) ||
           pt_misuse(run->error, "loss-scale is \"%s\", but should be dynamic, none or a positive number", scale);
}

typedef struct survey {
    bool has_optimizer, is_scaled, has_fp16_gradients;
} survey;

static survey survey_of(const pt_program *program) {
    survey found = {0};
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            found.has_optimizer |= pt_op_is_optimizer(*op);
            found.is_scaled |= pt_op_has(*op, PT_TRAIT_UNSCALES);
            found.has_fp16_gradients |= pt_op_is_backward(*op) && pt_op_precision(*op) == PT_FP16;
        }
    }
    return found;
}

static bool wants_scaling(const pt_pass_run *run, const pt_amp_training *training, survey found) {
    bool is_default = training->scaling == PT_SCALE_IF_NEEDED;
    if (training->scaling == PT_SCALE_NONE || (is_default && !found.has_fp16_gradients))
        return false;
    if (found.is_scaled)
        pt_amp_note(run, "the loss is already scaled, and stays as it is");
    else if (is_default && !found.has_optimizer)
        pt_amp_note(run, "the loss is not scaled, since there is no optimizer that could skip a step; small gradients "
                         "may vanish, which --loss-scale N prevents");
    return !found.is_scaled && (!is_default || found.has_optimizer);
}

bool pt_amp_adapt_training(const pt_pass_run *run, const pt_amp_settings *settings, const pt_amp_training *training) {
    if (!pt_program_has_backward(run->program)) {
        if (training->scaling != PT_SCALE_IF_NEEDED || training->keeps_fp32_gradients)
            pt_amp_note(run, "there is no backward pass, so the options for training have no effect");
        return true;
    }
    survey found = survey_of(run->program);
    pt_overflow_checks checks = {0};
    if (wants_scaling(run, training, found) && !pt_amp_scale_loss(run, training, &checks))
        return false;
    if (settings->level == PT_AMP_O2 && found.has_optimizer && !pt_amp_add_masters(run, settings, training))
        return false;
    return !checks.count || pt_amp_guard_updates(run, checks);
}
