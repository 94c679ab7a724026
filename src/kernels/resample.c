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

/* The first element and the weight of one of the input lines that make up a line of the result. */
static pt_resample_tap line_tap(const pt_resampling *r, int64_t line, int64_t tap) {
    const pt_window_axis *depth = &r->window.axes[PT_DEPTH], *height = &r->window.axes[PT_HEIGHT];
    pt_resample_tap z = r->taps[PT_DEPTH][line / height->positions * depth->taps + tap / height->taps];
    pt_resample_tap y = r->taps[PT_HEIGHT][line % height->positions * height->taps + tap % height->taps];
    return (pt_resample_tap){(z.element * height->elements + y.element) * r->window.axes[PT_WIDTH].elements,
                             z.weight * y.weight};
}

static void pick_line(const pt_resampling *r, int64_t line, const void *plane, void *out) {
    int64_t width = r->window.axes[PT_WIDTH].positions, first = line_tap(r, line, 0).element;
    if (line > 0 && line_tap(r, line - 1, 0).element == first) {
        memcpy(out, (char *)out - pt_real_bytes(r->dtype, width), pt_real_bytes(r->dtype, width));
        return;
    }
    for (int64_t x = 0; x < width; x++)
        pt_real_put(r->dtype, out, x, pt_real_get(r->dtype, plane, first + r->taps[PT_WIDTH][x].element));
}

static void blend_line(const pt_resampling *r, int64_t line, const void *plane, double *blend, void *out) {
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    memset(blend, 0, (size_t)width->elements * sizeof *blend);
    for (int64_t index = 0; index < lines_blended(r); index++) {
        pt_resample_tap source = line_tap(r, line, index);
        for (int64_t x = 0; x < width->elements; x++)
            blend[x] += source.weight * pt_real_get(r->dtype, plane, source.element + x);
    }
    const pt_resample_tap *tap = r->taps[PT_WIDTH];
    for (int64_t x = 0; x < width->positions; x++) {
        double sum = 0;
        for (int64_t index = 0; index < width->taps; index++, tap++)
            sum += tap->weight * blend[tap->element];
        pt_real_put(r->dtype, out, x, sum);
    }
}

static void resample_part(void *context, int64_t first, int64_t end, int worker) {
    const resample_job *job = context;
    const pt_resampling *r = job->resampling;
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    int64_t lines = pt_window_lines(&r->window);
    bool picks = pt_window_taps(&r->window) == 1;
    for (int64_t plane = first; plane < end; plane++) {
        const void *in = pt_real_at(r->dtype, job->from, plane * pt_window_elements(&r->window));
        for (int64_t line = 0; line < lines; line++) {
            void *out = pt_real_at(r->dtype, job->to, (plane * lines + line) * width->positions);
            if (picks)
                pick_line(r, line, in, out);
            else
                blend_line(r, line, in, r->lines + worker * width->elements, out);
        }
    }
}

static void spread_line(const pt_resampling *r, int64_t line, const void *out_grad, double *blend, void *plane) {
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    memset(blend, 0, (size_t)width->elements * sizeof *blend);
    const pt_resample_tap *tap = r->taps[PT_WIDTH];
    for (int64_t x = 0; x < width->positions; x++)
        for (int64_t index = 0; index < width->taps; index++, tap++)
            blend[tap->element] += tap->weight * pt_real_get(r->dtype, out_grad, x);
    for (int64_t index = 0; index < lines_blended(r); index++) {
        pt_resample_tap source = line_tap(r, line, index);
        for (int64_t x = 0; x < width->elements; x++)
            pt_real_add(r->dtype, plane, source.element + x, source.weight * blend[x]);
    }
}

static void gradient_part(void *context, int64_t first, int64_t end, int worker) {
    const resample_job *job = context;
    const pt_resampling *r = job->resampling;
    const pt_window_axis *width = &r->window.axes[PT_WIDTH];
    int64_t lines = pt_window_lines(&r->window), elements = pt_window_elements(&r->window);
    for (int64_t plane = first; plane < end; plane++) {
        void *in_grad = pt_real_at(r->dtype, job->to, plane * elements);
        memset(in_grad, 0, pt_real_bytes(r->dtype, elements));
        for (int64_t line = 0; line < lines; line++)
            spread_line(r, line, pt_real_at(r->dtype, job->from, (plane * lines + line) * width->positions),
                        r->lines + worker * width->elements, in_grad);
    }
}

static void for_planes(resample_job job, pt_loop_part *part) {
    const pt_window *window = &job.resampling->window;
    pt_parallel_for(job.resampling->planes, pt_window_positions(window) * pt_window_taps(window), part, &job);
}

void pt_resample(const pt_resampling *resampling, const void *in, void *out) {
    for_planes((resample_job){resampling, in, out}, resample_part);
}

void pt_resample_gradient(const pt_resampling *resampling, const void *out_grad, void *in_grad) {
    for_planes((resample_job){resampling, out_grad, in_grad}, gradient_part);
}
