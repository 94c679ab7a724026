/* Stage 1: the formats that each op and variable may take. Constraints only grow. */
#ifndef PT_AMP_CONSTRAINTS_H
#define PT_AMP_CONSTRAINTS_H

#include "passes/amp/graph.h"
#include "passes/amp/reasons.h"

typedef struct pt_exclusions {
    uint8_t why_not[PT_FORMAT_COUNT]; /* a pt_amp_reason for each format that is ruled out */
} pt_exclusions;

/* What has no format left stays in fp32. */
typedef struct pt_constraints {
    const pt_amp_graph *graph;
    pt_exclusions *ops, *vars;
} pt_constraints;

/* Fails on a pattern that matches nothing. */
const pt_constraints *pt_amp_constrain(const pt_amp_graph *graph, pt_error *error);
/* For those who add to them. */
pt_constraints *pt_constraints_copy(pt_arena *arena, const pt_constraints *constraints);

/* Of two reasons, the earlier is kept. */
void pt_exclude(pt_exclusions *exclusions, pt_number_format format, pt_amp_reason reason);
/* Rules out the narrow format. Where fp32 is ruled out, only what makes that impossible counts. */
void pt_pin_op(pt_constraints *constraints, size_t step, pt_amp_reason reason);
/* Pins a value's variable and every op that computes with it, for each value whose entry is not PT_REASON_NONE. */
void pt_pin_values(pt_constraints *constraints, const pt_amp_reason *reasons);

/* Why it has to be fp32, if it has. */
static inline pt_amp_reason pt_pin_of(const pt_constraints *constraints, const pt_exclusions *item) {
    return (pt_amp_reason)item->why_not[constraints->graph->settings->format];
}

static inline bool pt_is_lowered_on_request(const pt_exclusions *item) {
    return item->why_not[PT_FORMAT_FP32] == PT_REASON_LOWERED;
}

static inline bool pt_is_forced_low(const pt_exclusions *item) {
    return item->why_not[PT_FORMAT_FP32];
}

#endif
