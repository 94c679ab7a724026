/* The program as all four stages see it: which ops and variables there is something to decide for. It never changes,
 * and its tables go by step and by variable id, which clones keep. */
#ifndef PT_AMP_GRAPH_H
#define PT_AMP_GRAPH_H

#include "ops/flow.h"
#include "passes/amp/prepare.h"

typedef struct pt_amp_op {
    bool is_candidate; /* it computes in fp32 */
    bool is_opaque;    /* it is unknown, or stands within an op that is */
    bool is_update;    /* part of the weight update, or of the schedule of the learning rate */
    bool is_forward;   /* no part of that, nor of the backward pass */
    uint32_t leader;   /* the step whose precision it takes: its forward op, or itself */
} pt_amp_op;

typedef struct pt_amp_var {
    bool is_fixed;    /* someone outside the pass's reach knows it by name and type */
    bool is_constant; /* an fp32 weight whose values we have and no op writes */
    pt_var *primal;   /* if it is a gradient */
} pt_amp_var;

typedef struct pt_amp_graph {
    pt_arena *arena;
    pt_program *program;
    const pt_amp_settings *settings;
    const pt_preparation *preparation;
    pt_flow flow; /* in which operands have the roles that the target's kernels give them */
    pt_amp_op *ops;
    pt_amp_var *vars;
    struct pt_layers *layers; /* layers.h; calibration adds to it, and it keeps the levels of weights */
    size_t var_count;
    bool has_backward, has_optimizer;
} pt_amp_graph;

const pt_amp_graph *pt_amp_graph_of(pt_arena *arena, pt_program *program, const pt_amp_settings *settings,
                                    const pt_preparation *preparation);

/* Whether the operand is fp32 now and takes its op's precision. */
bool pt_amp_use_follows(const pt_use *use);
/* Whether the op reads the operand whatever its type: only its shape, or as a cast does. */
bool pt_amp_use_is_free(const pt_use *use);
/* Whether the operand's elements go into the result: a compute input, or that of a cast. */
bool pt_amp_use_carries_data(const pt_use *use);
/* Whether the operand cannot be replaced by a copy. */
bool pt_use_is_tied(const pt_use *use);
/* Whether the value is a weight or an input. */
bool pt_amp_is_given(const pt_amp_graph *graph, uint32_t value);

/* The copy of `x` in fp16 is `x.cast_fp16`, here as in Paddle. */
#define PT_COPY_INFIX ".cast_"
bool pt_amp_is_copy_of(const pt_var *copy, const pt_var *var);

/* These end the names of a weight's levels, once they are floats, and of their scales. */
#define PT_LEVELS_SUFFIX ".levels"
#define PT_SCALE_SUFFIX ".scale"

static inline bool pt_op_is_product(const pt_op *op) {
    return op->def && op->def->precision == PT_CLASS_LOW;
}

/* How often an analysis goes over the steps: twice carries a fact around a loop. */
static inline int pt_amp_iterations(const pt_amp_graph *graph) {
    return graph->program->blocks.count > 1 ? 2 : 1;
}

#endif
