/* Stage 3. The search estimates how much error each rounding adds, and gives it a price: that error times one rate. The
 * minimum cut weighs the prices against the cost of casts, so its answer is the cheapest for the error that it leaves,
 * and the rate is all there is to search for. Cuts predict the error. Only a few trials are needed, to correct the
 * prediction and to confirm the result. */
#include "ir/weight.h"
#include "passes/amp/layers.h"
#include "passes/amp/search/min_cut.h"
#include "passes/amp/search/place.h"
#include "passes/amp/search/trial.h"

enum { MOST_TRIALS = 9, MOST_LESSONS = 3, BISECTIONS = 16, WORTHWHILE_PARTS = 10 };
/* Other inputs will give larger values than the samples did, so a value must fit 16 bits this many times. */
enum { HEADROOM = 4 };
/* Trials aim at this share of the limit. Refining ends there, or once a trial that passed is this near to a miss. */
static const double aim = 0.92, close_enough = 0.9;

typedef struct candidate {
    pt_assignment *assignment;
    pt_trial trial;
} candidate;

typedef struct search {
    const pt_amp_graph *graph;
    const pt_evidence *evidence;
    pt_verdict *verdict;
    pt_trials trials;
    pt_assignment *unpriced; /* what the constraints alone give */
    uint32_t *roundings;     /* by variable */
    double *sensitivities;   /* by rung of the ladder, and then by rounding */
} search;

/* Small gradients are left to the loss scale, if there will be one. */
static pt_amp_reason misfit(const pt_evidence *e, const pt_var *var, bool is_scaled) {
    pt_float_limits limits = pt_dtype_limits(e->graph->settings->dtype);
    double peak = e->peaks[var->id];
    if (var->dtype != PT_FP32)
        return PT_REASON_NONE;
    if (peak * HEADROOM > limits.largest)
        return PT_REASON_OVERFLOWED;
    bool vanishes = peak > 0 && peak < limits.least_normal && !(is_scaled && var->gradient != PT_NO_GRADIENT);
    return vanishes ? PT_REASON_UNDERFLOWED : PT_REASON_NONE;
}

static const pt_constraints *with_ranges(const pt_constraints *given, const pt_evidence *e) {
    const pt_flow *flow = &e->graph->flow;
    pt_constraints *constraints = pt_constraints_copy(e->graph->arena, given);
    pt_amp_reason *reasons = PT_ARRAY(e->graph->arena, pt_amp_reason, flow->values.count);
    bool is_scaled = e->graph->has_optimizer || e->graph->settings->scaling != PT_SCALE_IF_NEEDED;
    for (size_t value = 0; value < flow->values.count && !e->graph->settings->target->only_stores; value++)
        reasons[value] = misfit(e, flow->values.at[value].var, is_scaled);
    pt_pin_values(constraints, reasons);
    return constraints;
}

/* The largest power of two that leaves headroom in every gradient that a 16-bit op touches. */
static double roomiest_loss_scale(const pt_evidence *e, const pt_assignment *assignment) {
    const pt_amp_graph *graph = e->graph;
    double peak = 0;
    for (size_t index = 0; index < graph->flow.steps.count; index++)
        PT_EACH(use, graph->flow.steps.at[index].uses)
            if (pt_op_is_low(assignment, index) && graph->vars[(*use->place)->id].primal)
                peak = fmax(peak, e->peaks[(*use->place)->id]);
    double room = pt_dtype_limits(PT_FP16).largest / (HEADROOM * peak);
    return exp2(
        floor(log2(fmax(PT_LEAST_LOSS_SCALE, fmin(peak > 0 ? room : PT_USUAL_LOSS_SCALE, PT_LARGEST_LOSS_SCALE)))));
}

/* Real gradients may be far larger than those on made-up inputs, so there the usual scale stays if it is near enough.
 */
static double first_loss_scale(const pt_evidence *e, const pt_assignment *assignment) {
    enum { MOST_UNUSED_ROOM = 4096 };
    double roomiest = roomiest_loss_scale(e, assignment);
    return e->is_made_up ? fmin(roomiest, fmax(PT_USUAL_LOSS_SCALE, roomiest / MOST_UNUSED_ROOM)) : roomiest;
}

static bool try_out(search *s, pt_assignment *assignment, candidate *tried) {
    if (s->graph->has_backward)
        assignment->loss_scale = first_loss_scale(s->evidence, assignment);
    tried->assignment = assignment;
    return pt_try(&s->trials, assignment, &tried->trial);
}

