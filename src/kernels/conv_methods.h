/* The ways of computing a convolution that conv.c chooses among. */
#ifndef PT_KERNELS_CONV_METHODS_H
#define PT_KERNELS_CONV_METHODS_H

#include "kernels/conv.h"

/* Computes an fp32 response. Image and response are pixels, the filter is packed, and no array is empty. */
typedef struct pt_conv_method {
    bool (*suits)(const pt_convolution *conv);
    int64_t (*workspace)(const pt_convolution *conv);
    void (*respond)(const pt_convolution *conv);
} pt_conv_method;

extern const pt_conv_method pt_depthwise_conv, pt_winograd_conv, pt_direct_conv;

/* Any convolution of planes, by im2col and BLAS. */
int64_t pt_planar_conv_response_workspace(const pt_convolution *conv);
void pt_planar_conv_response(const pt_convolution *conv);
/* For these two. */
int64_t pt_planar_conv_gradient_workspace(const pt_convolution *conv);
void pt_planar_conv_image(const pt_convolution *conv);
void pt_planar_conv_filter(const pt_convolution *conv);

/* A quicker way to either of them, for depthwise convolutions in fp32. It needs no workspace. */
enum { PT_MOST_PLANEWISE_TAPS = 81 };
bool pt_conv_is_planewise(const pt_convolution *conv);
void pt_planewise_conv_gradient(const pt_convolution *conv, bool gives_filter);

#endif
