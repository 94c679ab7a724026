#include "kernels/tile.h"

#include "kernels/lanes.h"

#include <stddef.h>

#define EACH_ROW _Pragma("GCC unroll 6") for (int row = 0; row < rows; row++)
#define EACH_VECTOR _Pragma("GCC unroll 2") for (int v = 0; v < vectors; v++)
/* Loading all rows' factors first would leave too few registers for the sums. */
#define KEEP_ORDER __asm__ volatile("" ::: "memory")

/* A row of the tile is `count` vectors, which lie `apart` floats from each other in `b`. Each number of rows gets a
 * loop of its own, so that every sum has a register. */
// NOLINTBEGIN(bugprone-macro-parentheses): types and attributes take none
#define TILE_KERNEL(name, target, vector, count, apart)                        \
    PT_INLINE void name##_rows(const pt_tile *t, int rows) {                   \
        const int vectors = count;                                             \
        const int64_t a_stride = t->a_stride, a_step = t->a_step, gap = apart; \
        const float *a = t->a, *b = t->b;                                      \
        vector sums[PT_TILE_ROWS][count];                                      \
        EACH_ROW EACH_VECTOR sums[row][v] = (vector){0};                       \
        EACH_ROW __builtin_prefetch(t->out + row * t->out_stride + 15, 1);     \
        _Pragma("GCC unroll 2") for (int64_t k = t->depth; k > 0; k--) {       \
            vector factors[count];                                             \
            EACH_VECTOR factors[v] = *(const vector *)(b + v * gap);           \
            EACH_ROW {                                                         \
                EACH_VECTOR sums[row][v] += a[row * a_stride] * factors[v];    \
                KEEP_ORDER;                                                    \
            }                                                                  \
            a += a_step;                                                       \
            b += PT_PANEL;                                                     \
        }                                                                      \
        const pt_tile end = *t;                                                \
        EACH_ROW EACH_VECTOR {                                                 \
            vector *out = (vector *)(end.out + row * end.out_stride) + v;      \
            vector product = end.alpha * sums[row][v];                         \
            if (end.beta != 0)                                                 \
                product += end.beta * *out;                                    \
            *out = product;                                                    \
        }                                                                      \
    }                                                                          \
    target static void name(const pt_tile *t) {                                \
        switch (t->rows) {                                                     \
        case 1: name##_rows(t, 1); break;                                      \
        case 2: name##_rows(t, 2); break;                                      \
        case 3: name##_rows(t, 3); break;                                      \
        case 4: name##_rows(t, 4); break;                                      \
        case 5: name##_rows(t, 5); break;                                      \
        default: name##_rows(t, PT_TILE_ROWS); break;                          \
        }                                                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

TILE_KERNEL(half_portable, , pt_floats8, 1, 0)
TILE_KERNEL(one_portable, , pt_floats8, 2, 8)
TILE_KERNEL(half_avx2, PT_TARGET_AVX2, pt_floats8, 1, 0)
TILE_KERNEL(one_avx2, PT_TARGET_AVX2, pt_floats8, 2, 8)
TILE_KERNEL(two_avx512, PT_TARGET_AVX512, pt_floats16, 2, t->panel_stride)

const pt_tile_kernels pt_tile_kernels_for[PT_ISA_COUNT] = {
    {half_portable, one_portable, NULL}, {half_avx2, one_avx2, NULL}, {half_avx2, one_avx2, two_avx512}};