/* The one operand whose elements the op only rearranges, or NULL. */
static const pt_var *moved_operand(const pt_step *step) {
    const pt_op_def *def = step->op->def;
    const pt_var *moved = NULL;
    size_t operands = 0;
    PT_EACH(input, step->inputs) {
        moved = pt_amp_use_follows(input) ? *input->place : moved;
        operands += pt_amp_use_follows(input);
    }
    bool only_moves = def && def->values == PT_VALUES_MOVES && def->kernels[PT_KEY_DENSE].dtypes == PT_ANY_DTYPE;
    return only_moves && operands == 1 ? moved : NULL;
}

/* Rounding a tensor and then its reshaped copy is one rounding, and adds its error once. */
static void share_roundings(const search *s) {
    for (uint32_t id = 0; id < s->graph->var_count; id++)
        s->roundings[id] = id;
    PT_EACH(step, s->graph->flow.steps) {
        const pt_var *moved = s->graph->settings->scheme ? NULL : moved_operand(step); /* grids differ */
        PT_EACH(output, step->outputs) {
            uint32_t id = (*output->place)->id;
            if (!moved || !pt_amp_use_follows(output) || s->graph->flow.vars[id].writes > 1)
                continue;
            uint32_t shared = s->roundings[id] = s->roundings[moved->id];
            s->sensitivities[shared] = fmax(s->sensitivities[shared], s->sensitivities[id]);
        }
    }
}

static double predicted_error(const search *s, const pt_assignment *assignment) {
    const pt_amp_graph *graph = s->graph;
    pt_arena *scratch = pt_arena_new(graph->arena);
    bool *is_rounded = PT_ARRAY(scratch, bool, graph->var_count);
    double sum = 0;
    for (size_t index = 0; index < graph->flow.steps.count; index++)
        PT_EACH(use, graph->flow.steps.at[index].uses)
            if ((assignment->ops[index] == graph->settings->format && pt_amp_use_follows(use)) ||
                pt_var_is_low(assignment, (*use->place)->id))
                is_rounded[s->roundings[(*use->place)->id]] = true;
    for (size_t id = 0; id < graph->var_count; id++)
        if (is_rounded[id])
            sum += s->sensitivities[pt_rung_of(graph->settings, assignment->vars[id]) * graph->var_count + id];
    pt_arena_free(scratch);
    return sqrt(sum);
}

/* Turns what prices decided into constraints, which are what a report explains and a saved plan repeats. */
static const pt_constraints *constraints_for(const search *s, pt_arena *arena, const pt_assignment *priced) {
    const pt_amp_graph *graph = s->graph;
    pt_constraints *constraints = pt_constraints_copy(arena, s->unpriced->constraints);
    if (graph->settings->scheme) {
        pt_exclude_smaller_formats(constraints, priced);
        return constraints;
    }
    for (size_t index = 0; index < graph->flow.steps.count; index++) {
        if (pt_op_is_low(priced, index))
            continue;
        if (pt_op_is_low(s->unpriced, index))
            pt_pin_op(constraints, index, PT_REASON_TOLERANCE);
        PT_EACH(input, graph->flow.steps.at[index].inputs) {
            uint32_t id = (*input->place)->id;
            if (!graph->vars[id].is_constant || !pt_amp_use_follows(input))
                continue;
            if (pt_var_is_low(s->unpriced, id) && !pt_var_is_low(priced, id))
                pt_pin_op(constraints, index, PT_REASON_TOLERANCE);
            if (pt_var_is_low(priced, id) && !graph->settings->target->only_stores)
                pt_exclude(&constraints->vars[id], PT_FORMAT_FP32, PT_REASON_CHEAPER);
        }
    }
    return constraints;
}

static pt_assignment *place_at_rate(const search *s, pt_arena *arena, double rate) {
    size_t count = s->graph->settings->ladder.count * s->graph->var_count;
    int64_t *costs = PT_ARRAY(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        costs[i] = (int64_t)fmin(s->sensitivities[i] * rate, (double)PT_CUT_HIGHEST_COST);
    const pt_assignment *priced = pt_place(arena, s->unpriced->constraints, &(pt_prices){s->roundings, costs});
    return pt_place(arena, constraints_for(s, arena, priced), NULL);
}

/* At the lowest rate whose predicted error is within the budget. */
static pt_assignment *place_within(const search *s, double budget) {
    double too_low = -60, enough = 120; /* as powers of two */
    pt_arena *scratch = pt_arena_new(s->graph->arena);
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (too_low + enough) / 2;
        *(predicted_error(s, place_at_rate(s, scratch, exp2(middle))) <= budget ? &enough : &too_low) = middle;
        pt_arena_clear(scratch);
    }
    pt_arena_free(scratch);
    return place_at_rate(s, s->graph->arena, exp2(enough));
}

