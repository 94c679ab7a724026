#include "kernels/pooling.h"

#include "base/arena.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"
#include "kernels/real.h"

#include <float.h>
#include <string.h>

typedef struct pool_job {
    const pt_pooling *pooling;
    const void *in, *out_grad;
    void *out;
    double *lines;
    int64_t channels; /* of a pixel */
} pool_job;

/* A NaN wins, so that pooling does not hide an overflow. */
PT_INLINE double combine(bool maximum, double sofar, double value) {
    if (!maximum)
        return sofar + value;
    double larger = sofar > value ? sofar : value;
    return sofar == sofar ? larger : sofar;
}

PT_INLINE void combine_line_as(pt_dtype dtype, bool maximum, double *line, const void *in, int64_t count) {
    PT_SIMD for (int64_t x = 0; x < count; x++) line[x] = combine(maximum, line[x], pt_real_get(dtype, in, x));
}

PT_VECTORIZED(combine_line, (const pt_pooling *p, double *line, const void *in, int64_t count), (p, line, in, count)) {
    if (p->dtype == PT_FP32 && p->maximum)
        combine_line_as(PT_FP32, true, line, in, count);
    else if (p->dtype == PT_FP32)
        combine_line_as(PT_FP32, false, line, in, count);
    else
        combine_line_as(PT_FP64, p->maximum, line, in, count);
}

/* The boxes of one line of positions share their lines of elements, which are combined first. */
static void pool_line(const pt_pooling *p, pt_pool_span depth, pt_pool_span height, const void *plane, double *line,
                      void *out) {
    const pt_window_axis *width = &p->window.axes[PT_WIDTH];
    pt_isa isa = pt_best_isa();
    double start = p->maximum ? -FLT_MAX : 0;
    for (int64_t x = 0; x < width->elements; x++)
        line[x] = start;
    for (int64_t z = depth.first; z < depth.end; z++)
        for (int64_t y = height.first; y < height.end; y++)
            combine_line[isa](
                p, line, pt_real_at(p->dtype, plane, (z * p->window.axes[PT_HEIGHT].elements + y) * width->elements),
                width->elements);
    for (int64_t position = 0; position < width->positions; position++) {
        pt_pool_span span = p->spans[PT_WIDTH][position];
        double value = start;
        for (int64_t x = span.first; x < span.end; x++)
            value = combine(p->maximum, value, line[x]);
        pt_real_put(p->dtype, out, position,
                    p->maximum ? value
                               : value / ((double)depth.divisor * (double)height.divisor * (double)span.divisor));
    }
}

static void pool_part(void *context, int64_t first, int64_t end, int worker) {
    const pool_job *job = context;
    const pt_pooling *p = job->pooling;
    const pt_window_axis *axes = p->window.axes;
    void *out = pt_real_at(p->dtype, job->out, first * pt_window_positions(&p->window));
    for (int64_t plane = first; plane < end; plane++) {
        const void *in = pt_real_at(p->dtype, job->in, plane * pt_window_elements(&p->window));
        for (int64_t z = 0; z < axes[PT_DEPTH].positions; z++)
            for (int64_t y = 0; y < axes[PT_HEIGHT].positions; y++) {
                pool_line(p, p->spans[PT_DEPTH][z], p->spans[PT_HEIGHT][y], in,
                          job->lines + worker * axes[PT_WIDTH].elements, out);
                out = pt_real_at(p->dtype, out, axes[PT_WIDTH].positions);
            }
    }
}

PT_VECTORIZED(average_planes, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const pool_job *job = context;
    const pt_pooling *p = job->pooling;
    int64_t elements = pt_window_elements(&p->window);
    double divisor = 1;
    for (int axis = 0; axis < PT_PLANE_AXES; axis++)
        divisor *= (double)p->spans[axis][0].divisor;
    for (int64_t plane = first; plane < end; plane++) {
        const float *in = (const float *)job->in + plane * elements;
        double sums[4][4] = {0}, sum = 0;
        int64_t at = 0;
        for (; at + 16 <= elements; at += 16)
            _Pragma("GCC unroll 4") for (int64_t row = 0; row < 4; row++) PT_SIMD for (int64_t i = 0; i < 4; i++)
                sums[row][i] += in[at + 4 * row + i];
        for (; at < elements; at++)
            sum += in[at];
        for (int i = 0; i < 4; i++)
            sum += sums[0][i] + sums[1][i] + sums[2][i] + sums[3][i];
        ((float *)job->out)[plane] = (float)(sum / divisor);
    }
}

