/* How large real inputs are. The first ops often tell: a division by 255 follows pixels that reach it, and the running
 * statistics of the first batch norm record what real data gave there. Both are read off a run of just those ops. */
#include "inspect/measure.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "passes/amp/probe/probe.h"

enum { MOST_DEPTH = 16, MOST_RUNS = 3 };
/* Noise is not real data, so a smaller difference from the statistics says nothing. */
static const double telling_ratio = 8;

/* A variable that is made from one input and constants alone. */
typedef struct descendant {
    pt_input_guess *input;
    int depth;
    bool is_mixed; /* by a product */
    pt_extent extent;
    double mean_square;
} descendant;

typedef struct survey {
    const pt_evidence *evidence;
    pt_arena *arena;
    pt_program *program; /* from before batch norms were folded, and cut down to those ops */
    pt_flow flow;
    const bool *is_constant;
    descendant *vars;
} survey;

static const descendant *source_of(const survey *s, const pt_step *step) {
    const pt_use *only = step->op->def && step->parent == PT_NO_STEP ? pt_only_data_input(step, s->is_constant) : NULL;
    return only && s->vars[(*only->place)->id].input ? &s->vars[(*only->place)->id] : NULL;
}

static bool find_descendants(survey *s, pt_input_guesses inputs) {
    bool found = false;
    PT_EACH(input, inputs)
        if (input->role == PT_INPUT_DATA && pt_dtype_is_float(input->var->dtype))
            s->vars[input->var->id].input = input;
    PT_EACH(step, s->flow.steps) {
        const descendant *source = source_of(s, step);
        if (!source || source->depth == MOST_DEPTH || !step->outputs.count ||
            step->op->def->values == PT_VALUES_OTHER || !pt_dtype_is_float((*step->outputs.at[0].place)->dtype))
            continue;
        s->vars[(*step->outputs.at[0].place)->id] =
            (descendant){source->input, source->depth + 1, .is_mixed = source->is_mixed || pt_op_is_product(step->op)};
    }
    PT_EACH(step, s->flow.steps)
        found |= source_of(s, step) &&
                 (step->op->def->values == PT_VALUES_POINTWISE || pt_op_has(step->op, PT_TRAIT_BATCH_NORM));
    return found;
}

/* Keeps the ops that lead to a descendant, and the feeds. */
static void cut_down(const survey *s) {
    bool *is_needed = PT_ARRAY(s->arena, bool, s->program->vars.count),
         *stays = PT_ARRAY(s->arena, bool, s->flow.steps.count);
    for (size_t index = s->flow.steps.count; index-- > 0;) {
        const pt_step *step = &s->flow.steps.at[index];
        PT_EACH(output, step->outputs)
            stays[index] |= !pt_var_is(*output->place, PT_PERSISTABLE) &&
                            (is_needed[(*output->place)->id] || s->vars[(*output->place)->id].input);
        stays[index] = step->parent == PT_NO_STEP && (stays[index] || pt_op_has(step->op, PT_TRAIT_FEED));
        PT_EACH(input, step->inputs)
            is_needed[(*input->place)->id] |= stays[index];
    }
    pt_block *block = s->program->blocks.at[0];
    block->ops.count = 0;
    for (size_t index = 0; index < s->flow.steps.count; index++)
        if (stays[index])
            pt_block_append(block, s->flow.steps.at[index].op);
}

static void measure(descendant *var, const pt_tensor *value) {
    if (!var->input || !pt_is_measurable(value))
        return;
    pt_difference sums = {0};
    pt_difference_add(&sums, value, value);
    var->mean_square = sums.expected_squares / (double)PT_MAX(pt_tensor_count(value), 1);
    var->extent = PT_NO_EXTENT;
    pt_extent_include(&var->extent, value);
}

static bool measure_outputs(void *context, const pt_call *call, pt_error *error) {
    PT_EACH(output, call->outputs)
        measure(&((survey *)context)->vars[output->var->id], output->value);
    return true;
}

static double mean_power(const pt_var *var, int power) {
    const pt_weight *weight = var ? var->weight : NULL;
    int64_t count = weight ? pt_shape_count(&weight->shape) : 0;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += pow(pt_load_double(weight->source_dtype, weight->source, i), power);
    return count ? sum / (double)count : NAN;
}

