#include "kernels/band.h"

#include "kernels/lanes.h"

enum { HALF_PANEL = PT_PANEL / 2 };

#define PLAIN_ADD(sum, a, b) ((sum) += (a) * (b))
#ifdef __x86_64__
/* Left to itself, the compiler loads too much ahead and moves the sums from register to register. */
#define FUSED_ADD(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b) : "memory")
#else
#define FUSED_ADD PLAIN_ADD
#endif

/* Defines a function that multiplies tiles of `count` vectors while they fit, and returns the first column left. Each
 * number of rows gets a loop of its own, so that every sum has a register. */
// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define TILES(name, target, add, vector, count)                                                                 \
    target PT_INLINE void name##_step(vector sums[][count], int64_t rows, const float *const *a, int64_t k,     \
                                      const float *b, int64_t panel_stride) {                                   \
        vector factors[count];                                                                                  \
        PT_UNROLLED(v, count)                                                                                   \
            factors[v] = *(const vector *)(b + v * (PT_LANES(vector) == PT_PANEL ? panel_stride : HALF_PANEL)); \
        PT_UNROLLED(row, rows) {                                                                                \
            const vector left = a[row][k] - (vector){0};                                                        \
            PT_UNROLLED(v, count)                                                                               \
                add(sums[row][v], left, factors[v]);                                                            \
        }                                                                                                       \
    }                                                                                                           \
    target PT_INLINE void name##_store(vector sums[][count], int64_t rows, const pt_band *band, float *out) {   \
        const float alpha = band->alpha, beta = band->beta;                                                     \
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
                        fetch(ahead + (uintptr_t)panel * ahead_stride);                                         \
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

/* Into the second-level cache. The address may be anything. */
PT_INLINE void fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

TILES(portable_8, , PLAIN_ADD, pt_floats8, 1)
TILES(portable_16, , PLAIN_ADD, pt_floats8, 2)
TILES(avx2_8, PT_TARGET_AVX2, FUSED_ADD, pt_floats8, 1)
TILES(avx2_16, PT_TARGET_AVX2, FUSED_ADD, pt_floats8, 2)
TILES(avx512_16, PT_TARGET_AVX512, FUSED_ADD, pt_floats16, 1)
TILES(avx512_32, PT_TARGET_AVX512, FUSED_ADD, pt_floats16, 2)
TILES(avx512_48, PT_TARGET_AVX512, FUSED_ADD, pt_floats16, 3)
TILES(avx512_64, PT_TARGET_AVX512, FUSED_ADD, pt_floats16, 4)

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

/* They take whole half panels. */
static void (*const kernels[PT_ISA_COUNT])(const pt_band *) = {band_portable, band_avx2, band_avx512};

/* A last panel that is not full is multiplied aside. */
static void multiply_ragged(pt_isa isa, pt_band band) {
    const int64_t left = band.columns % PT_PANEL, whole = band.columns - left, stride = band.out_stride;
    const float beta = band.beta;
    float sums[PT_BAND_ROWS][PT_PANEL], *out = band.out + whole;
    band.columns = whole;
    kernels[isa](&band);
    band.columns = left > HALF_PANEL ? PT_PANEL : HALF_PANEL;
    band.b += whole / PT_PANEL * band.panel_stride;
    band.out = sums[0];
    band.out_stride = PT_PANEL;
    band.beta = 0;
    kernels[isa](&band);
    for (int64_t row = 0; row < band.rows; row++, out += stride)
        for (int64_t i = 0; i < left; i++)
            out[i] = beta == 0 ? sums[row][i] : sums[row][i] + beta * out[i];
}

void pt_multiply_band(pt_isa isa, const pt_band *band) {
    if (band->columns % HALF_PANEL)
        multiply_ragged(isa, *band);
    else
        kernels[isa](band);
}