static bool averages_whole_planes(const pt_pooling *p) {
    for (int axis = 0; axis < PT_PLANE_AXES; axis++)
        if (p->window.axes[axis].positions != 1 || p->spans[axis][0].first != 0 ||
            p->spans[axis][0].end != p->window.axes[axis].elements)
            return false;
    return p->dtype == PT_FP32 && !p->maximum;
}

static void for_planes(pool_job job, pt_loop_part *part) {
    const pt_window *window = &job.pooling->window;
    pt_parallel_for(job.pooling->planes, 2 * (pt_window_elements(window) + pt_window_positions(window)), part, &job);
}

void pt_pool_planes(const pt_pooling *pooling, const void *in, void *out, double *lines) {
    for_planes((pool_job){pooling, in, .out = out, .lines = lines},
               averages_whole_planes(pooling) ? average_planes[pt_best_isa()] : pool_part);
}

typedef struct box {
    pt_pool_span depth, height, width;
} box;

PT_INLINE box box_at(const pt_pooling *p, int64_t position) {
    int64_t width = p->window.axes[PT_WIDTH].positions, height = p->window.axes[PT_HEIGHT].positions;
    return (box){p->spans[PT_DEPTH][position / width / height], p->spans[PT_HEIGHT][position / width % height],
                 p->spans[PT_WIDTH][position % width]};
}

PT_INLINE double divisor_of(box b) {
    return (double)b.depth.divisor * (double)b.height.divisor * (double)b.width.divisor;
}

PT_INLINE int64_t element_at(const pt_pooling *p, int64_t z, int64_t y, int64_t x) {
    return (z * p->window.axes[PT_HEIGHT].elements + y) * p->window.axes[PT_WIDTH].elements + x;
}

enum { CHANNEL_GROUP = 256 };

PT_INLINE void max_of_pixels(const pool_job *job, box b, const float *image, float *out, int64_t count) {
    PT_SIMD for (int64_t c = 0; c < count; c++) out[c] = -FLT_MAX;
    for (int64_t z = b.depth.first; z < b.depth.end; z++)
        for (int64_t y = b.height.first; y < b.height.end; y++)
            for (int64_t x = b.width.first; x < b.width.end; x++) {
                const float *in = image + element_at(job->pooling, z, y, x) * job->channels;
                PT_SIMD for (int64_t c = 0; c < count; c++) {
                    float sofar = out[c], larger = sofar > in[c] ? sofar : in[c];
                    out[c] = sofar == sofar ? larger : sofar;
                }
            }
}

/* Four at a time, so that a sum goes through memory less often. */
PT_INLINE void add_pixels(double *sums, const float *in, int64_t pixels, int64_t stride, int64_t count) {
    for (; pixels >= 4; pixels -= 4, in += 4 * stride)
        PT_SIMD for (int64_t c = 0; c < count; c++) sums[c] +=
            ((double)in[c] + in[stride + c]) + ((double)in[2 * stride + c] + in[3 * stride + c]);
    for (; pixels > 0; pixels--, in += stride)
        PT_SIMD for (int64_t c = 0; c < count; c++) sums[c] += in[c];
}

PT_INLINE void mean_of_pixels(const pool_job *job, box b, const float *image, float *out, int64_t count) {
    double sums[CHANNEL_GROUP];
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t z = b.depth.first; z < b.depth.end; z++)
        for (int64_t y = b.height.first; y < b.height.end; y++)
            add_pixels(sums, image + element_at(job->pooling, z, y, b.width.first) * job->channels,
                       b.width.end - b.width.first, job->channels, count);
    double divisor = divisor_of(b);
    PT_SIMD for (int64_t c = 0; c < count; c++) out[c] = (float)(sums[c] / divisor);
}

/* It counts positions through the whole batch. */
PT_VECTORIZED(pool_positions, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const pool_job *job = context;
    const pt_pooling *p = job->pooling;
    const int64_t positions = pt_window_positions(&p->window), elements = pt_window_elements(&p->window);
    for (int64_t at = first; at < end; at++) {
        box b = box_at(p, at % positions);
        for (int64_t channel = 0; channel < job->channels; channel += CHANNEL_GROUP) {
            const float *image = (const float *)job->in + at / positions * elements * job->channels + channel;
            float *out = (float *)job->out + at * job->channels + channel;
            int64_t count = PT_MIN(CHANNEL_GROUP, job->channels - channel);
            if (p->maximum)
                max_of_pixels(job, b, image, out, count);
            else
                mean_of_pixels(job, b, image, out, count);
        }
    }
}

