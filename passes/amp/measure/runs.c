/* Running the original and the rewritten program on the samples. */
#include "kernels/isa.h"
#include "ops/interface.h"
#include "passes/amp/measure/measurement.h"
#include "passes/amp/updates.h"

#include <float.h>

/* A loop may never end on inputs that nobody meant it to see. */
enum { MOST_MADE_UP_LOOP_STEPS = 1000 };
static const double largest_loss_scale = 0x1p24;

static bool is_parameter_gradient(const pt_amp_plan *plan, const pt_var *var) {
    return pt_is_whole_gradient(plan, var) && pt_var_is(plan->vars[var->id].primal, PT_PERSISTABLE);
}

/* Without fetch ops, the outputs are the loss or, failing that, the results that the plan keeps for the caller. */
void pt_choose_results(pt_measurement *m) {
    const pt_amp_plan *plan = m->plan;
    pt_var_list gradients = {0};
    m->fetched = pt_program_outputs(m->arena, plan->program);
    bool has_fetches = m->fetched.count > 0, *seen = PT_ARRAY(m->arena, bool, plan->var_count);
    PT_EACH(value, plan->flow.values) {
        const pt_op *writer = value->writer == PT_NO_STEP ? NULL : plan->flow.steps.at[value->writer].op;
        pt_var *var = value->var;
        if (!writer || plan->ops[value->writer].is_update || var->block->index != 0 || seen[var->id])
            continue;
        bool is_output = !has_fetches && plan->vars[var->id].is_fixed && var->kind == PT_VAR_TENSOR &&
                         !pt_var_is(var, PT_PERSISTABLE) &&
                         (plan->has_backward ? pt_op_role(writer) == PT_ROLE_LOSS : !value->read_count);
        seen[var->id] = is_output || is_parameter_gradient(plan, var);
        if (seen[var->id])
            PT_PUSH(m->arena, is_output ? &m->fetched : &gradients, var);
    }
    m->output_count = m->fetched.count;
    PT_EACH(gradient, gradients)
        PT_PUSH(m->arena, &m->fetched, *gradient);
}

static void drop_update(const pt_amp_plan *plan, pt_program *program) {
    if (!plan->has_backward)
        return;
    pt_arena *arena = pt_arena_new(plan->arena);
    pt_flow flow = pt_flow_of(arena, program);
    const bool *is_update = pt_amp_find_updates(arena, &flow, PT_WITH_SCHEDULE);
    pt_block *block = program->blocks.at[0];
    block->ops.count = 0;
    for (size_t index = 0; index < flow.steps.count; index = flow.steps.at[index].end)
        if (!is_update[index])
            pt_block_append(block, flow.steps.at[index].op);
    pt_arena_free(arena);
}

pt_program *pt_clone_to_run(const pt_measurement *m, pt_arena *arena) {
    pt_program *clone = pt_program_clone(arena, m->plan->program);
    drop_update(m->plan, clone);
    return clone;
}

static pt_run_request request_for(const pt_measurement *m, const pt_sample *sample) {
    const char **names = PT_ARRAY(m->arena, const char *, m->fetched.count);
    for (size_t i = 0; i < m->fetched.count; i++)
        names[i] = m->fetched.at[i]->name;
    return (pt_run_request){.inputs = sample->inputs.at,
                            .input_count = sample->inputs.count,
                            .fetch = names,
                            .fetch_count = m->fetched.count,
                            .max_loop_steps = m->is_made_up ? MOST_MADE_UP_LOOP_STEPS : 0};
}

const pt_run_request *pt_amp_first_sample(const pt_measurement *measurement) {
    if (measurement->unchecked)
        return NULL;
    pt_run_request request = request_for(measurement, &measurement->samples.at[0]);
    return pt_duplicate(measurement->arena, &request, 1, sizeof request);
}

bool pt_run_sample(const pt_measurement *m, pt_session *session, const pt_sample *sample, pt_observer *observe,
                   void *context, pt_named_tensors *results) {
    pt_run_request request = request_for(m, sample);
    request.observe = observe;
    request.observer_context = context;
    return pt_session_run(session, &request, results, m->run->error) ||
           (sample->name && pt_failed_at(m->run->error, "%s", sample->name));
}

PT_VECTORIZED(raise_peak, (float *peak, const float *values, int64_t count), (peak, values, count)) {
    float largest = *peak;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(values[i]) <= FLT_MAX ? fabsf(values[i]) : 0;
        largest = size > largest ? size : largest;
    }
    *peak = largest;
}

static void note_peak(pt_measurement *m, const pt_var *var, const pt_tensor *value) {
    if (value->kind != PT_VALUE_TENSOR || value->dtype != PT_FP32 || !value->data || var->id >= m->plan->var_count)
        return;
    m->peaks[var->id] = fmaxf(m->peaks[var->id], 0);
    raise_peak[pt_best_isa()](&m->peaks[var->id], value->data, pt_tensor_count(value));
}

