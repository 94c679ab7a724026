#include "passes/amp/search/judge.h"

#include <math.h>

void pt_note_result(size_t result, pt_distance distance, double excess, bool is_broken, pt_trial *trial) {
    excess = is_broken ? INFINITY : excess;
    trial->distances[result] = pt_distance_worse(trial->distances[result], distance);
    trial->is_broken |= is_broken;
    if (excess > trial->excess) {
        trial->excess = excess;
        trial->worst_result = result;
    }
}

size_t pt_judged_place(const pt_evidence *e, const pt_reference *reference, size_t output) {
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

static pt_limits limits_on_distance(const pt_evidence *e, size_t output) {
    pt_limits limits = e->graph->settings->limits;
    if (pt_held_by(e, output) != PT_HELD_BY_DISTANCE && pt_limit_on(limits, &pt_metric_l2))
        return (pt_limits){limits.at + 1, limits.count - 1, 0};
    return limits;
}

void pt_judge_run(const pt_watch *watch, pt_named_tensors got, const pt_tensor *expected, pt_trial *trial) {
    const pt_evidence *e = watch->evidence;
    const pt_reference *reference = watch->reference;
    pt_limits limits = e->graph->settings->limits;
    for (size_t output = 0; output < e->output_count; output++) {
        size_t place = pt_judged_place(e, reference, output);
        pt_difference own = {0}, judged = {0};
        pt_difference_add(&judged, &got.at[place].value, &expected[place]);
        if (place != output)
            pt_difference_add(&own, &got.at[output].value, &expected[output]);
        judged.broken += own.broken;
        pt_output_pair pair = {&got.at[place].value, &expected[place], pt_distance_of(&judged)};
        pt_note_result(output, pair.distance, pt_excess(limits_on_distance(e, output), &pair), judged.broken > 0,
                       trial);
    }
    pt_difference gradients = {0};
    for (size_t i = e->output_count; i < e->fetched.count; i++)
        pt_difference_add(&gradients, &got.at[i].value, &expected[i]);
    if (pt_has_gradients(e))
        pt_note_result(e->output_count, pt_distance_of(&gradients), excess_of_gradients(e, &gradients),
                       gradients.broken > 0, trial);
    if (e->has_checkpoints)
        pt_note_result(pt_result_count(e) - 1, watch->distance,
                       pt_excess(limits, &(pt_output_pair){.distance = watch->distance}), watch->is_broken, trial);
}
