#include "kernels/decode.h"

#include "base/arena.h"
#include "base/shape.h"
#include "kernels/lanes.h"
#include "kernels/packed.h"

#include <string.h>

#ifdef __x86_64__
#include "kernels/half_vectors.h"

enum { LANES = 8, HALVES = PT_PANEL / LANES, HALF_GROUP = PT_LEVEL_GROUP / 2, MOST_PANELS = 4 };

/* Up to HALF_GROUP rows of a panel, which share their scales and, for 4 bits, their half of each byte. */
typedef struct stretch {
    const char *at;
    const float *scales;
} stretch;

PT_INLINE bool has_levels(pt_dtype stored) {
    return stored == PT_INT16 || stored == PT_INT8 || stored == PT_UINT8;
}

PT_INLINE stretch stretch_at(pt_dtype stored, const pt_matrix *b, int64_t depth, int64_t panel, int64_t row) {
    const int64_t group = (int64_t)((uint64_t)row / PT_LEVEL_GROUP),
                  groups = (int64_t)((uint64_t)depth / PT_LEVEL_GROUP);
    const int64_t first = stored == PT_UINT8 ? group * PT_LEVEL_GROUP : row;
    return (stretch){(const char *)b->data + (panel * depth + first) * pt_panel_row_bytes(stored),
                     has_levels(stored) ? b->scales + (b->has_groups ? panel * groups + group : panel) * PT_PANEL
                                        : NULL};
}

PT_TARGET_AVX2 PT_INLINE __m256i levels_at(pt_dtype stored, const char *at, int64_t index, bool is_high) {
    if (stored == PT_INT16)
        return _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)(at + 2 * index)));
    const __m128i bytes = _mm_loadl_epi64((const __m128i *)(at + index));
    if (stored == PT_INT8)
        return _mm256_cvtepi8_epi32(bytes);
    const __m256i both = _mm256_cvtepu8_epi32(bytes);
    return _mm256_sub_epi32(is_high ? _mm256_srli_epi32(both, 4) : _mm256_and_si256(both, _mm256_set1_epi32(15)),
                            _mm256_set1_epi32(PT_NIBBLE_OFFSET));
}

PT_TARGET_AVX2 PT_INLINE __m256 decoded(pt_dtype stored, stretch s, int64_t row, int64_t half, bool is_high) {
    const int64_t index = row * PT_PANEL + half * LANES;
    if (has_levels(stored))
        return _mm256_cvtepi32_ps(levels_at(stored, s.at, index, is_high)) * _mm256_loadu_ps(s.scales + half * LANES);
    return pt_loaded_8(stored, s.at, index);
}

PT_TARGET_AVX2 PT_INLINE void decode_levels(pt_dtype stored, pt_panels block, pt_matrix b, int64_t depth) {
    for (int64_t column = 0; column < block.columns; column += PT_PANEL, block.at += block.stride)
        for (int64_t first = 0; first < block.rows; first += HALF_GROUP) {
            const stretch s =
                stretch_at(stored, &b, depth, (block.first_column + column) / PT_PANEL, block.first_row + first);
            for (int64_t row = 0, rows = PT_MIN(HALF_GROUP, block.rows - first); row < rows; row++)
                PT_UNROLLED(half, HALVES)
                    _mm256_storeu_ps(block.at + (first + row) * PT_PANEL + half * LANES,
                                     decoded(stored, s, row, half, first & HALF_GROUP));
        }
}

PT_TARGET_AVX2 static void decode_any_levels(const pt_panels *block, const pt_matrix *b, int64_t depth) {
    switch (b->narrow) {
    case PT_INT16: decode_levels(PT_INT16, *block, *b, depth); break;
    case PT_INT8: decode_levels(PT_INT8, *block, *b, depth); break;
    default: decode_levels(PT_UINT8, *block, *b, depth); break;
    }
}

/* Several panels go side by side, so that eight sums hide the latency of an addition. Thin ones end too soon for the
 * processor to fetch them ahead; with the others it does better than when it is told to. */
typedef struct sweep {
    pt_dtype stored;
    int64_t rows, panels;
} sweep;

PT_TARGET_AVX2 PT_INLINE void add_stretch(sweep by, __m256 sums[][MOST_PANELS * HALVES], const pt_few_rows *p,
                                          const int64_t *panels, int64_t first, int64_t length, bool is_high) {
    const int64_t row_bytes = pt_panel_row_bytes(by.stored), step = by.panels * row_bytes;
    const uintptr_t next_sweep = (uintptr_t)p->b.data + (uintptr_t)((panels[0] + by.panels) * p->depth * row_bytes);
    stretch stretches[MOST_PANELS];
    PT_UNROLLED(panel, by.panels)
        stretches[panel] = stretch_at(by.stored, &p->b, p->depth, panels[panel], first);
    for (int64_t k = 0; k < length; k++) {
        __m256 left[PT_FEW_ROWS];
        if (step <= PT_CACHE_LINE)
            pt_fetch(next_sweep + (uintptr_t)((first + k) * step));
        PT_UNROLLED(row, by.rows)
            left[row] = _mm256_set1_ps(p->a[row][first + k]);
        PT_UNROLLED(panel, by.panels)
            PT_UNROLLED(half, HALVES) {
                const __m256 right = decoded(by.stored, stretches[panel], k, half, is_high);
                PT_UNROLLED(row, by.rows)
                    sums[row][panel * HALVES + half] =
                        _mm256_fmadd_ps(left[row], right, sums[row][panel * HALVES + half]);
            }
    }
}

