/* Softmax and its logarithm of each lane, in fp32 or fp64. */
#ifndef PT_KERNELS_SOFTMAX_H
#define PT_KERNELS_SOFTMAX_H

#include "base/dtype.h"
#include "kernels/axis.h"

/* The result may overwrite `x`, and `x_grad` may overwrite `y_grad`. */
void pt_softmax(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *x, void *y);
void pt_softmax_backward(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *y, const void *y_grad,
                         void *x_grad);

#endif
