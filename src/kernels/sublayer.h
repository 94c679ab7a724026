/* x + dropout(second(core(first(x)))) with a layer norm before or after, on fp32 or fp64 arrays. The core is attention,
 * or an activation and a dropout. */
#ifndef PT_KERNELS_SUBLAYER_H
#define PT_KERNELS_SUBLAYER_H

#include "kernels/attention.h"
#include "kernels/linear.h"
#include "kernels/normalize.h"

/* The first two are in the order of the records' act_method. */
typedef enum pt_sublayer_core { PT_CORE_RELU, PT_CORE_GELU, PT_CORE_ATTENTION } pt_sublayer_core;

/* The values on the way through, or their gradients. */
typedef struct pt_sublayer_stages {
    void *outer; /* [rows, features]: between the norm and the rest */
    void *wide;  /* what the first layer gives */
    void *core;  /* what the second layer takes */
} pt_sublayer_stages;

/* The caller points the inputs of the parts at `x` or at `values`. */
typedef struct pt_sublayer {
    const void *x;
    pt_sublayer_stages values;
    bool normalizes_first, adds_residual;
    pt_norm norm;
    pt_linear first, second;
    pt_sublayer_core core;
    pt_attention attention; /* has the core's dropout inside */
    pt_dropout core_dropout, last_dropout;
    const uint8_t *core_kept, *last_kept;
} pt_sublayer;

/* All start as zeros. Those of `x` and of the two layers may be NULL. */
typedef struct pt_sublayer_grads {
    void *x, *first_weight, *first_bias, *second_weight, *second_bias;
    double *norm_scale, *norm_bias;
    pt_sublayer_stages stages;
} pt_sublayer_grads;

/* The thirds of the rows of a `wide` stage. */
pt_qkv pt_sublayer_qkv(const pt_sublayer *sublayer, void *wide);
void pt_sublayer_forward(const pt_sublayer *sublayer, void *out);
/* Follows a forward pass. `spare` is room for [rows, features]. */
void pt_sublayer_backward(const pt_sublayer *sublayer, const void *out_grad, void *spare,
                          const pt_sublayer_grads *grads);

#endif
