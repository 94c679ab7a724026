/* Products and convolutions with a constant weight, by oneDNN, for the sake of its bf16 instructions. Those read and
 * write subnormal numbers as zero.
 *
 * The operands are both fp32 or both bf16, and the result is fp32. Whatever oneDNN cannot do, or only slowly, gives
 * NULL or false, and the caller then uses its own kernels. Nothing here is for use by two threads at once. */
#ifndef PT_KERNELS_ONEDNN_H
#define PT_KERNELS_ONEDNN_H

#include "base/arena.h"
#include "kernels/window.h"

typedef struct pt_onednn pt_onednn;
/* A weight in the layout that oneDNN prefers, and the code for the last sizes and thread count that it ran with. */
typedef struct pt_onednn_layer pt_onednn_layer;

/* out[rows, columns] = a[rows, depth] * weight[depth, columns], all row-major. */
typedef struct pt_onednn_product {
    pt_dtype dtype;
    bool transposed; /* the weight is stored as [columns, depth] */
    int64_t rows, depth, columns;
} pt_onednn_product;

/* The image is [batch, height, width, groups, channels] and the result [batch, height, width, groups, features]. The
 * filter is [groups, features, channels, height, width]. */
typedef struct pt_onednn_convolution {
    pt_dtype dtype;
    pt_window window; /* without depth */
    int64_t batch, groups;
    int64_t channels, features; /* in one group */
} pt_onednn_convolution;

/* True for bf16 on a processor with instructions for it. The environment's PROGTOOL_ONEDNN may be `never`, or `always`
 * for both types on any processor. This loads nothing, and is false in a build without oneDNN. */
bool pt_onednn_is_wanted(pt_dtype dtype);
/* Loads the library. NULL if there is none that suits. The handle and its layers go when the arena does. */
pt_onednn *pt_onednn_open(pt_arena *arena);

/* The layer keeps a copy of the weight. */
pt_onednn_layer *pt_onednn_product_layer(pt_onednn *onednn, const pt_onednn_product *product, const void *weight);
pt_onednn_layer *pt_onednn_convolution_layer(pt_onednn *onednn, const pt_onednn_convolution *conv, const void *filter);

/* Any size may differ from the last call's, except the weight's. A failure leaves the layer usable. */
bool pt_onednn_multiply(pt_onednn_layer *layer, const pt_onednn_product *product, const void *a, float *out);
bool pt_onednn_convolve(pt_onednn_layer *layer, const pt_onednn_convolution *conv, const void *image, float *out);

#endif
