/* Convolution in fp32 or fp64. It is bilinear in the image and the filter, so each of its three arrays can be computed
 * from the other two: that gives both gradients, and the transposed convolution. */
#ifndef PT_KERNELS_CONV_H
#define PT_KERNELS_CONV_H

#include "kernels/epilogue.h"
#include "kernels/packed.h"
#include "kernels/window.h"

typedef struct pt_convolution {
    pt_window window;
    int64_t batch, groups;
    int64_t channels, features; /* in one group */
    void *image;                /* planes: [batch, groups, channels, elements] */
    void *filter;               /* [groups, features, channels, taps] */
    void *response;             /* planes: [batch, groups, features, positions] */
    void *workspace;
    pt_dtype dtype;

    /* For pt_conv_response(), where pt_conv_takes_pixels(). */
    bool image_is_pixels;    /* [batch, elements, groups, channels] */
    bool response_is_pixels; /* [batch, positions, groups, features] */
    pt_matrix packed_filter; /* as pt_conv_packing() says. If it has data, `filter` needs none */
    const pt_epilogue *then; /* may be set if the response is pixels */

    /* Where pt_conv_takes_integers(), the image may be pixels of words, which `channels` then counts. */
    pt_words words;
    int padding_byte;
} pt_convolution;

/* Whether there is a fast way, which works on pixels and a packed filter and makes those that it is not given. */
bool pt_conv_takes_pixels(const pt_convolution *conv);
bool pt_conv_takes_integers(const pt_convolution *conv);
pt_packing pt_conv_packing(const pt_convolution *conv);

/* The elements of workspace that any of the three needs. */
int64_t pt_conv_workspace(const pt_convolution *conv);
/* Those that pt_conv_response() needs, which may be fewer. */
int64_t pt_conv_response_workspace(const pt_convolution *conv);
void pt_conv_response(const pt_convolution *conv);
void pt_conv_image(const pt_convolution *conv);
void pt_conv_filter(const pt_convolution *conv);

/* Where the windows lie edge to edge, a quicker way to the image. It and the response are pixels. */
bool pt_conv_tiles_image(const pt_convolution *conv);
int64_t pt_tiling_conv_workspace(const pt_convolution *conv);
void pt_tiling_conv_image(const pt_convolution *conv);

#endif
