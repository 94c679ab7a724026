/* Rounding that keeps a layer's output, and not each weight, close. As in GPTQ, a channel's elements are rounded in
 * turn, and each is first moved so that it makes up for the errors before it.
 *
 * The inputs' second moments are taken to be D + U U', where U comes from the sketch and the diagonal D is a share of
 * the squares. D stands for all that a few samples do not show, and keeps the rounding from fitting them. With errors
 * e so far, the state is s = U'e, and the best move of element k is -g[k] s, where
 *
 *     g[k] = u[k]' (I + sum over j >= k of u[j] u[j]' / D[j])^-1 / D[k].
 *
 * So an element costs as much as U has columns, and no matrix of depth by depth is ever made. */
#include "kernels/convert.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"
#include "passes/amp/levels/levels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 32, SCALES_TRIED = 9 }; /* channels that are rounded side by side */
/* D, as shares of an input's own mean square and of that of all inputs. */
static const float own_share = 0.2F, common_share = 0.2F;

typedef float lanes[LANES];

typedef struct turn {
    int64_t element;
    float importance; /* D */
} turn;

typedef struct fitting {
    pt_levels *levels;
    const pt_weight *weight;
    int64_t depth, channels, group, rank;
    float least, most;
    float *importances; /* by element */
    turn *turns;        /* the largest inputs first, so that most is left to make up for them */
    float *u, *g;       /* [depth, rank], by turn */
    lanes *tiles;       /* for each worker, the channels' elements and then their groups' scales */
} fitting;

static int most_important_first(const void *a, const void *b) {
    const turn *x = a, *y = b;
    return x->importance != y->importance ? (x->importance < y->importance) - (x->importance > y->importance)
                                          : (x->element > y->element) - (x->element < y->element);
}

/* Takes one more term into the inverse, by Sherman and Morrison. */
PT_VECTORIZED(find_gain, (float *g, float *inverse, const float *u, float importance, int64_t rank),
              (g, inverse, u, importance, rank)) {
    float v[PT_SKETCH_ROWS] = {0}, divisor = importance;
    for (int64_t i = 0; i < rank; i++)
        PT_SIMD for (int64_t j = 0; j < rank; j++) v[j] += u[i] * inverse[i * rank + j];
    for (int64_t i = 0; i < rank; i++)
        divisor += u[i] * v[i];
    for (int64_t i = 0; i < rank; i++) {
        float gain = g[i] = v[i] / divisor;
        PT_SIMD for (int64_t j = 0; j < rank; j++) inverse[i * rank + j] -= gain * v[j];
    }
}

static void plan_turns(fitting *f, const pt_moments *moments, pt_arena *scratch) {
    double mean = 0;
    for (int64_t k = 0; moments->count && k < f->depth; k++)
        mean += moments->squares[k] / (double)f->depth;
    f->rank = isnormal(mean) ? PT_MIN(moments->count, PT_SKETCH_ROWS) : 0;
    f->importances = PT_ARRAY(scratch, float, f->depth);
    f->turns = PT_ARRAY(scratch, turn, f->depth);
    for (int64_t k = 0; k < f->depth; k++) {
        f->importances[k] = f->rank ? own_share * (float)(moments->squares[k] / mean) + common_share : 1;
        f->turns[k] = (turn){k, f->importances[k]};
    }
    qsort(f->turns, (size_t)f->depth, sizeof(turn), most_important_first);

    f->u = PT_ARRAY(scratch, float, f->depth * f->rank);
    f->g = PT_ARRAY(scratch, float, f->depth * f->rank);
    float *inverse = PT_ARRAY(scratch, float, f->rank * f->rank), norm = f->rank ? (float)sqrt(mean) : 1;
    for (int64_t i = 0; i < f->rank; i++)
        inverse[i * f->rank + i] = 1;
    for (int64_t t = f->depth; f->rank && t-- > 0;) {
        for (int64_t i = 0; i < f->rank; i++)
            f->u[t * f->rank + i] = moments->sketch[i * f->depth + f->turns[t].element] / norm;
        find_gain[pt_best_isa()](f->g + t * f->rank, inverse, f->u + t * f->rank, f->turns[t].importance, f->rank);
    }
}

