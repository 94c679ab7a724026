/* Winograd's F(2x2, 3x3): a square of four positions takes 16 products for each pair of channels, not 36. Image and
 * filter are transformed, each of the 16 points is a matrix product, and the result is transformed back. Its only
 * constants are 1 and 1/2, so it is about as accurate as the plain sum. */
#include "kernels/conv_fast.h"

#include "base/arena.h"
#include "kernels/gemm.h"
#include "kernels/isa.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <stdatomic.h>
#include <string.h>

enum { SIDE = 4, POINTS = SIDE * SIDE, TAPS = 9, LANES = 8, SLACK = 2 * LANES };
/* With fewer, the transforms cost what the products save. */
enum { LEAST_CHANNELS = 24, LEAST_SQUARES = 64 };
/* Images are taken together until they have about so many squares. */
enum { ROUND_SQUARES = 256 };

/* POINTS matrices. A vector may run past the end of a row. */
typedef struct transformed {
    float *at;
    int64_t row_stride, point_stride;
} transformed;

typedef struct winograd_job {
    const pt_convolution *conv;
    pt_phases phases;            /* of the window that sees a square's 4x4 elements */
    int64_t down, across;        /* squares in a plane */
    int64_t first_image, images; /* of this round */
    transformed filter, image, response;
    float *planes; /* room for one plane's phases for each thread */
    atomic_bool is_spoilt;
} winograd_job;

static pt_window window_of_squares(pt_window window) {
    for (pt_window_axis *axis = window.axes + PT_HEIGHT; axis <= window.axes + PT_WIDTH; axis++) {
        axis->positions = pt_divide_up(axis->positions, 2);
        axis->taps = SIDE;
        axis->stride = 2;
    }
    return window;
}

bool pt_winograd_suits(const pt_convolution *conv) {
    for (const pt_window_axis *axis = conv->window.axes + PT_HEIGHT; axis <= conv->window.axes + PT_WIDTH; axis++)
        if (axis->taps != 3 || axis->stride != 1 || axis->dilation != 1 || axis->positions < SIDE)
            return false;
    return conv->groups == 1 && conv->channels >= LEAST_CHANNELS && conv->features >= LEAST_CHANNELS &&
           pt_dim_mul(conv->batch, pt_window_positions(&conv->window)) / 4 >= LEAST_SQUARES;
}

/* The extra line keeps the points out of each other's sets of the cache. */
static transformed take_room(float *workspace, int64_t *used, int64_t rows, int64_t row_stride) {
    transformed room = {workspace ? workspace + *used : NULL, row_stride,
                        pt_dim_add(pt_dim_mul(rows, row_stride), SLACK)};
    *used = pt_dim_add(*used, pt_dim_mul(POINTS, room.point_stride));
    return room;
}

/* Returns the elements of workspace, which may be NULL. */
static int64_t plan(winograd_job *job, const pt_convolution *conv, float *workspace) {
    pt_window squares = window_of_squares(conv->window);
    job->conv = conv;
    pt_phases_of(&job->phases, &squares);
    job->down = squares.axes[PT_HEIGHT].positions;
    job->across = squares.axes[PT_WIDTH].positions;
    job->images = PT_MIN(conv->batch, PT_MAX(ROUND_SQUARES / pt_window_positions(&squares), 1));
    int64_t used = 0, row = pt_divide_up(job->images * pt_window_positions(&squares) + LANES, LANES) * LANES;
    job->filter = take_room(workspace, &used, conv->features, conv->channels);
    job->image = take_room(workspace, &used, conv->channels, row);
    job->response = take_room(workspace, &used, conv->features, row);
    job->planes = workspace ? workspace + used : NULL;
    return pt_dim_add(used, pt_dim_mul(job->phases.elements + SLACK, pt_thread_count()));
}

int64_t pt_winograd_workspace(const pt_convolution *conv, const pt_phases *phases) {
    winograd_job job;
    return PT_MAX(plan(&job, conv, NULL), pt_blocked_conv_workspace(conv, phases));
}

