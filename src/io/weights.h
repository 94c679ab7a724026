/* What every file of weights needs, whatever its format. */
#ifndef PT_IO_WEIGHTS_H
#define PT_IO_WEIGHTS_H

#include "io/file.h"
#include "ir/weight.h"

/* Fails unless the weight has the variable's type and shape. */
bool pt_weight_check_declaration(const pt_var *var, const pt_weight *weight, pt_error *error);
/* Streams the elements in the weight's present type, and then releases its pages. */
bool pt_weight_write_elements(pt_arena *scratch, const pt_weight *weight, pt_sink *sink, pt_error *error);

#endif