/* The element of the largest magnitude, with its sign. */
PT_INLINE void find_extremes(float *extremes, const lanes *elements, int64_t count) {
    memset(extremes, 0, sizeof(lanes));
    for (int64_t k = 0; k < count; k++)
        PT_SIMD for (int c = 0; c < LANES; c++) extremes[c] =
            fabsf(elements[k][c]) > fabsf(extremes[c]) ? elements[k][c] : extremes[c];
}

/* A group's extreme goes near the lowest level, which has no counterpart above. Of some such scales the one with the
 * least error wins, so an outlier may be clipped. */
PT_VECTORIZED(search_scales, (const fitting *f, float *best, const lanes *elements, const float *importances),
              (f, best, elements, importances)) {
    lanes extremes, least_errors;
    const float least = f->least, most = f->most;
    find_extremes(extremes, elements, f->group);
    for (int tried = 0; tried < SCALES_TRIED; tried++) {
        lanes scales, inverses, errors = {0};
        PT_SIMD for (int c = 0; c < LANES; c++) {
            scales[c] = extremes[c] / (least + 1 - 0.25F * (float)tried);
            inverses[c] = fabsf(scales[c]) > 1e-30F ? 1 / scales[c] : 0;
        }
        for (int64_t k = 0; k < f->group; k++) {
            PT_SIMD for (int c = 0; c < LANES; c++) {
                float error = pt_nearest_level(elements[k][c] * inverses[c], least, most) * scales[c] - elements[k][c];
                errors[c] += importances[k] * error * error;
            }
        }
        PT_SIMD for (int c = 0; c < LANES; c++) {
            bool wins = !tried || errors[c] < least_errors[c];
            best[c] = wins ? scales[c] : best[c];
            least_errors[c] = wins ? errors[c] : least_errors[c];
        }
    }
}

static void choose_scales(const fitting *f, const lanes *elements, lanes *scales) {
    if (!f->levels->format->group) {
        find_extremes(*scales, elements, f->depth);
        for (int c = 0; c < LANES; c++)
            scales[0][c] = fabsf(scales[0][c]) / f->most;
        return;
    }
    pt_dtype dtype = f->levels->format->scale_dtype;
    float largest = (float)pt_dtype_limits(dtype).largest;
    for (int64_t k = 0; k < f->depth; k += f->group, scales++) {
        lanes stored;
        search_scales[pt_best_isa()](f, *scales, elements + k, f->importances + k);
        for (int c = 0; c < LANES; c++)
            scales[0][c] = PT_MAX(PT_MIN(scales[0][c], largest), -largest);
        pt_convert_here(dtype, stored, PT_FP32, *scales, LANES);
        pt_convert_here(PT_FP32, *scales, dtype, stored, LANES);
    }
}

/* Replaces the elements by their levels. One pass over the state adds the last error and finds the next move. */
PT_VECTORIZED(round_in_turn, (const fitting *f, lanes *elements, const lanes *scales), (f, elements, scales)) {
    _Alignas(64) lanes state[PT_SKETCH_ROWS] = {0}, errors = {0};
    const float least = f->least, most = f->most;
    for (int64_t t = 0; t < f->depth; t++) {
        const float *u = f->u + PT_MAX(t - 1, 0) * f->rank, *g = f->g + t * f->rank;
        const float *scale = scales[f->turns[t].element / f->group];
        float *element = elements[f->turns[t].element];
        lanes moves = {0};
        for (int64_t i = 0; i < f->rank; i++) {
            const float along = u[i], gain = g[i];
#pragma GCC unroll 32
            for (int c = 0; c < LANES; c++) {
                state[i][c] += along * errors[c];
                moves[c] += gain * state[i][c];
            }
        }
        PT_SIMD for (int c = 0; c < LANES; c++) {
            float level = pt_nearest_level(scale[c] != 0 ? (element[c] - moves[c]) / scale[c] : 0, least, most);
            errors[c] = level * scale[c] - element[c];
            element[c] = level == level ? level : 0;
        }
    }
}

