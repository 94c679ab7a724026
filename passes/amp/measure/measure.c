#include "io/npz.h"
#include "io/samples.h"
#include "ops/interface.h"
#include "passes/amp/measure/measurement.h"

#include <stdlib.h>

static const double alarming_error = 0.1;

static bool read_limit(pt_measurement *m, const char *key, double above, double most, double *limit) {
    *limit = NAN;
    if (!pt_option_text(m->run, key, NULL))
        return true;
    m->has_tolerance = true;
    if (!pt_option_number(m->run, key, limit))
        return false;
    if (!(*limit > above && *limit <= most))
        return pt_misuse(m->run->error, "%s is %g, but should be above %g%s", key, *limit, above,
                         most == 1 ? " and at most 1" : "");
    const char *samples = m->plan->settings.samples;
    return (samples && !pt_equal(samples, "none")) ||
           pt_misuse(m->run->error, "%s needs samples to be measured on", key);
}

static bool read_tolerance(pt_measurement *m) {
    return read_limit(m, "tolerance", 0, INFINITY, &m->tolerance.relative_l2) &&
           read_limit(m, "max-abs-error", 0, INFINITY, &m->tolerance.max_abs) &&
           read_limit(m, "min-cosine", 0, 1, &m->tolerance.cosine) &&
           read_limit(m, "min-top1", 0, 1, &m->tolerance.top1);
}

static int64_t size_of(const pt_sample *sample) {
    int64_t elements = 0;
    PT_EACH(input, sample->inputs)
        elements += pt_tensor_count(&input->value);
    return elements;
}

/* The later samples then fit the buffers that the first one left. */
static int largest_first(const void *a, const void *b) {
    const pt_sample *x = a, *y = b;
    return size_of(x) != size_of(y) ? (size_of(x) < size_of(y)) - (size_of(x) > size_of(y)) : strcmp(x->name, y->name);
}

static bool load_samples(pt_measurement *m, const char *path) {
    pt_paths files;
    if (!pt_sample_files(m->arena, path, &files, m->run->error))
        return false;
    pt_var_list inputs = pt_program_inputs(m->arena, m->plan->program);
    PT_EACH(file, files) {
        pt_sample sample = {.name = *file};
        if (!pt_npz_load(m->arena, *file, &sample.inputs, m->run->error))
            return false;
        if (inputs.count == 1 && sample.inputs.count == 1 && !*sample.inputs.at[0].name)
            sample.inputs.at[0].name = inputs.at[0]->name;
        PT_PUSH(m->arena, &m->samples, sample);
    }
    qsort(m->samples.at, m->samples.count, sizeof(pt_sample), largest_first);
    return true;
}

/* A network may need a size to be a multiple of its stride or as small as its table of positions, or several rows. */
static bool run_on_made_up_inputs(pt_measurement *m, pt_given_shapes shapes) {
    static const pt_guess guesses[] = {{1, 32}, {1, 224}, {4, 4}, {2, 2}, {1, 1}};
    pt_error first_failure;
    m->is_made_up = true;
    PT_PUSH(m->arena, &m->samples, (pt_sample){0});
    for (size_t i = 0; i < PT_COUNT(guesses); i++) {
        if (pt_make_up_inputs(m, shapes, guesses[i], &m->samples.at[0].inputs) && pt_run_original(m))
            return true;
        if (i == 0)
            first_failure = *m->run->error;
        if (!pt_has_free_sizes(m, shapes))
            break;
    }
    *m->run->error = first_failure;
    return false;
}

/* Gradients are left to the loss scale, unless they overflow even without one. */
static pt_amp_reason misfit(const pt_measurement *m, const pt_var *var) {
    pt_float_limits limits = pt_dtype_limits(m->plan->settings.dtype);
    double peak = m->peaks[var->id];
    if (var->dtype != PT_FP32)
        return PT_REASON_NONE;
    if (peak * PT_HEADROOM > limits.largest)
        return PT_REASON_OVERFLOWED;
    return peak > 0 && peak < limits.least_normal && !m->plan->vars[var->id].primal ? PT_REASON_UNDERFLOWED
                                                                                    : PT_REASON_NONE;
}

/* Some programs, such as quantized ones, magnify any change at all. Then the fault is not the plan's. */
static void examine_large_error(pt_measurement *m) {
    double largest = alarming_error;
    for (size_t result = 0; result < pt_result_count(m) && !m->has_tolerance; result++) {
        double error = m->verdict.distances[result].relative_l2;
        if (isfinite(error) && error > largest) {
            largest = error;
            m->large_error.exists = true;
            m->large_error.result = result;
        }
    }
    pt_trial original;
    if (m->large_error.exists && pt_try_rounded_inputs(m, &original))
        m->large_error.of_original = original.distances[m->large_error.result].relative_l2;
}

static bool pin_and_check(pt_measurement *m) {
    const pt_flow *flow = &m->plan->flow;
    pt_amp_reason *reasons = PT_ARRAY(m->arena, pt_amp_reason, flow->values.count);
    for (size_t value = 0; value < flow->values.count; value++)
        reasons[value] = misfit(m, flow->values.at[value].var);
    pt_amp_pin_values(m->plan, reasons);
    if (!pt_meet_tolerance(m))
        return false;
    examine_large_error(m);
    return true;
}

/* Nobody asked for the probe, so where it cannot run the pass goes on without it. */
static bool probe(pt_measurement *m) {
    pt_given_shapes shapes;
    if (!pt_read_given_shapes(m, &shapes))
        return false;
    if (m->plan->program->lacks_weights)
        m->unchecked = "the program cannot run without its weights";
    else if (!run_on_made_up_inputs(m, shapes) || !pin_and_check(m))
        m->unchecked = pt_format(m->arena, "it does not run on made-up inputs (give --samples or --shape): %s",
                                 m->run->error->message);
    return true;
}

static bool measure_samples(pt_measurement *m, const char *path) {
    if (!load_samples(m, path) || !pt_run_original(m) || !pin_and_check(m))
        return false;
    return !m->has_tolerance || m->verdict.excess <= 1 || pt_fail_with_verdict(m);
}

const pt_measurement *pt_amp_measure(pt_amp_plan *plan, const pt_pass_run *run, pt_amp_training *training) {
    pt_measurement *m = PT_NEW(plan->arena, pt_measurement);
    *m = (pt_measurement){
        .plan = plan, .run = run, .training = training, .arena = plan->arena, .pool = pt_pool_new(plan->arena)};
    const char *samples = plan->settings.samples;
    if (!read_tolerance(m))
        return NULL;
    if (samples && pt_option_text(run, "shape", NULL)) {
        pt_error_set(run->error, PT_MISUSED, "shape is for made-up inputs, so it does not go with samples");
        return NULL;
    }
    if (samples && pt_equal(samples, "none")) {
        m->unchecked = "samples is none";
    } else {
        pt_choose_results(m);
        if (!(samples ? measure_samples(m, samples) : probe(m)))
            return NULL;
    }
    if (m->unchecked)
        pt_amp_place(plan);
    else if (!m->is_made_up && m->verdict.loss_scale > 0)
        training->initial_scale = m->verdict.loss_scale;
    return m;
}
