/* What a running op may ask of the interpreter. An op with a block reads and writes variables through this, since its
 * `listed` inputs come without values and a `listed` output counts only if the kernel gives it data. */
#ifndef PT_OPS_HOST_H
#define PT_OPS_HOST_H

#include "ops/call.h"

typedef struct pt_weights pt_weights;

struct pt_host {
    pt_tensor *values;             /* by variable id; a weight is there once `read` has loaded it */
    const bool *is_differentiated; /* by block index: a gradient block will want what each run of it leaves */
    pt_weights *weights;
    const struct pt_codings *codings;
    int64_t loop_steps, max_loop_steps;
    /* The variable's value, of kind PT_VALUE_NONE if it is unset. NULL on failure. */
    const pt_tensor *(*read)(pt_host *host, const pt_var *var, pt_error *error);
    /* Leaves those of the block's own variables that another block or its op will read. */
    bool (*run_block)(pt_host *host, const pt_block *block, pt_error *error);
};

#endif
