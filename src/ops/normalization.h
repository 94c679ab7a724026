/* Runs kernels/normalize.h on an op's tensors. */
#ifndef PT_OPS_NORMALIZATION_H
#define PT_OPS_NORMALIZATION_H

#include "kernels/normalize.h"
#include "ops/call.h"

/* The axes from `axis` on are the channels, and each position before it is a sample. */
pt_norm_view pt_norm_over_trailing(const pt_shape *shape, int axis);
/* The whole tensor is one sample, and each channel a group. */
pt_norm_view pt_norm_by_channel(const pt_shape *shape, int axis);

/* Gives `norm`, which has its view, the call's type and its arrays. A NULL scale is ones, and a NULL bias zeros. */
bool pt_norm_prepare(pt_call *call, pt_norm *norm, const pt_tensor *scale, const pt_tensor *bias);
/* pt_norm_backward() with tensors for the parameters. Any gradient may be NULL. */
bool pt_norm_differentiate(pt_call *call, const pt_norm *norm, const void *y_grad, void *x_grad, pt_tensor *scale_grad,
                           pt_tensor *bias_grad);
/* Rounds doubles into a tensor, which may be NULL. */
void pt_store_doubles(pt_tensor *tensor, const double *values);

#endif