/* Each of these three transforms one row or column, whose items are `step` apart. */

PT_INLINE void spread_taps(pt_floats8 *v, int64_t step) {
    pt_floats8 ends = v[0] + v[2 * step], middle = v[step];
    v[3 * step] = v[2 * step];
    v[step] = (ends + middle) * 0.5F;
    v[2 * step] = (ends - middle) * 0.5F;
}

PT_INLINE void spread_elements(pt_floats8 *v, int64_t step) {
    pt_floats8 second = v[step], third = v[2 * step];
    v[0] -= third;
    v[step] = second + third;
    v[2 * step] = third - second;
    v[3 * step] = second - v[3 * step];
}

PT_INLINE void collect(pt_floats8 *v, int64_t step) {
    v[0] += v[step] + v[2 * step];
    v[step] = v[step] - v[2 * step] - v[3 * step];
}

/* A vector holds one tap of LANES filters. The last vector overlaps the one before. */
PT_VECTORIZED(transform_filters, (void *context, int64_t first, int64_t end, int worker),
              (context, first, end, worker)) {
    const winograd_job *job = context;
    const transformed to = job->filter;
    const int64_t last = end * job->conv->channels - LANES;
    for (int64_t next = first * job->conv->channels; next < last + LANES; next += LANES) {
        int64_t at = PT_MIN(next, last);
        const float(*g)[TAPS] = (const float(*)[TAPS])job->conv->filter + at;
        pt_floats8 v[POINTS];
        PT_UNROLLED(t, TAPS)
            v[t / 3 * SIDE + t % 3] =
                (pt_floats8){g[0][t], g[1][t], g[2][t], g[3][t], g[4][t], g[5][t], g[6][t], g[7][t]};
        PT_UNROLLED(i, 3)
            spread_taps(v + i * SIDE, 1);
        PT_UNROLLED(i, SIDE)
            spread_taps(v + i, SIDE);
        PT_UNROLLED(i, POINTS)
            *(pt_floats8 *)(to.at + i * to.point_stride + at) = v[i];
    }
}

PT_INLINE void transform_line(const winograd_job *job, const float *in, float *out) {
    const int64_t stride = job->image.point_stride;
    for (int64_t x = 0; x < job->across; x += LANES) {
        pt_floats8 v[POINTS];
        PT_UNROLLED(i, POINTS)
            v[i] = *(const pt_floats8 *)(in + job->phases.offsets[i] + x);
        PT_UNROLLED(i, SIDE)
            spread_elements(v + i * SIDE, 1);
        PT_UNROLLED(i, SIDE)
            spread_elements(v + i, SIDE);
        PT_UNROLLED(i, POINTS)
            *(pt_floats8 *)(out + i * stride + x) = v[i];
    }
}

PT_VECTORIZED(transform_channels, (void *context, int64_t first, int64_t end, int worker),
              (context, first, end, worker)) {
    const winograd_job *job = context;
    const pt_convolution *c = job->conv;
    float *phases = job->planes + worker * (job->phases.elements + SLACK);
    memset(phases, 0, (size_t)(job->phases.elements + SLACK) * sizeof(float));
    for (int64_t channel = first; channel < end; channel++) {
        float *out = job->image.at + channel * job->image.row_stride;
        for (int64_t image = job->first_image; image < job->first_image + job->images; image++) {
            pt_phases_fill(&job->phases, phases,
                           (const float *)c->image + (image * c->channels + channel) * pt_window_elements(&c->window));
            for (int64_t y = 0; y < job->down; y++, out += job->across)
                transform_line(job, phases + y * job->phases.pitch, out);
        }
    }
}

