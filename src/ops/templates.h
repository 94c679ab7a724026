/* Functions that records of any family may name. */
#ifndef PT_OPS_TEMPLATES_H
#define PT_OPS_TEMPLATES_H

#include "ops/call.h"

/* Every output is shaped like the first input. */
bool pt_infer_like_input(pt_call *call);
/* The same for a function whose results are not whole, which makes fp32 of integers. */
bool pt_infer_real(pt_call *call);
/* The first output, which is `late`, shares the data of the first compute input. */
bool pt_run_view(pt_call *call);

/* Complex kernels, which run the dense one in fp64 on the real and the imaginary parts. The first is for an op that is
 * linear in its compute inputs, and the second for a product of two. Either serves its gradient op too. */
bool pt_run_on_parts(pt_call *call);
bool pt_run_product_on_parts(pt_call *call);

/* For a gradient op: its output, which is `late`, shares the data of Out@GRAD. */
bool pt_run_view_grad(pt_call *call);
/* For a `gradient` function: the gradient of that input is the gradient of Out times a factor. */
bool pt_pass_gradient(pt_gradient *gradient, const char *slot, size_t index, double factor);

#endif
