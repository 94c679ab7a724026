/* An ONNX graph while it is built. An edge is one of ONNX's values: an input, a constant or the output of a node.
 *
 *     pt_edge *y = NODE_WITH(Softmax, (PT_INT("axis", 1)), NODE(Mul, x, pt_onnx_number(x, 0.5)));
 *
 * Nothing here returns NULL. The first refusal sticks, and what is built after it is thrown away, so check once. Build
 * freely, since equal nodes are shared and those that no output needs are left out. */
#ifndef PT_IO_ONNX_GRAPH_H
#define PT_IO_ONNX_GRAPH_H

#include "io/onnx/operators.h"
#include "ir/weight.h"
#include "ops/builder.h"

typedef struct pt_onnx pt_onnx;
typedef struct pt_edge pt_edge;
typedef struct pt_onnx_node pt_onnx_node;
typedef struct pt_onnx_graph pt_onnx_graph;
typedef PT_VEC(pt_edge *) pt_edges;

/* An integer that is known now or, if there is a vector, is one of its elements at run time. */
typedef struct pt_size {
    int64_t known;
    pt_edge *vector;
    int64_t element;
} pt_size;

struct pt_edge {
    pt_onnx *onnx;
    pt_dtype dtype;
    pt_shape shape; /* of a sequence, what its items have in common */
    bool is_sequence;
    int64_t length; /* of a sequence, or PT_UNKNOWN */

    const pt_weight *constant;
    pt_onnx_graph *graph; /* NULL for a constant */
    pt_onnx_node *node;   /* NULL for an input too */
    size_t index;         /* among the node's outputs, or the graph's inputs */
    const pt_size *items; /* what is known of each element of a short list of integers; may be NULL */

    const char *refusal; /* why there is no such value; it counts only if an output needs it */
    const char *name;    /* a suggestion until the graph is finished */
    bool is_named;       /* by the program */
    bool has_final_name, is_output;
    bool is_live;
    size_t readers;
};

typedef struct pt_onnx_attrs {
    const pt_arg *at;
    size_t count;
} pt_onnx_attrs;

/* A Loop's inputs are its trip count, its condition and what it carries. Its body takes the step, the condition and
 * what is carried, and gives the condition, what is carried and what is stacked. The node gives the last two. */
enum { PT_ONNX_LOOP_CONTROLS = 2 };
enum { PT_ONNX_THEN, PT_ONNX_ELSE };

struct pt_onnx_node {
    pt_onnx_operator op;
    pt_edges inputs, outputs; /* a NULL input is left out */
    pt_onnx_attrs attrs;
    const pt_edge *filling;   /* of a ConstantOfShape */
    pt_onnx_graph *bodies[2]; /* of an If, in whose outputs NULL is a value that nobody reads, or of a Loop */
    pt_var_list holders;      /* of an If, the variables that were given its outputs */
    size_t position;          /* in its graph's list, where it may also stand earlier */
    int since;                /* the least opset that has this */
    const char *source;       /* the type of the op that it stands for */
    bool is_live;
};

struct pt_onnx_graph {
    int id;
    pt_onnx_graph *parent;
    pt_onnx_node *owner, *last_if;
    pt_edges inputs, outputs;
    PT_VEC(pt_onnx_node *) nodes;
};

/* A weight that the program overwrites. ONNX keeps no state, so nothing may depend on its first value. */
typedef struct pt_onnx_update {
    const pt_edge *first;
    const char *name;
} pt_onnx_update;

struct pt_onnx {
    pt_arena *arena;
    int opset;
    pt_onnx_graph *main, *graph; /* the second is where nodes go */
    int graph_count;
    PT_VEC(const char *) output_names;
    PT_VEC(pt_onnx_update) updated;
    pt_map shared;      /* nodes and small constants, by what they are made of */
    pt_map contents;    /* the bytes of small constants */
    pt_edges constants; /* those that are needed, once the graph is finished */
    const char *source; /* for new nodes */
    pt_error refusal;   /* set if `is_refused` */
    bool is_refused;
};

#define EDGES(...) \
    ((pt_edges){.at = (pt_edge *[]){__VA_ARGS__}, .count = sizeof((pt_edge *[]){__VA_ARGS__}) / sizeof(pt_edge *)})
#define ATTRS(...) ((pt_onnx_attrs){(pt_arg[]){__VA_ARGS__}, sizeof((pt_arg[]){__VA_ARGS__}) / sizeof(pt_arg)})
#define NO_ATTRS ((pt_onnx_attrs){0})
#define PT_ONNX_NO_RANK ((pt_shape){.rank = PT_UNKNOWN})

#define NODE(op, ...) pt_onnx_node_of(PT_ONNX_##op, NO_ATTRS, EDGES(__VA_ARGS__))
#define NODE_WITH(op, attrs, ...) pt_onnx_node_of(PT_ONNX_##op, ATTRS attrs, EDGES(__VA_ARGS__))

/* Always false. */
bool pt_onnx_refuse(pt_onnx *onnx, const char *format, ...) PT_PRINTF(2);

pt_onnx_graph *pt_onnx_graph_new(pt_onnx *onnx, pt_onnx_node *owner);
pt_edge *pt_onnx_edge_new(pt_onnx *onnx, pt_dtype dtype, pt_shape shape);
/* These two make an edge of the type and shape of `like`. */
pt_edge *pt_onnx_add_input(pt_onnx_graph *graph, const pt_edge *like);
pt_edge *pt_onnx_add_output(pt_onnx_node *node, pt_onnx_graph *graph, const pt_edge *like);
/* A node just as it is given, without outputs. It is not yet in a graph. */
pt_onnx_node *pt_onnx_node_new(pt_onnx *onnx, pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs);
/* Puts the node last in the current graph, even if it already stands earlier. */
void pt_onnx_append(pt_onnx *onnx, pt_onnx_node *node);

/* The outputs of a node, whose first input is not NULL. Operands of a type that the operator lacks are widened for it,
 * and arithmetic on small constants is worked out. A shape that the operator's schema does not give has no rank. */
pt_edges pt_onnx_apply(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, size_t output_count);
pt_edge *pt_onnx_node_of(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs);
/* For an operator that changes only the type of its first input. */
pt_edge *pt_onnx_convert(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edges inputs, pt_dtype dtype);
/* Notes that the node which gave the edge is of a later opset than its operator. Returns the edge. */
pt_edge *pt_onnx_since(int opset, pt_edge *edge);
/* Notes what is known of the edge's shape, and returns it. */
pt_edge *pt_onnx_shaped(pt_edge *edge, pt_shape shape);

static inline bool pt_onnx_comes_from(const pt_edge *edge, pt_onnx_operator op) {
    return edge->node && edge->node->op == op;
}

#endif
