/* The cases that tests/conformance recorded from Paddle. */
#ifndef PT_TESTS_RECORDED_H
#define PT_TESTS_RECORDED_H

#include "support/op_case.h"

op_cases recorded_cases(pt_arena *arena);

#endif
