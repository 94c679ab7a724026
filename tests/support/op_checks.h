/* Everything that is checked about a case. docs/testing.md lists it. */
#ifndef PT_TESTS_OP_CHECKS_H
#define PT_TESTS_OP_CHECKS_H

#include "support/op_case.h"

/* Says what is being tried, so that it can be reported after a crash. */
typedef struct op_progress {
    char step[256];
} op_progress;

void op_progress_set(op_progress *progress, const char *format, ...) PT_PRINTF(2);

/* The case with its operands and expected results converted as their roles say. */
op_case op_case_in_precision(const op_case *source, pt_dtype precision);

/* The error starts with the step that failed. */
bool op_case_check(const op_case *source, op_progress *progress, pt_error *error);
/* Compares outputs and, if `backward`, input gradients, within the tolerance of `expected`. */
bool op_case_compare(const op_case *expected, const op_case *result, bool backward, pt_error *error);

/* Runs damaged copies of the case. Each may fail or not; what this looks for is a crash. */
void op_case_stress(const op_case *source, int rounds, op_progress *progress);
/* Makes huge allocations fail, which damaged cases ask for. It affects the whole process. */
void limit_memory(void);

#endif
