#include "kernels/panels.h"

#include "base/half.h"
#include "kernels/square.h"

#include <string.h>

/* The pieces of a block are too short for the processor to fetch them ahead by itself. */
enum { LANES = PT_SQUARE, ROWS_AHEAD = 12 };

PT_INLINE float *panel_at(const pt_panels *block, int64_t row, int64_t column) {
    return block->at + column / PT_PANEL * block->stride + row * PT_PANEL + column % PT_PANEL;
}

PT_INLINE int64_t element_size(pt_dtype dtype) {
    return dtype == PT_FP32 ? sizeof(float) : sizeof(uint16_t);
}

PT_INLINE const char *element_at(const pt_matrix *m, pt_dtype dtype, const pt_panels *block, int64_t row,
                                 int64_t column) {
    row += block->first_row;
    column += block->first_column;
    return (const char *)m->data +
           (m->transposed ? column * m->stride + row : row * m->stride + column) * element_size(dtype);
}

/* All but the block's first `rows` by `columns`. */
static void pack_rest(const pt_matrix *m, const pt_panels *block, int64_t rows, int64_t columns) {
    pt_dtype dtype = pt_matrix_dtype(m, PT_FP32);
    for (int64_t row = columns == block->columns ? rows : 0; row < block->rows; row++)
        for (int64_t column = row < rows ? columns : 0; column < block->columns; column++) {
            const void *at = element_at(m, dtype, block, row, column);
            *panel_at(block, row, column) = dtype == PT_FP32   ? *(const float *)at
                                            : dtype == PT_FP16 ? pt_fp16_to_float(*(const uint16_t *)at)
                                                               : pt_bf16_to_float(*(const uint16_t *)at);
        }
}

#ifdef __x86_64__
#include "kernels/half_vectors.h"

/* Transposes a square of LANES into a panel. */
PT_TARGET_AVX2 PT_INLINE void turn_square(pt_dtype dtype, float *out, const char *in, int64_t stride) {
    __m256 rows[LANES];
    PT_UNROLLED(i, LANES)
        rows[i] = pt_loaded_8(dtype, in + i * stride, 0);
    pt_turn_square(rows);
    PT_UNROLLED(i, LANES)
        _mm256_storeu_ps(out + i * PT_PANEL, rows[i]);
}

PT_TARGET_AVX2 PT_INLINE void pack_as(pt_dtype dtype, pt_matrix m, pt_panels block) {
    int64_t size = element_size(dtype), rows = block.rows, columns = block.columns / LANES * LANES;
    if (m.transposed) {
        rows = rows / LANES * LANES;
        for (int64_t column = 0; column < columns; column += LANES)
            for (int64_t row = 0; row < rows; row += LANES) {
                const char *in = element_at(&m, dtype, &block, row, column);
                PT_UNROLLED(i, LANES / 2) /* half of the next stored rows each time, since a line lasts for two */
                    pt_fetch((uintptr_t)in + (uintptr_t)((LANES + 2 * i + (row / LANES & 1)) * m.stride * size));
                turn_square(dtype, panel_at(&block, row, column), in, m.stride * size);
            }
    } else {
        for (int64_t row = 0; row < rows; row++) {
            const char *in = element_at(&m, dtype, &block, row, 0);
            float *out = panel_at(&block, row, 0);
            int64_t left = columns;
            for (; left >= PT_PANEL; left -= PT_PANEL, in += PT_PANEL * size, out += block.stride) {
                pt_fetch((uintptr_t)in + (uintptr_t)(ROWS_AHEAD * m.stride * size));
                _mm256_storeu_ps(out, pt_loaded_8(dtype, in, 0));
                _mm256_storeu_ps(out + LANES, pt_loaded_8(dtype, in, LANES));
            }
            if (left)
                _mm256_storeu_ps(out, pt_loaded_8(dtype, in, 0));
        }
    }
    _mm256_zeroupper();
    pack_rest(&m, &block, rows, columns);
}

PT_TARGET_AVX2 static void pack_avx2(const pt_matrix *m, const pt_panels *block) {
    switch (pt_matrix_dtype(m, PT_FP32)) {
    case PT_FP16: pack_as(PT_FP16, *m, *block); break;
    case PT_BF16: pack_as(PT_BF16, *m, *block); break;
    default: pack_as(PT_FP32, *m, *block); break;
    }
}
#endif

void pt_fill_panels(const pt_panels *block, const pt_matrix *matrix) {
    /* Leftovers in the spare columns could be subnormal, which is slow. */
    for (int64_t row = 0, used = block->columns % PT_PANEL; used && row < block->rows; row++)
        memset(panel_at(block, row, block->columns - used), 0, PT_PANEL * sizeof(float));
#ifdef __x86_64__
    if (pt_best_isa() != PT_ISA_PORTABLE) {
        pack_avx2(matrix, block);
        return;
    }
#endif
    pack_rest(matrix, block, 0, 0);
}
