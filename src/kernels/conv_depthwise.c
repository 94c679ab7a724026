/* A filter for each channel. A vector holds neighbouring channels, and serves several positions of a line at once. Taps
 * over the padding are left out. */
#include "kernels/conv_methods.h"

#include "base/arena.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

enum { MOST_POSITIONS = 8, WIDEST_WINDOW = 5 };

/* The taps of one axis that are over elements at some position. */
typedef struct taps {
    int64_t first, count;
    int64_t element; /* under the first */
} taps;

PT_INLINE taps taps_at(const pt_window_axis *axis, int64_t position) {
    taps inside = {0, axis->taps, position * axis->stride - axis->padding};
    for (; inside.count && inside.element < 0; inside.element += axis->dilation) {
        inside.first++;
        inside.count--;
    }
    while (inside.count && inside.element + (inside.count - 1) * axis->dilation >= axis->elements)
        inside.count--;
    return inside;
}

/* Neighbouring positions of a line that have the same taps. Strides are in floats. */
typedef struct stretch {
    const float *in, *weights; /* at the first tap */
    float *out;
    int64_t channels, rows, columns;
    int64_t position_stride, column_stride, row_stride, weight_row_stride, panel_stride;
} stretch;

/* Defines a function that sums vectors of channels while they fit, and returns the first channel left. */
// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define SUM_CHANNELS(name, vector)                                                                                    \
    PT_INLINE int64_t name(stretch s, int64_t positions, int64_t channel) {                                           \
        for (; channel + PT_LANES(vector) <= s.channels; channel += PT_LANES(vector)) {                               \
            const float *weights = s.weights + (uint64_t)channel / PT_PANEL * s.panel_stride + channel % PT_PANEL;    \
            vector sums[MOST_POSITIONS];                                                                              \
            PT_UNROLLED(i, positions)                                                                                 \
                sums[i] = (vector){0};                                                                                \
            for (int64_t row = 0; row < s.rows; row++) {                                                              \
                const float *in = s.in + row * s.row_stride + channel, *weight = weights + row * s.weight_row_stride; \
                for (int64_t left = s.columns; left > 0; left--, in += s.column_stride, weight += PT_PANEL)           \
                    PT_UNROLLED(i, positions)                                                                         \
                        sums[i] += *(const vector *)weight * *(const vector *)(in + i * s.position_stride);           \
            }                                                                                                         \
            PT_UNROLLED(i, positions)                                                                                 \
                *(vector *)(s.out + i * s.channels + channel) = sums[i];                                              \
        }                                                                                                             \
        return channel;                                                                                               \
    }

/* The same for a window of a usual width, in which each element is loaded once for all the taps that it meets. */
#define SLIDE_CHANNELS(name, vector)                                                                               \
    PT_INLINE int64_t name(stretch s, int64_t width, int64_t step, int64_t channel) {                              \
        for (; channel + PT_LANES(vector) <= s.channels; channel += PT_LANES(vector)) {                            \
            const float *weights = s.weights + (uint64_t)channel / PT_PANEL * s.panel_stride + channel % PT_PANEL; \
            vector sums[MOST_POSITIONS], factors[WIDEST_WINDOW];                                                   \
            PT_UNROLLED(i, MOST_POSITIONS)                                                                         \
                sums[i] = (vector){0};                                                                             \
            for (int64_t row = 0; row < s.rows; row++, weights += s.weight_row_stride) {                           \
                const float *in = s.in + row * s.row_stride + channel;                                             \
                PT_UNROLLED(tap, width)                                                                            \
                    factors[tap] = *(const vector *)(weights + tap * PT_PANEL);                                    \
                PT_UNROLLED(x, (MOST_POSITIONS - 1) * step + width) {                                              \
                    const vector element = *(const vector *)in;                                                    \
                    in = pt_next_row(in, s.channels);                                                              \
                    PT_UNROLLED(tap, width)                                                                        \
                        if (x >= tap && (x - tap) % step == 0 && (x - tap) / step < MOST_POSITIONS)                \
                            sums[(x - tap) / step] += factors[tap] * element;                                      \
                }                                                                                                  \
            }                                                                                                      \
            float *out = s.out + channel;                                                                          \
            PT_UNROLLED(i, MOST_POSITIONS) {                                                                       \
                *(vector *)out = sums[i];                                                                          \
                out = pt_next_row(out, s.channels);                                                                \
            }                                                                                                      \
        }                                                                                                          \
        return channel;                                                                                            \
    }
// NOLINTEND(bugprone-macro-parentheses)

SUM_CHANNELS(sum_sixteens, pt_floats16)
SUM_CHANNELS(sum_eights, pt_floats8)
SUM_CHANNELS(sum_singles, float)
SLIDE_CHANNELS(slide_sixteens, pt_floats16)
SLIDE_CHANNELS(slide_eights, pt_floats8)

PT_INLINE void sum_stretch(const stretch *s, int64_t positions, pt_isa isa) {
    int64_t channel = isa == PT_ISA_AVX512 ? sum_sixteens(*s, positions, 0) : 0;
    sum_singles(*s, positions, sum_eights(*s, positions, channel));
}

PT_INLINE bool slides(const stretch *s, int64_t width, int64_t step, pt_isa isa) {
    if (s->columns != width || s->column_stride != s->channels || s->position_stride != step * s->channels)
        return false;
    const int64_t channel = isa == PT_ISA_AVX512 ? slide_sixteens(*s, width, step, 0) : 0;
    sum_singles(*s, MOST_POSITIONS, slide_eights(*s, width, step, channel));
    return true;
}

