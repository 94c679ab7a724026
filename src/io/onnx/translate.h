/* From a program to a graph. The ops are followed in order, and each variable stands for the edge that was last written
 * to it. Types and shapes are inferred from the inputs on, since files misstate them. */
#ifndef PT_IO_ONNX_TRANSLATE_H
#define PT_IO_ONNX_TRANSLATE_H

#include "io/onnx/form.h"

typedef struct pt_var_state {
    pt_edge *edge; /* NULL while it has no value */
    pt_owners owners;
    pt_edge *stored; /* its weight, once that was read */
    bool needs_rank;
} pt_var_state;

struct pt_translation {
    pt_onnx *onnx;
    const pt_program *program;
    pt_var_state *vars; /* by id */
    pt_map loops;       /* what earlier passes over a loop's block learned about its variables */
    pt_pool *pool;
    int depth;
    int64_t ops_left; /* a limit, since the block of a loop is translated until its shapes settle */
};

/* Fills onnx->main. The error names the first op that an output needs and that cannot be expressed. */
bool pt_onnx_translate(pt_onnx *onnx, const pt_program *program, pt_error *error);

/* The declared rank, with no size known. */
pt_shape pt_onnx_rank_of(const pt_var *var);

/* For the forms of loops and branches. */

/* Adds the nodes of a block to the current graph. A failure is a refusal. */
bool pt_onnx_translate_block(pt_translation *t, const pt_block *block);
/* NULL if the variable has no value. */
pt_edge *pt_onnx_read(pt_translation *t, const pt_var *var);
void pt_onnx_write(pt_translation *t, const pt_var *var, pt_edge *edge);
/* An edge that stands for a value that cannot be had. */
pt_edge *pt_onnx_refused(pt_onnx *onnx, const char *why);

#endif
