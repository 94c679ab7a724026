/* Each axis gets a table of which old pixels make a new one, and with what weights. The rules are those of
 * cv2.resize(), which does not smooth when it shrinks, except by area. Its 8-bit arithmetic may differ from ours by one
 * level. */
#include "io/picture/picture.h"

#include <math.h>
#include <string.h>

enum { LANCZOS_REACH = 4 };

typedef struct axis {
    int64_t length; /* the old one */
    int64_t taps;   /* for each new pixel */
    int64_t *first; /* may lie outside, where the edge repeats */
    float *weights;
} axis;

static double cubic(double distance) {
    const double a = -0.75, d = fabs(distance);
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

static double lanczos(double distance) {
    const double x = M_PI * distance;
    return fabs(x) < 1e-6 ? 1 : LANCZOS_REACH * sin(x) * sin(x / LANCZOS_REACH) / (x * x);
}

/* Each of these fills in the weights of new pixel `i`, up to a common factor, and returns the first old pixel. */

static int64_t weigh_by_kernel(const axis *a, pt_sampling sampling, double i, double step, float *weights) {
    const double centre = (i + 0.5) * step - 0.5, first = floor(centre) + 1 - (double)a->taps / 2;
    for (int64_t tap = 0; tap < a->taps; tap++) {
        double d = first + (double)tap - centre;
        weights[tap] = (float)(sampling == PT_CUBIC ? cubic(d) : sampling == PT_LANCZOS ? lanczos(d) : 1 - fabs(d));
    }
    return (int64_t)first;
}

static int64_t weigh_by_overlap(const axis *a, double i, double step, float *weights) {
    const double start = fmin(i * step, (double)a->length - 1), end = fmin((i + 1) * step, (double)a->length);
    for (int64_t tap = 0; tap < a->taps; tap++) {
        double left = floor(start) + (double)tap;
        weights[tap] = (float)fmax(fmin(left + 1, end) - fmax(left, start), 0);
    }
    return (int64_t)start;
}

/* What OpenCV does for "area" unless both sides shrink. */
static int64_t weigh_by_edge(double i, double factor, float *weights) {
    const double first = floor(i * (1 / factor)), beyond = (float)(i + 1 - (first + 1) * factor);
    weights[1] = (float)(beyond <= 0 ? 0 : beyond - floor(beyond));
    weights[0] = 1 - weights[1];
    return (int64_t)first;
}

static axis plan_axis(pt_arena *arena, int64_t old, int64_t count, double factor, pt_sampling sampling, bool averages) {
    static const int64_t taps[] = {
        [PT_NEAREST] = 1, [PT_LINEAR] = 2, [PT_CUBIC] = 4, [PT_AREA] = 2, [PT_LANCZOS] = (int64_t)2 * LANCZOS_REACH};
    const double step = 1 / factor;
    axis a = {.length = old, .taps = averages ? (int64_t)ceil(step) + 1 : taps[sampling]};
    a.first = PT_ARRAY(arena, int64_t, count);
    a.weights = PT_ARRAY(arena, float, count *a.taps);
    for (int64_t i = 0; i < count; i++) {
        float *weights = a.weights + i * a.taps, sum = 0;
        weights[0] = 1;
        a.first[i] = sampling == PT_NEAREST ? (int64_t)((double)i * step)
                     : averages             ? weigh_by_overlap(&a, (double)i, step, weights)
                     : sampling == PT_AREA  ? weigh_by_edge((double)i, factor, weights)
                                            : weigh_by_kernel(&a, sampling, (double)i, step, weights);
        for (int64_t tap = 0; tap < a.taps; tap++)
            sum += weights[tap];
        for (int64_t tap = 0; tap < a.taps; tap++)
            weights[tap] /= sum;
    }
    return a;
}

static int64_t source_of(const axis *a, int64_t i, int64_t tap) {
    return PT_MAX(0, PT_MIN(a->length - 1, a->first[i] + tap));
}

static void blend_rows(const pt_picture *old, const axis *rows, int64_t y, float *blend) {
    const int64_t length = old->width * PT_CHANNELS;
    memset(blend, 0, (size_t)length * sizeof *blend);
    for (int64_t tap = 0; tap < rows->taps; tap++) {
        const float weight = rows->weights[y * rows->taps + tap];
        const int64_t start = source_of(rows, y, tap) * length;
        for (int64_t i = 0; i < length; i++)
            blend[i] += weight * pt_picture_at(old, start + i);
    }
}

static void blend_columns(const float *blend, const axis *columns, pt_picture *out, int64_t y) {
    for (int64_t x = 0, at = y * out->width * PT_CHANNELS; x < out->width; x++) {
        for (int channel = 0; channel < PT_CHANNELS; channel++, at++) {
            float sum = 0;
            for (int64_t tap = 0; tap < columns->taps; tap++)
                sum += columns->weights[x * columns->taps + tap] *
                       blend[source_of(columns, x, tap) * PT_CHANNELS + channel];
            if (out->bytes)
                out->bytes[at] = (uint8_t)PT_MAX(0.0F, PT_MIN(255.0F, sum + 0.5F));
            else
                out->values[at] = sum;
        }
    }
}

bool pt_picture_resize(pt_arena *arena, pt_picture *picture, pt_resizing how, pt_error *error) {
    const pt_picture old = *picture;
    if (how.height == (double)old.height && how.width == (double)old.width)
        return true;
    if (!pt_picture_new(arena, how.height, how.width, old.bytes, picture, error))
        return false;
    const double fy = how.fy ? how.fy : how.height / (double)old.height;
    const double fx = how.fx ? how.fx : how.width / (double)old.width;
    const bool averages = how.sampling == PT_AREA && fy <= 1 && fx <= 1;
    const axis rows = plan_axis(arena, old.height, picture->height, fy, how.sampling, averages);
    const axis columns = plan_axis(arena, old.width, picture->width, fx, how.sampling, averages);
    float *blend = PT_ARRAY(arena, float, old.width *PT_CHANNELS);
    for (int64_t y = 0; y < picture->height; y++) {
        blend_rows(&old, &rows, y, blend);
        blend_columns(blend, &columns, picture, y);
    }
    return true;
}