/* Tries with more ops in fp32: those that `steps` marks, or all if it is NULL. */
static bool try_pinned(search *s, const pt_constraints *from, const bool *steps, candidate *tried) {
    pt_constraints *constraints = pt_constraints_copy(s->graph->arena, from);
    for (size_t index = 0; index < s->graph->flow.steps.count; index++)
        if (!steps || steps[index])
            pt_pin_op(constraints, index, PT_REASON_TOLERANCE);
    return try_out(s, pt_place(s->graph->arena, constraints, NULL), tried);
}

/* The real error is taken to be in proportion to the predicted one. Each miss aims lower, since an error that jumps,
 * as that of an index does, tells nothing of how far there is to go. */
static double next_budget(double predicted, double excess, int misses) {
    return predicted * (isfinite(excess) ? aim / excess : 0.25) * (misses > MOST_LESSONS ? 0.5 : 1);
}

/* The largest weight that only the prices keep in fp32, if that is worth a trial. */
static const pt_var *costliest_weight(const search *s, const pt_assignment *assignment) {
    const pt_var *largest = NULL;
    uint64_t total = 0, most = 0;
    for (size_t id = 0; id < s->graph->var_count; id++) {
        const pt_var *var = s->graph->program->vars.at[id];
        uint64_t bytes = s->graph->vars[id].is_constant ? pt_weight_bytes(var->weight) : 0;
        total += bytes;
        if (bytes > most && pt_var_is_low(s->unpriced, id) && !pt_var_is_low(assignment, id)) {
            most = bytes;
            largest = var;
        }
    }
    return most * WORTHWHILE_PARTS >= total ? largest : NULL;
}

/* A sensitivity is an average over all ways that rounding might fall, but a weight is rounded in one way. Where a table
 * of embeddings is at stake, a run tells better. */
static bool try_largest_weight_low(search *s, candidate *best) {
    const pt_var *weight = costliest_weight(s, best->assignment);
    if (!weight || s->graph->settings->scheme) /* levels were weighed as they fall */
        return true;
    pt_constraints *constraints = pt_constraints_copy(s->graph->arena, best->assignment->constraints);
    pt_exclude(&constraints->vars[weight->id], PT_FORMAT_FP32, PT_REASON_CHEAPER);
    candidate tried;
    if (!try_out(s, pt_place(s->graph->arena, constraints, NULL), &tried))
        return false;
    *best = tried.trial.excess <= 1 ? tried : *best;
    return true;
}

/* Returns the error that is now predicted for the assignment that missed. */
static double learn_from_miss(const search *s, const pt_assignment *missed) {
    if (!s->verdict->unranked)
        pt_estimate_sensitivities_to(s->evidence, &s->trials.miss, s->sensitivities);
    share_roundings(s);
    return predicted_error(s, missed);
}

/* Whether it saves a hundredth of the weights' bytes or has a fiftieth more of the products low. */
static bool is_worth_a_trial(const pt_amp_graph *graph, const pt_assignment *next, const pt_assignment *best) {
    double bytes = 0, saved = 0, products = 0, lowered = 0;
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        if (!graph->vars[id].is_constant)
            continue;
        const double now = (double)pt_stored_bytes(graph, var, best->vars[id]);
        bytes += now;
        saved += now - (double)pt_stored_bytes(graph, var, next->vars[id]);
    }
    for (size_t index = 0; index < graph->flow.steps.count; index++) {
        const bool is_product = pt_op_is_product(graph->flow.steps.at[index].op);
        products += is_product;
        lowered += is_product ? pt_op_is_low(next, index) - pt_op_is_low(best, index) : 0;
    }
    return saved * 100 >= bytes || lowered * 50 >= products;
}

