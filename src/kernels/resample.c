/* Each line of the result is a blend of input lines, which is then resampled along its length. */
#include "kernels/resample.h"

#include "kernels/parallel.h"
#include "kernels/real.h"

#include <string.h>

typedef struct resample_job {
    const pt_resampling *resampling;
    const void *from;
    void *to;
} resample_job;

static int64_t lines_blended(const pt_resampling *r) {
    return r->window.axes[PT_DEPTH].taps * r->window.axes[PT_HEIGHT].taps;
}

/* The first pixel and the weight of one of the input lines that make up a line of the result. */
static pt_resample_tap line_tap(const pt_resampling *r, int64_t line, int64_t tap) {
    const pt_window_axis *depth = &r->window.axes[PT_DEPTH], *height = &r->window.axes[PT_HEIGHT];
    pt_resample_tap z = r->taps[PT_DEPTH][line / height->positions * depth->taps + tap / height->taps];
    pt_resample_tap y = r->taps[PT_HEIGHT][line % height->positions * height->taps + tap % height->taps];
    return (pt_resample_tap){(z.element * height->elements + y.element) * r->window.axes[PT_WIDTH].elements,
                             z.weight * y.weight};
}

static void pick_line(const pt_resampling *r, int64_t line, bool follows_one, const void *image, void *out) {
    const int64_t width = r->window.axes[PT_WIDTH].positions, first = line_tap(r, line, 0).element;
    const size_t pixel = pt_real_bytes(r->dtype, r->channels);
    if (follows_one && line > 0 && line_tap(r, line - 1, 0).element == first) {
        memcpy(out, (char *)out - (size_t)width * pixel, (size_t)width * pixel);
        return;
    }
    for (int64_t x = 0; x < width; x++) {
        int64_t source = first + r->taps[PT_WIDTH][x].element;
        if (r->channels == 1)
            pt_real_put(r->dtype, out, x, pt_real_get(r->dtype, image, source));
        else
            memcpy((char *)out + (size_t)x * pixel, (const char *)image + (size_t)source * pixel, pixel);
    }
}

static void blend_line(const pt_resampling *r, int64_t line, const void *image, double *blend, void *out) {
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    const int64_t channels = r->channels, length = width->elements * channels;
    memset(blend, 0, (size_t)length * sizeof *blend);
    for (int64_t index = 0; index < lines_blended(r); index++) {
        pt_resample_tap source = line_tap(r, line, index);
        for (int64_t at = 0; at < length; at++)
            blend[at] += source.weight * pt_real_get(r->dtype, image, source.element * channels + at);
    }
    for (int64_t x = 0; x < width->positions; x++) {
        const pt_resample_tap *taps = r->taps[PT_WIDTH] + x * width->taps;
        for (int64_t channel = 0; channel < channels; channel++) {
            double sum = 0;
            for (const pt_resample_tap *tap = taps; tap < taps + width->taps; tap++)
                sum += tap->weight * blend[tap->element * channels + channel];
            pt_real_put(r->dtype, out, x * channels + channel, sum);
        }
    }
}

static void resample_part(void *context, int64_t first, int64_t end, int worker) {
    const resample_job *job = context;
    const pt_resampling *r = job->resampling;
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    const int64_t lines = pt_window_lines(&r->window), elements = pt_window_elements(&r->window);
    const bool picks = pt_window_taps(&r->window) == 1;
    for (int64_t at = first; at < end; at++) {
        const void *in = pt_real_at(r->dtype, job->from, at / lines * elements * r->channels);
        void *out = pt_real_at(r->dtype, job->to, at * width->positions * r->channels);
        if (picks)
            pick_line(r, at % lines, at > first, in, out);
        else
            blend_line(r, at % lines, in, r->lines + worker * width->elements * r->channels, out);
    }
}

static void spread_line(const pt_resampling *r, int64_t line, const void *out_grad, double *blend, void *image) {
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    const int64_t channels = r->channels, length = width->elements * channels;
    memset(blend, 0, (size_t)length * sizeof *blend);
    const pt_resample_tap *tap = r->taps[PT_WIDTH];
    for (int64_t x = 0; x < width->positions; x++)
        for (int64_t index = 0; index < width->taps; index++, tap++)
            for (int64_t channel = 0; channel < channels; channel++)
                blend[tap->element * channels + channel] +=
                    tap->weight * pt_real_get(r->dtype, out_grad, x * channels + channel);
    for (int64_t index = 0; index < lines_blended(r); index++) {
        pt_resample_tap source = line_tap(r, line, index);
        for (int64_t at = 0; at < length; at++)
            pt_real_add(r->dtype, image, source.element * channels + at, source.weight * blend[at]);
    }
}

static void gradient_part(void *context, int64_t first, int64_t end, int worker) {
    const resample_job *job = context;
    const pt_resampling *r = job->resampling;
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    const int64_t lines = pt_window_lines(&r->window), elements = pt_window_elements(&r->window) * r->channels;
    for (int64_t image = first; image < end; image++) {
        void *in_grad = pt_real_at(r->dtype, job->to, image * elements);
        memset(in_grad, 0, pt_real_bytes(r->dtype, elements));
        for (int64_t line = 0; line < lines; line++)
            spread_line(r, line,
                        pt_real_at(r->dtype, job->from, (image * lines + line) * width->positions * r->channels),
                        r->lines + worker * width->elements * r->channels, in_grad);
    }
}

static int64_t line_cost(const pt_resampling *r) {
    return pt_dim_mul(r->window.axes[PT_WIDTH].positions * pt_window_taps(&r->window), r->channels);
}

void pt_resample(const pt_resampling *resampling, const void *in, void *out) {
    pt_parallel_for(resampling->images * pt_window_lines(&resampling->window), line_cost(resampling), resample_part,
                    &(resample_job){resampling, in, out});
}

/* Lines overlap in the input, so a task is a whole image. */
void pt_resample_gradient(const pt_resampling *resampling, const void *out_grad, void *in_grad) {
    pt_parallel_for(resampling->images, pt_dim_mul(pt_window_lines(&resampling->window), line_cost(resampling)),
                    gradient_part, &(resample_job){resampling, out_grad, in_grad});
}
