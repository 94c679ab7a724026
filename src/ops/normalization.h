/* Runs kernels/normalize.h on an op's tensors, or writes the same out for a rule. */
#ifndef PT_OPS_NORMALIZATION_H
#define PT_OPS_NORMALIZATION_H

#include "kernels/normalize.h"
#include "ops/rewrite.h"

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

typedef struct pt_standardised {
    pt_axes axes;
    pt_var *mean; /* NULL if it is taken to be zero */
    pt_var *variance, *inverse_sd;
    pt_var *unit; /* (x - mean) * inverse_sd */
} pt_standardised;

pt_standardised pt_standardise(pt_rewrite *r, pt_var *x, pt_axes axes, double epsilon, bool centred);
/* From the gradient of `unit` to that of x. */
pt_var *pt_standardise_backward(pt_rewrite *r, const pt_standardised *s, pt_var *unit_grad);
/* A value for each channel, which may be NULL, shaped to broadcast along `axis` of a tensor of this rank. */
pt_var *pt_along_axis(pt_rewrite *r, pt_var *channels, int axis, int rank);
/* Gives a parameter's gradient, which may be NULL, the sum of `x` over all axes but its own. */
void pt_give_channel_sum(pt_rewrite *r, const pt_tensor *gradient, pt_var *x, int axis);

#endif
