/* Winograd's F(2x2, 3x3): a square of four positions takes 16 products for each pair of channels, not 36. Image and
 * filter are transformed, each of the 16 points is a matrix product, and the result is transformed back. Its only
 * constants are 1 and 1/2, so it is about as accurate as the plain sum.
 *
 * A task is a round of squares and a strip of features. Nothing larger is ever transformed, so the filter is stored
 * just once and the work stays in the cache. */
#include "kernels/conv_methods.h"

#include "base/arena.h"
#include "kernels/blocked.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <stdatomic.h>
#include <string.h>

enum { SIDE = 4, POINTS = SIDE * SIDE, TAPS = 9, LANES = 8 };
/* With fewer, the transforms cost what the products save. */
enum { LEAST_CHANNELS = 24, LEAST_SQUARES = 24 };
enum { ROUND_SQUARES = 108, STRIP_FEATURES = 64, BLOCK_CHANNELS = 128 };

/* POINTS matrices in a thread's part of the workspace. */
typedef struct transformed {
    int64_t at, point_stride;
} transformed;

typedef struct winograd_job {
    const pt_convolution *conv;
    int64_t down, across, squares; /* the last of the whole batch */
    int64_t rounds, strips;
    transformed image;    /* [squares, channels] */
    transformed filter;   /* packed */
    transformed response; /* [squares, STRIP_FEATURES] */
    int64_t zeros, widened, thread_floats;
    atomic_bool is_spoilt;
} winograd_job;

typedef struct task {
    float *room;
    int64_t first_square, squares, first_feature, features;
    int64_t first_channel, channels; /* the block of the filter that is transformed */
} task;

static int64_t squares_along(const pt_convolution *conv, int axis) {
    return pt_divide_up(conv->window.axes[axis].positions, 2);
}

static bool suits(const pt_convolution *conv) {
    for (const pt_window_axis *axis = conv->window.axes + PT_HEIGHT; axis <= conv->window.axes + PT_WIDTH; axis++)
        if (axis->taps != 3 || axis->stride != 1 || axis->dilation != 1 || axis->positions < SIDE)
            return false;
    return conv->groups == 1 && conv->channels >= LEAST_CHANNELS && conv->features >= LEAST_CHANNELS &&
           pt_window_is_flat(&conv->window) && pt_direct_conv.suits(conv) &&
           pt_dim_mul(conv->batch, pt_window_positions(&conv->window)) / 4 >= LEAST_SQUARES;
}

/* The extra line keeps what follows out of the same sets of the cache. */
static int64_t take_floats(winograd_job *job, int64_t count) {
    int64_t at = job->thread_floats;
    job->thread_floats = pt_dim_add(at, (pt_divide_up(count, PT_PANEL) + 1) * PT_PANEL);
    return at;
}

static transformed take_points(winograd_job *job, int64_t rows, int64_t columns) {
    int64_t stride = (pt_divide_up(pt_dim_mul(rows, columns), PT_PANEL) | 1) * PT_PANEL;
    return (transformed){take_floats(job, pt_dim_mul(POINTS, stride)), stride};
}

static void plan(winograd_job *job, const pt_convolution *conv) {
    job->conv = conv;
    job->down = squares_along(conv, PT_HEIGHT);
    job->across = squares_along(conv, PT_WIDTH);
    job->squares = pt_dim_mul(conv->batch, job->down * job->across);
    job->rounds = pt_divide_up(job->squares, ROUND_SQUARES);
    job->strips = pt_divide_up(conv->features, STRIP_FEATURES);
    int64_t round = PT_MIN(job->squares, ROUND_SQUARES);
    job->image = take_points(job, round, conv->channels);
    job->filter = take_points(job, PT_MIN(conv->channels, BLOCK_CHANNELS), STRIP_FEATURES);
    job->response = take_points(job, round, STRIP_FEATURES);
    job->zeros = take_floats(job, conv->channels);
    job->widened = take_floats(job, (int64_t)TAPS * BLOCK_CHANNELS * PT_PANEL);
}

static int64_t workspace(const pt_convolution *conv) {
    winograd_job job = {0};
    plan(&job, conv);
    int64_t own = pt_dim_mul(job.thread_floats, pt_thread_count()), redone = pt_direct_conv.workspace(conv);
    return PT_MAX(own, redone);
}

/* Each of these three transforms one row or column, whose items are `step` apart. */

PT_INLINE void spread_taps(float *v, int64_t step) {
    float ends = v[0] + v[2 * step], middle = v[step];
    v[3 * step] = v[2 * step];
    v[step] = (ends + middle) * 0.5F;
    v[2 * step] = (ends - middle) * 0.5F;
}

PT_INLINE void spread_elements(float *v, int64_t step) {
    float second = v[step], third = v[2 * step];
    v[0] -= third;
    v[step] = second + third;
    v[2 * step] = third - second;
    v[3 * step] = second - v[3 * step];
}

PT_INLINE void collect(float *v, int64_t step) {
    v[0] += v[step] + v[2 * step];
    v[step] = v[step] - v[2 * step] - v[3 * step];
}

