/* Where floats decide an index or a branch, a near tie makes the error jump, and a trial may pass by luck: other
 * kernels would round a little differently and miss. So such a trial also has to pass on perturbed inputs, which draw
 * the roundings again. */
#include "passes/amp/search/trial.h"

#include "passes/amp/apply.h"
#include "passes/amp/search/judge.h"

/* Many samples draw the roundings often enough by themselves. */
enum { PERTURBATIONS = 4, MANY_SAMPLES = 8 };
/* Well below a step of either 16-bit type, and so below any limit that a 16-bit op can meet. */
static const double perturbation = 0x1p-16;

bool pt_rounds_before_choice(const pt_evidence *evidence, const pt_assignment *assignment) {
    const pt_amp_graph *graph = evidence->graph;
    for (size_t index = 0; graph->settings->limits.count && !evidence->is_made_up && index < graph->flow.steps.count;
         index++)
        if (evidence->leads_to_choice[index] && pt_op_is_low(assignment, index))
            return true;
    return false;
}

/* Whether a task's metric accepts that some choices change. */
static bool counts_changed_choices(const pt_evidence *e) {
    for (size_t output = 0; output < e->scoring.count; output++)
        if (e->scoring.outputs[output].has_loose_rows)
            return true;
    return e->graph->settings->metric > 0;
}

/* A metric's labels are choices too, though they are made outside the program. */
static bool may_pass_by_luck(const pt_evidence *e, const pt_assignment *assignment) {
    bool rounds = false;
    for (size_t index = 0; index < e->graph->flow.steps.count; index++)
        rounds |= pt_op_is_low(assignment, index);
    return (rounds && e->graph->settings->metric > 0 && e->graph->settings->limits.count) ||
           pt_rounds_before_choice(e, assignment);
}

static bool perturb(pt_arena *arena, uint64_t seed, pt_sample *sample, pt_error *error) {
    pt_pool *pool = pt_pool_new(arena);
    pt_rng rng = {seed};
    sample->inputs.at = pt_duplicate(arena, sample->inputs.at, sample->inputs.count, sizeof(pt_named_tensor));
    PT_EACH(input, sample->inputs) {
        const pt_tensor given = input->value;
        if (!pt_dtype_is_float(given.dtype))
            continue;
        if (!pt_tensor_copy(&input->value, &given, PT_FP64, pool, error))
            return false;
        double *elements = input->value.data;
        for (int64_t i = 0, count = pt_tensor_count(&given); i < count; i++)
            if (elements[i] != floor(elements[i])) /* a whole number may be a size, a mask or an index */
                elements[i] *= 1 + perturbation * (2 * pt_rng_uniform(&rng) - 1);
    }
    return true;
}

/* A trial while it runs. A round is one run of each sample; all rounds but the first are perturbed. */
typedef struct attempt {
    pt_trials *trials;
    pt_trial *trial;
    pt_arena *arena, *scratch;
    pt_program *result, *original;
    const char *stage;
    size_t runs;
    bool watches_choices, is_over;
    pt_tally *tallies; /* of this round */
    double worst_share, loss_scale;
} attempt;

/* A seat's state. */
typedef struct runner {
    const pt_evidence *evidence;
    pt_session *result, *original; /* the second starts when a reference has to be computed again */
    pt_watch watch;
    pt_named_tensors got;
    const pt_tensor *expected;
} runner;

static bool note_miss(pt_trials *trials, const pt_reference *reference, pt_named_tensors got, size_t output) {
    const pt_evidence *e = trials->evidence;
    pt_tensor_release(&trials->miss.got);
    if (output >= e->output_count || (output < e->scoring.count && e->scoring.outputs[output].has_loose_rows))
        return true;
    const pt_tensor *value = &got.at[pt_judged_place(e, reference, output)].value;
    trials->miss = (pt_miss){.reference = reference, .output = pt_judged_var(e, reference, output)};
    return pt_tensor_copy(&trials->miss.got, value, value->dtype, e->pool, e->run->error);
}

