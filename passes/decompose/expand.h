/* Applying a back end's rules to a program until none is left. */
#ifndef PT_DECOMPOSE_EXPAND_H
#define PT_DECOMPOSE_EXPAND_H

#include "target/target.h"

/* What became of how many ops of a type. */
typedef struct pt_outcome {
    const char *type;
    const char *reason; /* why they remain; NULL if they were decomposed */
    size_t count;
} pt_outcome;

typedef PT_VEC(pt_outcome) pt_outcomes;

/* The outcomes, which live in `arena`, are of the ops that have a rule, in the order of their first appearance. */
bool pt_decompose(pt_arena *arena, pt_program *program, const pt_target *target, pt_outcomes *outcomes,
                  pt_error *error);

typedef bool pt_op_choice(const void *context, const pt_op *op);
/* The same for the ops that a function chooses among those with a rule. It is asked about their parts too. */
bool pt_decompose_chosen(pt_arena *arena, pt_program *program, pt_op_choice *is_chosen, const void *context,
                         pt_outcomes *outcomes, pt_error *error);

#endif
