#include "passes/amp/constrain/ranges.h"

#include "ir/weight.h"
#include "kernels/extent.h"
#include "ops/types.h"

static const pt_interval ordinary = {-1, 1};
/* Activations of this size occur in trained models: enough for a square to leave fp16, but not its root. */
static const double large_activation = 0x1p10, large_square = 0x1p20;
static const double usual_size = 4096, usual_length_of_sum = 256, headroom_of_sum = 8;
/* An offset swamps data that moves the sum by fewer steps of the 16-bit type than this. */
static const double fewest_steps = 4, least_offset = 32;
static const double least_mask = 1000;

typedef struct analysis {
    const pt_amp_graph *graph;
    pt_float_limits limits;
    pt_expectation *values;
    pt_amp_reason *unfit;
    pt_arena *scratch; /* cleared after each op */
    pt_pool *pool;
} analysis;

static void look_ahead(const analysis *a, const pt_step *step) {
    const pt_op_def *def = step->op->def;
    bool sums = pt_op_totals(def), is_pointwise = def->values == PT_VALUES_POINTWISE;
    pt_expectation ahead = {.is_summed = sums || (is_pointwise && def->precision == PT_CLASS_HIGH)};
    PT_EACH(output, step->outputs) {
        const pt_expectation *next = &a->values[output->value];
        if (sums || is_pointwise || def->values == PT_VALUES_MOVES) {
            ahead.is_summed |= next->is_summed;
            ahead.reaches_pole |= next->reaches_pole;
            ahead.reaches_logits |= next->reaches_logits;
        }
    }
    PT_EACH(input, step->inputs) {
        pt_expectation *value = &a->values[input->value];
        if (pt_amp_use_carries_data(input)) {
            value->is_summed |= ahead.is_summed;
            value->reaches_pole |= ahead.reaches_pole || input->slot->flags & PT_SLOT_POLE;
            value->reaches_logits |= ahead.reaches_logits || input->slot->flags & PT_SLOT_LOGITS;
        }
    }
}

static double nearest_to_zero(pt_interval range) {
    return range.low > 0 ? range.low : range.high < 0 ? range.high : 0;
}

static bool is_matrix(const pt_var *var) {
    int long_axes = 0;
    PT_EACH(size, var->dims)
        long_axes += *size != 1;
    return long_axes > 1;
}

static pt_expectation given_value(const analysis *a, const pt_var *var) {
    pt_expectation given = {.range = {pt_dtype_is_float(var->dtype) ? -1 : 0, 1}};
    const pt_weight *weight = var->weight;
    given.is_learned = pt_var_is(var, PT_PERSISTABLE) && is_matrix(var);
    if (weight && pt_dtype_is_float(weight->source_dtype)) {
        pt_finite_extent(weight->source_dtype, weight->source, pt_shape_count(&weight->shape), &given.range.low,
                         &given.range.high);
        given.rest = nearest_to_zero(given.range);
        given.is_constant = true;
        if (a->graph->flow.vars[var->id].writes) /* training will move it */
            given.range = pt_interval_hull(given.range, ordinary);
    }
    return given;
}

static bool is_tiny(const analysis *a, double value) {
    return value != 0 && fabs(value) < a->limits.least_normal;
}

/* What the data inputs have in common, and the hull of their ranges. */
static pt_expectation merged_inputs(const analysis *a, const pt_step *step, pt_amp_reason *inherited) {
    pt_expectation merged = {.range = ordinary};
    bool all_fixed = true, all_totals = true;
    PT_EACH(input, step->inputs) {
        const pt_expectation *from = &a->values[input->value];
        if (!pt_amp_use_carries_data(input)) {
            all_fixed &= !input->slot || input->slot->role != PT_SLOT_INDEX; /* looked-up rows are data */
            continue;
        }
        merged.range = merged.is_set ? pt_interval_hull(merged.range, from->range) : from->range;
        merged.rest = merged.is_set && fabs(merged.rest) > fabs(from->rest) ? merged.rest : from->rest;
        merged.is_constant = from->is_constant && (merged.is_constant || !merged.is_set);
        merged.is_learned |= from->is_learned;
        merged.is_set = true;
        all_fixed &= from->is_constant || from->is_learned;
        all_totals &= from->is_constant || from->is_total;
        if (a->unfit[input->value] && (!*inherited || a->unfit[input->value] < *inherited))
            *inherited = a->unfit[input->value];
    }
    merged.is_learned &= all_fixed;
    merged.is_constant &= all_fixed;
    merged.is_total = all_totals || (step->op->def && pt_op_totals(step->op->def));
    return merged;
}