/* Where one tap of a channel is in the packed filter's panel of that feature. */
PT_INLINE int64_t tap_offset(const pt_convolution *conv, int64_t feature, int64_t tap, int64_t channel) {
    return ((feature / PT_PANEL * TAPS + tap) * conv->channels + channel) * PT_PANEL;
}

PT_INLINE void spread_filter(float *out, int64_t stride, const float *const taps[TAPS], int64_t at) {
    float v[POINTS];
    PT_UNROLLED(tap, TAPS)
        v[tap / 3 * SIDE + tap % 3] = taps[tap][at];
    PT_UNROLLED(i, 3)
        spread_taps(v + i * SIDE, 1);
    PT_UNROLLED(i, SIDE) {
        spread_taps(v + i, SIDE);
        PT_UNROLLED(row, SIDE)
            out[(row * SIDE + i) * stride] = v[row * SIDE + i];
    }
}

PT_VECTORIZED(transform_filter, (const winograd_job *job, const task *t), (job, t)) {
    const int64_t floats = t->channels * PT_PANEL, stride = job->filter.point_stride;
    float *out = t->room + job->filter.at;
    for (int64_t feature = t->first_feature; feature < t->first_feature + t->features; feature += PT_PANEL) {
        const float *taps[TAPS];
        for (int64_t tap = 0; tap < TAPS; tap++)
            taps[tap] =
                pt_packed_floats(&job->conv->packed_filter, tap_offset(job->conv, feature, tap, t->first_channel),
                                 floats, t->room + job->widened + tap * floats);
        PT_SIMD for (int64_t at = 0; at < floats; at++) spread_filter(out + at, stride, taps, at);
        out += floats;
    }
}

/* A square's image, and its upper left position. */
typedef struct corner {
    int64_t image, y, x;
} corner;

PT_INLINE corner corner_of(const winograd_job *job, int64_t square) {
    int64_t line = square / job->across;
    return (corner){line / job->down, line % job->down * 2, square % job->across * 2};
}

PT_INLINE void find_pixels(const winograd_job *job, corner at, const float *zeros, const float *pixels[POINTS]) {
    const pt_convolution *conv = job->conv;
    const pt_window_axis *height = &conv->window.axes[PT_HEIGHT], *width = &conv->window.axes[PT_WIDTH];
    PT_UNROLLED(i, POINTS) {
        int64_t y = at.y + i / SIDE - height->padding, x = at.x + i % SIDE - width->padding;
        int64_t pixel = (at.image * height->elements + y) * width->elements + x;
        bool is_inside = y >= 0 && y < height->elements && x >= 0 && x < width->elements;
        pixels[i] = is_inside ? (const float *)conv->image + pixel * conv->channels : zeros;
    }
}

PT_INLINE void spread_square(float *out, int64_t stride, const float *const pixels[POINTS], int64_t channel) {
    float v[POINTS];
    PT_UNROLLED(i, POINTS)
        v[i] = pixels[i][channel];
    PT_UNROLLED(i, SIDE)
        spread_elements(v + i * SIDE, 1);
    PT_UNROLLED(i, SIDE) {
        spread_elements(v + i, SIDE);
        PT_UNROLLED(row, SIDE)
            out[(row * SIDE + i) * stride] = v[row * SIDE + i];
    }
}

PT_VECTORIZED(transform_image, (const winograd_job *job, const task *t), (job, t)) {
    const int64_t channels = job->conv->channels, stride = job->image.point_stride;
    const float *zeros = memset(t->room + job->zeros, 0, (size_t)channels * sizeof(float)), *pixels[POINTS];
    float *out = t->room + job->image.at;
    for (int64_t square = 0; square < t->squares; square++, out += channels) {
        find_pixels(job, corner_of(job, t->first_square + square), zeros, pixels);
        PT_SIMD for (int64_t channel = 0; channel < channels; channel++)
            spread_square(out + channel, stride, pixels, channel);
    }
}

/* Each of the first points fetches one tap of the filter's next block. */
static void multiply_points(const winograd_job *job, const task *t) {
    const pt_convolution *conv = job->conv;
    const int64_t size = (int64_t)pt_dtype_size(pt_matrix_dtype(&conv->packed_filter, PT_FP32));
    const int64_t next_channel = (t->first_channel + t->channels) % conv->channels;
    const int64_t next_feature = t->first_feature + (next_channel ? 0 : STRIP_FEATURES);
    pt_blocked_product product = {.columns = pt_divide_up(t->features, LANES) * LANES,
                                  .out_stride = STRIP_FEATURES,
                                  .alpha = 1,
                                  .beta = t->first_channel ? 1 : 0,
                                  .then_stride = tap_offset(conv, PT_PANEL, 0, 0) * size};
    pt_steps_add(&product.rows, t->squares, conv->channels);
    pt_steps_add(&product.depth, t->channels, 1);
    for (int64_t point = 0; point < POINTS; point++) {
        product.a = t->room + job->image.at + point * job->image.point_stride + t->first_channel;
        product.b = (pt_matrix){t->room + job->filter.at + point * job->filter.point_stride, .is_packed = true};
        product.out = t->room + job->response.at + point * job->response.point_stride;
        product.then_read =
            point < TAPS && next_feature < conv->features
                ? (const char *)conv->packed_filter.data + tap_offset(conv, next_feature, point, next_channel) * size
                : NULL;
        pt_multiply_blocks(&product);
    }
}

