/* How much error the rounding of each variable adds to the outputs, from one backward pass a sample.
 *
 * Rounding moves element i by d[i], and so the outputs by J d. Start the backward pass from random signs over each
 * output's norm. If the d[i] are independent, the sum of (gradient[i] d[i])^2 estimates the squared relative error.
 *
 * Where one mode of J dominates, as when attention is torn between two tokens, random signs may nearly miss it. But the
 * error of a trial that missed lies along that mode, so one more pass starts from there. */
#include "base/half.h"
#include "interp/narrow_sums.h"
#include "ir/weight.h"
#include "kernels/fold.h"
#include "kernels/halves.h"
#include "kernels/isa.h"
#include "ops/builder.h"
#include "passes/amp/calibrate/parts.h"
#include "passes/amp/layers.h"
#include "passes/grad/backward.h"

#include <float.h>

/* A weight of more elements gets no gradient, which would take as much memory again, unless it has levels. */
enum { LARGE_WEIGHT = 1 << 22 };
/* More samples hardly change the ranking, and a trial that misses on another one corrects it. */
enum { MOST_RANKING_RUNS = 16 };

typedef struct noise {
    double rounding_squares, value_squares;
} noise;

typedef struct var_record {
    noise noise;               /* over all samples */
    double sensitivity, worst; /* in this sample, and in any */
    pt_tensor gaps;            /* until the gradient comes, the exponent of each d[i]: a quarter of the memory */
    bool has_gradient, got_gradient;
    bool matters, is_seed, is_opaque; /* opaque: written by an op that has no gradient */
} var_record;

typedef struct estimate {
    const pt_evidence *evidence;
    const pt_amp_graph *graph;
    const pt_miss *miss; /* NULL for random directions on all samples */
    pt_arena *arena;
    pt_pool *pool;
    pt_program *program;
    pt_session *session;
    var_record *vars;
    const pt_var **primals; /* by the id of a gradient in `program` */
    bool *is_direction;     /* by id in `program`: a copy of a result, which becomes its gradient once it is made */
    double *of_levels;      /* by rung and variable: the sensitivities of weights that are quantized */
    pt_rng *rng;
} estimate;

enum { FRACTION_BITS = FLT_MANT_DIG - 1, CHUNK = 2048 };

/* Turns the rounded values into the gaps, and zeroes both where a value does not fit. */
PT_VECTORIZED(find_gaps, (uint8_t * exponents, float *values, float *rounded, int64_t count),
              (exponents, values, rounded, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) {
        bool fits = fabsf(rounded[i]) <= FLT_MAX;
        float gap = fits ? rounded[i] - values[i] : 0;
        rounded[i] = gap;
        values[i] = fits ? values[i] : 0;
        exponents[i] = (uint8_t)(pt_float_bits(gap) >> FRACTION_BITS);
    }
}

PT_VECTORIZED(find_effects, (float *effects, const uint8_t *gaps, const float *gradient, int64_t count),
              (effects, gaps, gradient, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) effects[i] =
        pt_float_of_bits((uint32_t)gaps[i] << FRACTION_BITS) * gradient[i];
}

/* A number's square is about twice that of its power of two. */
static double sensitivity_of(const uint8_t *gaps, const float *gradient, int64_t count) {
    double sum = 0;
    for (int64_t first = 0; first < count; first += CHUNK) {
        _Alignas(64) float effects[CHUNK];
        int64_t length = PT_MIN(count - first, CHUNK);
        find_effects[pt_best_isa()](effects, gaps + first, gradient + first, length);
        sum += pt_sum_of_squares(effects, length);
    }
    return 2 * sum;
}

