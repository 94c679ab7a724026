/* The loop that conversions between element types share. */
#ifndef PT_KERNELS_CONVERT_EACH_H
#define PT_KERNELS_CONVERT_EACH_H

#include "kernels/isa.h"

#include <stdint.h>

/* Sets each of the `count` elements of `out` to a formula in `x`, the element of `in`, which may be unaligned. */
// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define PT_CONVERT_EACH(to, from, formula)                             \
    do {                                                               \
        typedef from __attribute__((aligned(1), may_alias)) unaligned; \
        PT_SIMD for (int64_t i = 0; i < count; i++) {                  \
            from x = ((const unaligned *)in)[i];                       \
            ((to *)out)[i] = (to)(formula);                            \
        }                                                              \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

#endif
