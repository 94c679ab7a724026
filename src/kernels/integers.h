/* The factors of a product of 8-bit levels, as the words that a band reads (kernels/band.h). */
#ifndef PT_KERNELS_INTEGERS_H
#define PT_KERNELS_INTEGERS_H

#include "kernels/packed.h"

/* No sum of this many products leaves an int32. */
enum { PT_DEEPEST_INTEGERS = 1 << 15 };

/* The multiples of `step` from `lowest` to `lowest` + PT_GRID_STEPS, among which is zero. */
typedef struct pt_grid {
    float step; /* 0 for no grid */
    int lowest;
} pt_grid;

enum { PT_GRID_STEPS = 255 };

static inline pt_words pt_integer_words(void) {
    return pt_has_vnni() ? PT_QUADS : PT_PAIRS;
}

/* The words that hold this many levels. */
int64_t pt_count_words(pt_words words, int64_t levels);
/* What is added to each level of a left factor, since quads are unsigned. */
static inline int pt_level_shift(pt_words words, pt_grid grid) {
    return words == PT_QUADS ? -grid.lowest : 0;
}

/* One matrix, in which the channels of each tap fill whole words. */
int64_t pt_packed_integer_bytes(pt_words words, const pt_packing *packing);
void pt_pack_integers(pt_words words, const pt_packing *packing, int8_t *packed, int32_t *column_sums,
                      const int8_t *levels);

/* Rows of values on the grid become rows of words. False if a value is beyond its ends, or NaN. */
bool pt_take_levels(pt_words words, pt_grid grid, void *out, const float *values, int64_t rows, int64_t columns);

#endif
