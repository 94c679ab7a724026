/* Every tap is a fixed offset into a plane's phases, so the response is a weighted sum of shifted arrays. */
#include "kernels/conv_fast.h"

#include "base/arena.h"
#include "kernels/isa.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <string.h>

enum { LANES = 8, VECTORS = 8 /* of sums that are kept in registers together */ };

typedef struct depthwise_job {
    const pt_convolution *conv;
    const pt_phases *phases;
} depthwise_job;

/* The last vector of a narrow plane reads past its end. Threads stay clear of each other's cache lines. */
static int64_t worker_elements(const pt_phases *phases) {
    return pt_dim_add(phases->elements, 4 * LANES);
}

int64_t pt_depthwise_workspace(const pt_convolution *conv, const pt_phases *phases) {
    return pt_dim_mul(worker_elements(phases), pt_thread_count());
}

/* Vectors cover one line after another, and the last of a line overlaps the one before. */
PT_VECTORIZED(sum_shifted, (const depthwise_job *job, const float *weights, const float *phases, float *out),
              (job, weights, phases, out)) {
    const int64_t height = job->conv->window.axes[PT_HEIGHT].positions,
                  width = job->conv->window.axes[PT_WIDTH].positions;
    const int64_t pitch = job->phases->pitch, last = PT_MAX(width - LANES, 0);
    for (int64_t y = 0, x = 0; y < height;) {
        const float *from[VECTORS];
        float *to[VECTORS];
        pt_floats8 sums[VECTORS];
        PT_UNROLLED(v, VECTORS) {
            int64_t line = PT_MIN(y, height - 1);
            from[v] = phases + line * pitch + x;
            to[v] = out + line * width + x;
            sums[v] = (pt_floats8){0};
            y += x == last;
            x = x == last ? 0 : PT_MIN(x + LANES, last);
        }
        for (int64_t tap = 0; tap < job->phases->taps; tap++) {
            int64_t offset = job->phases->offsets[tap];
            PT_UNROLLED(v, VECTORS)
                sums[v] += weights[tap] * *(const pt_floats8 *)(from[v] + offset);
        }
        PT_UNROLLED(v, VECTORS) {
            pt_floats8 sum = sums[v];
            if (width >= LANES)
                *(pt_floats8 *)to[v] = sum;
            else
                memcpy(to[v], &sum, (size_t)width * sizeof(float));
        }
    }
}

enum { BAND_VECTORS = 3, MOST_BAND_LINES = 3 };

/* A band of lines of positions, in which each vector that is loaded serves all the lines whose window covers it. */
PT_INLINE void sum_band(const depthwise_job *job, const float *weights, const float *in, float *out, int64_t lines,
                        int64_t taps, int64_t stride) {
    const int64_t width = job->conv->window.axes[PT_WIDTH].positions, columns = job->conv->window.axes[PT_WIDTH].taps;
    const int64_t pitch = job->phases->pitch, *offsets = job->phases->offsets;
    for (int64_t start = 0; start < width; start += (int64_t)BAND_VECTORS * LANES) {
        int64_t x[BAND_VECTORS];
        pt_floats8 sums[MOST_BAND_LINES][BAND_VECTORS];
        PT_UNROLLED(v, BAND_VECTORS) {
            x[v] = PT_MIN(start + v * LANES, width - LANES);
            PT_UNROLLED(line, lines)
                sums[line][v] = (pt_floats8){0};
        }
        for (int64_t column = 0; column < columns; column++)
            PT_UNROLLED(row, (lines - 1) * stride + taps) {
                const float *from = in + offsets[row % stride * columns + column] + row / stride * pitch;
                PT_UNROLLED(v, BAND_VECTORS) {
                    pt_floats8 elements = *(const pt_floats8 *)(from + x[v]);
                    PT_UNROLLED(line, lines) {
                        int64_t tap = row - line * stride;
                        if (tap >= 0 && tap < taps)
                            sums[line][v] += weights[tap * columns + column] * elements;
                    }
                }
            }
        PT_UNROLLED(line, lines)
            PT_UNROLLED(v, BAND_VECTORS)
                *(pt_floats8 *)(out + line * width + x[v]) = sums[line][v];
    }
}

PT_INLINE void sum_bands_as(const depthwise_job *job, const float *weights, const float *phases, float *out,
                            int64_t taps, int64_t stride) {
    const int64_t height = job->conv->window.axes[PT_HEIGHT].positions,
                  width = job->conv->window.axes[PT_WIDTH].positions;
    int64_t y = 0;
    for (; y + MOST_BAND_LINES <= height; y += MOST_BAND_LINES)
        sum_band(job, weights, phases + y * job->phases->pitch, out + y * width, MOST_BAND_LINES, taps, stride);
    if (y < height)
        sum_band(job, weights, phases + (height - 2) * job->phases->pitch, out + (height - 2) * width, 2, taps, stride);
}

static bool suits_bands(const pt_window *window) {
    const pt_window_axis *height = &window->axes[PT_HEIGHT];
    return (height->taps == 3 || height->taps == 5) && height->stride <= 2 && height->dilation == 1 &&
           height->positions >= 2 && window->axes[PT_WIDTH].positions > LANES;
}

PT_VECTORIZED(sum_bands, (const depthwise_job *job, const float *weights, const float *phases, float *out),
              (job, weights, phases, out)) {
    const pt_window_axis *height = &job->conv->window.axes[PT_HEIGHT];
    if (height->taps == 3 && height->stride == 1)
        sum_bands_as(job, weights, phases, out, 3, 1);
    else if (height->taps == 3)
        sum_bands_as(job, weights, phases, out, 3, 2);
    else if (height->stride == 1)
        sum_bands_as(job, weights, phases, out, 5, 1);
    else
        sum_bands_as(job, weights, phases, out, 5, 2);
}

static void respond_planes(void *context, int64_t first, int64_t end, int worker) {
    const depthwise_job *job = context;
    const pt_convolution *c = job->conv;
    int64_t elements = pt_window_elements(&c->window), positions = pt_window_positions(&c->window);
    float *phases = (float *)c->workspace + worker * worker_elements(job->phases);
    memset(phases, 0, (size_t)worker_elements(job->phases) * sizeof(float));
    for (int64_t plane = first; plane < end; plane++) {
        pt_phases_fill(job->phases, phases, (const float *)c->image + plane * elements);
        for (int64_t feature = 0; feature < c->features; feature++)
            (suits_bands(&c->window) ? sum_bands : sum_shifted)[pt_best_isa()](
                job, (const float *)c->filter + (plane % c->groups * c->features + feature) * job->phases->taps, phases,
                (float *)c->response + (plane * c->features + feature) * positions);
    }
}

void pt_depthwise_response(const pt_convolution *conv, const pt_phases *phases) {
    pt_parallel_for(conv->batch * conv->groups, conv->features * phases->taps * pt_window_positions(&conv->window),
                    respond_planes, &(depthwise_job){conv, phases});
}
