/* Every tap is a fixed offset into a plane's phases, so the response is a weighted sum of shifted arrays. */
#include "kernels/conv_fast.h"

#include "base/arena.h"
#include "kernels/isa.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <string.h>

enum { LANES = 8, VECTORS = 8 /* of sums that are kept in registers together */ };

#define EACH_VECTOR _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++)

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
        EACH_VECTOR {
            int64_t line = PT_MIN(y, height - 1);
            from[v] = phases + line * pitch + x;
            to[v] = out + line * width + x;
            sums[v] = (pt_floats8){0};
            y += x == last;
            x = x == last ? 0 : PT_MIN(x + LANES, last);
        }
        for (int64_t tap = 0; tap < job->phases->taps; tap++) {
            int64_t offset = job->phases->offsets[tap];
            EACH_VECTOR sums[v] += weights[tap] * *(const pt_floats8 *)(from[v] + offset);
        }
        EACH_VECTOR {
            pt_floats8 sum = sums[v];
            if (width >= LANES)
                *(pt_floats8 *)to[v] = sum;
            else
                memcpy(to[v], &sum, (size_t)width * sizeof(float));
        }
    }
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
            sum_shifted[pt_best_isa()](
                job, (const float *)c->filter + (plane % c->groups * c->features + feature) * job->phases->taps, phases,
                (float *)c->response + (plane * c->features + feature) * positions);
    }
}

void pt_depthwise_response(const pt_convolution *conv, const pt_phases *phases) {
    pt_parallel_for(conv->batch * conv->groups, conv->features * phases->taps * pt_window_positions(&conv->window),
                    respond_planes, &(depthwise_job){conv, phases});
}
