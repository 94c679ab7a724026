/* How much error the rounding of each variable adds to the outputs, from one backward pass a sample.
 *
 * Rounding moves element i by d[i], and so the outputs by J d. Start the backward pass from random signs over each
 * output's norm. If the d[i] are independent, the sum of (gradient[i] d[i])^2 estimates the squared relative error.
 *
 * Where one mode of J dominates, as when attention is torn between two tokens, random signs may nearly miss it. But the
 * error of a trial that missed lies along that mode, so one more pass starts from there. */
#include "interp/narrow_sums.h"
#include "ir/weight.h"
#include "ops/builder.h"
#include "ops/mirror.h"
#include "passes/amp/calibrate/parts.h"
#include "passes/amp/layers.h"
#include "passes/grad/backward.h"

/* A weight of more elements gets no gradient, which would take as much memory again, unless it has levels. */
enum { LARGE_WEIGHT = 1 << 22 };
/* More samples hardly change the ranking, and a trial that misses on another one corrects it. */
enum { MOST_RANKING_RUNS = 16 };

typedef struct var_record {
    pt_noise noise;      /* over all samples */
    double sensitivity;  /* the largest in any */
    double of_smoothing; /* that of a weight whose levels make up for a smoothed input */
    bool got_gradient;
    bool matters, is_seed, is_opaque; /* opaque: written by an op that has no gradient */
} var_record;

typedef struct estimate {
    const pt_evidence *evidence;
    const pt_amp_graph *graph;
    const pt_miss *miss; /* or NULL */
    bool draws;          /* random directions, on several samples */
    bool differentiates; /* or else has only the gradients that the program has */
    bool is_along_miss;  /* the present run */
    pt_arena *arena;
    pt_program *program;
    pt_session *session;
    var_record *vars;
    const pt_var **primals; /* by the id of a gradient in `program` */
    const pt_var **results; /* by the id of a copy of one, which becomes its gradient once it is made */
    size_t known_vars;      /* those two tables cover */
    double *of_levels;      /* by rung and variable: the sensitivities of weights that are quantized */
    pt_rng *rng;
} estimate;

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
    if (!graph->layers->weights[id].smoothed_input)
        return;
    effect = gain * pt_effect_of_levels(e->arena, pt_levels_of(graph, var, PT_FORMAT_A8), var->weight, gradient);
    e->vars[id].of_smoothing = fmax(e->vars[id].of_smoothing, effect);
}

/* The session has no value for a weight that it packed. Without data, it has none in fp32. */
static pt_tensor value_of_weight(const estimate *e, const pt_var *var) {
    const pt_weight *weight = var->weight;
    const pt_tensor *value = pt_session_state(e->session, var);
    if (value)
        return pt_holds_fp32(value) ? *value : (pt_tensor){0};
    bool is_fp32 = weight->dtype == PT_FP32 && weight->source_dtype == PT_FP32;
    return (pt_tensor){PT_VALUE_TENSOR, PT_FP32, weight->shape, .data = is_fp32 ? (void *)weight->source : NULL};
}

static void see_weight(const estimate *e, const pt_var *var) {
    const pt_tensor value = value_of_weight(e, var);
    if (value.data)
        pt_add_noise(&e->vars[var->id].noise, e->graph, var, &value);
    pt_weight_release_pages(var->weight);
}

static void see_gradient(const estimate *e, const pt_var *primal, const pt_tensor *value, const pt_tensor *gradient) {
    var_record *record = &e->vars[primal->id];
    if (!pt_holds_fp32(value) || !pt_holds_fp32(gradient) || pt_tensor_count(value) != pt_tensor_count(gradient))
        return;
    const double effect = pt_effect_of_rounding(e->graph, primal, value, gradient->data);
    record->sensitivity = fmax(record->sensitivity, isfinite(effect) ? effect : 0);
    record->got_gradient |= isfinite(effect);
}

