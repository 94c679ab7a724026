/* The innermost step of a matrix product: a band of rows, one tile after another, whose sums stay in registers.
 */
#ifndef PT_KERNELS_BAND_H
#define PT_KERNELS_BAND_H

#include "kernels/isa.h"

#include <stdint.h>

enum { PT_BAND_ROWS = 6, PT_PANEL = 16, PT_CACHE_LINE = 64 };

/* Contiguous elements of a row of the left factor. */
typedef struct pt_run {
    int64_t start, length;
} pt_run;

/* Memory to fetch into the cache meanwhile, so that waiting for it overlaps with arithmetic. */
typedef struct pt_lookahead {
    uintptr_t at;
    uintptr_t step;   /* for every PT_LOOKAHEAD_DEPTH rows of a panel; at most a cache line */
    uintptr_t stride; /* from panel to panel */
} pt_lookahead;

enum { PT_LOOKAHEAD_DEPTH = 4 };

/* out = alpha * a * b + beta * out. With beta 0, `out` is not read. */
typedef struct pt_band {
    int64_t rows, columns;
    const float *a[PT_BAND_ROWS];
    const pt_run *runs, *end_run; /* together they are the depth */
    const float *b;               /* in panels of [depth, PT_PANEL], the last of which is whole too */
    int64_t panel_stride;
    float *out;
    int64_t out_stride;
    float alpha, beta;
    pt_lookahead ahead;
} pt_band;

/* What the 32-bit words of the factors hold. Integers need AVX2, and their sums are int32. */
typedef enum pt_words {
    PT_FLOATS,
    PT_PAIRS, /* of int16 */
    PT_QUADS, /* of uint8 on the left and int8 on the right, for processors with VNNI */
} pt_words;

void pt_multiply_band(pt_isa isa, pt_words words, const pt_band *band);

#endif
