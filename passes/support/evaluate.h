/* Running single ops on constants, while rewriting. */
#ifndef PT_PASSES_EVALUATE_H
#define PT_PASSES_EVALUATE_H

#include "ops/call.h"

typedef struct pt_evaluator {
    pt_arena *op_arena;
    pt_pool *pool;
    pt_rng rng;
    pt_tensor *values; /* by variable id; empty where none is known */
    pt_error error;
} pt_evaluator;

pt_evaluator *pt_evaluator_new(pt_arena *arena, const pt_program *program);
/* Binds an op, with its inputs as they are declared. The call lasts until the next. */
bool pt_evaluator_bind(pt_evaluator *evaluator, const pt_op *op, pt_call *call);
/* Gives the input its known value or else its variable's weight, and is false if there is neither. */
bool pt_evaluator_supply(pt_evaluator *evaluator, pt_operand *input);
/* Runs a call whose inputs were supplied, unless its results would exceed `most_bytes`, and keeps their values. */
bool pt_evaluator_run(pt_evaluator *evaluator, pt_call *call, uint64_t most_bytes);

#endif