static void include_levels(const pt_op *op, pt_expectation *result) {
    PT_EACH(def, op->def->attrs) {
        const pt_attr *attr = def->flags & PT_ATTR_LEVEL ? pt_op_attr(op, def->fallback.name) : NULL;
        for (size_t i = 0; attr && pt_attr_is_numeric(attr) && i < attr->count; i++) {
            double level = pt_attr_double(attr, i);
            if (isfinite(level))
                result->range = pt_interval_hull(result->range, (pt_interval){level, level});
        }
    }
}

static bool bind(const analysis *a, const pt_op *op, pt_call *call, pt_error *ignored) {
    if (!pt_call_bind(call, op, a->scratch, ignored))
        return false;
    call->scratch = a->scratch;
    call->pool = a->pool;
    return true;
}

static bool squares_its_input(const pt_step *step) {
    return step->inputs.count == 2 && step->inputs.at[0].value == step->inputs.at[1].value;
}

static void expect_pointwise(const analysis *a, const pt_step *step, pt_expectation *result, pt_amp_reason *cause) {
    pt_error ignored;
    pt_call call;
    if (pt_op_has(step->op, PT_TRAIT_RANDOM) || !bind(a, step->op, &call, &ignored) ||
        !pt_amp_try_kernel(&call, step, a->values, 0, result))
        return;
    const pt_expectation *ahead = &a->values[step->outputs.at[0].value];
    pt_expectation stressed = *result;
    if (result->is_constant || !(ahead->is_summed || ahead->reaches_pole) ||
        !(pt_op_has(step->op, PT_TRAIT_GROWS) || squares_its_input(step)) ||
        !pt_amp_try_kernel(&call, step, a->values, large_activation, &stressed) ||
        pt_interval_peak(stressed.range) < large_square)
        return;
    stressed.range =
        (pt_interval){PT_MAX(stressed.range.low, -large_square), PT_MIN(stressed.range.high, large_square)};
    result->range = pt_interval_hull(result->range, stressed.range);
    *cause = PT_REASON_GROWTH;
}

static size_t unknown_sizes(const pt_var *var) {
    size_t count = 0;
    PT_EACH(size, var->dims)
        count += *size < 0;
    return count;
}

static size_t most_unknown_sizes(pt_uses uses) {
    size_t most = 0;
    PT_EACH(use, uses)
        most = PT_MAX(most, unknown_sizes(*use->place));
    return most;
}

bool pt_sums_unknown_length(const pt_step *step) {
    return step->op->def->values == PT_VALUES_SUMS &&
           most_unknown_sizes(step->inputs) > most_unknown_sizes(step->outputs);
}

static double count_of(const pt_var *var) {
    double count = 1;
    PT_EACH(size, var->dims)
        count *= *size < 0 ? usual_length_of_sum : (double)PT_MAX(*size, 1);
    return count;
}

static bool sums_over_batch(const pt_step *step) {
    const pt_var *summed = *step->inputs.at[0].place;
    return unknown_sizes(summed) == 1 && summed->dims.at[0] < 0;
}

static void expect_sum(const pt_step *step, pt_expectation *result, pt_amp_reason *cause) {
    double terms = 0, peak = pt_interval_peak(result->range);
    PT_EACH(input, step->inputs)
        terms += pt_amp_use_carries_data(input) ? count_of(*input->place) : 0;
    terms = PT_MAX(terms / count_of(*step->outputs.at[0].place), 1);
    bool cancels = result->range.low < 0 && result->range.high > 0;
    double factor = (cancels ? sqrt(terms) : terms) * (terms < usual_length_of_sum ? 1 : headroom_of_sum);
    if (pt_sums_unknown_length(step) && !sums_over_batch(step))
        factor = large_square; /* the samples of a recording, say */
    if (peak > 0)
        factor = PT_MIN(factor, PT_MAX(large_square / peak, 1));
    result->range = (pt_interval){result->range.low * factor, result->range.high * factor};
    *cause = *cause ? *cause : PT_REASON_LONG_SUM;
}

