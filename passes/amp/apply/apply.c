/* Stage 4. Formats come first. Then a training program gets what it needs to train in them, and any other what it
 * needs to survive the runtime's optimizer. */
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/apply/steps.h"
#include "passes/amp/layers.h"
#include "passes/decompose/expand.h"

typedef struct survey {
    bool is_scaled, has_fp16_gradients;
} survey;

static survey survey_of(const pt_program *program) {
    survey found = {0};
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            found.is_scaled |= pt_op_has(*op, PT_TRAIT_UNSCALES);
            found.has_fp16_gradients |= pt_op_is_backward(*op) && pt_op_precision(*op) == PT_FP16;
        }
    }
    return found;
}

static pt_scaling_outcome choose_scaling(pt_loss_scaling asked, survey found, bool has_optimizer) {
    if (asked == PT_SCALE_NONE || (asked == PT_SCALE_IF_NEEDED && !found.has_fp16_gradients))
        return PT_LOSS_NEEDS_NO_SCALE;
    if (found.is_scaled)
        return PT_LOSS_WAS_SCALED;
    if (asked == PT_SCALE_IF_NEEDED && !has_optimizer)
        return PT_LOSS_LACKS_OPTIMIZER;
    return asked == PT_SCALE_FIXED ? PT_LOSS_HAS_FIXED_SCALE : PT_LOSS_HAS_DYNAMIC_SCALE;
}

static bool adapt_training(const pt_application *run) {
    pt_overflow_checks checks = {0};
    run->changes->scaling =
        choose_scaling(run->settings->scaling, survey_of(run->program), run->assignment->graph->has_optimizer);
    if (run->changes->scaling >= PT_LOSS_HAS_FIXED_SCALE && !pt_scale_loss(run, &checks))
        return false;
    return !checks.count || pt_guard_updates(run, checks);
}

static bool lacks_fp32_kernel(const void *target, const pt_op *op) {
    return op->def && op->def->decompose && pt_op_precision(op) == PT_FP32 &&
           !pt_dtypes_have(pt_target_kernel_of(target, op->def, op).dtypes, PT_FP32);
}

static bool decompose_for_fp32(const pt_application *run) {
    const pt_target *target = run->settings->target;
    pt_outcomes outcomes;
    PT_EACH(block, run->program->blocks)
        PT_EACH(op, (*block)->ops)
            if (lacks_fp32_kernel(target, *op))
                return pt_decompose_chosen(run->scratch, run->program, lacks_fp32_kernel, target, &outcomes,
                                           run->error);
    return true;
}

bool pt_amp_apply(const pt_assignment *assignment, pt_program *program, pt_amp_changes *changes, pt_error *error) {
    const pt_amp_graph *graph = assignment->graph;
    pt_application run = {assignment, graph->settings, program, pt_arena_new(graph->arena), changes, error};
    *changes = (pt_amp_changes){0};
    if (!graph->settings->scheme)
        pt_insert_casts(&run);
    bool done = pt_round_activations(&run) && pt_store_scaled_weights(&run) && decompose_for_fp32(&run) &&
                (graph->has_backward ? adapt_training(&run) : pt_replace_low_copies(&run) && pt_prevent_fusions(&run));
    pt_arena_free(run.scratch);
    if (program == graph->program)
        pt_drop_other_levels(graph, assignment->vars);
    return done;
}
