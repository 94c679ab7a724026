/* Turning 16-bit floats into fp32: variables, weights, and the attributes that name types. */
#ifndef PT_PASSES_WIDENING_H
#define PT_PASSES_WIDENING_H

#include "ir/program.h"

typedef struct pt_widened {
    size_t variables, weights;
} pt_widened;

/* Adds to `counts`. Fails where an unknown op has an operand of these types, or such a weight is absent. */
bool pt_widen(pt_program *program, pt_dtypes dtypes, pt_widened *counts, pt_error *error);

#endif
