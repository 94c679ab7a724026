/* Stage 1. The user's overrides come first, since --low outranks all but a missing kernel. */
#include "ops/builder.h"
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/constrain/sources.h"

static pt_amp_reason reason_by_record(const pt_amp_graph *graph, size_t step, const pt_target_kernel *kernel) {
    static const pt_amp_reason by_ruling[] = {[PT_RULED_NEVER_LOW] = PT_REASON_NEVER_LOW,
                                              [PT_RULED_NO_KERNEL] = PT_REASON_NO_KERNEL,
                                              [PT_RULED_EXACT] = PT_REASON_EXACT,
                                              [PT_RULED_NOT_A_PRODUCT] = PT_REASON_NOT_A_PRODUCT,
                                              [PT_RULED_SENSITIVE] = PT_REASON_SENSITIVE};
    pt_precision_case given = pt_kernel_case(kernel, graph->settings->dtype, graph->settings->level);
    given.follows_forward = !graph->ops[step].is_forward;
    return by_ruling[pt_rule_on_precision(graph->flow.steps.at[step].op->def, given)];
}

/* An op without an fp32 kernel can still be fp32 if it can be decomposed. */
static void constrain_op(pt_constraints *c, size_t step) {
    const pt_amp_graph *graph = c->graph;
    const pt_op *op = graph->flow.steps.at[step].op;
    if (graph->ops[step].is_opaque || graph->ops[step].is_update) {
        pt_pin_op(c, step, graph->ops[step].is_opaque ? PT_REASON_UNKNOWN_OP : PT_REASON_UPDATE);
        return;
    }
    if (graph->settings->scheme) /* the op goes on computing in fp32 */
        return;
    pt_target_kernel kernel = pt_target_kernel_of(graph->settings->target, op->def, op);
    if (!pt_dtypes_have(kernel.dtypes, PT_FP32) && !op->def->decompose)
        pt_exclude(&c->ops[step], PT_FORMAT_FP32, PT_REASON_NO_KERNEL);
    pt_pin_op(c, step, reason_by_record(graph, step, &kernel));
    double most_terms = kernel.most_terms ? kernel.most_terms[graph->settings->format] : 0;
    if (most_terms > 0 && kernel.terms && pt_count_terms(kernel.terms, op, NULL) > most_terms)
        pt_pin_op(c, step, PT_REASON_NARROW_SUM);
}

static void lower_interface(pt_constraints *c) {
    PT_EACH(step, c->graph->flow.steps)
        PT_EACH(use, step->uses)
            if (pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
                pt_exclude(&c->vars[(*use->place)->id], PT_FORMAT_FP32, PT_REASON_LOWERED);
}

/* A product or a stored weight in the narrow type, or a cast under the name that this pass and Paddle's give them. */
static bool shows_mixed_precision(const pt_amp_graph *graph, const pt_step *step) {
    pt_dtype narrow = pt_format_dtype(graph->settings->format);
    if (!pt_op_has(step->op, PT_TRAIT_CAST) || step->uses.count != 2)
        return pt_op_is_product(step->op) && pt_op_precision(step->op) == narrow;
    const pt_var *from = *step->uses.at[0].place, *to = *step->uses.at[1].place;
    if (from->dtype != narrow && to->dtype != narrow)
        return false;
    return pt_amp_is_copy_of(to, from) || pt_amp_is_copy_of(from, to) ||
           (from->weight && from->dtype == narrow && graph->settings->target->only_stores);
}

/* Levels of a weight, as this pass or another tool stores them. */
static bool shows_quantization(const pt_step *step) {
    if (step->op->def == PT_DEF(dequantize_linear))
        return true;
    return pt_op_has(step->op, PT_TRAIT_CAST) && step->uses.count == 2 && (*step->uses.at[0].place)->weight &&
           pt_ends_with((*step->uses.at[1].place)->name, PT_LEVELS_SUFFIX);
}

/* A limit is on the distance from the fp32 program. A program that has been lowered has spent an unknown part of it. */
static void keep_earlier_choice(pt_constraints *c) {
    const pt_amp_graph *graph = c->graph;
    bool is_mixed = false;
    PT_EACH(step, graph->flow.steps)
        is_mixed |= graph->settings->scheme ? shows_quantization(step) : shows_mixed_precision(graph, step);
    for (size_t step = 0; is_mixed && step < graph->flow.steps.count; step++)
        pt_pin_op(c, step, PT_REASON_ALREADY_MIXED);
}

const pt_constraints *pt_amp_constrain(const pt_amp_graph *graph, pt_error *error) {
    pt_constraints *c = PT_NEW(graph->arena, pt_constraints);
    *c = (pt_constraints){graph, PT_ARRAY(graph->arena, pt_exclusions, graph->flow.steps.count),
                          PT_ARRAY(graph->arena, pt_exclusions, graph->var_count)};
    if (!pt_add_overrides(c, error))
        return NULL;
    if (graph->settings->lowers_interface)
        lower_interface(c);
    for (size_t step = 0; step < graph->flow.steps.count; step++)
        if (graph->ops[step].is_candidate)
            constrain_op(c, step);
    if (graph->settings->limits.count)
        keep_earlier_choice(c);
    pt_pin_hazards(c);
    pt_pin_by_structure(c);
    return c;
}