static void round_values(const pt_amp_graph *graph, const pt_var *var, float *rounded, const float *values,
                         int64_t count) {
    pt_grid grid = graph->layers->grids[var->id];
    float least = (float)grid.lowest;
    if (grid.step == 0)
        pt_half_loops_for(graph->settings->dtype)->round(rounded, values, count);
    else
        for (int64_t i = 0; i < count; i++)
            rounded[i] = pt_nearest_level(values[i] / grid.step, least, least + PT_GRID_STEPS) * grid.step;
}

/* The data may be unaligned, as a weight's is in its file. */
static bool see_value(const estimate *e, const pt_var *var, const pt_tensor *value) {
    var_record *record = &e->vars[var->id];
    bool is_known = var->weight && record->noise.value_squares > 0; /* every sample meets the same weights */
    pt_tensor_release(&record->gaps);
    if (record->has_gradient &&
        !pt_tensor_create(&record->gaps, e->pool, PT_UINT8, &value->shape, e->evidence->run->error))
        return false;
    for (int64_t first = 0, count = pt_tensor_count(value); first < count; first += CHUNK) {
        uint8_t unwanted[CHUNK], *gaps = record->has_gradient ? (uint8_t *)record->gaps.data + first : unwanted;
        _Alignas(64) float values[CHUNK], rounded[CHUNK];
        int64_t length = PT_MIN(count - first, CHUNK);
        memcpy(values, (const char *)value->data + (size_t)first * sizeof(float), (size_t)length * sizeof(float));
        round_values(e->graph, var, rounded, values, length);
        find_gaps[pt_best_isa()](gaps, values, rounded, length);
        if (is_known)
            continue;
        record->noise.rounding_squares += pt_sum_of_squares(rounded, length);
        record->noise.value_squares += pt_sum_of_squares(values, length);
    }
    return true;
}

static bool has_levels(const estimate *e, const pt_var *var) {
    return e->graph->settings->scheme && e->graph->vars[var->id].is_constant && var->weight &&
           var->weight->shape.rank >= 2;
}

/* A weight's levels are known, so their very errors are weighed. Without a gradient they count `gain` times. */
static void weigh_levels(const estimate *e, size_t id, const float *gradient, double gain) {
    static const double int16_over_int8 = 0x1p-13; /* eight more bits, but neither groups nor fitting */
    const pt_amp_graph *graph = e->graph;
    const pt_var *var = graph->program->vars.at[id];
    double effect = 0;
    for (size_t rung = 0; rung < graph->settings->ladder.count; rung++) {
        pt_number_format format = graph->settings->ladder.at[rung];
        double *held = &e->of_levels[rung * graph->var_count + id];
        if (format == PT_FORMAT_INT16)
            effect *= int16_over_int8;
        else if (pt_weight_takes(graph, var, format))
            effect = gain * pt_effect_of_levels(e->arena, pt_levels_of(graph, var, format), var->weight, gradient);
        *held = fmax(*held, effect);
    }
}

/* The session has no value for a weight that it packed. */
static bool see_weight(const estimate *e, const pt_var *var) {
    const pt_weight *weight = var->weight;
    const pt_tensor *value = weight ? pt_session_state(e->session, var) : NULL;
    if (has_levels(e, var))
        return true;
    if (value)
        return !pt_holds_fp32(value) || see_value(e, var, value);
    if (!weight || weight->dtype != PT_FP32 || weight->source_dtype != PT_FP32)
        return true;
    bool seen =
        see_value(e, var, &(pt_tensor){PT_VALUE_TENSOR, PT_FP32, weight->shape, .data = (void *)weight->source});
    pt_weight_release_pages(weight);
    return seen;
}

static bool see_gradient(const estimate *e, const pt_var *primal, const pt_tensor *gradient) {
    var_record *record = &e->vars[primal->id];
    double sensitivity = NAN;
    if (has_levels(e, primal) && pt_tensor_count(gradient) == pt_shape_count(&primal->weight->shape)) {
        weigh_levels(e, primal->id, gradient->data, 1);
        record->got_gradient = true;
    }
    if (!see_weight(e, primal))
        return false;
    if (record->gaps.data && pt_tensor_count(&record->gaps) == pt_tensor_count(gradient))
        sensitivity = sensitivity_of(record->gaps.data, gradient->data, pt_tensor_count(gradient));
    record->sensitivity = isfinite(sensitivity) ? sensitivity : 0;
    record->got_gradient |= isfinite(sensitivity);
    if (primal->weight)
        pt_tensor_release(&record->gaps);
    return true;
}