PT_VECTORIZED(sum_eight, (const stretch *s), (s)) {
    if (isa == PT_ISA_PORTABLE || !(slides(s, 3, 1, isa) || slides(s, WIDEST_WINDOW, 1, isa) || slides(s, 3, 2, isa)))
        sum_stretch(s, MOST_POSITIONS, isa);
}

PT_VECTORIZED(sum_four, (const stretch *s), (s)) {
    sum_stretch(s, MOST_POSITIONS / 2, isa);
}

/* A lone position takes several vectors of channels at once, so that no sum waits for itself. */
PT_VECTORIZED(sum_one, (const stretch *s), (s)) {
    enum { PANELS = 2, VECTORS = 2 * PANELS };
    int64_t channel = 0;
    for (; channel + (int64_t)PANELS * PT_PANEL <= s->channels; channel += (int64_t)PANELS * PT_PANEL) {
        pt_floats8 sums[VECTORS] = {0};
        for (int64_t row = 0; row < s->rows; row++) {
            const float *in = s->in + row * s->row_stride + channel;
            const float *weight = s->weights + channel / PT_PANEL * s->panel_stride + row * s->weight_row_stride;
            for (int64_t left = s->columns; left > 0; left--, in += s->column_stride, weight += PT_PANEL)
                PT_UNROLLED(v, VECTORS)
                    sums[v] +=
                        ((const pt_floats8 *)(weight + v / 2 * s->panel_stride))[v % 2] * ((const pt_floats8 *)in)[v];
        }
        PT_UNROLLED(v, VECTORS)
            ((pt_floats8 *)(s->out + channel))[v] = sums[v];
    }
    sum_singles(*s, 1, sum_eights(*s, 1, channel));
}

typedef struct depthwise_job {
    const pt_convolution *conv;
    const float *weights;
    int64_t first_inner, end_inner; /* the positions of a line at which no tap is over padding */
} depthwise_job;

static void respond_line(const depthwise_job *job, stretch s, const float *in, const float *weights, float *out) {
    const pt_window_axis *width = &job->conv->window.axes[PT_WIDTH];
    const pt_isa isa = pt_best_isa();
    const int64_t inner = job->end_inner - job->first_inner;
    for (int64_t x = 0, positions; x < width->positions; x += positions) {
        int64_t left = x < job->first_inner ? 0 : job->end_inner - x;
        positions = left > MOST_POSITIONS / 2 && inner >= MOST_POSITIONS ? MOST_POSITIONS
                    : left > 1 && inner >= MOST_POSITIONS / 2            ? MOST_POSITIONS / 2
                                                                         : 1;
        if (positions > 1) /* the last stretch overlaps the one before */
            x = PT_MIN(x, job->end_inner - positions);
        taps across = taps_at(width, x);
        s.columns = across.count;
        s.in = in + (across.count ? across.element * s.channels : 0);
        s.weights = weights + across.first * PT_PANEL;
        s.out = out + x * s.channels;
        (positions == MOST_POSITIONS ? sum_eight : positions > 1 ? sum_four : sum_one)[isa](&s);
    }
}

static void respond_lines(void *context, int64_t first, int64_t end, int worker) {
    const depthwise_job *job = context;
    const pt_convolution *conv = job->conv;
    const pt_window_axis *height = &conv->window.axes[PT_HEIGHT], *width = &conv->window.axes[PT_WIDTH];
    const int64_t channels = conv->groups, line_floats = width->elements * channels;
    stretch s = {.channels = channels,
                 .position_stride = width->stride * channels,
                 .column_stride = width->dilation * channels,
                 .row_stride = height->dilation * line_floats,
                 .weight_row_stride = width->taps * PT_PANEL,
                 .panel_stride = height->taps * width->taps * PT_PANEL};
    int64_t finished = first * width->positions;
    for (int64_t line = first; line < end; line++) {
        taps down = taps_at(height, line % height->positions);
        int64_t top = line / height->positions * height->elements + (down.count ? down.element : 0);
        s.rows = down.count;
        respond_line(job, s, (const float *)conv->image + top * line_floats,
                     job->weights + down.first * s.weight_row_stride,
                     (float *)conv->response + line * width->positions * channels);
        finished = pt_finish_some_sums(conv->then, finished, (line + 1) * width->positions, 0, channels);
    }
    pt_finish_sums(conv->then, finished, end * width->positions - finished, 0, channels);
}

static bool suits(const pt_convolution *conv) {
    return conv->channels == 1 && conv->features == 1 && conv->groups > 1 && pt_window_is_flat(&conv->window);
}

/* For a filter of 16 bits. */
static int64_t workspace(const pt_convolution *conv) {
    pt_packing packing = pt_conv_packing(conv);
    return pt_packed_elements(&packing);
}

static void respond(const pt_convolution *conv) {
    const pt_window_axis *width = &conv->window.axes[PT_WIDTH];
    const pt_reach first = pt_reach_of(width, 0), last = pt_reach_of(width, width->taps - 1);
    depthwise_job job = {.conv = conv,
                         .weights = pt_packed_floats(&conv->packed_filter, 0, workspace(conv), conv->workspace),
                         .first_inner = first.first,
                         .end_inner = PT_MIN(first.end, last.end)};
    pt_parallel_for(conv->batch * pt_window_lines(&conv->window),
                    pt_dim_mul(width->positions * conv->groups, pt_window_taps(&conv->window)) / 4, respond_lines,
                    &job);
}

const pt_conv_method pt_depthwise_conv = {suits, workspace, respond};
