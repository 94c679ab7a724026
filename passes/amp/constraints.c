#include "passes/amp/constraints.h"

pt_constraints *pt_constraints_copy(pt_arena *arena, const pt_constraints *constraints) {
    const pt_amp_graph *graph = constraints->graph;
    pt_constraints copy = {graph, pt_duplicate(arena, constraints->ops, graph->flow.steps.count, sizeof(pt_exclusions)),
                           pt_duplicate(arena, constraints->vars, graph->var_count, sizeof(pt_exclusions))};
    return pt_duplicate(arena, &copy, 1, sizeof copy);
}

void pt_exclude(pt_exclusions *exclusions, pt_number_format format, pt_amp_reason reason) {
    uint8_t *held = &exclusions->why_not[format];
    if (reason && (!*held || reason < *held))
        *held = (uint8_t)reason;
}

void pt_pin_op(pt_constraints *constraints, size_t step, pt_amp_reason reason) {
    pt_exclusions *op = &constraints->ops[step];
    if (constraints->graph->ops[step].is_candidate && (!pt_is_forced_low(op) || reason <= PT_REASON_KEPT))
        pt_exclude(op, constraints->graph->settings->format, reason);
}

void pt_pin_values(pt_constraints *constraints, const pt_amp_reason *reasons) {
    const pt_flow *flow = &constraints->graph->flow;
    pt_number_format narrow = constraints->graph->settings->format;
    for (size_t step = 0; step < flow->steps.count; step++) {
        PT_EACH(use, flow->steps.at[step].uses) {
            if (!reasons[use->value] || !pt_amp_use_follows(use))
                continue;
            pt_pin_op(constraints, step, reasons[use->value]);
            if (!pt_is_forced_low(&constraints->ops[step]))
                pt_exclude(&constraints->vars[(*use->place)->id], narrow, reasons[use->value]);
        }
    }
    for (size_t value = 0; value < flow->values.count; value++)
        if (flow->values.at[value].writer == PT_NO_STEP)
            pt_exclude(&constraints->vars[flow->values.at[value].var->id], narrow, reasons[value]);
}
