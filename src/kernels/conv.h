/* Convolution of planes, channels first, in fp32 or fp64. It is bilinear in the image and the filter, so each of its
 * three arrays can be computed from the other two: that gives both gradients, and the transposed convolution. */
#ifndef PT_KERNELS_CONV_H
#define PT_KERNELS_CONV_H

#include "kernels/window.h"

typedef struct pt_convolution {
    pt_dtype dtype;
    pt_window window;
    int64_t batch, groups;
    int64_t channels, features; /* in one group */
    void *image;                /* [batch, groups, channels, elements] */
    void *filter;               /* [groups, features, channels, taps] */
    void *response;             /* [batch, groups, features, positions] */
    void *workspace;
} pt_convolution;

/* The elements of workspace that any of the three needs. */
int64_t pt_conv_workspace(const pt_convolution *conv);
/* Those that pt_conv_response() needs, which may be fewer. */
int64_t pt_conv_response_workspace(const pt_convolution *conv);
void pt_conv_response(const pt_convolution *conv);
void pt_conv_image(const pt_convolution *conv);
void pt_conv_filter(const pt_convolution *conv);

#endif
