/* What quantization is fitted to: the moments of each layer's input, and the ranges of activations. The moments come
 * from every second sample. Trials run on all, so the others show what a fit is worth on data that it has not seen. */
#include "kernels/isa.h"
#include "passes/amp/calibrate/parts.h"
#include "passes/amp/layers.h"
#include "passes/amp/levels/smooth.h"

enum { MOST_FITTED_SAMPLES = 16, MOST_ROWS_OF_A_TENSOR = 512 };

typedef struct watched {
    PT_VEC(const pt_layer *) readers;
    bool wants_grid;
    float least, most;
    int64_t rows;
    int64_t depth;           /* of its rows, if it may be smoothed */
    bool meets_other_layers; /* than products with those rows */
    float *leasts, *mosts;   /* by element of a row */
} watched;

typedef struct gathering {
    const pt_amp_graph *graph;
    watched *vars;
    pt_arena *scratch;
    pt_rng rng;
    bool fits; /* the present sample gives moments */
} gathering;

static void add_row(gathering *g, pt_moments *moments, const float *row, int64_t depth) {
    if (!moments->sketch) {
        moments->sketch = PT_ARRAY(g->graph->layers->sketches, float, PT_SKETCH_ROWS *depth);
        moments->squares = PT_ARRAY(g->graph->layers->sketches, float, depth);
    }
    float *sum = moments->sketch + moments->count++ % PT_SKETCH_ROWS * depth, sign = pt_rng_next(&g->rng) & 2 ? 1 : -1;
    for (int64_t k = 0; k < depth; k++) {
        sum[k] += sign * row[k];
        moments->squares[k] += row[k] * row[k];
    }
}

/* The window around a random place of the image, in the filter's order, with zeros beyond the edges. */
static void draw_patch(gathering *g, const pt_layer *layer, const pt_tensor *image, float *patch) {
    const pt_shape *filter = &layer->weight->weight->shape;
    int axes = filter->rank - 2;
    const int64_t *sizes = image->shape.dims + (layer->has_channels_last ? 1 : 2), channels = filter->dims[1];
    int64_t corner[PT_MAX_RANK], taps = pt_shape_span(filter, 2, filter->rank), area = 1;
    for (int axis = 0; axis < axes; axis++) {
        corner[axis] = pt_rng_below(&g->rng, sizes[axis]) - filter->dims[2 + axis] / 2;
        area *= sizes[axis];
    }
    const float *data = (const float *)image->data + pt_rng_below(&g->rng, image->shape.dims[0]) * area * channels;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t place = 0;
        bool is_inside = true;
        for (int64_t axis = 0, rest = taps; axis < axes; axis++) {
            rest /= filter->dims[2 + axis];
            int64_t at = corner[axis] + tap / rest % filter->dims[2 + axis];
            is_inside &= at >= 0 && at < sizes[axis];
            place = place * sizes[axis] + at;
        }
        for (int64_t c = 0; c < channels; c++)
            patch[c * taps + tap] =
                is_inside ? data[layer->has_channels_last ? place * channels + c : c * area + place] : 0;
    }
}

static void add_rows(gathering *g, const pt_layer *layer, const pt_tensor *input) {
    pt_layer_weight *weight = &g->graph->layers->weights[layer->weight->id];
    const pt_shape *shape = &layer->weight->weight->shape;
    int64_t depth = pt_channel_depth(layer->weight->weight, weight->axis);
    if (layer->is_convolution && (input->shape.rank != shape->rank ||
                                  input->shape.dims[layer->has_channels_last ? shape->rank - 1 : 1] != shape->dims[1]))
        return; /* the op is about to say so */
    int64_t rows = pt_tensor_count(input) / (layer->is_convolution ? shape->dims[1] : depth);
    float *patch = PT_ARRAY(g->scratch, float, depth);
    for (int64_t i = 0, count = PT_MIN(rows, MOST_ROWS_OF_A_TENSOR); i < count; i++) {
        if (layer->is_convolution)
            draw_patch(g, layer, input, patch);
        add_row(g, &weight->moments,
                layer->is_convolution ? patch : (const float *)input->data + i * rows / count * depth, depth);
    }
    pt_arena_clear(g->scratch);
}