void pt_pool_pixels(const pt_pooling *pooling, int64_t channels, const float *in, float *out) {
    int64_t positions = pt_window_positions(&pooling->window);
    if (channels && positions)
        pt_parallel_for(pooling->planes / channels * positions,
                        channels * (pt_window_elements(&pooling->window) / positions + 1),
                        pool_positions[pt_best_isa()], &(pool_job){pooling, in, .out = out, .channels = channels});
}

/* Which element wins is hard to predict, so this does not branch on it. */
PT_INLINE int64_t winner_in(pt_dtype dtype, const pt_pooling *p, box b, const void *plane) {
    if (b.depth.first >= b.depth.end || b.height.first >= b.height.end || b.width.first >= b.width.end)
        return -1;
    int64_t winner = element_at(p, b.depth.first, b.height.first, b.width.first);
    double best = pt_real_get(dtype, plane, winner);
    for (int64_t z = b.depth.first; z < b.depth.end; z++)
        for (int64_t y = b.height.first; y < b.height.end; y++)
            for (int64_t line = element_at(p, z, y, 0), at = line + b.width.first; at < line + b.width.end; at++) {
                double value = pt_real_get(dtype, plane, at);
                if (value != value) {
                    best = value;
                    winner = at;
                }
                winner += (at - winner) & -(int64_t)(value > best);
                best = value > best ? value : best;
            }
    return winner;
}

void pt_pool_winners(const pt_pooling *pooling, const void *in, int64_t *winners) {
    int64_t elements = pt_window_elements(&pooling->window), positions = pt_window_positions(&pooling->window);
    for (int64_t at = 0; at < pooling->planes * positions; at++)
        winners[at] = winner_in(pooling->dtype, pooling, box_at(pooling, at % positions),
                                pt_real_at(pooling->dtype, in, at / positions * elements));
}

static void spread_mean(const pt_pooling *p, box b, double gradient, void *plane) {
    double share = gradient / divisor_of(b);
    for (int64_t z = b.depth.first; z < b.depth.end; z++)
        for (int64_t y = b.height.first; y < b.height.end; y++)
            for (int64_t x = b.width.first; x < b.width.end; x++)
                pt_real_add(p->dtype, plane, element_at(p, z, y, x), share);
}

/* Only a maximum has `in`. */
PT_INLINE void spread_plane(pt_dtype dtype, const pt_pooling *p, const void *in, const void *out_grad, void *in_grad) {
    const pt_window_axis *axes = p->window.axes;
    int64_t position = 0;
    for (int64_t z = 0; z < axes[PT_DEPTH].positions; z++)
        for (int64_t y = 0; y < axes[PT_HEIGHT].positions; y++)
            for (int64_t x = 0; x < axes[PT_WIDTH].positions; x++) {
                const box b = {p->spans[PT_DEPTH][z], p->spans[PT_HEIGHT][y], p->spans[PT_WIDTH][x]};
                double gradient = pt_real_get(dtype, out_grad, position++);
                int64_t winner = in ? winner_in(dtype, p, b, in) : -1;
                if (!p->maximum)
                    spread_mean(p, b, gradient, in_grad);
                else if (winner >= 0)
                    pt_real_add(dtype, in_grad, winner, gradient);
            }
}

static void gradient_part(void *context, int64_t first, int64_t end, int worker) {
    const pool_job *job = context;
    const pt_pooling *p = job->pooling;
    int64_t elements = pt_window_elements(&p->window), positions = pt_window_positions(&p->window);
    for (int64_t plane = first; plane < end; plane++) {
        const void *in = p->maximum ? pt_real_at(p->dtype, job->in, plane * elements) : NULL;
        const void *out_grad = pt_real_at(p->dtype, job->out_grad, plane * positions);
        void *in_grad = memset(pt_real_at(p->dtype, job->out, plane * elements), 0, pt_real_bytes(p->dtype, elements));
        if (p->dtype == PT_FP32)
            spread_plane(PT_FP32, p, in, out_grad, in_grad);
        else
            spread_plane(PT_FP64, p, in, out_grad, in_grad);
    }
}

void pt_pool_gradient(const pt_pooling *pooling, const void *in, const void *out_grad, void *in_grad) {
    for_planes((pool_job){pooling, in, out_grad, .out = in_grad}, gradient_part);
}
