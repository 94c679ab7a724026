#include "kernels/band.h"

#include "kernels/lanes.h"

#include <string.h>

enum { HALF_PANEL = PT_PANEL / 2 };

#define PLAIN_ADD(sum, a, b) ((sum) += (a) * (b))
#ifdef __x86_64__
/* Left to itself, the compiler loads too much ahead and moves the sums from register to register. */
#define FUSED_ADD(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b) : "memory")
#define PAIRS_ADD(sum, a, b)                                      \
    do {                                                          \
        __typeof__(sum) products;                                 \
        __asm__ volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" \
                         : "+v"(sum), "=&v"(products)             \
                         : "v"(a), "v"(b)                         \
                         : "memory");                             \
    } while (0)
#define QUADS_ADD(sum, a, b) __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b) : "memory")
/* The same instruction, as processors without AVX-512 spell it. */
#define VEX_QUADS_ADD(sum, a, b) __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b) : "memory")
#else
#define FUSED_ADD PLAIN_ADD
#endif

/* Defines a function that multiplies tiles of `count` vectors while they fit, and returns the first column left. Each
 * number of rows gets a loop of its own, so that every sum has a register. */
// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define TILES(name, target, add, word, vector, count)                                                           \
    target PT_INLINE void name##_step(vector sums[][count], int64_t rows, const float *const *a, int64_t k,     \
                                      const float *b, int64_t panel_stride) {                                   \
        vector factors[count];                                                                                  \
        PT_UNROLLED(v, count)                                                                                   \
            factors[v] = *(const vector *)(b + v * (PT_LANES(vector) == PT_PANEL ? panel_stride : HALF_PANEL)); \
        PT_UNROLLED(row, rows) {                                                                                \
            const vector left = ((const word *)a[row])[k] - (vector){0};                                        \
            PT_UNROLLED(v, count)                                                                               \
                add(sums[row][v], left, factors[v]);                                                            \
        }                                                                                                       \
    }                                                                                                           \
    target PT_INLINE void name##_store(vector sums[][count], int64_t rows, const pt_band *band, float *out) {   \
        const word alpha = (word)band->alpha, beta = (word)band->beta;                                          \
        const int64_t stride = band->out_stride;                                                                \
        if (alpha != 1)                                                                                         \
            PT_UNROLLED(row, rows)                                                                              \
                PT_UNROLLED(v, count)                                                                           \
                    sums[row][v] *= alpha;                                                                      \
        if (beta != 0)                                                                                          \
            PT_UNROLLED(row, rows)                                                                              \
                PT_UNROLLED(v, count)                                                                           \
                    sums[row][v] += beta * ((vector *)(out + row * stride))[v];                                 \
        PT_UNROLLED(row, rows)                                                                                  \
            PT_UNROLLED(v, count)                                                                               \
                ((vector *)(out + row * stride))[v] = sums[row][v];                                             \
    }                                                                                                           \
    target PT_INLINE int64_t name(const pt_band *band, int64_t rows, int64_t column) {                          \
        const int64_t width = count * PT_LANES(vector), panel_stride = band->panel_stride;                      \
        const uintptr_t ahead_step = band->ahead.step, ahead_stride = band->ahead.stride;                       \
        const float *a[PT_BAND_ROWS];                                                                           \
        PT_UNROLLED(row, rows)                                                                                  \
            a[row] = band->a[row];                                                                              \
        for (; column + width <= band->columns; column += width) {                                              \
            const float *b = band->b + (uint64_t)column / PT_PANEL * panel_stride;                              \
            uintptr_t ahead = band->ahead.at + (uint64_t)column / PT_PANEL * ahead_stride;                      \
            vector sums[PT_BAND_ROWS][count];                                                                   \
            PT_UNROLLED(row, rows) {                                                                            \
                __builtin_prefetch(band->out + row * band->out_stride + column + width - 1, 1);                 \
                PT_UNROLLED(v, count)                                                                           \
                    sums[row][v] = (vector){0};                                                                 \
            }                                                                                                   \
            for (const pt_run *run = band->runs; run < band->end_run; run++) {                                  \
                int64_t k = run->start;                                                                         \
                const int64_t end = k + run->length;                                                            \
                for (; k + PT_LOOKAHEAD_DEPTH <= end; ahead += ahead_step) {                                    \
                    PT_UNROLLED(panel, (width + HALF_PANEL) / PT_PANEL)                                         \
                        pt_fetch(ahead + (uintptr_t)panel * ahead_stride);                                      \
                    PT_UNROLLED(i, PT_LOOKAHEAD_DEPTH) {                                                        \
                        name##_step(sums, rows, a, k++, b, panel_stride);                                       \
                        b += PT_PANEL;                                                                          \
                    }                                                                                           \
                }                                                                                               \
                for (; k < end; b += PT_PANEL)                                                                  \
                    name##_step(sums, rows, a, k++, b, panel_stride);                                           \
            }                                                                                                   \
            name##_store(sums, rows, band, band->out + column);                                                 \
        }                                                                                                       \
        return column;                                                                                          \
    }

/* Defines a kernel from a function of the number of rows. */
#define BAND_KERNEL(name, target, tiles)           \
    target static void name(const pt_band *band) { \
        switch (band->rows) {                      \
        case 1: tiles(band, 1); break;             \
        case 2: tiles(band, 2); break;             \
        case 3: tiles(band, 3); break;             \
        case 4: tiles(band, 4); break;             \
        case 5: tiles(band, 5); break;             \
        default: tiles(band, PT_BAND_ROWS); break; \
        }                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)

