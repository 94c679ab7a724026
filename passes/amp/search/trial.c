/* Where floats decide an index or a branch, a near tie makes the error jump, and a trial may pass by luck: other
 * kernels would round a little differently and miss. So such a trial also has to pass on perturbed inputs, which draw
 * the roundings again. */
#include "passes/amp/search/trial.h"

#include "passes/amp/apply.h"
#include "passes/amp/runs.h"

enum { PERTURBATIONS = 4 };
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

static void note_result(size_t result, pt_distance distance, double excess, bool is_broken, pt_trial *trial) {
    excess = is_broken ? INFINITY : excess;
    trial->distances[result] = pt_distance_worse(trial->distances[result], distance);
    trial->is_broken |= is_broken;
    if (excess > trial->excess) {
        trial->excess = excess;
        trial->worst_result = result;
    }
}

/* Where among the fetched values that stands which is judged for an output. */
static size_t judged_place(const pt_evidence *e, const pt_reference *reference, size_t output) {
    return reference->stand_ins.count ? e->fetched.count + output : output;
}

/* One step's gradient turns wherever a rounding crosses the kink of a ReLU, by 30% and more in a ResNet, and training
 * averages that out. So by default a job's gradients only have to keep their length within a factor of 2. */
static double excess_of_gradients(const pt_evidence *e, const pt_difference *gradients) {
    const pt_amp_settings *settings = e->graph->settings;
    if (settings->has_own_limits || !settings->limits.count || !e->graph->has_optimizer)
        return pt_excess(settings->limits, &(pt_output_pair){.distance = pt_distance_of(gradients)});
    return gradients->expected_squares > 0 ? fabs(log2(gradients->got_squares / gradients->expected_squares)) / 2 : 0;
}

static void judge(const pt_watch *watch, pt_named_tensors got, pt_trial *trial) {
    const pt_evidence *e = watch->evidence;
    const pt_reference *reference = watch->reference;
    pt_limits limits = e->graph->settings->limits;
    for (size_t output = 0; output < e->output_count; output++) {
        size_t place = judged_place(e, reference, output);
        pt_difference own = {0}, judged = {0};
        pt_difference_add(&judged, &got.at[place].value, &reference->expected[place]);
        if (place != output)
            pt_difference_add(&own, &got.at[output].value, &reference->expected[output]);
        judged.broken += own.broken;
        pt_output_pair pair = {&got.at[place].value, &reference->expected[place], pt_distance_of(&judged)};
        note_result(output, pair.distance, pt_excess(limits, &pair), judged.broken > 0, trial);
    }
    pt_difference gradients = {0};
    for (size_t i = e->output_count; i < e->fetched.count; i++)
        pt_difference_add(&gradients, &got.at[i].value, &reference->expected[i]);
    if (pt_has_gradients(e))
        note_result(e->output_count, pt_distance_of(&gradients), excess_of_gradients(e, &gradients),
                    gradients.broken > 0, trial);
    if (e->has_checkpoints)
        note_result(pt_result_count(e) - 1, watch->distance,
                    pt_excess(limits, &(pt_output_pair){.distance = watch->distance}), watch->is_broken, trial);
}

static bool note_miss(pt_trials *trials, const pt_reference *reference, pt_named_tensors got, const pt_trial *trial) {
    const pt_evidence *e = trials->evidence;
    size_t worst = trial->worst_result;
    pt_tensor_release(&trials->miss.got);
    if (trial->excess <= 1 || worst >= e->output_count || isinf(trial->distances[worst].relative_l2))
        return true;
    const pt_tensor *value = &got.at[judged_place(e, reference, worst)].value;
    trials->miss = (pt_miss){.reference = reference, .output = pt_judged_var(e, reference, worst)};
    return pt_tensor_copy(&trials->miss.got, value, value->dtype, e->pool, e->run->error);
}

/* Run `number` is of a sample as it is or, after all have had their turn, perturbed. */
static bool run_once(pt_trials *trials, pt_session *session, size_t number, bool watches_choices, pt_arena *scratch,
                     pt_trial *trial) {
    const pt_evidence *e = trials->evidence;
    const pt_reference *reference = &e->references.at[number % e->references.count];
    pt_sample sample;
    pt_named_tensors got;
    pt_watch watch = {e, reference, .replays = true, .digests_choices = watches_choices};
    if (reference->is_for_ranges)
        return true;
    if (!pt_load_sample(e, reference, scratch, &sample) ||
        (number >= e->references.count && !perturb(scratch, number, &sample, e->run->error)) ||
        !pt_run_sample(&watch, session, &sample, &got))
        return false;
    judge(&watch, got, trial);
    trials->has_flipped |= watches_choices && trial->excess > 1 && watch.choices != reference->choices;
    return note_miss(trials, reference, got, trial);
}

static bool run_all(pt_trials *trials, const pt_assignment *assignment, pt_session *session, pt_arena *arena,
                    pt_trial *trial) {
    const pt_evidence *e = trials->evidence;
    const char *stage = pt_format(arena, "trial %zu", ++trials->count);
    bool watches_choices = pt_rounds_before_choice(e, assignment);
    size_t runs = e->references.count * (watches_choices && e->has_float_inputs ? 1 + PERTURBATIONS : 1);
    pt_arena *scratch = pt_arena_new(arena);
    for (size_t i = 0; i < runs && trial->excess <= 1; i++) {
        if (!run_once(trials, session, i, watches_choices, scratch, trial))
            return false;
        pt_arena_clear(scratch);
        pt_pass_progress(e->run, stage, trial->excess <= 1 ? i + 1 : runs, runs);
    }
    return true;
}

bool pt_try(pt_trials *trials, const pt_assignment *assignment, pt_trial *trial) {
    const pt_evidence *e = trials->evidence;
    const pt_amp_graph *graph = e->graph;
    pt_error *error = e->run->error;
    *trial = (pt_trial){.distances = PT_ARRAY(graph->arena, pt_distance, pt_result_count(e))};
    for (size_t result = 0; result < pt_result_count(e); result++)
        trial->distances[result] = PT_NO_DISTANCE;
    pt_arena *arena = pt_arena_new(graph->arena);
    pt_program *clone = pt_program_clone(arena, graph->program);
    pt_amp_changes changes;
    if (!pt_amp_apply(assignment, clone, &changes, error))
        return false;
    pt_drop_update(graph, clone, changes.unscaling);
    pt_session *session = pt_start_session(e, arena, clone);
    if (session)
        pt_session_model(session, graph->settings->target);
    bool done = session && run_all(trials, assignment, session, arena, trial);
    pt_arena_free(arena);
    return done || pt_failed_at(error, "in 16 bits");
}
