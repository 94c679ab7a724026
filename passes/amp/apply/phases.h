/* A training step as phases: the backward passes of one or more losses, and then the update that uses their gradients.
 * Most programs have one phase, and one that trains two networks in turn has two. */
#ifndef PT_AMP_PHASES_H
#define PT_AMP_PHASES_H

#include "ir/op.h"

typedef struct pt_phase {
    size_t first, last;    /* positions in block 0: of its first seed, and of the last op that makes a gradient */
    size_t end;            /* where the next phase begins, or the block ends */
    pt_var_list gradients; /* those of the weights, and whatever else the update reads */
    pt_var_list agreed;    /* those among them that all ranks have alike */
    pt_var_list of_inputs; /* the gradients of the program's inputs, if they are not among those */
} pt_phase;

typedef PT_VEC(pt_phase) pt_phases;

/* Fails, saying why, if a scaled gradient could reach an op that does not expect it. */
bool pt_find_phases(pt_arena *arena, const pt_program *program, pt_phases *phases, pt_error *error);

#endif