static bool note_peaks(void *context, const pt_call *call, pt_error *error) {
    PT_EACH(output, call->outputs)
        note_peak(context, output->var, output->value);
    return pt_note_choices(context, call, error);
}

static bool note_input_peaks(pt_measurement *m, const pt_sample *sample) {
    PT_EACH(input, sample->inputs) {
        const pt_var *var = pt_block_find(m->plan->program->blocks.at[0], input->name);
        pt_tensor value;
        if (!var || var->dtype != PT_FP32 || !pt_dtype_is_float(input->value.dtype))
            continue;
        if (!pt_tensor_copy(&value, &input->value, PT_FP32, m->pool, m->run->error))
            return false;
        note_peak(m, var, &value);
        pt_tensor_release(&value);
    }
    return true;
}

static bool record(pt_measurement *m, pt_session *session, pt_sample *sample) {
    pt_named_tensors results;
    m->choices = 0;
    if (!note_input_peaks(m, sample) || !pt_run_sample(m, session, sample, note_peaks, m, &results))
        return false;
    sample->choices = m->choices;
    sample->expected = PT_ARRAY(m->arena, pt_tensor, results.count);
    for (size_t i = 0; i < results.count; i++) {
        const pt_tensor *result = &results.at[i].value;
        if (!pt_tensor_copy(&sample->expected[i], result, result->dtype, m->pool, m->run->error))
            return false;
    }
    return true;
}

bool pt_run_original(pt_measurement *m) {
    if (!m->fetched.count)
        return pt_fail(m->run->error, "the program has no outputs to measure");
    pt_find_choices(m);
    m->peaks = PT_ARRAY(m->arena, float, m->plan->var_count);
    for (size_t id = 0; id < m->plan->var_count; id++)
        m->peaks[id] = -1;
    pt_arena *arena = pt_arena_new(m->arena);
    pt_session *session = pt_session_new(arena, pt_clone_to_run(m, arena), m->run->error);
    bool done = session != NULL;
    for (size_t i = 0; done && i < m->samples.count; i++) {
        done = record(m, session, &m->samples.at[i]);
        pt_pass_progress(m->run, "measuring ranges", i + 1, m->samples.count);
    }
    pt_arena_free(arena);
    return done;
}

/* The largest power of two that leaves headroom in every gradient that a 16-bit op touches. */
static double roomiest_loss_scale(const pt_measurement *m) {
    const pt_amp_plan *plan = m->plan;
    double peak = 0;
    PT_EACH(step, plan->flow.steps)
        PT_EACH(use, step->uses)
            if (plan->ops[step - plan->flow.steps.at].is_low && plan->vars[(*use->place)->id].primal)
                peak = fmax(peak, m->peaks[(*use->place)->id]);
    double room = pt_dtype_limits(PT_FP16).largest / (PT_HEADROOM * peak);
    return exp2(floor(log2(fmax(1, fmin(room, largest_loss_scale)))));
}

/* The scale that the finished program will start with, or 0 if the pass will add none. */
static double choose_loss_scale(const pt_measurement *m) {
    bool has_optimizer = false, is_scaled = false;
    PT_EACH(step, m->plan->flow.steps) {
        has_optimizer |= pt_op_is_optimizer(step->op);
        is_scaled |= pt_op_has(step->op, PT_TRAIT_UNSCALES);
    }
    if (!m->plan->has_backward || is_scaled)
        return 0;
    switch (m->training->scaling) {
    case PT_SCALE_FIXED: return m->training->initial_scale;
    case PT_SCALE_DYNAMIC: return roomiest_loss_scale(m);
    case PT_SCALE_IF_NEEDED: return has_optimizer && m->plan->settings.dtype == PT_FP16 ? roomiest_loss_scale(m) : 0;
    default: return 0;
    }
}

/* Multiplies the constants that the backward passes start from. Returns the factor, or 1 if there are none. */
static double scale_seeds(pt_program *program, double scale) {
    double factor = 1;
    PT_EACH(op, program->blocks.at[0]->ops) {
        const pt_attr *value = pt_op_is_seed(*op) ? pt_op_attr(*op, "value") : NULL;
        if (scale <= 0 || !value || !value->count || !pt_attr_is_numeric(value))
            continue;
        double scaled = pt_attr_double(value, 0) * scale;
        pt_op_set_attr(*op, &(pt_attr){.name = "value", .type = PT_ATTR_FLOAT, .count = 1, .floats = &scaled});
        pt_op_remove_attr(*op, "str_value");
        factor = scale;
    }
    return factor;
}

