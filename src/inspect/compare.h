/* Running two programs on the same inputs, to see how far and where they part.
 *
 * Outputs are paired by position. Inside, the n-th write of a name is paired with the reference's n-th write of that
 * name, which holds across rewrites, loops and overwritten variables, and a cast is paired as its operand is. */
#ifndef PT_INSPECT_COMPARE_H
#define PT_INSPECT_COMPARE_H

#include "inspect/graph.h"
#include "inspect/measure.h"
#include "interp/difference.h"
#include "interp/session.h"

/* What one op gave, over all its outputs and all the times that it ran. */
typedef struct pt_op_findings {
    pt_extent extent; /* of its floating results, or only the 16-bit ones; in the reference where they are paired */
    bool is_paired;
    double error;     /* relative L2, at worst */
    double inherited; /* the worst error of its inputs at that time */
    pt_losses losses; /* overflows count only while its inputs have none */
} pt_op_findings;

typedef struct pt_output_findings {
    const char *name, *reference_name;
    pt_shape shape, reference_shape;
    bool is_comparable; /* they have the same shape and nesting; if not, the distance is as bad as can be */
    bool has_rows;      /* of floats, so that top-1 agreement means something */
    pt_distance distance;
    pt_losses losses;
} pt_output_findings;

typedef struct pt_comparison {
    pt_graph graph;      /* of the second program */
    pt_op_findings *ops; /* by step */
    PT_VEC(pt_output_findings) outputs;
} pt_comparison;

/* The request's observer is not used. All that the reference computes is held until the other has run. If the second
 * program fails, `ops` has what was found until then; if the reference does, `ops` is NULL. */
bool pt_compare(pt_arena *arena, pt_program *reference, pt_program *program, const pt_run_request *request,
                pt_comparison *comparison, pt_error *error);

pt_output_findings pt_compare_output(const pt_named_tensor *reference, const pt_named_tensor *output);

/* How much of its error the op itself added. */
static inline double pt_added_error(const pt_op_findings *op) {
    return op->error > op->inherited ? op->error - op->inherited : 0;
}

#endif