/* `*best` comes as the first trial, which missed. */
static bool refine(search *s, candidate *best) {
    candidate last = *best;
    share_roundings(s);
    double predicted = predicted_error(s, last.assignment), missed = predicted, met = -1;
    for (int misses = 1; s->trials.count < MOST_TRIALS && met < missed * close_enough;) {
        pt_assignment *next =
            place_within(s, met >= 0 ? (met + missed) / 2 : next_budget(predicted, last.trial.excess, misses));
        predicted = predicted_error(s, next);
        if (predicted >= missed || predicted <= met)
            break;
        if (met >= 0 && !is_worth_a_trial(s->graph, next, best->assignment)) {
            met = predicted;
            continue;
        }
        if (!try_out(s, next, &last))
            return false;
        misses += last.trial.excess > 1;
        *(last.trial.excess > 1 ? &missed : &met) = predicted;
        if (last.trial.excess <= 1)
            *best = last;
        else if (met < 0 && misses <= MOST_LESSONS)
            missed = predicted = learn_from_miss(s, next);
        if (met >= 0 && best->trial.excess >= aim)
            break;
    }
    return met >= 0 ? try_largest_weight_low(s, best) : try_pinned(s, s->unpriced->constraints, NULL, best);
}

/* Once a choice has been seen to flip, nothing that leads to one is trusted to 16 bits. */
static bool protect_choices(search *s, candidate *best) {
    if (!s->trials.has_flipped || !pt_rounds_before_choice(s->evidence, best->assignment))
        return true;
    return try_pinned(s, best->assignment->constraints, s->evidence->leads_to_choice, best) &&
           (best->trial.excess <= 1 || try_pinned(s, s->unpriced->constraints, NULL, best));
}

static bool find_best(search *s, candidate *best) {
    /* Under the user's limit rounding is free so far, but large weights go low even where their readers cannot. */
    bool is_demanded = s->graph->settings->has_own_limits;
    if (!try_out(s, is_demanded ? place_at_rate(s, s->graph->arena, 0) : s->unpriced, best))
        return false;
    if (best->trial.excess <= 1)
        return true;
    candidate first = *best;
    if (!pt_estimate_sensitivities(s->evidence, &s->trials.miss, s->sensitivities, &s->verdict->unranked) ||
        !refine(s, best) || !protect_choices(s, best))
        return false;
    if (best->trial.excess > 1 && !is_demanded && !(best->trial.excess < first.trial.excess / 2))
        *best = first; /* the cause is what the user forced, and pins gain nothing */
    return true;
}

static bool fail_with(const pt_verdict *verdict) {
    pt_error *error = verdict->evidence->run->error;
    pt_text text = {.arena = verdict->evidence->graph->arena};
    pt_text_add_result(&text, verdict->evidence, &verdict->trial, verdict->trial.worst_result);
    pt_error_set(error, PT_FAILED, "the tolerance cannot be met; with all that is free in fp32, %s", text.at);
    pt_error_hint(error, "ask for less with %s, or allow a larger error",
                  verdict->evidence->graph->settings->scheme ? "--int4, --int8 and --int16"
                                                             : "--low, --store-low and --io");
    return false;
}

const pt_assignment *pt_search_on(const pt_constraints *constraints, const pt_evidence *evidence, pt_verdict *verdict) {
    const pt_amp_graph *graph = evidence->graph;
    *verdict = (pt_verdict){.evidence = evidence, .unchecked = evidence->unchecked};
    if (evidence->unchecked && graph->settings->has_own_limits) {
        pt_error_set(evidence->run->error, PT_FAILED, "the tolerance cannot be checked: %s", evidence->unchecked);
        return NULL;
    }
    if (evidence->unchecked)
        return pt_place(graph->arena, constraints, NULL);
    search s = {.graph = graph,
                .evidence = evidence,
                .verdict = verdict,
                .trials = {.evidence = evidence},
                .unpriced = pt_place(graph->arena, with_ranges(constraints, evidence), NULL),
                .roundings = PT_ARRAY(graph->arena, uint32_t, graph->var_count),
                .sensitivities = PT_ARRAY(graph->arena, double, graph->settings->ladder.count * graph->var_count)};
    candidate best;
    if (!find_best(&s, &best)) {
        if (!evidence->is_made_up || graph->settings->has_own_limits)
            return NULL;
        verdict->unchecked = pt_format(graph->arena, "%s", evidence->run->error->message);
        return s.unpriced;
    }
    verdict->trial = best.trial;
    verdict->trial_count = s.trials.count;
    return best.trial.excess <= 1 || !graph->settings->has_own_limits || fail_with(verdict) ? best.assignment : NULL;
}