/* A miss of a metric is that of all samples together. The one that disagrees most stands for them. */
static bool count_answers(attempt *a, const pt_reference *reference, pt_named_tensors got, const pt_tensor *expected) {
    const pt_evidence *e = a->trials->evidence;
    const pt_named_tensor *wanted = pt_named_results(e, a->scratch, expected);
    for (size_t output = 0; output < e->scoring.count; output++) {
        if (!e->scoring.outputs[output].metric)
            continue;
        pt_tally tally = pt_score(a->scratch, &e->scoring, output, got.at, wanted);
        pt_tally_add(&a->tallies[output], tally);
        if (pt_held_by(e, output) != PT_HELD_BY_METRIC || pt_disagreement(tally) <= a->worst_share)
            continue;
        a->worst_share = pt_disagreement(tally);
        if (pt_shapes_agree(&got.at[output].value.shape, &expected[output].shape) &&
            !note_miss(a->trials, reference, got, output))
            return false;
    }
    return true;
}

/* Before the round is over, only a limit of 0 can be known to be missed. */
static void judge_answers(attempt *a, bool is_over) {
    const pt_evidence *e = a->trials->evidence;
    const pt_limit *limit = pt_limit_on(e->graph->settings->limits, &pt_metric_l2);
    for (size_t output = 0; limit && (is_over || limit->most == 0) && output < e->scoring.count; output++) {
        const pt_tally tally = a->tallies[output];
        if (pt_held_by(e, output) != PT_HELD_BY_METRIC || !tally.amount)
            continue;
        pt_note_result(output, PT_NO_DISTANCE, pt_disagreement(tally) / limit->most, false, a->trial);
        a->trials->has_flipped |= a->watches_choices && limit->most * tally.count < 1;
    }
}

static const pt_tensor *expected_of(const attempt *a, const pt_seat *seat, const pt_reference *reference,
                                    const pt_sample *sample) {
    runner *r = seat->state;
    pt_named_tensors results;
    if (reference->expected)
        return reference->expected;
    if (!r->original && !(r->original = pt_start_session(r->evidence, seat->arena, a->original)))
        return NULL;
    if (!pt_run_sample(&(pt_watch){r->evidence, .reference = reference}, r->original, sample, &results))
        return NULL;
    pt_tensor *expected = PT_ARRAY(seat->scratch, pt_tensor, results.count);
    for (size_t i = 0; i < results.count; i++)
        expected[i] = results.at[i].value;
    return expected;
}

static bool start_runner(const attempt *a, pt_seat *seat) {
    runner *r = seat->state = PT_NEW(seat->arena, runner);
    r->evidence = pt_evidence_at(a->trials->evidence, seat);
    r->result = pt_start_session(r->evidence, seat->arena, a->result);
    if (r->result)
        pt_session_model(r->result, r->evidence->graph->settings->target);
    return r->result != NULL;
}

static bool run_once(const void *context, pt_seat *seat) {
    const attempt *a = context;
    if (!seat->state && !start_runner(a, seat))
        return false;
    runner *r = seat->state;
    const pt_evidence *e = r->evidence;
    const size_t count = e->references.count, round = seat->number / count,
                 place = (a->trials->hardest + seat->number) % count;
    const pt_reference *reference = &e->references.at[place];
    pt_sample sample;
    r->watch =
        (pt_watch){e, reference, .replays = true, .digests_choices = a->watches_choices, .loss_scale = a->loss_scale};
    seat->stays_alone = e->is_made_up; /* where starting a session changes the program */
    if (reference->is_for_ranges)
        return true;
    if (!pt_load_sample(e, reference, seat->scratch, &sample) ||
        !(r->expected = expected_of(a, seat, reference, &sample)) ||
        (round && !perturb(seat->scratch, round * count + place, &sample, seat->error)) ||
        !pt_run_sample(&r->watch, r->result, &sample, &r->got))
        return false;
    seat->stays_alone |= pt_session_has_changed_state(r->result);
    return true;
}