/* A Gram matrix sums over all of a picture's pixels: both operands have a free size that the result lacks. */
static bool contracts_free_size(const pt_step *step) {
    size_t operands = 0, left = most_unknown_sizes(step->outputs);
    PT_EACH(input, step->inputs)
        operands += pt_amp_use_carries_data(input) && unknown_sizes(*input->place) > left;
    return operands >= 2;
}

/* The statistics record how large the input was on real data. */
static pt_amp_reason misfit_by_statistics(const analysis *a, const pt_step *step) {
    enum { DEVIATIONS = 16 };
    double mean = 0, variance = 0;
    PT_EACH(input, step->inputs) {
        double peak = a->values[input->value].is_constant ? pt_interval_peak(a->values[input->value].range) : 0;
        mean = *input->place == pt_op_input(step->op, "Mean") ? peak : mean;
        variance = *input->place == pt_op_input(step->op, "Variance") ? peak : variance;
    }
    double peak = mean + DEVIATIONS * sqrt(variance);
    if (peak > a->limits.largest)
        return PT_REASON_TOO_LARGE;
    return is_tiny(a, peak) ? PT_REASON_TOO_SMALL : PT_REASON_NONE;
}

static void expect_by_function(const analysis *a, const pt_op *op, pt_expectation *result) {
    pt_error ignored;
    pt_call call;
    pt_interval range = {NAN, NAN};
    if (bind(a, op, &call, &ignored))
        op->def->range(&call, &range);
    if (isnan(range.low) || isnan(range.high))
        return;
    /* Infinity is as good in 16 bits as in 32. */
    range = (pt_interval){isinf(range.low) ? 0 : range.low, isinf(range.high) ? 0 : range.high};
    *result = (pt_expectation){
        .range = range, .rest = nearest_to_zero(range), .is_constant = !pt_op_has(op, PT_TRAIT_RANDOM)};
}

/* `*cause` is why the inputs are unfit, and becomes why the result would be if it is too large. */
static pt_expectation expect_result(const analysis *a, const pt_step *step, pt_amp_reason *cause) {
    const pt_op_def *def = step->op->def;
    pt_expectation result = merged_inputs(a, step, cause);
    switch (def && !def->forward ? def->values : PT_VALUES_OTHER) {
    case PT_VALUES_MOVES: include_levels(step->op, &result); break;
    case PT_VALUES_POINTWISE: expect_pointwise(a, step, &result, cause); break;
    case PT_VALUES_SUMS: expect_sum(step, &result, cause); break;
    case PT_VALUES_FUNCTION: expect_by_function(a, step->op, &result); break;
    case PT_VALUES_SIZES: result = (pt_expectation){.range = {0, usual_size}}; break;
    case PT_VALUES_PRODUCT:
    case PT_VALUES_OTHER:
        result = (pt_expectation){.range = ordinary, .is_learned = result.is_learned};
        if (def && !def->forward)
            include_levels(step->op, &result);
        if (def && def->values == PT_VALUES_PRODUCT && contracts_free_size(step)) {
            result.range = (pt_interval){-large_square, large_square};
            *cause = PT_REASON_LONG_SUM;
        }
        break;
    }
    return result;
}

static pt_amp_reason judge(const analysis *a, const pt_expectation *value, pt_amp_reason cause) {
    double peak = pt_interval_peak(value->range), width = value->range.high - value->range.low;
    if (peak > a->limits.largest)
        return cause == PT_REASON_GROWTH || cause == PT_REASON_LONG_SUM ? cause : PT_REASON_TOO_LARGE;
    if (fabs(value->rest) > a->limits.largest || (is_tiny(a, value->rest) && value->reaches_pole))
        return PT_REASON_EPSILON;
    if (is_tiny(a, peak) && (!value->is_constant || value->is_learned))
        return PT_REASON_TOO_SMALL;
    bool swamps = peak >= least_offset && width > 0 && width < fewest_steps * a->limits.epsilon * peak;
    return swamps && !value->is_constant ? PT_REASON_OFFSET : PT_REASON_NONE;
}

/* Small factors would compound into false alarms, so data stays of order 1 unless one op makes it tiny. */
static void keep_ordinary(const analysis *a, pt_expectation *value, pt_amp_reason cause) {
    double peak = pt_interval_peak(value->range);
    bool was_guessed = cause == PT_REASON_GROWTH || cause == PT_REASON_LONG_SUM;
    if (!value->is_constant && peak > 0 && peak < 1 && (was_guessed || !is_tiny(a, peak)))
        value->range = (pt_interval){value->range.low / peak, value->range.high / peak};
}

