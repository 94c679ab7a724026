/* What each value is expected to be, told from constants and weights alone.
 *
 * These are expectations and not bounds: sound intervals explode at the first product. Data that comes from the
 * program's inputs, or out of a product or a norm, is taken to be of order 1. Measuring replaces that guess. */
#ifndef PT_AMP_RANGES_H
#define PT_AMP_RANGES_H

#include "ops/call.h"
#include "passes/amp/graph.h"
#include "passes/amp/reasons.h"

#include <math.h>

typedef struct pt_expectation {
    pt_interval range; /* of the finite elements */
    double rest;       /* the value when all data is zero, which is where an epsilon matters */
    bool is_set;
    bool is_constant;    /* it depends on no input */
    bool is_learned;     /* a matrix of weights, or made from one and constants */
    bool is_summed;      /* elementwise ops alone lead from it to a sum, a mean or a sensitive function */
    bool reaches_pole;   /* or to a divisor or a logarithm */
    bool reaches_logits; /* or to a softmax */
    bool is_total;       /* and lead to it from sums and constants */
} pt_expectation;

static inline double pt_interval_peak(pt_interval range) {
    return PT_MAX(fabs(range.low), fabs(range.high));
}

static inline pt_interval pt_interval_hull(pt_interval a, pt_interval b) {
    return (pt_interval){PT_MIN(a.low, b.low), PT_MAX(a.high, b.high)};
}

static inline bool pt_op_totals(const pt_op_def *def) {
    bool is_mean = def->values == PT_VALUES_MOVES && def->precision == PT_CLASS_HIGH;
    return def->values == PT_VALUES_SUMS || is_mean;
}

/* Whether the op, which has a record, sums over a size that is not declared. */
bool pt_sums_unknown_length(const pt_step *step);

/* By value. Sets the entry of `unfit` for each value that the 16-bit type cannot hold well enough. */
const pt_expectation *pt_amp_expect(const pt_amp_graph *graph, pt_arena *arena, pt_amp_reason *unfit);

/* Tries the kernel of an elementwise op at rest and on the ends of its inputs' ranges, each widened to at least
 * `stress`. False if the kernel will not run on them. The call has been bound, and has a pool and scratch space. */
bool pt_amp_try_kernel(pt_call *call, const pt_step *step, const pt_expectation *values, double stress,
                       pt_expectation *result);

#endif
