#include "kernels/integers.h"

#include "base/arena.h"
#include "base/half.h"
#include "base/shape.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <stdatomic.h>
#include <string.h>

static int64_t levels_in(pt_words words) {
    return words == PT_QUADS ? 4 : 2;
}

int64_t pt_count_words(pt_words words, int64_t levels) {
    return pt_divide_up(levels, levels_in(words));
}

static int64_t panel_bytes(pt_words words, const pt_packing *p) {
    return p->taps * pt_count_words(words, p->depth / p->taps) * levels_in(words) * PT_PANEL;
}

int64_t pt_packed_integer_bytes(pt_words words, const pt_packing *packing) {
    return pt_divide_up(packing->columns, PT_PANEL) * panel_bytes(words, packing);
}

typedef struct pack_job {
    pt_words words;
    const pt_packing *packing;
    int8_t *packed;
    int32_t *sums;
    const int8_t *levels;
} pack_job;

static void pack_panels(void *context, int64_t first, int64_t end, int worker) {
    const pack_job *job = context;
    const pt_packing p = *job->packing;
    const int64_t together = levels_in(job->words), channels = p.depth / p.taps, bytes = panel_bytes(job->words, &p);
    const int64_t across = p.transposed ? p.depth : 1, down = p.transposed ? 1 : p.columns;
    for (int64_t panel = first; panel < end; panel++) {
        const int64_t columns = PT_MIN(PT_PANEL, p.columns - panel * PT_PANEL);
        int8_t *start = memset(job->packed + panel * bytes, 0, (size_t)bytes);
        int32_t sums[PT_PANEL] = {0};
        for (int64_t tap = 0; tap < p.taps; tap++, start += bytes / p.taps)
            for (int64_t channel = 0; channel < channels; channel++) {
                const int8_t *in = job->levels + panel * PT_PANEL * across + (channel * p.taps + tap) * down;
                int8_t *out = start + (channel & -together) * PT_PANEL + (channel & (together - 1));
                for (int64_t column = 0; column < columns; column++)
                    sums[column] += out[column * together] = in[column * across];
            }
        memcpy(job->sums + panel * PT_PANEL, sums, (size_t)columns * sizeof *sums);
    }
}

void pt_pack_integers(pt_words words, const pt_packing *packing, int8_t *packed, int32_t *column_sums,
                      const int8_t *levels) {
    pt_parallel_for(pt_divide_up(packing->columns, PT_PANEL), packing->depth * PT_PANEL, pack_panels,
                    &(pack_job){words, packing, packed, column_sums, levels});
}

typedef struct level_job {
    pt_words words;
    pt_grid grid;
    char *out;
    const float *values;
    int64_t columns;
    atomic_bool is_spoilt;
} level_job;

/* After the addition, the low bits of the float are the level. Returns all the bits of levels less the lowest. */
PT_INLINE uint32_t take_run(pt_words words, pt_grid grid, void *out, const float *values, int64_t count) {
    const float inverse = 1 / grid.step, rounder = 0x1.8p23F;
    const uint32_t lowest = (uint32_t)grid.lowest, origin = pt_float_bits(rounder) + lowest;
    uint32_t all = 0;
#pragma omp simd reduction(| : all)
    for (int64_t i = 0; i < count; i++) {
        const uint32_t above = pt_float_bits(values[i] * inverse + rounder) - origin;
        all |= above;
        if (words == PT_QUADS)
            ((uint8_t *)out)[i] = (uint8_t)above;
        else
            ((pt_half_word *)out)[i] = (int16_t)(above + lowest);
    }
    return all;
}

PT_VECTORIZED(take_rows, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    level_job *job = context;
    const int64_t row_bytes = pt_count_words(job->words, job->columns) * (int64_t)sizeof(float);
    const bool has_gaps = job->columns % levels_in(job->words);
    const int64_t rows = has_gaps ? 1 : end - first;
    uint32_t all = 0;
    if (has_gaps)
        memset(job->out + first * row_bytes, 0, (size_t)((end - first) * row_bytes));
    for (int64_t row = first; row < end; row += rows) {
        void *out = job->out + row * row_bytes;
        const float *values = job->values + row * job->columns;
        all |= job->words == PT_QUADS ? take_run(PT_QUADS, job->grid, out, values, rows * job->columns)
                                      : take_run(PT_PAIRS, job->grid, out, values, rows * job->columns);
    }
    if (all > PT_GRID_STEPS)
        job->is_spoilt = true;
}

bool pt_take_levels(pt_words words, pt_grid grid, void *out, const float *values, int64_t rows, int64_t columns) {
    level_job job = {words, grid, out, values, columns, .is_spoilt = false};
    pt_parallel_for(rows, columns, take_rows[pt_best_isa()], &job);
    return !job.is_spoilt;
}
