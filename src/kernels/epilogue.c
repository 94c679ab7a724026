#include "kernels/epilogue.h"

#ifdef __x86_64__
#include "base/arena.h"
#include "kernels/half_vectors.h"
#include "kernels/lanes.h"

enum { LANES = 8, MOST_VECTORS = 2 };

/* Its sizes are constants where it is made. */
typedef struct tile {
    int64_t rows, vectors;
    bool is_ragged;
    __m256i mask; /* of the lanes that it then has */
    int64_t first, column, stride;
} tile;

PT_TARGET_AVX2 PT_INLINE __m256 load(const float *at, tile t) {
    return t.is_ragged ? _mm256_maskload_ps(at, t.mask) : _mm256_loadu_ps(at);
}

PT_TARGET_AVX2 PT_INLINE __m256 acted(pt_action action, __m256 x, __m256 y) {
    switch (action) {
    case PT_ADD: return x + y;
    case PT_MULTIPLY: return x * y;
    case PT_DIVIDE: return x / y;
    case PT_RAISE_TO: return _mm256_max_ps(y, x);
    case PT_LOWER_TO: return _mm256_min_ps(y, x);
    case PT_FROM_INTEGERS: return _mm256_cvtepi32_ps(_mm256_add_epi32(_mm256_castps_si256(x), _mm256_castps_si256(y)));
    case PT_HARD_SWISH:
        return x * (_mm256_min_ps(_mm256_max_ps(x + 3, _mm256_setzero_ps()), _mm256_set1_ps(6)) * (float)(1. / 6));
    case PT_ROUND_TO_WHOLE: return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    case PT_ROUND_TO_FP16: return pt_rounded_fp16_8(x);
    default: return pt_rounded_bf16_8(x);
    }
}

PT_TARGET_AVX2 PT_INLINE void perform(pt_action action, const pt_act *act, __m256 x[][MOST_VECTORS], tile t) {
    const bool takes_arrays = action == PT_ADD || action == PT_MULTIPLY;
    if (takes_arrays && act->has_rows) {
        const float *operand = act->operand + t.first;
        PT_UNROLLED(row, t.rows) {
            PT_UNROLLED(v, t.vectors)
                x[row][v] = acted(action, x[row][v], load(operand + v * LANES, t));
            operand = pt_next_row(operand, t.stride);
        }
        return;
    }
    PT_UNROLLED(v, t.vectors) {
        const __m256 y = (takes_arrays || action == PT_FROM_INTEGERS) && act->operand
                             ? load(act->operand + t.column + v * LANES, t)
                             : _mm256_set1_ps(act->constant);
        PT_UNROLLED(row, t.rows)
            x[row][v] = acted(action, x[row][v], y);
    }
}

PT_TARGET_AVX2 PT_INLINE void perform_any(const pt_act *act, __m256 x[][MOST_VECTORS], tile t) {
    switch (act->action) {
    case PT_ADD: perform(PT_ADD, act, x, t); break;
    case PT_MULTIPLY: perform(PT_MULTIPLY, act, x, t); break;
    case PT_DIVIDE: perform(PT_DIVIDE, act, x, t); break;
    case PT_RAISE_TO: perform(PT_RAISE_TO, act, x, t); break;
    case PT_LOWER_TO: perform(PT_LOWER_TO, act, x, t); break;
    case PT_FROM_INTEGERS: perform(PT_FROM_INTEGERS, act, x, t); break;
    case PT_HARD_SWISH: perform(PT_HARD_SWISH, act, x, t); break;
    case PT_ROUND_TO_WHOLE: perform(PT_ROUND_TO_WHOLE, act, x, t); break;
    case PT_ROUND_TO_FP16: perform(PT_ROUND_TO_FP16, act, x, t); break;
    case PT_ROUND_TO_BF16: perform(PT_ROUND_TO_BF16, act, x, t); break;
    }
}

PT_TARGET_AVX2 PT_INLINE void finish_tile(const pt_epilogue *e, tile t) {
    __m256 x[PT_EPILOGUE_ROWS][MOST_VECTORS];
    float *at = e->sums + t.first;
    PT_UNROLLED(row, t.rows) {
        PT_UNROLLED(v, t.vectors)
            x[row][v] = load(at + v * LANES, t);
        at = pt_next_row(at, t.stride);
    }
    for (const pt_act *act = e->acts, *end = act + e->count; act < end; act++)
        perform_any(act, x, t);
    at = pt_next_row(e->sums, t.first);
    PT_UNROLLED(row, t.rows) {
        PT_UNROLLED(v, t.vectors) {
            if (t.is_ragged)
                _mm256_maskstore_ps(at, t.mask, x[row][v]);
            else
                _mm256_storeu_ps(at + v * LANES, x[row][v]);
        }
        at = pt_next_row(at, t.stride);
    }
}

/* Takes this many rows at a time while they fit, and returns the first one left. */
PT_TARGET_AVX2 PT_INLINE int64_t finish_rows(const pt_epilogue *e, int64_t rows, int64_t row, int64_t end_row,
                                             int64_t first_column, int64_t end_column) {
    const int64_t stride = e->columns, widest = (int64_t)MOST_VECTORS * LANES;
    for (; row + rows <= end_row; row += rows) {
        int64_t column = first_column;
        for (; column + widest <= end_column; column += widest)
            finish_tile(e, (tile){rows, MOST_VECTORS, .first = row * stride + column, column, stride});
        if (column + LANES <= end_column) {
            finish_tile(e, (tile){rows, 1, .first = row * stride + column, column, stride});
            column += LANES;
        }
        if (column < end_column) {
            const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(end_column - column)), lanes);
            finish_tile(e, (tile){rows, 1, true, mask, row * stride + column, column, stride});
        }
    }
    return row;
}

PT_TARGET_AVX2 static void finish(const pt_epilogue *e, int64_t row, int64_t end_row, int64_t column,
                                  int64_t end_column) {
    row = finish_rows(e, PT_EPILOGUE_ROWS, row, end_row, column, end_column);
    row = finish_rows(e, 2, row, end_row, column, end_column);
    finish_rows(e, 1, row, end_row, column, end_column);
}
#endif

void pt_finish_sums(const pt_epilogue *epilogue, int64_t first_row, int64_t rows, int64_t first_column,
                    int64_t columns) {
#ifdef __x86_64__
    if (epilogue && epilogue->count)
        finish(epilogue, first_row, first_row + rows, first_column, first_column + columns);
#endif
}
