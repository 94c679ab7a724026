/* The program of one op that a case stands for. */
#ifndef PT_TESTS_OP_PROGRAM_H
#define PT_TESTS_OP_PROGRAM_H

#include "base/rng.h"
#include "support/op_case.h"

typedef struct op_program_options {
    bool backward;         /* appends the gradient ops, which read each output's NAME.seed as an input */
    double unknown_chance; /* that an input's size is declared as unknown */
    pt_rng *rng;           /* needed with an unknown_chance */
} op_program_options;

/* The case's op comes first, and its variables are named as the operands are. There are no feed or fetch ops. */
pt_program *op_case_program(pt_arena *arena, const op_case *source, op_program_options options, pt_error *error);

/* Runs such a program on the case's inputs. `result` is the case with what came out as its outputs and, if `backward`,
 * its input gradients. Unchecked outputs stay unset. */
bool op_case_run_program(const op_case *source, pt_program *program, bool backward, op_case *result, pt_error *error);
/* Builds the program and runs it. */
bool op_case_run(const op_case *source, op_program_options options, op_case *result, pt_error *error);

#endif
