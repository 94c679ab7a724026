/* Meeting a tolerance. Each rounding gets a price in the minimum cut: its harm times one exchange rate. The cut is then
 * the cheapest plan for the error that it leaves, so one number is all there is to search for. Cuts predict the error;
 * only a few runs are needed, to calibrate and to confirm. */
#include "ir/weight.h"
#include "passes/amp/measure/measurement.h"
#include "passes/amp/min_cut.h"

enum { MOST_TRIALS = 9, MOST_LESSONS = 3, BISECTIONS = 16, WORTHWHILE_PARTS = 10 };
/* Trials aim at this share of the tolerance. Refining ends there, or once a plan that met it is this near to a miss. */
static const double aim = 0.92, close_enough = 0.9;

typedef struct decisions {
    pt_amp_op *ops;
    pt_amp_var *vars;
} decisions;

typedef struct search {
    pt_measurement *m;
    pt_amp_plan *plan;
    decisions unpriced;  /* the plan as it came, placed */
    uint32_t *roundings; /* by variable */
    double *harms;       /* by rounding */
    int64_t *prices;
    bool *is_rounded;
} search;

static decisions save(const pt_amp_plan *plan) {
    return (decisions){pt_duplicate(plan->arena, plan->ops, plan->flow.steps.count, sizeof *plan->ops),
                       pt_duplicate(plan->arena, plan->vars, plan->var_count, sizeof *plan->vars)};
}

static void restore(pt_amp_plan *plan, decisions saved) {
    memcpy(plan->ops, saved.ops, plan->flow.steps.count * sizeof *plan->ops);
    memcpy(plan->vars, saved.vars, plan->var_count * sizeof *plan->vars);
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

/* Rounding a tensor and then its reshaped copy is one rounding, and does its harm once. */
static void share_roundings(const search *s) {
    for (uint32_t id = 0; id < s->plan->var_count; id++)
        s->roundings[id] = id;
    PT_EACH(step, s->plan->flow.steps) {
        const pt_var *moved = moved_operand(step);
        PT_EACH(output, step->outputs) {
            uint32_t id = (*output->place)->id;
            if (!moved || !pt_amp_use_follows(output) || s->plan->flow.vars[id].write_count > 1)
                continue;
            uint32_t shared = s->roundings[id] = s->roundings[moved->id];
            s->harms[shared] = fmax(s->harms[shared], s->harms[id]);
        }
    }
}

static double predicted_error(const search *s) {
    const pt_amp_plan *plan = s->plan;
    double sum = 0;
    memset(s->is_rounded, 0, plan->var_count * sizeof *s->is_rounded);
    for (size_t index = 0; index < plan->flow.steps.count; index++)
        PT_EACH(use, plan->flow.steps.at[index].uses)
            if ((plan->ops[index].is_low && pt_amp_use_follows(use)) || plan->vars[(*use->place)->id].is_low)
                s->is_rounded[s->roundings[(*use->place)->id]] = true;
    for (size_t id = 0; id < plan->var_count; id++)
        sum += s->is_rounded[id] ? s->harms[id] : 0;
    return sqrt(sum);
}

/* Turns what prices decided into pins, which are what a report explains and a saved plan repeats. */
static void adopt_placement(const search *s) {
    pt_amp_plan *plan = s->plan;
    for (size_t index = 0; index < plan->flow.steps.count; index++) {
        if (plan->ops[index].is_low)
            continue;
        if (s->unpriced.ops[index].is_low)
            pt_amp_pin(plan, index, PT_REASON_TOLERANCE);
        PT_EACH(input, plan->flow.steps.at[index].inputs) {
            uint32_t id = (*input->place)->id;
            if (!plan->vars[id].is_constant || !pt_amp_use_follows(input))
                continue;
            if (s->unpriced.vars[id].is_low && !plan->vars[id].is_low)
                pt_amp_pin(plan, index, PT_REASON_TOLERANCE);
            plan->vars[id].is_forced |= plan->vars[id].is_low && plan->settings.target != PT_TARGET_PADDLE_CPU;
        }
    }
}

static void place_at_rate(const search *s, double rate) {
    pt_amp_plan *plan = s->plan;
    for (size_t id = 0; id < plan->var_count; id++)
        s->prices[id] = (int64_t)fmin(s->harms[id] * rate, (double)PT_CUT_HIGHEST_COST);
    restore(plan, s->unpriced);
    plan->prices = &(pt_amp_prices){s->roundings, s->prices};
    pt_amp_place(plan);
    plan->prices = NULL;
    adopt_placement(s);
    pt_amp_place(plan);
}

/* At the lowest rate whose predicted error is within the budget. */
static void place_within(const search *s, double budget) {
    double too_low = -60, enough = 120; /* as powers of two */
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (too_low + enough) / 2;
        place_at_rate(s, exp2(middle));
        *(predicted_error(s) <= budget ? &enough : &too_low) = middle;
    }
    place_at_rate(s, exp2(enough));
}

