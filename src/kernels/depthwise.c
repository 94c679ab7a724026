/* A plane is copied with its padding into one smaller plane for each phase of the stride. Every tap is then a fixed
 * offset into those, so the whole response is one long weighted sum of shifted arrays, whatever the plane's width. */
#include "kernels/conv.h"

#include "base/arena.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

#include <string.h>

enum {
    MOST_TAPS = 1024,
    LANES = 8,
    BLOCK = 4 * LANES, /* sums that are kept in registers together */
};

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

typedef struct depthwise_job {
    const pt_convolution *conv;
    pt_window phases;
    int64_t taps, offsets[MOST_TAPS];
} depthwise_job;

static pt_window phases_of(const pt_window *window) {
    pt_window phases = *window;
    for (pt_window_axis *axis = phases.axes + PT_HEIGHT; axis <= phases.axes + PT_WIDTH; axis++) {
        axis->positions += (axis->taps - 1) * axis->dilation / axis->stride;
        axis->taps = axis->stride;
        axis->dilation = 1;
    }
    return phases;
}

/* Both arrays end in a spare block, which the last sums run into. */
static int64_t phase_elements(const pt_window *phases) {
    return pt_dim_add(pt_dim_mul(pt_window_taps(phases), pt_window_positions(phases)), BLOCK);
}

static int64_t worker_elements(const pt_window *phases) {
    return phase_elements(phases) + pt_window_positions(phases) + BLOCK;
}

int64_t pt_depthwise_workspace(const pt_convolution *conv) {
    const pt_window *window = &conv->window;
    const pt_window_axis *depth = &window->axes[PT_DEPTH];
    int64_t taps = pt_window_taps(window), positions = pt_window_positions(window);
    bool flat = depth->elements == 1 && depth->positions == 1 && depth->taps == 1 && depth->padding == 0;
    if (conv->dtype != PT_FP32 || conv->channels != 1 || conv->groups == 1 || !flat || taps > MOST_TAPS || !positions)
        return 0;
    pt_window phases = phases_of(window);
    /* Wide strides and dilations would make the phases larger than the patches that they replace. */
    return phase_elements(&phases) > taps * positions + BLOCK ? 0 : worker_elements(&phases) * pt_thread_count();
}

PT_VECTORIZED(sum_shifted,
              (const depthwise_job *job, const float *weights, const float *phases, float *sums, int64_t count),
              (job, weights, phases, sums, count)) {
    for (int64_t at = 0; at < count; at += BLOCK) {
        lanes first = {0}, second = {0}, third = {0}, fourth = {0};
        for (int64_t tap = 0; tap < job->taps; tap++) {
            const lanes *in = (const lanes *)(phases + job->offsets[tap] + at);
            first += weights[tap] * in[0];
            second += weights[tap] * in[1];
            third += weights[tap] * in[2];
            fourth += weights[tap] * in[3];
        }
        lanes *out = (lanes *)(sums + at);
        out[0] = first;
        out[1] = second;
        out[2] = third;
        out[3] = fourth;
    }
}

static void respond_planes(void *context, int64_t first, int64_t end, int worker) {
    const depthwise_job *job = context;
    const pt_convolution *c = job->conv;
    int64_t height = c->window.axes[PT_HEIGHT].positions, width = c->window.axes[PT_WIDTH].positions;
    int64_t pitch = job->phases.axes[PT_WIDTH].positions;
    float *phases = (float *)c->workspace + worker * worker_elements(&job->phases);
    float *sums = phases + phase_elements(&job->phases);
    pt_patches patches = {PT_FP32, &job->phases, .planes = 1, .end_line = pt_window_lines(&job->phases),
                          .matrix = phases};
    pt_isa isa = pt_best_isa();
    memset(sums - BLOCK, 0, BLOCK * sizeof(float));
    for (int64_t plane = first; plane < end; plane++) {
        pt_patches_gather(&patches, (const float *)c->image + plane * pt_window_elements(&c->window));
        for (int64_t feature = 0; feature < c->features; feature++) {
            const float *weights = (const float *)c->filter + (plane % c->groups * c->features + feature) * job->taps;
            float *response = (float *)c->response + (plane * c->features + feature) * height * width;
            sum_shifted[isa](job, weights, phases, sums, (height - 1) * pitch + width);
            for (int64_t y = 0; y < height; y++)
                memcpy(response + y * width, sums + y * pitch, (size_t)width * sizeof(float));
        }
    }
}

void pt_depthwise_response(const pt_convolution *conv) {
    const pt_window_axis *height = &conv->window.axes[PT_HEIGHT], *width = &conv->window.axes[PT_WIDTH];
    depthwise_job job = {conv, phases_of(&conv->window), .taps = pt_window_taps(&conv->window)};
    for (int64_t tap = 0; tap < job.taps; tap++) {
        int64_t y = tap / width->taps * height->dilation, x = tap % width->taps * width->dilation;
        int64_t phase = y % height->stride * width->stride + x % width->stride;
        job.offsets[tap] = phase * pt_window_positions(&job.phases) +
                           y / height->stride * job.phases.axes[PT_WIDTH].positions + x / width->stride;
    }
    pt_parallel_for(conv->batch * conv->groups, conv->features * job.taps * pt_window_positions(&conv->window),
                    respond_planes, &job);
}
