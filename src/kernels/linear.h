/* A fully connected layer on fp32 or fp64 arrays, for the ops that have one inside. */
#ifndef PT_KERNELS_LINEAR_H
#define PT_KERNELS_LINEAR_H

#include "base/dtype.h"

typedef struct pt_linear {
    pt_dtype dtype;
    int64_t rows, inputs, outputs;
    bool transposed;    /* the weight is [outputs, inputs] */
    const void *x;      /* [rows, inputs] */
    const void *weight; /* [inputs, outputs] */
    const void *bias;   /* [outputs], or NULL */
} pt_linear;

void pt_linear_forward(const pt_linear *layer, void *y);
/* Adds to `x_grad` and overwrites the other two. Any of them may be NULL. */
void pt_linear_backward(const pt_linear *layer, const void *y_grad, void *x_grad, void *weight_grad, void *bias_grad);

#endif
