/* Going forward, some values do not fit 16 bits (ranges.c). Going backward, some readers need every bit. */
#include "passes/amp/constrain/ranges.h"
#include "passes/amp/constrain/sources.h"

/* From here on, rounding an angle to 16 bits moves it by a good part of a turn. */
static const double wide_angle = 16;

typedef struct demand {
    pt_amp_reason reason;
    float peak; /* of the angle */
} demand;

static bool casts_to_integer(const pt_step *step) {
    return pt_op_has(step->op, PT_TRAIT_CAST) && step->outputs.count &&
           pt_dtype_is_integer((*step->outputs.at[0].place)->dtype);
}

static demand own_demand(const pt_step *step, const pt_use *input, const pt_expectation *expected) {
    if (!pt_dtype_is_float((*input->place)->dtype))
        return (demand){0};
    if (input->slot && input->slot->flags & PT_SLOT_ANGLE)
        return (demand){PT_REASON_ANGLE, (float)PT_MIN(pt_interval_peak(expected[input->value].range), wide_angle)};
    bool is_exact = (input->slot && input->slot->flags & PT_SLOT_EXACT) || casts_to_integer(step);
    if (is_exact)
        return (demand){.reason = PT_REASON_EXACT};
    /* A probability, or one minus it, may round to zero. What guards a total is an epsilon, which ranges.c follows. */
    const pt_expectation *value = &expected[input->value];
    bool may_vanish = input->slot && input->slot->flags & PT_SLOT_POLE && !value->is_constant && !value->is_total;
    return (demand){.reason = may_vanish ? PT_REASON_NEAR_POLE : PT_REASON_NONE};
}

/* What comes out of a trained layer is an estimate in any precision, so a demand ends there. A product with constants
 * or a vector is mere arithmetic, as when positions meet frequencies. So is a layer that makes wide angles. */
static bool ends_demand(const pt_step *step, demand wanted, const pt_expectation *expected) {
    const pt_op_def *def = step->op->def;
    bool is_relative = wanted.reason == PT_REASON_NEAR_POLE; /* which sums, products and tables keep well enough */
    if (is_relative && (pt_op_totals(def) || def->precision == PT_CLASS_LOW))
        return true;
    if (!is_relative && def->precision != PT_CLASS_LOW)
        return false;
    PT_EACH(input, step->inputs) {
        const pt_expectation *operand = &expected[input->value];
        if (operand->is_learned)
            return wanted.peak * PT_MAX(pt_interval_peak(operand->range), 1) < wide_angle;
    }
    return false;
}

static void strengthen(demand *held, demand more) {
    held->reason = PT_MAX(held->reason, more.reason); /* the later ones reach further */
    held->peak = PT_MAX(held->peak, more.peak);
}

static void pass_demand_back(pt_constraints *constraints, size_t index, const pt_expectation *expected,
                             demand *demands) {
    const pt_step *step = &constraints->graph->flow.steps.at[index];
    demand wanted = {0};
    PT_EACH(output, step->outputs)
        strengthen(&wanted, demands[output->value]);
    if (wanted.reason && ends_demand(step, wanted, expected))
        wanted = (demand){0};
    pt_pin_op(constraints, index, pt_sums_unknown_length(step) ? PT_REASON_LONG_SUM : wanted.reason);
    PT_EACH(input, step->inputs) {
        demand own = own_demand(step, input, expected);
        if (pt_amp_use_follows(input))
            pt_pin_op(constraints, index, own.reason);
        strengthen(&demands[input->value], own);
        /* A program's own cast to 16 bits has already given the rest away. */
        if (step->op->def->values != PT_VALUES_OTHER && pt_amp_use_carries_data(input) &&
            pt_dtype_is_float((*input->place)->dtype) && !pt_dtype_is_low((*input->place)->dtype))
            strengthen(&demands[input->value], wanted);
    }
}

void pt_pin_hazards(pt_constraints *constraints) {
    const pt_amp_graph *graph = constraints->graph;
    pt_arena *arena = pt_arena_new(graph->arena);
    pt_amp_reason *unfit = PT_ARRAY(arena, pt_amp_reason, graph->flow.values.count);
    const pt_expectation *expected = pt_amp_expect(graph, arena, unfit);
    demand *demands = PT_ARRAY(arena, demand, graph->flow.values.count);
    for (int left = pt_amp_iterations(graph); left > 0; left--)
        for (size_t index = graph->flow.steps.count; index-- > 0;)
            if (graph->flow.steps.at[index].op->def && graph->ops[index].is_forward)
                pass_demand_back(constraints, index, expected, demands);
    pt_pin_values(constraints, unfit);
    for (uint32_t value = 0; value < graph->flow.values.count; value++)
        if (pt_amp_is_given(graph, value))
            pt_exclude(&constraints->vars[graph->flow.values.at[value].var->id], graph->settings->format,
                       demands[value].reason);
    pt_arena_free(arena);
}
