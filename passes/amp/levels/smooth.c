/* Moving an activation's outliers into the weights that it meets, as in SmoothQuant. Element k of each row is divided
 * by a spread s[k], and the weights' elements k are multiplied by it. Of a few candidates, the one wins for which both
 * roundings together are expected to add least to the layers' outputs. */
#include "passes/amp/levels/smooth.h"

#include <math.h>

enum { SAMPLED_CHANNELS = 64 };
/* A spread costs an op, so it has to divide the squared error by this. */
static const double least_gain = 1.25;
/* Of a weight's squared error, about this share is left once its levels have been fitted. */
static const double fitted_share = 0.5;
/* A few samples say little of a quiet element, so only outliers are evened out: no peak counts as less than this many
 * times the mean. Nor does a weight's norm. */
static const double least_peak = 2, least_norm = 0.25;

/* Some channels of all the weights, as [channels, the smoothing's depth]. */
typedef struct sample {
    int64_t channels;
    float *elements;
    double *squares; /* by element */
} sample;

static sample sample_of(pt_arena *arena, const pt_smoothing *s) {
    sample taken = {.elements = PT_ARRAY(arena, float, (int64_t)s->reader_count *SAMPLED_CHANNELS * s->depth),
                    PT_ARRAY(arena, double, s->depth)};
    for (const pt_smoothed_reader *r = s->readers; r < s->readers + s->reader_count; r++) {
        const int64_t all = pt_shape_count(&r->weight->shape) / s->depth, count = PT_MIN(all, SAMPLED_CHANNELS);
        float *first = taken.elements + taken.channels * s->depth, across[SAMPLED_CHANNELS];
        if (r->axis == PT_BY_ROW)
            pt_weight_read(r->weight, 0, count * s->depth, first);
        for (int64_t k = 0; r->axis == PT_BY_COLUMN && k < s->depth; k++) {
            pt_weight_read(r->weight, k * all, count, across);
            for (int64_t c = 0; c < count; c++)
                first[c * s->depth + k] = across[c];
        }
        pt_weight_release_pages(r->weight);
        taken.channels += count;
    }
    for (int64_t i = 0; i < taken.channels * s->depth; i++)
        taken.squares[i % s->depth] += (double)taken.elements[i] * taken.elements[i];
    return taken;
}

static double peak_of(const pt_smoothing *s, int64_t k) {
    return fmaxf(s->most[k], -s->least[k]);
}

/* But for a constant factor. */
static double expected_error(const pt_smoothing *s, const sample *weights, const float *spread, double room) {
    double peak = 0, of_weights = 0, of_inputs = 0, weight_peaks = 0;
    for (int64_t k = 0; k < s->depth; k++) {
        const double square = (double)spread[k] * spread[k];
        peak = fmax(peak, peak_of(s, k) / spread[k]);
        of_weights += weights->squares[k] * square;
        of_inputs += s->moments->squares[k] / (double)s->moments->count / square;
    }
    for (int64_t c = 0; c < weights->channels; c++) {
        float largest = 0;
        for (int64_t k = 0; k < s->depth; k++)
            largest = fmaxf(largest, fabsf(weights->elements[c * s->depth + k]) * spread[k]);
        weight_peaks += (double)largest * largest;
    }
    return room * room * peak * peak * of_weights + fitted_share * weight_peaks * of_inputs;
}

static void spread_with(const pt_smoothing *s, const sample *weights, double strength, float *spread) {
    double mean_peak = 0, mean_norm = 0;
    for (int64_t k = 0; k < s->depth; k++) {
        mean_peak += peak_of(s, k) / (double)s->depth;
        mean_norm += sqrt(weights->squares[k]) / (double)s->depth;
    }
    for (int64_t k = 0; k < s->depth; k++)
        spread[k] = (float)(pow(fmax(peak_of(s, k) / mean_peak, least_peak), strength) /
                            pow(fmax(sqrt(weights->squares[k]) / mean_norm, least_norm), 1 - strength));
}

const float *pt_choose_spread(pt_arena *arena, const pt_smoothing *s) {
    static const double strengths[] = {0.35, 0.5, 0.65, 0.8};
    pt_arena *scratch = pt_arena_new(arena);
    const sample weights = sample_of(scratch, s);
    float *tried = PT_ARRAY(scratch, float, s->depth), *best = NULL;
    for (int64_t k = 0; k < s->depth; k++)
        tried[k] = 1;
    double to_beat = expected_error(s, &weights, tried, 1) / least_gain;
    for (size_t i = 0; i < PT_COUNT(strengths); i++) {
        spread_with(s, &weights, strengths[i], tried);
        const double error = expected_error(s, &weights, tried, s->room);
        if (!(error < to_beat))
            continue;
        to_beat = error;
        best = memcpy(best ? best : PT_ARRAY(arena, float, s->depth), tried, (size_t)s->depth * sizeof(float));
    }
    pt_arena_free(scratch);
    return best;
}

pt_levels *pt_round_spread_weight(pt_arena *parent, const pt_weight *weight, pt_channel_axis axis,
                                  const pt_moments *moments, const float *spread) {
    pt_arena *scratch = pt_arena_new(parent);
    const int64_t rows = weight->shape.dims[0], columns = weight->shape.dims[1], depth = pt_channel_depth(weight, axis);
    float *elements = pt_allocate(scratch, (size_t)(rows * columns), sizeof(float));
    pt_weight_take(weight, 0, rows * columns, elements);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            elements[i * columns + j] *= spread[axis == PT_BY_COLUMN ? i : j];
    pt_moments smoothed = {moments->count, PT_ARRAY(scratch, float, PT_SKETCH_ROWS *depth),
                           PT_ARRAY(scratch, float, depth)};
    for (int64_t k = 0; moments->count && k < depth; k++)
        smoothed.squares[k] = moments->squares[k] / (spread[k] * spread[k]);
    for (int64_t i = 0; moments->count && i < PT_SKETCH_ROWS * depth; i++)
        smoothed.sketch[i] = moments->sketch[i] / spread[i % depth];
    pt_levels *levels = pt_round_weight(parent, &(pt_weight){PT_FP32, weight->shape, PT_FP32, .source = elements},
                                        PT_FORMAT_INT8, axis, &smoothed);
    levels->spread = spread;
    pt_arena_free(scratch);
    return levels;
}
