/* What rounding does to one array. Its data may be unaligned, as a weight's is in its file. */
#include "kernels/fold.h"
#include "kernels/halves.h"
#include "kernels/parallel.h"
#include "passes/amp/calibrate/parts.h"
#include "passes/amp/layers.h"

#include <float.h>

enum { CHUNK = 1024, MOST_SAMPLED_CHUNKS = 16, PARTS = 16 };

typedef struct piece {
    _Alignas(64) float values[CHUNK], rounded[CHUNK];
    int64_t length;
} piece;

static void round_to_grid(piece *p, pt_grid grid, const float *spread, const pt_tensor *value, int64_t first) {
    const float least = (float)grid.lowest;
    const int64_t depth = spread ? value->shape.dims[value->shape.rank - 1] : 1;
    for (int64_t i = 0, k = first % depth; i < p->length; i++, k = k + 1 == depth ? 0 : k + 1)
        p->rounded[i] = spread ? grid.step * spread[k] : grid.step;
    PT_SIMD for (int64_t i = 0; i < p->length; i++) p->rounded[i] *=
        pt_nearest_level(p->values[i] / p->rounded[i], least, least + PT_GRID_STEPS);
}

static void round_piece(piece *p, const pt_amp_graph *graph, const pt_var *var, const pt_tensor *value, int64_t first) {
    const pt_grid grid = graph->layers->grids[var->id];
    p->length = PT_MIN(pt_tensor_count(value) - first, CHUNK);
    memcpy(p->values, (const char *)value->data + (size_t)first * sizeof(float), (size_t)p->length * sizeof(float));
    if (grid.step == 0)
        pt_half_loops_for(graph->settings->dtype)->round(p->rounded, p->values, p->length);
    else
        round_to_grid(p, grid, graph->layers->spreads[var->id], value, first);
}

/* A value that does not fit is the concern of the ranges. */
PT_INLINE bool fits(const piece *p, int64_t i) {
    return fabsf(p->rounded[i]) <= FLT_MAX;
}

void pt_add_noise(pt_noise *noise, const pt_amp_graph *graph, const pt_var *var, const pt_tensor *value) {
    const int64_t chunks = pt_divide_up(pt_tensor_count(value), CHUNK), sampled = PT_MIN(chunks, MOST_SAMPLED_CHUNKS);
    for (int64_t i = 0; i < sampled; i++) {
        piece p;
        round_piece(&p, graph, var, value, chunks * i / sampled * CHUNK);
        PT_SIMD for (int64_t at = 0; at < p.length; at++) {
            const bool counts = fits(&p, at);
            p.rounded[at] = counts ? p.rounded[at] - p.values[at] : 0;
            p.values[at] = counts ? p.values[at] : 0;
        }
        noise->rounding_squares += pt_sum_of_squares(p.rounded, p.length);
        noise->value_squares += pt_sum_of_squares(p.values, p.length);
    }
}

/* Effects are shares of the outputs' norm. One that is left out here could matter to no limit, and its square would be
 * subnormal, which is slow. */
PT_VECTORIZED(add_effects, (double *total, const piece *p, const float *gradient), (total, p, gradient)) {
    float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
    for (int64_t i = 0; i < p->length; i++) {
        float effect = (p->rounded[i] - p->values[i]) * gradient[i];
        const bool is_left_out = !fits(p, i) | (fabsf(effect) < 1e-18F);
        effect = is_left_out ? 0 : effect;
        sum += effect * effect;
    }
    *total += sum;
}

/* The parts do not depend on the number of threads, and so neither does the sum. */
typedef struct weighing {
    const pt_amp_graph *graph;
    const pt_var *var;
    const pt_tensor *value;
    const float *gradient;
    double sums[PARTS];
} weighing;

static void weigh_parts(void *context, int64_t first, int64_t end, int worker) {
    weighing *w = context;
    const int64_t chunks = pt_divide_up(pt_tensor_count(w->value), CHUNK);
    for (int64_t part = first; part < end; part++)
        for (int64_t chunk = chunks * part / PARTS; chunk < chunks * (part + 1) / PARTS; chunk++) {
            piece p;
            round_piece(&p, w->graph, w->var, w->value, chunk * CHUNK);
            add_effects[pt_best_isa()](&w->sums[part], &p, w->gradient + chunk * CHUNK);
        }
}

double pt_effect_of_rounding(const pt_amp_graph *graph, const pt_var *var, const pt_tensor *value,
                             const float *gradient) {
    weighing w = {graph, var, value, gradient, .sums = {0}};
    pt_parallel_for(PARTS, pt_tensor_count(value) / PARTS, weigh_parts, &w);
    double total = 0;
    for (int part = 0; part < PARTS; part++)
        total += w.sums[part];
    return total;
}