static bool observe(void *context, const pt_call *call, pt_error *error) {
    const estimate *e = context;
    PT_EACH(output, call->outputs) {
        const pt_var *primal = e->primals[output->var->id];
        if (e->is_direction && e->is_direction[output->var->id])
            pt_turn_into_direction(output->value, e->miss ? &e->miss->got : NULL, e->rng);
        if (!pt_holds_fp32(output->value) || (!primal && output->var->id >= e->graph->var_count))
            continue;
        if (!(primal ? see_gradient(e, primal, output->value) : see_value(e, output->var, output->value)))
            return false;
    }
    return true;
}

/* Where an op has no gradient, as an argmax has not, the outputs are taken to be as sensitive as its inputs. */
static void find_seeds(const estimate *e) {
    const pt_amp_graph *graph = e->graph;
    for (size_t i = 0; i < e->evidence->fetched.count; i++) {
        PT_EACH(reference, e->evidence->references) {
            const pt_var *judged = pt_judged_var(e->evidence, reference, i);
            e->vars[judged->id].is_seed |= !reference->is_for_ranges;
        }
        e->vars[e->evidence->fetched.at[i]->id].matters = true;
    }
    for (size_t index = graph->flow.steps.count; index-- > 0;) {
        const pt_step *step = &graph->flow.steps.at[index];
        const pt_op_def *def = step->op->def;
        bool has_gradient = def && (def->grad || def->gradient || pt_op_has(step->op, PT_TRAIT_FEED));
        bool matters = false, flows = false;
        PT_EACH(output, step->outputs) {
            var_record *record = &e->vars[(*output->place)->id];
            matters |= record->matters;
            flows |= record->matters && has_gradient && pt_dtype_is_float((*output->place)->dtype);
            record->is_opaque |= !has_gradient && step->inputs.count;
        }
        PT_EACH(input, step->inputs) {
            if (matters && (!input->slot || input->slot->role != PT_SLOT_SHAPE)) {
                e->vars[(*input->place)->id].matters = true;
                e->vars[(*input->place)->id].is_seed |= !flows;
            }
        }
    }
}

static bool append_backward(estimate *e) {
    pt_error *error = e->evidence->run->error;
    pt_builder builder = {.block = e->program->blocks.at[0], .error = error};
    PT_VEC(pt_var_gradient) seeds = {0};
    pt_var_list wanted = {0};
    find_seeds(e);
    for (size_t id = 0; id < e->graph->var_count; id++) {
        pt_var *var = e->program->vars.at[id];
        const var_record *record = &e->vars[id];
        var->flags = record->is_opaque ? var->flags | PT_STOP_GRADIENT : var->flags & ~PT_STOP_GRADIENT;
        if (!record->matters || record->is_opaque || var->block != builder.block || var->kind != PT_VAR_TENSOR ||
            !pt_dtype_is_float(var->dtype))
            continue;
        if (var->weight ? pt_shape_count(&var->weight->shape) <= LARGE_WEIGHT || has_levels(e, var)
                        : !e->graph->flow.is_joined[id])
            PT_PUSH(e->arena, &wanted, var);
        if (e->miss ? id == e->miss->output->id
                    : record->is_seed && (var->dtype != PT_FP32 || e->evidence->peaks[id] > 0))
            PT_PUSH(e->arena, &seeds,
                    (pt_var_gradient){var, PT_BUILD(&builder, scale, PT_IN("X", var), PT_FLOAT("scale", 1))});
    }
    pt_backward_request request = {
        .seeds = seeds.at, .seed_count = seeds.count, .wanted = wanted.at, .wanted_count = wanted.count};
    pt_backward_result result;
    if (!seeds.count)
        return pt_fail(error, "no output is made from floating values");
    if (builder.failed || !pt_append_backward(e->arena, e->program, &request, &result, error))
        return false;
    e->primals = PT_ARRAY(e->arena, const pt_var *, e->program->vars.count);
    PT_EACH(pair, result.gradients)
        if (pair->gradient)
            e->primals[pair->gradient->id] = pair->var;
    e->is_direction = PT_ARRAY(e->arena, bool, e->program->vars.count);
    PT_EACH(seed, seeds)
        e->is_direction[seed->gradient->id] = true;
    return true;
}

