/* The gradients of a depthwise convolution. A product with patches would have one row, so each tap instead passes along
 * the lines of its plane. */
#include "kernels/conv_methods.h"

#include "base/arena.h"
#include "kernels/parallel.h"

#include <string.h>

/* The lines of a response at which one tap is over the image. */
typedef struct overlap {
    int64_t lines, length;
    int64_t image, response; /* offsets in a plane */
    int64_t image_stride, response_stride, step;
} overlap;

static overlap overlap_of(const pt_window *window, int64_t tap) {
    const pt_window_axis *height = &window->axes[PT_HEIGHT], *width = &window->axes[PT_WIDTH];
    const pt_reach down = pt_reach_of(height, tap / width->taps), across = pt_reach_of(width, tap % width->taps);
    return (overlap){.lines = across.end > across.first ? down.end - down.first : 0,
                     .length = across.end - across.first,
                     .image = down.element * width->elements + across.element,
                     .response = down.first * width->positions + across.first,
                     .image_stride = height->stride * width->elements,
                     .response_stride = width->positions,
                     .step = width->stride};
}

static float *plane_of(void *planes, int64_t index, int64_t size) {
    return (float *)planes + index * size;
}

/* Each lane keeps a sum of its own over all the lines. */
PT_INLINE float correlate(const overlap *o, int64_t step, const float *image, const float *response) {
    enum { LANES = 16 };
    float sums[LANES] = {0}, rest = 0;
    for (int64_t line = 0; line < o->lines; line++) {
        const float *x = image + o->image + line * o->image_stride,
                    *y = response + o->response + line * o->response_stride;
        int64_t at = 0;
        for (; at + LANES <= o->length; at += LANES)
            PT_SIMD for (int64_t i = 0; i < LANES; i++) sums[i] += x[(at + i) * step] * y[at + i];
#pragma omp simd reduction(+ : rest) simdlen(4)
        for (int64_t i = at; i < o->length; i++)
            rest += x[i * step] * y[i];
    }
    for (int i = 0; i < LANES; i++)
        rest += sums[i];
    return rest;
}

PT_INLINE void spread(const overlap *o, int64_t step, float *image, const float *response, float weight) {
    for (int64_t line = 0; line < o->lines; line++) {
        float *x = image + o->image + line * o->image_stride;
        const float *y = response + o->response + line * o->response_stride;
        PT_SIMD for (int64_t i = 0; i < o->length; i++) x[i * step] += weight * y[i];
    }
}

typedef struct planewise_job {
    const pt_convolution *conv;
    bool gives_filter; /* or else the image */
    int64_t taps;
    overlap overlaps[PT_MOST_PLANEWISE_TAPS];
} planewise_job;

PT_INLINE void pass_tap(const planewise_job *job, const overlap *o, int64_t step, float *image, const float *response,
                        float *weight) {
    if (job->gives_filter)
        *weight += correlate(o, step, image, response);
    else
        spread(o, step, image, response, *weight);
}

PT_VECTORIZED(pass_channels, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const planewise_job *job = context;
    const pt_convolution *c = job->conv;
    const int64_t elements = pt_window_elements(&c->window), positions = pt_window_positions(&c->window);
    for (int64_t channel = first; channel < end; channel++) {
        float *filter = plane_of(c->filter, channel, job->taps);
        if (job->gives_filter)
            memset(filter, 0, (size_t)job->taps * sizeof(float));
        for (int64_t plane = channel; plane < c->batch * c->groups; plane += c->groups) {
            float *image = plane_of(c->image, plane, elements);
            const float *response = plane_of(c->response, plane, positions);
            if (!job->gives_filter)
                memset(image, 0, (size_t)elements * sizeof(float));
            for (const overlap *o = job->overlaps; o < job->overlaps + job->taps; o++) {
                if (o->step == 1)
                    pass_tap(job, o, 1, image, response, filter + (o - job->overlaps));
                else if (o->step == 2)
                    pass_tap(job, o, 2, image, response, filter + (o - job->overlaps));
                else
                    pass_tap(job, o, o->step, image, response, filter + (o - job->overlaps));
            }
        }
    }
}

bool pt_conv_is_planewise(const pt_convolution *conv) {
    return conv->dtype == PT_FP32 && pt_depthwise_conv.suits(conv) &&
           pt_window_taps(&conv->window) <= PT_MOST_PLANEWISE_TAPS;
}

void pt_planewise_conv_gradient(const pt_convolution *conv, bool gives_filter) {
    planewise_job job = {conv, gives_filter, .taps = pt_window_taps(&conv->window)};
    for (int64_t tap = 0; tap < job.taps; tap++)
        job.overlaps[tap] = overlap_of(&conv->window, tap);
    pt_parallel_for(conv->groups, pt_dim_mul(conv->batch * job.taps, pt_window_positions(&conv->window)) / 4,
                    pass_channels[pt_best_isa()], &job);
}