static bool try_everything_in_fp32(const search *s) {
    restore(s->plan, s->unpriced);
    for (size_t index = 0; index < s->plan->flow.steps.count; index++)
        pt_amp_pin(s->plan, index, PT_REASON_TOLERANCE);
    pt_amp_place(s->plan);
    return pt_try_plan(s->m, &s->m->verdict);
}

/* The real error is taken to be in proportion to the predicted one. Each miss aims lower, since an error that jumps,
 * as that of an index does, tells nothing of how far there is to go. */
static double next_budget(double predicted, double excess, int misses) {
    return predicted * (isfinite(excess) ? aim / excess : 0.25) * (misses > MOST_LESSONS ? 0.5 : 1);
}

/* The largest weight that only the prices keep in fp32, if that is worth a trial. */
static const pt_var *costliest_weight(const search *s) {
    const pt_var *largest = NULL;
    uint64_t total = 0, most = 0;
    PT_EACH(var, s->plan->program->vars) {
        uint32_t id = (*var)->id;
        uint64_t bytes = s->plan->vars[id].is_constant ? pt_weight_bytes((*var)->weight) : 0;
        total += bytes;
        if (bytes > most && s->unpriced.vars[id].is_low && !s->plan->vars[id].is_low) {
            most = bytes;
            largest = *var;
        }
    }
    return most * WORTHWHILE_PARTS >= total ? largest : NULL;
}

/* A harm is an average over all ways that rounding might fall, but a weight is rounded in one way. Where a table of
 * embeddings is at stake, a run tells better. */
static bool try_largest_weight_low(const search *s) {
    const pt_var *weight = costliest_weight(s);
    decisions before = save(s->plan);
    pt_trial trial;
    if (!weight)
        return true;
    s->plan->vars[weight->id].is_forced = true;
    pt_amp_place(s->plan);
    if (!pt_try_plan(s->m, &trial))
        return false;
    if (trial.excess <= 1)
        s->m->verdict = trial;
    else
        restore(s->plan, before);
    return true;
}

/* Returns the error that is now predicted for the plan that missed. */
static double learn_from_miss(const search *s) {
    pt_estimate_harms_of_miss(s->m, s->harms);
    share_roundings(s);
    return predicted_error(s);
}

static bool run_trials(const search *s) {
    pt_measurement *m = s->m;
    pt_trial trial = m->verdict;
    decisions best = {0};
    double predicted = learn_from_miss(s), missed = predicted, met = -1;
    for (int misses = 1; m->trial_count < MOST_TRIALS;) {
        double budget = next_budget(predicted, trial.excess, misses);
        place_within(s, best.ops ? (met + missed) / 2 : budget);
        predicted = predicted_error(s);
        if (predicted >= missed || predicted <= met)
            break;
        if (!pt_try_plan(m, &trial))
            return false;
        misses += trial.excess > 1;
        *(trial.excess > 1 ? &missed : &met) = predicted;
        if (trial.excess <= 1) {
            best = save(s->plan);
            m->verdict = trial;
        } else if (!best.ops && misses <= MOST_LESSONS) {
            missed = predicted = learn_from_miss(s);
        }
        if (best.ops && (m->verdict.excess >= aim || met >= missed * close_enough))
            break;
    }
    if (!best.ops)
        return try_everything_in_fp32(s);
    restore(s->plan, best);
    return try_largest_weight_low(s);
}

static bool protect_choices(const search *s) {
    pt_measurement *m = s->m;
    if (!m->has_flipped || !pt_rounds_before_choice(m))
        return true;
    for (size_t index = 0; index < s->plan->flow.steps.count; index++)
        if (m->leads_to_choice[index])
            pt_amp_pin(s->plan, index, PT_REASON_TOLERANCE);
    pt_amp_place(s->plan);
    return pt_try_plan(m, &m->verdict) && (m->verdict.excess <= 1 || try_everything_in_fp32(s));
}

bool pt_meet_tolerance(pt_measurement *m) {
    pt_amp_plan *plan = m->plan;
    pt_amp_place(plan);
    search s = {.m = m,
                .plan = plan,
                .unpriced = save(plan),
                .roundings = PT_ARRAY(m->arena, uint32_t, plan->var_count),
                .harms = PT_ARRAY(m->arena, double, plan->var_count),
                .prices = PT_ARRAY(m->arena, int64_t, plan->var_count),
                .is_rounded = PT_ARRAY(m->arena, bool, plan->var_count)};
    if (m->has_tolerance) /* rounding is free so far, but large weights go low even where their readers cannot */
        place_at_rate(&s, 0);
    if (!pt_try_plan(m, &m->verdict))
        return false;
    if (m->verdict.excess <= 1)
        return true;
    if (!pt_estimate_harms(m, s.harms))
        return false;
    pt_trial first = m->verdict;
    if (!run_trials(&s) || !protect_choices(&s))
        return false;
    if (m->verdict.excess > 1 && !m->has_tolerance) { /* the cause is what the user forced, and pins gain nothing */
        restore(plan, s.unpriced);
        m->verdict = first;
    }
    return true;
}
