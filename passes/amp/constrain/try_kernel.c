/* The range of an elementwise op, from its own kernel: so no record needs interval arithmetic. */
#include "passes/amp/constrain/ranges.h"

enum { MOST_OPERANDS = 3, POINTS_EACH = 3, MOST_POINTS = 1 + POINTS_EACH * POINTS_EACH * POINTS_EACH };

typedef struct trial_operand {
    uint32_t value;
    double points[POINTS_EACH];
    int point_count;
    double rest, data[MOST_POINTS];
} trial_operand;

typedef struct trial {
    trial_operand operands[MOST_OPERANDS];
    int operand_count;
    int64_t size; /* the point of rest, then every combination of the operands' points */
} trial;

/* Data is not expected near a pole: that it gets there only when it is all zero is what `rest` covers. */
static void choose_points(trial_operand *operand, const pt_expectation *expected, bool is_pole, double stress) {
    pt_interval range = expected->range;
    if (!expected->is_constant && stress > 0)
        range = pt_interval_hull(range, (pt_interval){range.low < 0 ? -stress : range.low, stress});
    operand->rest = expected->rest;
    if (is_pole && !expected->is_constant)
        range.low = range.high = pt_interval_peak(range);
    operand->points[operand->point_count++] = range.low;
    if (range.high > range.low)
        operand->points[operand->point_count++] = range.high;
    if (range.low < 0 && range.high > 0)
        operand->points[operand->point_count++] = 0;
}

/* A value in two slots is one operand, so that x * x is never negative. */
static trial_operand *operand_for(trial *t, const pt_use *use, const pt_expectation *values, double stress) {
    for (int i = 0; i < t->operand_count; i++)
        if (t->operands[i].value == use->value)
            return &t->operands[i];
    if (t->operand_count == MOST_OPERANDS)
        return NULL;
    trial_operand *operand = &t->operands[t->operand_count++];
    operand->value = use->value;
    operand->point_count = 0;
    choose_points(operand, &values[use->value], use->slot && use->slot->flags & PT_SLOT_POLE, stress);
    return operand;
}

static void lay_out_points(trial *t) {
    int combinations = 1;
    for (int i = 0; i < t->operand_count; i++)
        combinations *= t->operands[i].point_count;
    t->size = 1 + combinations;
    for (int i = 0, repeat = 1; i < t->operand_count; repeat *= t->operands[i++].point_count) {
        trial_operand *operand = &t->operands[i];
        operand->data[0] = operand->rest;
        for (int at = 0; at < combinations; at++)
            operand->data[1 + at] = operand->points[at / repeat % operand->point_count];
    }
}

static const pt_use *use_of(const pt_step *step, const pt_operand *input) {
    PT_EACH(use, step->inputs)
        if (*use->place == input->var && use->slot == input->slot)
            return use;
    return NULL;
}

static bool give_inputs(trial *t, pt_call *call, const pt_step *step, const pt_expectation *values, double stress) {
    PT_EACH(input, call->inputs) {
        const pt_use *use = use_of(step, input);
        if (!use)
            return false;
        bool is_data = pt_amp_use_carries_data(use);
        if (!is_data && !(input->slot && input->slot->overridden))
            return false;
        trial_operand *operand = is_data ? operand_for(t, use, values, stress) : NULL;
        if (is_data && !operand)
            return false;
        const pt_interval *range = &values[use->value].range;
        const double *far_end = fabs(range->low) > fabs(range->high) ? &range->low : &range->high;
        *input->value = (pt_tensor){.kind = PT_VALUE_TENSOR,
                                    .dtype = PT_FP64,
                                    .shape = {is_data, {0}},
                                    .data = is_data ? operand->data : (double *)far_end};
    }
    lay_out_points(t);
    PT_EACH(input, call->inputs)
        input->value->shape.dims[0] = t->size;
    return true;
}

bool pt_amp_try_kernel(pt_call *call, const pt_step *step, const pt_expectation *values, double stress,
                       pt_expectation *result) {
    trial t;
    t.operand_count = 0;
    if (!give_inputs(&t, call, step, values, stress) || !pt_call_run(call))
        return false;
    const pt_tensor *out = call->outputs.count ? call->outputs.at[0].value : NULL;
    bool usable = out && out->dtype == PT_FP64 && out->data && pt_tensor_count(out) == t.size;
    pt_interval range = {INFINITY, -INFINITY};
    for (int64_t i = 1; usable && i < t.size; i++) {
        double y = ((const double *)out->data)[i];
        if (isfinite(y) || (stress > 0 && isinf(y)))
            range = pt_interval_hull(range, (pt_interval){y, y});
    }
    usable = usable && range.low <= range.high;
    if (usable) {
        double rest = *(const double *)out->data;
        result->range = range;
        result->rest = isfinite(rest) ? rest : 0;
    }
    pt_call_release(call);
    return usable;
}
