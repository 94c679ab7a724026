#ifndef PT_PASSES_CUT_RESHAPE_H
#define PT_PASSES_CUT_RESHAPE_H

#include "passes/manager/pass.h"

/* Gives inputs the shapes of the `shape` options, and infers again those of all that follows from them. */
bool pt_reshape_inputs(const pt_pass_run *run);

#endif