TILES(portable_8, , PLAIN_ADD, float, pt_floats8, 1)
TILES(portable_16, , PLAIN_ADD, float, pt_floats8, 2)
TILES(avx2_8, PT_TARGET_AVX2, FUSED_ADD, float, pt_floats8, 1)
TILES(avx2_16, PT_TARGET_AVX2, FUSED_ADD, float, pt_floats8, 2)
TILES(avx512_16, PT_TARGET_AVX512, FUSED_ADD, float, pt_floats16, 1)
TILES(avx512_32, PT_TARGET_AVX512, FUSED_ADD, float, pt_floats16, 2)
TILES(avx512_48, PT_TARGET_AVX512, FUSED_ADD, float, pt_floats16, 3)
TILES(avx512_64, PT_TARGET_AVX512, FUSED_ADD, float, pt_floats16, 4)

PT_INLINE void portable_tiles(const pt_band *band, int64_t rows) {
    portable_8(band, rows, portable_16(band, rows, 0));
}

PT_TARGET_AVX2 PT_INLINE void avx2_tiles(const pt_band *band, int64_t rows) {
    avx2_8(band, rows, avx2_16(band, rows, 0));
}

PT_TARGET_AVX512 PT_INLINE void avx512_tiles(const pt_band *band, int64_t rows) {
    int64_t column = avx512_48(band, rows, avx512_64(band, rows, 0));
    avx2_8(band, rows, avx512_16(band, rows, avx512_32(band, rows, column)));
}

BAND_KERNEL(band_portable, , portable_tiles)
BAND_KERNEL(band_avx2, PT_TARGET_AVX2, avx2_tiles)
BAND_KERNEL(band_avx512, PT_TARGET_AVX512, avx512_tiles)

#ifdef __x86_64__
TILES(avx2_pairs_16, PT_TARGET_AVX2, PAIRS_ADD, pt_word, pt_words8, 2)
TILES(avx2_quads_16, PT_TARGET_AVX2, VEX_QUADS_ADD, pt_word, pt_words8, 2)
TILES(avx512_pairs_16, PT_TARGET_AVX512, PAIRS_ADD, pt_word, pt_words16, 1)
TILES(avx512_pairs_64, PT_TARGET_AVX512, PAIRS_ADD, pt_word, pt_words16, 4)
TILES(avx512_quads_16, PT_TARGET_AVX512, QUADS_ADD, pt_word, pt_words16, 1)
TILES(avx512_quads_64, PT_TARGET_AVX512, QUADS_ADD, pt_word, pt_words16, 4)

#define AVX2_PAIRS(band, rows) avx2_pairs_16(band, rows, 0)
#define AVX2_QUADS(band, rows) avx2_quads_16(band, rows, 0)
#define AVX512_PAIRS(band, rows) avx512_pairs_16(band, rows, avx512_pairs_64(band, rows, 0))
#define AVX512_QUADS(band, rows) avx512_quads_16(band, rows, avx512_quads_64(band, rows, 0))

BAND_KERNEL(pairs_avx2, PT_TARGET_AVX2, AVX2_PAIRS)
BAND_KERNEL(quads_avx2, PT_TARGET_AVX2, AVX2_QUADS)
BAND_KERNEL(pairs_avx512, PT_TARGET_AVX512, AVX512_PAIRS)
BAND_KERNEL(quads_avx512, PT_TARGET_AVX512, AVX512_QUADS)
#endif

typedef void kernel(const pt_band *band);

static kernel *const kernels[][PT_ISA_COUNT] = {
    [PT_FLOATS] = {band_portable, band_avx2, band_avx512},
#ifdef __x86_64__
    [PT_PAIRS] = {NULL, pairs_avx2, pairs_avx512},
    [PT_QUADS] = {NULL, quads_avx2, quads_avx512},
#endif
};

/* The last columns, which are fewer than the kernel's unit, are multiplied aside. */
static void multiply_ragged(kernel *multiply, pt_band band, int64_t unit) {
    const int64_t left = band.columns % PT_PANEL, whole = band.columns - left, stride = band.out_stride;
    float sums[PT_BAND_ROWS][PT_PANEL] = {0}, *out = band.out + whole;
    band.columns = whole;
    multiply(&band);
    for (int64_t row = 0; band.beta != 0 && row < band.rows; row++)
        memcpy(sums[row], out + row * stride, (size_t)left * sizeof(float));
    band.columns = left > unit ? PT_PANEL : unit;
    band.b += whole / PT_PANEL * band.panel_stride;
    band.out = sums[0];
    band.out_stride = PT_PANEL;
    multiply(&band);
    for (int64_t row = 0; row < band.rows; row++)
        memcpy(out + row * stride, sums[row], (size_t)left * sizeof(float));
}

void pt_multiply_band(pt_isa isa, pt_words words, const pt_band *band) {
    const int64_t unit = words == PT_FLOATS ? HALF_PANEL : PT_PANEL;
    if (band->columns & (unit - 1))
        multiply_ragged(kernels[words][isa], *band, unit);
    else
        kernels[words][isa](band);
}