static void record(const analysis *a, uint32_t index, pt_expectation found, pt_amp_reason cause) {
    pt_expectation *value = &a->values[index];
    const pt_var *var = a->graph->flow.values.at[index].var;
    if (var->dtype == PT_BOOL)
        found = (pt_expectation){.range = {0, 1}};
    keep_ordinary(a, &found, cause);
    if (value->is_set && a->graph->flow.is_joined[var->id]) {
        found.range = pt_interval_hull(found.range, value->range);
        found.is_constant = found.is_learned = false;
    }
    found.is_set = true;
    found.is_summed = value->is_summed;
    found.reaches_pole = value->reaches_pole;
    found.reaches_logits = value->reaches_logits;
    *value = found;
    if (!a->unfit[index] && pt_dtype_is_float(var->dtype))
        a->unfit[index] = judge(a, value, cause);
}

static bool is_given_float(const analysis *a, const pt_use *input) {
    return (*input->place)->dtype == PT_FP32 && !pt_var_is(*input->place, PT_PERSISTABLE) &&
           pt_amp_is_given(a->graph, input->value);
}

/* A mask that fits still wipes out the scores of a fully masked row, and one that is an input may be of any size. */
static bool may_carry_mask(const analysis *a, const pt_step *step, const pt_expectation *value) {
    const pt_op_def *def = step->op->def;
    bool is_pointwise = def && def->values == PT_VALUES_POINTWISE;
    if (!value->reaches_logits || !(is_pointwise || (def && def->values == PT_VALUES_MOVES)))
        return false;
    PT_EACH(input, step->inputs)
        if (pt_amp_use_carries_data(input) && (is_given_float(a, input) || a->unfit[input->value] == PT_REASON_MASK))
            return true;
    return is_pointwise && step->inputs.count > 1 && pt_interval_peak(value->range) >= least_mask;
}

static void expect_step(const analysis *a, const pt_step *step) {
    PT_EACH(input, step->inputs)
        if (!a->values[input->value].is_set)
            record(a, input->value, given_value(a, *input->place), PT_REASON_NONE);
    PT_EACH(input, step->inputs)
        if (pt_op_has(step->op, PT_TRAIT_BATCH_NORM) && pt_amp_use_carries_data(input) && !a->unfit[input->value])
            a->unfit[input->value] = misfit_by_statistics(a, step);
    if (!step->outputs.count)
        return;
    pt_amp_reason cause = PT_REASON_NONE;
    bool is_feed = pt_op_has(step->op, PT_TRAIT_FEED);
    pt_expectation result = is_feed ? given_value(a, *step->outputs.at[0].place) : expect_result(a, step, &cause);
    PT_EACH(output, step->outputs) {
        bool is_index = output->slot && output->slot->role == PT_SLOT_INDEX;
        if (is_index && (*output->place)->dtype == PT_FP32) /* as old files declare some */
            a->unfit[output->value] = PT_REASON_EXACT;
        record(a, output->value, is_index ? (pt_expectation){.range = {0, usual_size}} : result, cause);
        if (!a->unfit[output->value] && may_carry_mask(a, step, &a->values[output->value]))
            a->unfit[output->value] = PT_REASON_MASK;
    }
    pt_arena_clear(a->scratch);
}

const pt_expectation *pt_amp_expect(const pt_amp_graph *graph, pt_arena *arena, pt_amp_reason *unfit) {
    const analysis a = {.graph = graph,
                        .limits = pt_dtype_limits(graph->settings->dtype),
                        .values = PT_ARRAY(arena, pt_expectation, graph->flow.values.count),
                        .unfit = unfit,
                        .scratch = pt_arena_new(arena),
                        .pool = pt_pool_new(arena)};
    for (int left = pt_amp_iterations(graph); left > 0; left--)
        for (size_t index = graph->flow.steps.count; index-- > 0;)
            if (graph->flow.steps.at[index].op->def && graph->ops[index].is_forward)
                look_ahead(&a, &graph->flow.steps.at[index]);
    for (int left = pt_amp_iterations(graph); left > 0; left--)
        for (size_t index = 0; index < graph->flow.steps.count; index++)
            if (graph->ops[index].is_forward)
                expect_step(&a, &graph->flow.steps.at[index]);
    return a.values;
}