static void widen_range(watched *var, const float *values, int64_t count) {
    float least = var->least, most = var->most;
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    var->least = least;
    var->most = most;
}

static void widen_ranges(watched *var, const pt_tensor *value) {
    var->meets_other_layers |= !value->shape.rank || value->shape.dims[value->shape.rank - 1] != var->depth;
    for (int64_t first = 0; !var->meets_other_layers && first < pt_tensor_count(value); first += var->depth) {
        const float *row = (const float *)value->data + first;
        var->rows++;
        PT_SIMD for (int64_t k = 0; k < var->depth; k++) {
            var->leasts[k] = row[k] < var->leasts[k] ? row[k] : var->leasts[k];
            var->mosts[k] = row[k] > var->mosts[k] ? row[k] : var->mosts[k];
        }
    }
}

static void see(gathering *g, const pt_var *var, const pt_tensor *value) {
    if (var->id >= g->graph->var_count || !pt_holds_fp32(value))
        return;
    PT_EACH(layer, g->vars[var->id].readers)
        if (g->fits)
            add_rows(g, *layer, value);
    if (g->vars[var->id].wants_grid)
        widen_range(&g->vars[var->id], value->data, pt_tensor_count(value));
    if (g->vars[var->id].depth)
        widen_ranges(&g->vars[var->id], value);
}

static bool observe(void *context, const pt_call *call, pt_error *error) {
    PT_EACH(output, call->outputs)
        see(context, output->var, output->value);
    return true;
}

static bool see_inputs(const pt_evidence *e, gathering *g, const pt_sample *sample) {
    PT_EACH(input, sample->inputs) {
        const pt_var *var = pt_block_find(e->graph->program->blocks.at[0], input->name);
        pt_tensor value;
        if (!var || var->dtype != PT_FP32)
            continue;
        if (!pt_tensor_copy(&value, &input->value, PT_FP32, e->pool, e->run->error))
            return false;
        see(g, var, &value);
        pt_tensor_release(&value);
    }
    return true;
}

static void prepare_smoothing(gathering *g, pt_arena *arena, const pt_layer *layer) {
    const pt_ints dims = layer->input->dims;
    const int64_t depth = pt_channel_depth(layer->weight->weight, g->graph->layers->weights[layer->weight->id].axis);
    watched *input = &g->vars[layer->input->id];
    input->meets_other_layers |=
        layer->is_convolution || !layer->has_rows || !dims.count || dims.at[dims.count - 1] != depth;
    if (input->meets_other_layers || input->depth)
        return;
    input->depth = depth;
    input->leasts = PT_ARRAY(arena, float, depth);
    input->mosts = PT_ARRAY(arena, float, depth);
}

/* With one sample, nothing could tell a fit of the weights from an overfit. */
static void choose_what_to_watch(gathering *g, pt_arena *arena, bool fits_weights) {
    PT_EACH(layer, g->graph->layers->all) {
        if (layer->has_rows && fits_weights)
            PT_PUSH(arena, &g->vars[layer->input->id].readers, layer);
        if (!layer->may_be_integer || g->graph->settings->scheme != PT_SCHEME_W8A8)
            continue;
        g->vars[layer->input->id].wants_grid = true;
        if (layer->result)
            g->vars[layer->result->id].wants_grid = g->vars[layer->result->id].meets_other_layers = true;
        if (fits_weights)
            prepare_smoothing(g, arena, layer);
    }
}

/* Other rows will pass the range of a few, above all once peaks are even and any element may be the largest. */
static float room_for(const watched *var, bool is_smoothed) {
    return 1 + (is_smoothed ? 4.0F : 1.0F) / sqrtf((float)var->rows);
}