typedef float totals[PT_FEW_ROWS][MOST_PANELS * PT_PANEL];

PT_TARGET_AVX2 PT_INLINE void add_block(sweep by, totals out, const pt_few_rows *p, const int64_t *panels,
                                        int64_t first) {
    const int64_t end = PT_MIN(first + p->block_depth, p->depth);
    const bool adds = first || p->adds;
    __m256 sums[PT_FEW_ROWS][MOST_PANELS * HALVES];
    PT_UNROLLED(row, by.rows)
        PT_UNROLLED(v, by.panels * HALVES)
            sums[row][v] = _mm256_setzero_ps();
    for (; first < end; first += HALF_GROUP) {
        if (by.stored == PT_UINT8 && first & HALF_GROUP)
            add_stretch(by, sums, p, panels, first, HALF_GROUP, true);
        else
            add_stretch(by, sums, p, panels, first, PT_MIN(HALF_GROUP, end - first), false);
    }
    PT_UNROLLED(row, by.rows)
        PT_UNROLLED(v, by.panels * HALVES) {
            float *total = out[row] + v * LANES;
            if (adds)
                sums[row][v] += _mm256_loadu_ps(total);
            _mm256_storeu_ps(total, sums[row][v]);
        }
}

/* Past the last panel, a sweep repeats it. */
PT_TARGET_AVX2 PT_INLINE void sweep_columns(sweep by, const pt_few_rows *p) {
    for (int64_t column = p->first_column; column < p->end_column; column += by.panels * PT_PANEL) {
        const size_t bytes = (size_t)PT_MIN(by.panels * PT_PANEL, p->end_column - column) * sizeof(float);
        int64_t panels[MOST_PANELS];
        totals out = {0};
        PT_UNROLLED(i, by.panels)
            panels[i] = PT_MIN(column + i * PT_PANEL, p->end_column - 1) / PT_PANEL;
        for (int64_t row = 0; p->adds && row < p->rows; row++)
            memcpy(out[row], p->out + row * p->out_stride + column, bytes);
        for (int64_t first = 0; first < p->depth; first += p->block_depth)
            add_block(by, out, p, panels, first);
        for (int64_t row = 0; row < p->rows; row++)
            memcpy(p->out + row * p->out_stride + column, out[row], bytes);
    }
}

PT_TARGET_AVX2 PT_INLINE void sweep_rows(pt_dtype stored, const pt_few_rows *p) {
    switch (p->rows) {
    case 1: sweep_columns((sweep){stored, 1, MOST_PANELS}, p); break;
    case 2: sweep_columns((sweep){stored, 2, MOST_PANELS / 2}, p); break;
    default: sweep_columns((sweep){stored, PT_FEW_ROWS, 1}, p); break;
    }
}

PT_TARGET_AVX2 static void multiply_few_rows(pt_few_rows p) {
    for (int64_t row = p.rows; row < PT_FEW_ROWS; row++)
        p.a[row] = p.a[0];
    switch (pt_matrix_dtype(&p.b, PT_FP32)) {
    case PT_FP16: sweep_rows(PT_FP16, &p); break;
    case PT_BF16: sweep_rows(PT_BF16, &p); break;
    case PT_INT16: sweep_rows(PT_INT16, &p); break;
    case PT_INT8: sweep_rows(PT_INT8, &p); break;
    case PT_UINT8: sweep_rows(PT_UINT8, &p); break;
    default: sweep_rows(PT_FP32, &p); break;
    }
}
#endif

void pt_multiply_few_rows(const pt_few_rows *product) {
#ifdef __x86_64__
    multiply_few_rows(*product);
#endif
}

static int64_t panel_start(const pt_panels *block, int64_t depth, int64_t column) {
    return (block->first_column + column) * depth + block->first_row * PT_PANEL;
}

void pt_decode_panels(const pt_panels *block, const pt_matrix *packed, int64_t depth) {
#ifdef __x86_64__
    if (packed->scales) {
        decode_any_levels(block, packed, depth);
        return;
    }
#endif
    for (int64_t column = 0; column < block->columns; column += PT_PANEL)
        pt_packed_floats(packed, panel_start(block, depth, column), block->rows * PT_PANEL,
                         block->at + column / PT_PANEL * block->stride);
}

PT_VECTORIZED(widen_bytes, (pt_half_word * out, const int8_t *in, int64_t count), (out, in, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) out[i] = (int16_t)in[i];
}

void pt_widen_pairs(const pt_panels *block, const pt_matrix *packed, int64_t depth) {
    for (int64_t column = 0; column < block->columns; column += PT_PANEL)
        widen_bytes[pt_best_isa()]((pt_half_word *)(block->at + column / PT_PANEL * block->stride),
                                   (const int8_t *)packed->data + 2 * panel_start(block, depth, column),
                                   2 * block->rows * PT_PANEL);
}