static bool is_near(double value, double wanted) {
    return fabs(value / wanted - 1) < 0.02;
}

/* The range that an input must have for this elementwise op to bring it to order 1, or an empty one. */
static pt_interval range_before_shrinking(const descendant *from, const descendant *to) {
    double width = to->extent.most - to->extent.least, divisor = (from->extent.most - from->extent.least) / width;
    double shift = (from->extent.most + from->extent.least - to->extent.most - to->extent.least) / 2;
    bool is_raw_picture = from->input->channel_axis && !from->is_mixed;
    if (is_near(divisor, 255) || is_near(divisor, 127.5) ||
        (is_raw_picture && (divisor > 40 ? divisor < 260 : shift > 90 && shift < 140)))
        return (pt_interval){0, 255};
    if (is_near(divisor, 65535))
        return (pt_interval){0, 65535};
    return is_near(divisor, 32768) ? (pt_interval){-32768, 32767} : (pt_interval){0};
}

/* Whether the step tells of another range than its input has. */
static bool correct_range(const survey *s, const pt_step *step, bool is_first_run) {
    const descendant *source = source_of(s, step);
    if (!source || !step->outputs.count)
        return false;
    pt_interval *range = &source->input->range;
    if (pt_op_has(step->op, PT_TRAIT_BATCH_NORM)) {
        double mean = mean_power(pt_op_input(step->op, "Mean"), 2),
               variance = mean_power(pt_op_input(step->op, "Variance"), 1);
        double ratio = sqrt((mean + variance) / source->mean_square);
        bool is_untrained = mean == 0 && variance == 1;
        if (is_untrained || !isnormal(ratio) || (ratio < telling_ratio && ratio > 1 / telling_ratio) ||
            range->high * ratio > 1e30)
            return false;
        *range = (pt_interval){range->low * ratio, range->high * ratio};
        return true;
    }
    const descendant *result = &s->vars[(*step->outputs.at[0].place)->id];
    pt_interval told =
        is_first_run && result->input && step->op->def->values == PT_VALUES_POINTWISE && result->mean_square > 0
            ? range_before_shrinking(source, result)
            : (pt_interval){0};
    *range = told.high > told.low ? told : *range;
    return told.high > told.low;
}

/* Returns whether a range changed. Only the first op that tells of an input counts. */
static bool run_survey(survey *s, pt_session *session, pt_input_guesses inputs, bool is_first_run) {
    pt_error *error = s->evidence->run->error;
    pt_sample sample;
    pt_named_tensors results;
    if (!pt_make_up_sample(inputs, PT_PATTERN_NOISE, NULL, s->arena, &sample, error))
        return false;
    for (size_t i = 0; i < inputs.count; i++)
        measure(&s->vars[inputs.at[i].var->id], &sample.inputs.at[i].value);
    pt_run_request request = {sample.inputs.at, sample.inputs.count, .observe = measure_outputs, .observer_context = s};
    pt_session_run(session, &request, &results, error); /* what it measured before a failure holds too */
    bool *is_corrected = PT_ARRAY(s->arena, bool, inputs.count), has_changed = false;
    PT_EACH(step, s->flow.steps) {
        const descendant *source = source_of(s, step);
        if (source && !is_corrected[source->input - inputs.at] && correct_range(s, step, is_first_run))
            has_changed = is_corrected[source->input - inputs.at] = true;
    }
    return has_changed;
}

void pt_find_ranges(const pt_evidence *evidence, pt_input_guesses inputs) {
    pt_arena *arena = pt_arena_new(evidence->graph->arena);
    survey s = {evidence, arena, .program = pt_program_clone(arena, evidence->graph->preparation->unfolded)};
    s.flow = pt_flow_of(arena, s.program);
    s.is_constant = pt_find_constants(arena, &s.flow);
    s.vars = PT_ARRAY(arena, descendant, s.program->vars.count);
    pt_session *session = NULL;
    if (find_descendants(&s, inputs)) {
        cut_down(&s);
        session = pt_start_session(evidence, arena, s.program);
    }
    for (int run = 0; session && run < MOST_RUNS && run_survey(&s, session, inputs, run == 0);)
        run++;
    pt_arena_free(arena);
}
