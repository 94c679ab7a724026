/* Vectors of floats, for loops whose registers have to be laid out by hand. They may be anywhere that a float may. */
#ifndef PT_KERNELS_LANES_H
#define PT_KERNELS_LANES_H

#include "kernels/isa.h"

#include <stdint.h>

typedef float pt_floats8 __attribute__((vector_size(8 * sizeof(float)), aligned(sizeof(float)), may_alias));
typedef float pt_floats16 __attribute__((vector_size(16 * sizeof(float)), aligned(sizeof(float)), may_alias));

/* The same with integers, which may lie in arrays of floats. */
typedef int32_t pt_word __attribute__((may_alias));
typedef int16_t pt_half_word __attribute__((may_alias));
typedef int32_t pt_words8 __attribute__((vector_size(8 * sizeof(float)), aligned(sizeof(float)), may_alias));
typedef int32_t pt_words16 __attribute__((vector_size(16 * sizeof(float)), aligned(sizeof(float)), may_alias));

#define PT_LANES(vector) ((int64_t)(sizeof(vector) / sizeof(float)))

/* Into the second-level cache. The address may be anything. */
PT_INLINE void pt_fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

/* Left to itself, the compiler keeps an address for each row of a tile, and has to spill them. */
PT_INLINE float *pt_next_row(const float *row, int64_t stride) {
    row += stride;
    __asm__("" : "+r"(row));
    return (float *)row;
}

/* A loop of at most 20 steps that is written out, so that an array of vectors which it indexes can be registers.
 * With a sanitizer's checks in every step, that would take minutes to compile. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration takes none
#ifdef __SANITIZE_ADDRESS__
#define PT_UNROLLED(i, count) for (int64_t i = 0; i < (count); i++)
#else
#define PT_UNROLLED(i, count) _Pragma("GCC unroll 20") for (int64_t i = 0; i < (count); i++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
