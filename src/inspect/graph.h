/* A program as people are shown it: its ops in the order of execution, each with its place and precision. */
#ifndef PT_INSPECT_GRAPH_H
#define PT_INSPECT_GRAPH_H

#include "ops/flow.h"

typedef struct pt_node {
    const pt_step *step;
    size_t place;       /* the op's index in its block */
    pt_dtype precision; /* what it computes in or, failing that, what it gives; PT_NO_DTYPE for an unknown op */
    const pt_var *name; /* the variable that best names it, or NULL */
} pt_node;

typedef struct pt_graph {
    pt_flow flow;
    pt_node *at; /* by step */
    size_t count;
    const pt_node **by_op;
} pt_graph;

pt_graph pt_graph_of(pt_arena *arena, const pt_program *program);
/* NULL for an op that is no step. */
const pt_node *pt_graph_find(const pt_graph *graph, const pt_op *op);
/* The step that wrote what this input reads, or PT_NO_STEP. */
uint32_t pt_graph_writer(const pt_graph *graph, const pt_use *input);
/* "fp32", "fp16" and so on for a floating op, "cast" or "other": what pictures colour it by. */
const char *pt_node_kind(const pt_node *node);

#endif
