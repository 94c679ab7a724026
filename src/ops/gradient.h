/* What a record's `gradient` function works with. It builds, for each input that wants one, an op that writes the
 * input's gradient, and returns `!gradient->builder->failed`. In its arguments, tensors are only descriptions. */
#ifndef PT_OPS_GRADIENT_H
#define PT_OPS_GRADIENT_H

#include "ops/builder.h"

struct pt_gradient {
    pt_builder *builder;
    const pt_op *op; /* the forward op */
    struct pt_backward *backward;
};

/* The gradient of the output at `index` of the slot: zeros if nothing depends on it. */
pt_var *pt_output_grad(pt_gradient *gradient, const char *slot, size_t index);
/* The variable to write that input's gradient to, or NULL if none is wanted. Whoever gets one must write it. */
pt_var *pt_input_grad(pt_gradient *gradient, const char *slot, size_t index);

#endif
