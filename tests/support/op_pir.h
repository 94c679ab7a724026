/* An op's case as a PIR program. */
#ifndef PT_TESTS_OP_PIR_H
#define PT_TESTS_OP_PIR_H

#include "support/op_case.h"

/* Inputs and outputs are named as the case's operands are, and unchecked outputs are not fetched. With
 * `backward`, the known gradients of the inputs are fetched after them. */
bool op_case_print_pir(const op_case *source, bool backward, pt_bytes *json, pt_error *error);

#endif
