/* The error of a target's kernels that accumulate in 16 bits, which the interpreter's own kernels never do. */
#ifndef PT_INTERP_NARROW_SUMS_H
#define PT_INTERP_NARROW_SUMS_H

#include "ops/call.h"

/* The squared error of such a sum, as a multiple of that of rounding its result once. Each partial sum is rounded, and
 * on average their squares are a third of the total's. */
static inline double pt_narrow_sum_gain(double terms) {
    return 1 + fmax(terms - 1, 0) / 3;
}

/* Moves the call's 16-bit results by as much as sums of this many terms would. The order in which a device adds is its
 * own, so the moves are pseudo-random, and the same in every run. */
void pt_add_error_of_narrow_sums(const pt_call *call, double terms);

#endif