/* A training program has its own gradients, and any other program has none. */
static void adopt_gradients(estimate *e) {
    e->primals = PT_ARRAY(e->arena, const pt_var *, e->program->vars.count);
    PT_EACH(var, e->program->vars)
        if ((*var)->gradient == PT_WHOLE_GRADIENT && e->graph->vars[(*var)->id].primal)
            e->primals[(*var)->id] = e->program->vars.at[e->graph->vars[(*var)->id].primal->id];
}

static bool run_sample(estimate *e, const pt_reference *reference, pt_arena *scratch) {
    pt_sample sample;
    pt_named_tensors results;
    pt_watch watch = {e->evidence, reference, .observe = observe, .context = e};
    if (!pt_load_sample(e->evidence, reference, scratch, &sample) ||
        !pt_run_sample(&watch, e->session, &sample, &results))
        return false;
    for (var_record *record = e->vars; record < e->vars + e->graph->var_count; record++) {
        record->worst = fmax(record->worst, record->sensitivity);
        record->sensitivity = 0;
        pt_tensor_release(&record->gaps);
    }
    pt_arena_clear(scratch);
    return true;
}

static bool run_samples(estimate *e) {
    const pt_evidence *evidence = e->evidence;
    for (size_t id = 0; id < e->program->vars.count; id++)
        if (e->primals[id])
            e->vars[e->primals[id]->id].has_gradient = true;
    e->session = pt_start_session(evidence, e->arena, e->program);
    if (!e->session)
        return false;
    pt_arena *scratch = pt_arena_new(e->arena);
    size_t count = e->miss ? 1 : PT_MIN(evidence->references.count, MOST_RANKING_RUNS);
    for (size_t i = 0; i < count; i++) {
        const pt_reference *reference =
            e->miss ? e->miss->reference : &evidence->references.at[i * evidence->references.count / count];
        if (!reference->is_for_ranges && !run_sample(e, reference, scratch))
            return false;
        pt_pass_progress(evidence->run, "ranking ops", i + 1, count);
    }
    for (size_t id = 0; id < e->graph->var_count; id++)
        if (!e->vars[id].has_gradient && !see_weight(e, e->program->vars.at[id]))
            return false;
    return true;
}

/* The squared relative error of rounding the variable; for one that no run saw, that of typical numbers. */
static double roughness(const estimate *e, size_t id) {
    const noise *total = &e->vars[id].noise;
    double epsilon = pt_dtype_limits(e->graph->settings->dtype).epsilon;
    return total->value_squares > 0 ? total->rounding_squares / total->value_squares : epsilon * epsilon / 24;
}

/* A kernel that sums in 16 bits adds more error to its result than a rounding does. */
static void weigh_narrow_sums(const pt_amp_graph *graph, double *sensitivities) {
    PT_EACH(step, graph->flow.steps) {
        if (!step->op->def || !step->outputs.count)
            continue;
        pt_target_kernel kernel = pt_target_kernel_of(graph->settings->target, step->op->def, step->op);
        double terms = pt_dtypes_have(kernel.narrow_sums, graph->settings->dtype)
                           ? pt_count_terms(kernel.terms, step->op, NULL)
                           : 1;
        if (isfinite(terms))
            sensitivities[(*step->outputs.at[0].place)->id] *= pt_narrow_sum_gain(terms);
    }
}