static bool judge_run(attempt *a, const runner *r) {
    pt_trials *trials = a->trials;
    const pt_reference *reference = r->watch.reference;
    pt_judge_run(&r->watch, r->got, r->expected, a->trial);
    if (!count_answers(a, reference, r->got, r->expected))
        return false;
    if (a->trial->excess <= 1)
        return true;
    const size_t worst = a->trial->worst_result;
    trials->has_flipped |= a->watches_choices && r->watch.choices != reference->choices;
    return note_miss(trials, reference, r->got, isinf(a->trial->distances[worst].relative_l2) ? SIZE_MAX : worst);
}

static bool take_run(void *context, const pt_seat *seat) {
    attempt *a = context;
    const pt_evidence *e = a->trials->evidence;
    const runner *r = seat->state;
    const size_t count = e->references.count, number = seat->number;
    if (number % count == 0)
        a->tallies = number ? PT_ARRAY(a->arena, pt_tally, e->scoring.count) : a->trial->tallies;
    if (!r->watch.reference->is_for_ranges && !judge_run(a, r))
        return false;
    judge_answers(a, (number + 1) % count == 0);
    pt_arena_clear(a->scratch);
    a->is_over = a->trial->excess > 1 && !a->trials->only_reports;
    if (a->is_over)
        a->trials->hardest = (size_t)(r->watch.reference - e->references.at);
    pt_pass_progress(e->run, a->stage, a->is_over ? a->runs : number + 1, a->runs);
    return true;
}

static bool run_all(attempt *a, const pt_assignment *assignment) {
    pt_trials *trials = a->trials;
    const pt_evidence *e = trials->evidence;
    const size_t count = e->references.count;
    const bool perturbs =
        !trials->only_reports && count < MANY_SAMPLES && e->has_float_inputs && may_pass_by_luck(e, assignment);
    a->stage = trials->only_reports ? "held-out samples" : pt_format(a->arena, "trial %zu", ++trials->count);
    a->runs = count * (perturbs ? 1 + PERTURBATIONS : 1);
    a->watches_choices = !trials->only_reports && !counts_changed_choices(e) && pt_rounds_before_choice(e, assignment);
    pt_tensor_release(&trials->miss.got);
    for (size_t i = 0; i < count && !a->original; i++)
        a->original = e->references.at[i].expected ? NULL : pt_clone_to_run(e->graph, a->arena);
    const pt_sample_job job = {e->graph->program, a->runs, run_once, take_run, &a->is_over, a};
    return pt_run_in_seats(a->arena, &job, e->run->error);
}

bool pt_try(pt_trials *trials, const pt_assignment *assignment, pt_trial *trial) {
    const pt_evidence *e = trials->evidence;
    const pt_amp_graph *graph = e->graph;
    pt_error *error = e->run->error;
    *trial = (pt_trial){.distances = PT_ARRAY(graph->arena, pt_distance, pt_result_count(e)),
                        .tallies = PT_ARRAY(graph->arena, pt_tally, pt_result_count(e))};
    for (size_t result = 0; result < pt_result_count(e); result++)
        trial->distances[result] = PT_NO_DISTANCE;
    pt_arena *arena = pt_arena_new(graph->arena);
    pt_program *clone = pt_program_clone(arena, graph->program);
    pt_amp_changes changes;
    if (!pt_amp_apply(assignment, clone, &changes, error))
        return false;
    pt_drop_update(graph, clone, changes.unscaling);
    attempt a = {trials, trial, arena, pt_arena_new(arena), .result = clone, .loss_scale = changes.initial_scale};
    bool done = run_all(&a, assignment);
    pt_arena_free(arena);
    return done || pt_failed_at(error, "in %s", graph->settings->scheme ? "integers" : "16 bits");
}
