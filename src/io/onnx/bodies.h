/* If and Loop nodes. */
#ifndef PT_IO_ONNX_BODIES_H
#define PT_IO_ONNX_BODIES_H

#include "io/onnx/graph.h"

/* An If without outputs, which is not yet in a graph. */
pt_onnx_node *pt_onnx_if_new(pt_edge *condition);
/* Gives an If of the current graph another output. One of the sides may be NULL. */
pt_edge *pt_onnx_if_output(pt_onnx_node *node, pt_edge *then, pt_edge *otherwise);

/* Opens the body of a Loop, whose inputs are like `carried`. Nodes go there until the loop ends. */
pt_onnx_graph *pt_onnx_loop_begin(pt_onnx *onnx, pt_edges carried);

typedef struct pt_onnx_loop {
    pt_edge *count;            /* an int64 scalar, or NULL */
    pt_edge *enters, *goes_on; /* bool scalars, of which the second is the body's; both may be NULL */
    pt_edges initial, next;    /* what is carried */
    pt_edges stacked;          /* what each step adds to an output */
} pt_onnx_loop;

/* Closes the body, and gives the last of what is carried and then what was stacked. */
pt_edges pt_onnx_loop_end(pt_onnx_graph *body, const pt_onnx_loop *loop);

static inline pt_edge *pt_onnx_step(const pt_onnx_graph *body) {
    return body->inputs.at[0];
}

static inline pt_edge *pt_onnx_carried(const pt_onnx_graph *body, size_t index) {
    return body->inputs.at[PT_ONNX_LOOP_CONTROLS + index];
}

/* An array without items. */
pt_edge *pt_onnx_empty_sequence(pt_onnx *onnx, pt_dtype dtype);
/* Some value of that kind, type and rank, for where ONNX wants one that the program never reads. */
pt_edge *pt_onnx_placeholder(const pt_edge *like);
/* Makes `both` describe `other` too, and tells whether it changed. They are of one kind and type. */
bool pt_onnx_generalize(pt_edge *both, const pt_edge *other);

#endif
