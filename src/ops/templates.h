/* Functions that records of any family may name. */
#ifndef PT_OPS_TEMPLATES_H
#define PT_OPS_TEMPLATES_H

#include "ops/call.h"

/* Every output is shaped like the first input. */
bool pt_infer_like_input(pt_call *call);
/* The first output, which is `late`, shares the data of the first compute input. */
bool pt_run_view(pt_call *call);

#endif
