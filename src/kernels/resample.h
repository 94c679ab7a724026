/* Resizing images of fp32 or fp64 by a filter that is a product of one filter for each axis. */
#ifndef PT_KERNELS_RESAMPLE_H
#define PT_KERNELS_RESAMPLE_H

#include "kernels/window.h"

typedef struct pt_resample_tap {
    int64_t element;
    double weight;
} pt_resample_tap;

typedef struct pt_resampling {
    pt_dtype dtype;
    int64_t images, channels;                   /* the channels come last, so a plane is an image of one */
    pt_window window;                           /* only its elements, positions and taps are read */
    const pt_resample_tap *taps[PT_PLANE_AXES]; /* [positions, taps] */
    double *lines;                              /* room for one line of pixels for each thread */
} pt_resampling;

void pt_resample(const pt_resampling *resampling, const void *in, void *out);
void pt_resample_gradient(const pt_resampling *resampling, const void *out_grad, void *in_grad);

#endif