static void multiply_points(void *context, int64_t first, int64_t end, int worker) {
    const winograd_job *job = context;
    for (int64_t point = first; point < end; point++)
        pt_gemm(&(pt_product){PT_FP32, job->conv->features, job->images * job->down * job->across, job->conv->channels,
                              .a.data = job->filter.at + point * job->filter.point_stride,
                              .b = {job->image.at + point * job->image.point_stride, .stride = job->image.row_stride},
                              .out = job->response.at + point * job->response.point_stride,
                              .out_stride = job->response.row_stride, .alpha = 1});
}

/* Interleaves the left and right positions of LANES squares, and writes no further than `end`. */
PT_INLINE void put_positions(float *out, const float *end, const pt_floats8 *v) {
    const pt_floats8 l = v[0], r = v[1];
    const pt_floats8 both[] = {{l[0], r[0], l[1], r[1], l[2], r[2], l[3], r[3]},
                               {l[4], r[4], l[5], r[5], l[6], r[6], l[7], r[7]}};
    if (end - out >= SLACK) {
        ((pt_floats8 *)out)[0] = both[0];
        ((pt_floats8 *)out)[1] = both[1];
    } else {
        memcpy(out, both, (size_t)(end - out) * sizeof(float));
    }
}

/* It goes from right to left, since the last vector of the upper line runs over into the lower one. */
PT_INLINE void restore_line(const winograd_job *job, const float *in, float *out, const float *end) {
    const int64_t stride = job->response.point_stride, width = job->conv->window.axes[PT_WIDTH].positions;
    for (int64_t x = (job->across - 1) / LANES * LANES; x >= 0; x -= LANES) {
        pt_floats8 v[POINTS];
        PT_UNROLLED(i, POINTS)
            v[i] = *(const pt_floats8 *)(in + i * stride + x);
        PT_UNROLLED(i, SIDE)
            collect(v + i, SIDE);
        PT_UNROLLED(i, 2)
            collect(v + i * SIDE, 1);
        put_positions(out + 2 * x, end, v);
        if (end - out > width)
            put_positions(out + width + 2 * x, end, v + SIDE);
    }
}

PT_INLINE bool is_finite(const float *plane, int64_t count) {
    int spoilt = 0;
#pragma omp simd reduction(| : spoilt)
    for (int64_t i = 0; i < count; i++)
        spoilt |= plane[i] * 0 != 0;
    return !spoilt;
}

PT_VECTORIZED(restore_features, (void *context, int64_t first, int64_t end, int worker),
              (context, first, end, worker)) {
    winograd_job *job = context;
    const pt_convolution *c = job->conv;
    const int64_t positions = pt_window_positions(&c->window), width = c->window.axes[PT_WIDTH].positions;
    for (int64_t feature = first; feature < end; feature++) {
        const float *in = job->response.at + feature * job->response.row_stride;
        for (int64_t image = job->first_image; image < job->first_image + job->images; image++) {
            float *plane = (float *)c->response + (image * c->features + feature) * positions;
            for (int64_t y = 0; y < job->down; y++, in += job->across)
                restore_line(job, in, plane + 2 * y * width, plane + positions);
            if (!is_finite(plane, positions))
                job->is_spoilt = true;
        }
    }
}

void pt_winograd_response(const pt_convolution *conv, const pt_phases *phases) {
    winograd_job job = {0};
    pt_isa isa = pt_best_isa();
    plan(&job, conv, conv->workspace);
    pt_parallel_for(conv->features, POINTS * conv->channels, transform_filters[isa], &job);
    for (; job.first_image < conv->batch; job.first_image += job.images) {
        job.images = PT_MIN(job.images, conv->batch - job.first_image);
        int64_t squares = job.images * job.down * job.across;
        pt_parallel_for(conv->channels, POINTS * squares, transform_channels[isa], &job);
        pt_parallel_for(POINTS, pt_dim_mul(conv->features * conv->channels, squares), multiply_points, &job);
        pt_parallel_for(conv->features, POINTS * squares, restore_features[isa], &job);
    }
    /* The transforms subtract, which would turn an infinity into NaN and spread it. */
    if (job.is_spoilt)
        pt_blocked_conv_response(conv, phases);
}
