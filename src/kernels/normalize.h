/* Batch, layer, group, instance and RMS normalisation are one computation on different views of an array. */
#ifndef PT_KERNELS_NORMALIZE_H
#define PT_KERNELS_NORMALIZE_H

#include "base/dtype.h"

/* The array is [samples, outer, groups, width, inner], with `groups * width` channels. Each group of each sample has
 * its own statistics, and each channel its own scale and bias. */
typedef struct pt_norm_view {
    int64_t samples, outer, groups, width, inner;
} pt_norm_view;

typedef struct pt_norm {
    pt_dtype dtype; /* of the arrays without a type here: fp32 or fp64 */
    pt_norm_view view;
    double epsilon;
    bool uncentred; /* the mean is taken to be zero */
    bool frozen;    /* the statistics are given, and do not depend on `x` */
    const void *x;
    double *scale, *bias;                 /* [groups * width] */
    double *mean, *variance, *inverse_sd; /* [samples * groups] */
} pt_norm;

/* Fills in the statistics or, if they are frozen, only `inverse_sd`. Those of no elements are zero. */
void pt_norm_measure(const pt_norm *norm);
/* These two need the statistics. Any of the gradients may be NULL. */
void pt_norm_apply(const pt_norm *norm, void *y);
void pt_norm_backward(const pt_norm *norm, const void *y_grad, void *x_grad, double *scale_grad, double *bias_grad);

#endif
