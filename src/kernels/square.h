/* Transposing a square of floats in registers. */
#ifndef PT_KERNELS_SQUARE_H
#define PT_KERNELS_SQUARE_H

#include "kernels/lanes.h"

enum { PT_SQUARE = 8 };

#ifdef __x86_64__
#include <immintrin.h>

PT_TARGET_AVX2 PT_INLINE void pt_turn_square(__m256 rows[PT_SQUARE]) {
    __m256 pairs[PT_SQUARE], quads[PT_SQUARE];
    PT_UNROLLED(i, PT_SQUARE / 2) {
        pairs[2 * i] = _mm256_unpacklo_ps(rows[2 * i], rows[2 * i + 1]);
        pairs[2 * i + 1] = _mm256_unpackhi_ps(rows[2 * i], rows[2 * i + 1]);
    }
    PT_UNROLLED(i, PT_SQUARE / 2) {
        int64_t first = i / 2 * 4 + i % 2;
        quads[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], _MM_SHUFFLE(1, 0, 1, 0));
        quads[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], _MM_SHUFFLE(3, 2, 3, 2));
    }
    PT_UNROLLED(i, PT_SQUARE / 2) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}
#endif

#endif
