/* One choice of formats that obeys some constraints. */
#ifndef PT_AMP_ASSIGNMENT_H
#define PT_AMP_ASSIGNMENT_H

#include "passes/amp/constraints.h"

/* The usual one is low enough that few first steps are lost to overflow. */
#define PT_USUAL_LOSS_SCALE 0x1p10
#define PT_LEAST_LOSS_SCALE 0x1p-24
#define PT_LARGEST_LOSS_SCALE 0x1p60

typedef struct pt_assignment {
    const pt_amp_graph *graph;
    const pt_constraints *constraints;
    pt_number_format *ops;  /* by step: what it computes in */
    pt_number_format *vars; /* by id: what it is stored in. fp32 also stands for what was never fp32 */
    pt_amp_reason *reasons; /* by step: why a candidate stays in fp32 */
    double loss_scale;      /* what a dynamic one starts at, or 0 for the default */
} pt_assignment;

static inline bool pt_op_is_low(const pt_assignment *assignment, size_t step) {
    return assignment->ops[step] != PT_FORMAT_FP32;
}

static inline bool pt_var_is_low(const pt_assignment *assignment, size_t id) {
    return assignment->vars[id] != PT_FORMAT_FP32;
}

#endif