/* A relative error in a variable without a gradient is taken to count as much as one in what is made from it, and one
 * in a gradient as much as one in its variable. */
static void fill_in(const estimate *e, double *sensitivities) {
    const pt_amp_graph *graph = e->graph;
    double *gains = PT_ARRAY(e->arena, double, graph->var_count);
    for (size_t id = 0; id < graph->var_count; id++)
        if (e->vars[id].got_gradient && roughness(e, id) > 0)
            gains[id] = e->vars[id].worst / roughness(e, id);
    for (size_t index = graph->flow.steps.count; index-- > 0;) {
        double gain = 0;
        PT_EACH(output, graph->flow.steps.at[index].outputs)
            gain = fmax(gain, gains[(*output->place)->id]);
        PT_EACH(input, graph->flow.steps.at[index].inputs)
            if (!e->vars[(*input->place)->id].got_gradient)
                gains[(*input->place)->id] = fmax(gains[(*input->place)->id], gain);
    }
    double *found = PT_ARRAY(e->arena, double, graph->var_count);
    for (size_t id = 0; id < graph->var_count; id++) {
        size_t like = graph->vars[id].primal ? graph->vars[id].primal->id : id;
        bool is_known = gains[like] > 0 || e->vars[like].got_gradient || e->miss;
        found[id] = (is_known ? gains[like] : 1) * roughness(e, id);
        if (!has_levels(e, graph->program->vars.at[id]))
            continue;
        found[id] = 0;
        if (!e->vars[id].got_gradient)
            weigh_levels(e, id, NULL, is_known ? gains[id] : 1);
    }
    if (!graph->settings->scheme)
        weigh_narrow_sums(graph, found);
    for (size_t i = 0; i < graph->settings->ladder.count * graph->var_count; i++)
        sensitivities[i] = fmax(sensitivities[i], fmax(i < graph->var_count ? found[i] : 0, e->of_levels[i]));
}

static bool run_estimate(const pt_evidence *evidence, const pt_miss *miss, bool differentiates, double *sensitivities) {
    const pt_amp_graph *graph = evidence->graph;
    pt_arena *arena = pt_arena_new(graph->arena);
    estimate e = {.evidence = evidence,
                  .graph = graph,
                  .miss = miss,
                  .arena = arena,
                  .pool = pt_pool_new(arena),
                  .program = pt_clone_to_run(graph, arena),
                  .vars = PT_ARRAY(arena, var_record, graph->var_count),
                  .of_levels = PT_ARRAY(arena, double, graph->settings->ladder.count * graph->var_count),
                  .rng = PT_NEW(arena, pt_rng)};
    if (graph->settings->scheme) /* now, so that no weight's pages are in memory beside its gradient */
        pt_fit_all_levels(graph);
    if (!differentiates)
        adopt_gradients(&e);
    bool done = (!differentiates || append_backward(&e)) && run_samples(&e);
    if (done)
        fill_in(&e, sensitivities);
    pt_arena_free(arena);
    return done;
}

bool pt_estimate_sensitivities(const pt_evidence *evidence, double *sensitivities, const char **unranked) {
    if (!evidence->graph->has_backward) {
        if (run_estimate(evidence, NULL, true, sensitivities))
            return true;
        *unranked = pt_format(evidence->graph->arena, "%s", evidence->run->error->message);
    }
    return run_estimate(evidence, NULL, false, sensitivities);
}

/* This only sharpens an estimate, so where the output has no gradient nothing is lost. */
void pt_estimate_sensitivities_to(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities) {
    if (miss->got.data && !evidence->graph->has_backward)
        run_estimate(evidence, miss, true, sensitivities);
}