/* Each measure is made to grow in proportion to a small error. fmax() passes over those without a limit. */
static double excess_of(const pt_distance *reached, const pt_distance *limit) {
    double excess = fmax(0, fmax(reached->relative_l2 / limit->relative_l2, reached->max_abs / limit->max_abs));
    return fmax(excess,
                fmax(sqrt((1 - reached->cosine) / (1 - limit->cosine)), (1 - reached->top1) / (1 - limit->top1)));
}

static void judge(const pt_measurement *m, const pt_sample *sample, pt_named_tensors got, double scale,
                  pt_trial *trial) {
    for (size_t result = 0; result < pt_result_count(m); result++) {
        bool is_output = result < m->output_count;
        pt_difference difference = {0};
        for (size_t i = result; i < (is_output ? result + 1 : got.count); i++)
            pt_difference_add(&difference, &got.at[i].value, &sample->expected[i], is_output ? 1 : 1 / scale);
        trial->distances[result] = pt_distance_worse(trial->distances[result], pt_distance_of(&difference));
        trial->is_broken |= difference.broken > 0;
        double excess = difference.broken ? INFINITY : excess_of(&trial->distances[result], &m->tolerance);
        if (excess > trial->excess) {
            trial->excess = excess;
            trial->worst_result = result;
        }
    }
}

static bool note_miss(pt_measurement *m, const pt_sample *sample, pt_named_tensors got, const pt_trial *trial) {
    size_t worst = trial->worst_result;
    pt_tensor_release(&m->miss.got);
    if (trial->excess <= 1 || worst >= m->output_count || isinf(trial->distances[worst].relative_l2))
        return true;
    m->miss = (pt_miss){.sample = sample, .output = m->fetched.at[worst]};
    return pt_tensor_copy(&m->miss.got, &got.at[worst].value, got.at[worst].value.dtype, m->pool, m->run->error);
}

static pt_trial new_trial(const pt_measurement *m) {
    pt_trial trial = {.distances = PT_ARRAY(m->arena, pt_distance, pt_result_count(m))};
    for (size_t result = 0; result < pt_result_count(m); result++)
        trial.distances[result] = PT_NO_DISTANCE;
    return trial;
}

bool pt_try_rounded_inputs(const pt_measurement *m, pt_trial *trial) {
    *trial = new_trial(m);
    double rounding = pt_dtype_limits(m->plan->settings.dtype).epsilon / 2;
    pt_arena *arena = pt_arena_new(m->arena), *shaken = pt_arena_new(arena);
    pt_session *session = pt_session_new(arena, pt_clone_to_run(m, arena), m->run->error);
    bool done = session != NULL;
    for (size_t i = 0; done && i < m->samples.count; i++) {
        pt_sample given = m->samples.at[i];
        pt_named_tensors got;
        done = pt_shake_sample(m, shaken, i, rounding, &given) && pt_run_sample(m, session, &given, NULL, NULL, &got);
        if (done)
            judge(m, &given, got, 1, trial);
        pt_arena_clear(shaken);
    }
    pt_arena_free(arena);
    return done;
}

bool pt_try_plan(pt_measurement *m, pt_trial *trial) {
    *trial = new_trial(m);
    trial->loss_scale = choose_loss_scale(m);
    pt_arena *arena = pt_arena_new(m->arena);
    pt_program *program = pt_program_clone(arena, m->plan->program);
    pt_amp_rewrite(m->plan, program);
    drop_update(m->plan, program);
    double scale = scale_seeds(program, trial->loss_scale);
    const char *stage = pt_format(arena, "trial %zu", ++m->trial_count);
    pt_session *session = pt_session_new(arena, program, m->run->error);
    bool done = session != NULL;
    size_t runs = m->samples.count * (1 + pt_shakes_needed(m));
    pt_observer *observe = pt_rounds_before_choice(m) ? pt_note_choices : NULL;
    pt_arena *shaken = pt_arena_new(arena);
    for (size_t i = 0; done && i < runs && trial->excess <= 1; i++) {
        const pt_sample *sample = &m->samples.at[i % m->samples.count];
        pt_sample given = *sample;
        pt_named_tensors got;
        m->choices = 0;
        done = (i < m->samples.count || pt_shake_sample(m, shaken, i, PT_SLIGHT_SHAKE, &given)) &&
               pt_run_sample(m, session, &given, observe, m, &got);
        if (done)
            judge(m, sample, got, scale, trial);
        m->has_flipped |= observe && trial->excess > 1 && m->choices != sample->choices;
        done = done && note_miss(m, sample, got, trial);
        pt_arena_clear(shaken);
        pt_pass_progress(m->run, stage, trial->excess <= 1 ? i + 1 : runs, runs);
    }
    pt_arena_free(arena);
    return done || pt_failed_at(m->run->error, "in 16 bits");
}