/* The variable's range becomes that of its smoothed elements. */
static void smooth(const gathering *g, const pt_var *var) {
    pt_layers *layers = g->graph->layers;
    watched *w = &g->vars[var->id];
    PT_VEC(pt_smoothed_reader) readers = {0};
    const pt_moments *moments = NULL;
    PT_EACH(layer, w->readers) {
        const pt_layer_weight *weight = &layers->weights[(*layer)->weight->id];
        if (!(*layer)->may_be_integer)
            continue;
        PT_PUSH(g->scratch, &readers, (pt_smoothed_reader){(*layer)->weight->weight, weight->axis});
        moments = &weight->moments;
    }
    const pt_smoothing smoothing = {
        w->depth, room_for(w, true) / room_for(w, false), w->leasts, w->mosts, moments, readers.at, readers.count};
    const float *spread = moments && moments->count ? pt_choose_spread(g->graph->arena, &smoothing) : NULL;
    pt_arena_clear(g->scratch);
    w->least *= room_for(w, false);
    w->most *= room_for(w, false);
    if (!spread)
        return;
    layers->spreads[var->id] = spread;
    PT_EACH(layer, w->readers)
        if ((*layer)->may_be_integer)
            layers->weights[(*layer)->weight->id].smoothed_input = var;
    w->least = w->most = 0;
    for (int64_t k = 0; k < w->depth; k++) {
        w->least = fminf(w->least, room_for(w, true) * w->leasts[k] / spread[k]);
        w->most = fmaxf(w->most, room_for(w, true) * w->mosts[k] / spread[k]);
    }
}

/* Zero is on every grid, so that padding and ReLUs stay exact. */
static pt_grid grid_of(const pt_target *target, const watched *var) {
    float step = target->has_zero_points ? (var->most - var->least) / PT_GRID_STEPS
                                         : fmaxf(var->most, -var->least) / (float)INT8_MAX;
    if (!(step >= 1e-20F && step <= 1e20F))
        return (pt_grid){0};
    return (pt_grid){step, target->has_zero_points ? (int)rintf(var->least / step) : INT8_MIN};
}

static bool run_every_second(const pt_evidence *e, gathering *g, pt_session *session, pt_arena *arena) {
    pt_arena *scratch = pt_arena_new(arena);
    const size_t halves = (e->references.count + g->fits) / 2, count = PT_MIN(halves, (size_t)MOST_FITTED_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        const pt_reference *reference = &e->references.at[2 * (i * halves / count) + !g->fits];
        pt_sample sample;
        pt_named_tensors results;
        if (!pt_load_sample(e, reference, scratch, &sample) || !see_inputs(e, g, &sample) ||
            !pt_run_sample(&(pt_watch){e, reference, .observe = observe, .context = g}, session, &sample, &results))
            return false;
        pt_arena_clear(scratch);
        pt_pass_progress(e->run, g->fits ? "measuring layers" : "measuring activations", i + 1, count);
    }
    return true;
}

/* A range that is too narrow costs far more than one that is fitted to its samples, so ranges see them all. */
static bool run_samples(const pt_evidence *e, gathering *g, pt_arena *arena) {
    pt_session *session = pt_start_session(e, arena, pt_clone_to_run(e->graph, arena));
    g->fits = true;
    if (!session || !run_every_second(e, g, session, arena))
        return false;
    g->fits = false;
    return g->graph->settings->scheme != PT_SCHEME_W8A8 || run_every_second(e, g, session, arena);
}

bool pt_gather_statistics(const pt_evidence *e) {
    const pt_amp_graph *graph = e->graph;
    pt_arena *arena = pt_arena_new(graph->arena);
    gathering g = {graph, PT_ARRAY(arena, watched, graph->var_count), .scratch = pt_arena_new(arena)};
    choose_what_to_watch(&g, arena, e->references.count > 1);
    bool done = run_samples(e, &g, arena);
    for (size_t id = 0; id < graph->var_count; id++) {
        if (g.vars[id].rows && !g.vars[id].meets_other_layers)
            smooth(&g, graph->program->vars.at[id]);
        graph->layers->grids[id] = grid_of(graph->settings->target, &g.vars[id]);
    }
    pt_arena_free(arena);
    return done;
}