static void load_tile(const fitting *f, int64_t first, int64_t count, lanes *elements) {
    enum { CHUNK = 256 };
    const pt_weight *weight = f->weight;
    const char *source = weight->source;
    int64_t size = (int64_t)pt_dtype_size(weight->source_dtype);
    if (count < LANES)
        memset(elements, 0, (size_t)f->depth * sizeof(lanes));
    for (int64_t k = 0; f->levels->by_column && k < f->depth; k++)
        pt_convert_here(PT_FP32, elements[k], weight->source_dtype, source + (k * f->channels + first) * size, count);
    for (int64_t k = 0; !f->levels->by_column && k < f->depth; k += CHUNK) {
        for (int64_t c = 0, length = PT_MIN(f->depth - k, CHUNK); c < count; c++) {
            float run[CHUNK];
            pt_convert_here(PT_FP32, run, weight->source_dtype, source + ((first + c) * f->depth + k) * size, length);
            for (int64_t i = 0; i < length; i++)
                elements[k + i][c] = run[i];
        }
    }
}

/* In a matrix like the weight whose channels have this length. */
static int64_t place_of(const fitting *f, int64_t channel, int64_t index, int64_t length) {
    return f->levels->by_column ? index * f->channels + channel : channel * length + index;
}

static void store_tile(const fitting *f, int64_t first, int64_t count, const lanes *levels, const lanes *scales) {
    int64_t groups = f->depth / f->group, half = f->group / 2;
    bool is_packed = f->levels->format->bits < 8;
    int64_t length = is_packed ? f->depth / 2 : f->depth, apart = place_of(f, 1, 0, length);
    for (int64_t i = 0; i < length; i++) {
        uint8_t *bytes = (uint8_t *)f->levels->stored + place_of(f, first, i, length);
        const lanes *low = &levels[is_packed ? i / half * f->group + i % half : i];
        for (int64_t c = 0; c < count; c++)
            bytes[c * apart] =
                (uint8_t)(int)(is_packed ? (*low)[c] + 16 * low[half][c] + 17 * PT_NIBBLE_OFFSET : (*low)[c]);
    }
    for (int64_t i = 0; i < groups; i++)
        for (int64_t c = 0; c < count; c++)
            f->levels->scales[place_of(f, first + c, i, groups)] = scales[i][c];
}

static int64_t tile_length(const fitting *f) {
    return f->depth + f->depth / f->group;
}

static void fit_tiles(void *context, int64_t first, int64_t end, int worker) {
    const fitting *f = context;
    lanes *elements = f->tiles + worker * tile_length(f), *scales = elements + f->depth;
    for (int64_t channel = first * LANES; channel < end * LANES; channel += LANES) {
        int64_t count = PT_MIN(f->channels - channel, LANES);
        load_tile(f, channel, count, elements);
        choose_scales(f, (const lanes *)elements, scales);
        round_in_turn[pt_best_isa()](f, elements, (const lanes *)scales);
        store_tile(f, channel, count, (const lanes *)elements, (const lanes *)scales);
    }
}

void pt_fit_levels(pt_levels *levels, const pt_weight *weight, const pt_moments *moments) {
    pt_arena *scratch = pt_arena_new(levels->arena);
    fitting f = {.levels = levels,
                 .weight = weight,
                 .depth = levels->by_column ? levels->rows : levels->columns,
                 .channels = levels->by_column ? levels->columns : levels->rows,
                 .most = (float)((1 << (levels->format->bits - 1)) - 1)};
    f.group = levels->format->group ? levels->format->group : f.depth;
    f.least = levels->format->group ? -f.most - 1 : -f.most;
    plan_turns(&f, moments, scratch);
    f.tiles = PT_ARRAY(scratch, lanes, pt_thread_count() * tile_length(&f));
    pt_parallel_for((f.channels + LANES - 1) / LANES, LANES * f.depth * (4 * f.rank + 64), fit_tiles, &f);
    pt_arena_free(scratch);
}