static void see_gradient_of_weight(const estimate *e, const pt_var *weight, const pt_tensor *gradient) {
    if (!has_levels(e, weight)) {
        const pt_tensor value = value_of_weight(e, weight);
        see_gradient(e, weight, &value, gradient);
        if (value.data == weight->weight->source)
            pt_weight_release_pages(weight->weight);
    } else if (pt_tensor_count(gradient) == pt_shape_count(&weight->weight->shape)) {
        weigh_levels(e, weight->id, gradient->data, 1);
        e->vars[weight->id].got_gradient = true;
    }
}

static void start_from(const estimate *e, const pt_var *result, pt_tensor *copy) {
    if (e->is_along_miss && result->id != e->miss->output->id)
        pt_tensor_zero(copy);
    else
        pt_turn_into_direction(copy, e->is_along_miss ? &e->miss->got : NULL, e->rng);
}

static bool observe(void *context, const pt_call *call, pt_error *error) {
    const estimate *e = context;
    const pt_tensor *activation;
    const pt_operand *gradient = pt_weighed_gradient(call, &activation);
    if (gradient)
        see_gradient(e, e->primals[gradient->var->id], activation, &call->host->values[gradient->var->id]);
    PT_EACH(output, call->outputs) {
        const uint32_t id = output->var->id;
        if (id < e->known_vars && e->results[id])
            start_from(e, e->results[id], output->value);
        if (id >= e->known_vars || !pt_holds_fp32(output->value))
            continue;
        if (e->primals[id] && e->primals[id]->weight)
            see_gradient_of_weight(e, e->primals[id], output->value);
        else if (!e->primals[id] && id < e->graph->var_count)
            pt_add_noise(&e->vars[id].noise, e->graph, output->var, output->value);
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

/* The parts of a tied table's gradient are weighed one by one, so that only one is in memory. */
static void leave_large_sums_out(const estimate *e) {
    pt_op_list *ops = &e->program->blocks.at[0]->ops;
    size_t kept = 0;
    PT_EACH(op, *ops) {
        const pt_var *weight =
            (*op)->def == PT_DEF(sum) && pt_op_is_backward(*op) ? e->primals[pt_op_output(*op, "Out")->id] : NULL;
        if (!weight || !weight->weight || pt_shape_count(&weight->weight->shape) <= LARGE_WEIGHT) {
            ops->at[kept++] = *op;
            continue;
        }
        PT_EACH(part, *pt_slots_find(&(*op)->inputs, "X"))
            e->primals[(*part)->id] = weight;
    }
    ops->count = kept;
}

static bool append_backward(estimate *e) {
    pt_error *error = e->evidence->run->error;
    pt_builder builder = {
        .block = e->program->blocks.at[0], .role = PT_ROLE_BACKWARD /* so none is repeated */, .error = error};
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
        if ((e->miss && id == e->miss->output->id) ||
            (e->draws && record->is_seed && (var->dtype != PT_FP32 || e->evidence->peaks[id] > 0)))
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
    leave_large_sums_out(e);
    e->results = PT_ARRAY(e->arena, const pt_var *, e->program->vars.count);
    PT_EACH(seed, seeds)
        e->results[seed->gradient->id] = seed->var;
    return true;
}

/* A training program has its own gradients, and any other program has none. */
static void adopt_gradients(estimate *e) {
    e->results = PT_ARRAY(e->arena, const pt_var *, e->program->vars.count);
    e->primals = PT_ARRAY(e->arena, const pt_var *, e->program->vars.count);
    PT_EACH(var, e->program->vars)
        if ((*var)->gradient == PT_WHOLE_GRADIENT && e->graph->vars[(*var)->id].primal)
            e->primals[(*var)->id] = e->program->vars.at[e->graph->vars[(*var)->id].primal->id];
}

static bool run_sample(estimate *e, const pt_reference *reference) {
    pt_arena *scratch = pt_arena_new(e->arena);
    pt_sample sample;
    pt_named_tensors results;
    pt_watch watch = {e->evidence, reference, .observe = observe, .context = e};
    bool done = pt_load_sample(e->evidence, reference, scratch, &sample) &&
                pt_run_sample(&watch, e->session, &sample, &results);
    pt_arena_free(scratch);
    return done;
}

static bool run_drawn_samples(estimate *e) {
    const pt_references *references = &e->evidence->references;
    const size_t count = PT_MIN(references->count, MOST_RANKING_RUNS);
    for (size_t i = 0; i < count; i++) {
        const pt_reference *reference = &references->at[i * references->count / count];
        if (!reference->is_for_ranges && !run_sample(e, reference))
            return false;
        pt_pass_progress(e->evidence->run, "ranking ops", i + 1, count);
    }
    return true;
}

static bool run_samples(estimate *e) {
    e->known_vars = e->program->vars.count;
    e->session = pt_start_weighing(e->evidence, e->arena, e->program, e->primals);
    if (!e->session || (e->draws && !run_drawn_samples(e)))
        return false;
    e->is_along_miss = true;
    if (e->miss && !run_sample(e, e->miss->reference))
        return false;
    for (size_t id = 0; id < e->graph->var_count; id++)
        if (e->program->vars.at[id]->weight && !has_levels(e, e->program->vars.at[id]))
            see_weight(e, e->program->vars.at[id]);
    return true;
}

/* The squared relative error of rounding the variable; for one that no run saw, that of typical numbers. */
static double roughness(const estimate *e, size_t id) {
    const pt_noise *total = &e->vars[id].noise;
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
            gains[id] = e->vars[id].sensitivity / roughness(e, id);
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
        const bool is_unused = e->differentiates && !e->vars[like].matters;
        bool is_known = is_unused || gains[like] > 0 || e->vars[like].got_gradient || !e->draws;
        found[id] =
            e->vars[id].got_gradient ? e->vars[id].sensitivity : (is_known ? gains[like] : 1) * roughness(e, id);
        if (!has_levels(e, graph->program->vars.at[id]))
            continue;
        found[id] = 0;
        if (!e->vars[id].got_gradient)
            weigh_levels(e, id, NULL, is_known ? gains[id] : 1);
    }
    for (size_t id = 0; id < graph->var_count; id++) /* what that adds comes with rounding the input */
        if (graph->layers->weights[id].smoothed_input)
            found[graph->layers->weights[id].smoothed_input->id] +=
                fmax(e->vars[id].of_smoothing - e->of_levels[id], 0);
    if (!graph->settings->scheme)
        weigh_narrow_sums(graph, found);
    for (size_t i = 0; i < graph->settings->ladder.count * graph->var_count; i++)
        sensitivities[i] = fmax(sensitivities[i], fmax(i < graph->var_count ? found[i] : 0, e->of_levels[i]));
}

static bool run_estimate(const pt_evidence *evidence, const pt_miss *miss, bool draws, bool differentiates,
                         double *sensitivities) {
    const pt_amp_graph *graph = evidence->graph;
    pt_arena *arena = pt_arena_new(graph->arena);
    estimate e = {.evidence = evidence,
                  .graph = graph,
                  .miss = differentiates && miss->got.data ? miss : NULL,
                  .draws = draws,
                  .differentiates = differentiates,
                  .arena = arena,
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

bool pt_estimate_sensitivities(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities,
                               const char **unranked) {
    if (!evidence->graph->has_backward) {
        if (run_estimate(evidence, miss, true, true, sensitivities))
            return true;
        *unranked = pt_format(evidence->graph->arena, "%s", evidence->run->error->message);
    }
    return run_estimate(evidence, miss, true, false, sensitivities);
}

/* This only sharpens an estimate, so where the output has no gradient nothing is lost. */
void pt_estimate_sensitivities_to(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities) {
    if (miss->got.data && !evidence->graph->has_backward)
        run_estimate(evidence, miss, false, true, sensitivities);
}
