/* What is worked out once for all runs of a program: each op's call, and when each value can go. */
#ifndef PT_INTERP_PLAN_H
#define PT_INTERP_PLAN_H

#include "ops/call.h"
#include "ops/coding.h"

typedef struct pt_planned_op {
    pt_call call;
    pt_var_list dying; /* the variables of its block that nothing uses afterwards */
    const char *terms; /* of its sums, if the session's target adds them in 16 bits */
    bool is_constant;  /* its results are the same in every run */
    bool is_folded;    /* and the session has kept them */
    bool only_decodes; /* a weight, which kernels take as it is stored */
} pt_planned_op;

typedef struct pt_planned_block {
    pt_planned_op *ops;                   /* ended by a zeroed one; NULL for a block that never runs */
    const struct pt_planned_block *outer; /* that of the op that runs it */
    size_t place;                         /* of that op in its block */
    pt_arena *scratch;                    /* cleared after each op */
} pt_planned_block;

typedef struct pt_plan {
    pt_planned_block *blocks;
    bool *is_differentiated; /* by block index */
    bool *is_constant;       /* by variable id */
    bool *is_loaded;         /* likewise: some op wants it as a tensor */
    pt_codings codings;
    bool has_gradient_ops;
} pt_plan;

/* Fails, naming them all, on ops that cannot run. */
bool pt_plan_program(pt_plan *plan, pt_arena *arena, const pt_program *program, pt_error *error);

#endif