/* Positions outside the response are written to `spare`. */
PT_INLINE void find_positions(const winograd_job *job, const task *t, corner at, float *spare, float *positions[4]) {
    const pt_convolution *conv = job->conv;
    const int64_t height = conv->window.axes[PT_HEIGHT].positions, width = conv->window.axes[PT_WIDTH].positions;
    PT_UNROLLED(i, 4) {
        int64_t y = at.y + i / 2, x = at.x + i % 2, position = (at.image * height + y) * width + x;
        positions[i] =
            y < height && x < width ? (float *)conv->response + position * conv->features + t->first_feature : spare;
    }
}

/* Returns 0 if the results are finite, and otherwise NaN. */
PT_INLINE float collect_square(float *const positions[4], int64_t feature, const float *in, int64_t stride) {
    float v[POINTS];
    PT_UNROLLED(i, SIDE) {
        PT_UNROLLED(row, SIDE)
            v[row * SIDE + i] = in[(row * SIDE + i) * stride];
        collect(v + i, SIDE);
    }
    PT_UNROLLED(i, 2)
        collect(v + i * SIDE, 1);
    PT_UNROLLED(i, 4)
        positions[i][feature] = v[i / 2 * SIDE + i % 2];
    return (v[0] + v[1] + v[SIDE] + v[SIDE + 1]) * 0;
}

PT_VECTORIZED(restore_response, (winograd_job * job, const task *t), (job, t)) {
    const int64_t stride = job->response.point_stride, features = t->features;
    const float *in = t->room + job->response.at;
    float spare[STRIP_FEATURES], zero_if_finite[STRIP_FEATURES] = {0}, *positions[4];
    for (int64_t square = 0; square < t->squares; square++, in += STRIP_FEATURES) {
        find_positions(job, t, corner_of(job, t->first_square + square), spare, positions);
        PT_SIMD for (int64_t feature = 0; feature < features; feature++) zero_if_finite[feature] +=
            collect_square(positions, feature, in + feature, stride);
    }
    for (int64_t feature = 0; feature < features; feature++)
        if (zero_if_finite[feature] != 0)
            job->is_spoilt = true;
}

static void finish_response(const winograd_job *job, const task *t) {
    const pt_convolution *conv = job->conv;
    const int64_t height = conv->window.axes[PT_HEIGHT].positions, width = conv->window.axes[PT_WIDTH].positions;
    for (int64_t done = 0, run; conv->then && done < t->squares; done += run) {
        const corner at = corner_of(job, t->first_square + done);
        run = PT_MIN(t->squares - done, job->across - at.x / 2);
        for (int64_t y = at.y; y < PT_MIN(at.y + 2, height); y++)
            pt_finish_sums(conv->then, (at.image * height + y) * width + at.x, PT_MIN(2 * run, width - at.x),
                           t->first_feature, t->features);
    }
}

static void run_tasks(void *context, int64_t first, int64_t end, int worker) {
    winograd_job *job = context;
    const pt_isa isa = pt_best_isa();
    task t = {.room = (float *)job->conv->workspace + worker * job->thread_floats};
    for (int64_t index = first; index < end; index++) {
        int64_t round = index / job->strips, strip = index % job->strips;
        t.first_square = job->squares * round / job->rounds;
        t.squares = job->squares * (round + 1) / job->rounds - t.first_square;
        t.first_feature = strip * STRIP_FEATURES;
        t.features = PT_MIN(STRIP_FEATURES, job->conv->features - t.first_feature);
        if (index == first || strip == 0)
            transform_image[isa](job, &t);
        for (t.first_channel = 0; t.first_channel < job->conv->channels; t.first_channel += t.channels) {
            t.channels = PT_MIN(BLOCK_CHANNELS, job->conv->channels - t.first_channel);
            if (index == first || job->strips > 1 || t.channels < job->conv->channels)
                transform_filter[isa](job, &t);
            multiply_points(job, &t);
        }
        restore_response[isa](job, &t);
        finish_response(job, &t);
    }
}

static void respond(const pt_convolution *conv) {
    winograd_job job = {0};
    plan(&job, conv);
    pt_parallel_for(job.rounds * job.strips, pt_dim_mul(conv->channels, (int64_t)ROUND_SQUARES * STRIP_FEATURES),
                    run_tasks, &job);
    /* The transforms subtract, which would turn an infinity into NaN and spread it. */
    if (job.is_spoilt)
        pt_direct_conv.respond(conv);
}

const pt_conv_method pt_winograd_conv = {suits, workspace, respond};
