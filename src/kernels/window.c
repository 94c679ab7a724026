#include "kernels/window.h"

#include "base/arena.h"
#include "kernels/parallel.h"
#include "kernels/real.h"

#include <string.h>

#define OVER_AXES(window, member)                                                             \
    pt_dim_mul(pt_dim_mul((window)->axes[PT_DEPTH].member, (window)->axes[PT_HEIGHT].member), \
               (window)->axes[PT_WIDTH].member)

int64_t pt_window_elements(const pt_window *window) {
    return OVER_AXES(window, elements);
}

int64_t pt_window_positions(const pt_window *window) {
    return OVER_AXES(window, positions);
}

int64_t pt_window_taps(const pt_window *window) {
    return OVER_AXES(window, taps);
}

int64_t pt_window_lines(const pt_window *window) {
    return pt_dim_mul(window->axes[PT_DEPTH].positions, window->axes[PT_HEIGHT].positions);
}

bool pt_window_is_flat(const pt_window *window) {
    const pt_window_axis *depth = &window->axes[PT_DEPTH];
    return depth->elements == 1 && depth->positions == 1 && depth->taps == 1 && depth->padding == 0;
}

bool pt_window_is_pointwise(const pt_window *window) {
    for (const pt_window_axis *axis = window->axes; axis < window->axes + PT_PLANE_AXES; axis++)
        if (axis->taps != 1 || axis->stride != 1 || axis->padding != 0 || axis->positions != axis->elements)
            return false;
    return true;
}

pt_reach pt_reach_of(const pt_window_axis *axis, int64_t tap) {
    int64_t offset = tap * axis->dilation - axis->padding;
    int64_t first = offset < 0 ? pt_divide_up(-offset, axis->stride) : 0;
    int64_t end = PT_MIN(axis->positions, pt_divide_up(axis->elements - offset, axis->stride));
    return first < end ? (pt_reach){first, end, first * axis->stride + offset} : (pt_reach){0};
}

static inline void gather_floats(float *restrict out, const float *restrict in, int64_t stride, int64_t count) {
    PT_SIMD for (int64_t i = 0; i < count; i++) out[i] = in[i * stride];
}

static void gather_run(pt_dtype dtype, void *out, const void *in, int64_t stride, int64_t count) {
    enum { LEAST_COPY = 8 /* for which a call pays */ };
    if (dtype == PT_FP32 && count < LEAST_COPY)
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = ((const float *)in)[i * stride];
    else if (stride == 1)
        memcpy(out, in, pt_real_bytes(dtype, count));
    else if (dtype == PT_FP32 && stride == 2) /* as a constant it becomes shuffles */
        gather_floats(out, in, 2, count);
    else
        for (int64_t i = 0; i < count; i++)
            pt_real_put(dtype, out, i, pt_real_get(dtype, in, i * stride));
}

static void scatter_run(pt_dtype dtype, const void *in, void *out, int64_t stride, int64_t count) {
    if (dtype == PT_FP32) {
        PT_SIMD for (int64_t i = 0; i < count; i++)((float *)out)[i * stride] += ((const float *)in)[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            ((double *)out)[i * stride] += ((const double *)in)[i];
    }
}

typedef struct patch_job {
    const pt_patches *patches;
    void *planes;
    bool gathers;
} patch_job;

static void move_row(const patch_job *job, const pt_reach tap[PT_PLANE_AXES], void *row, void *plane) {
    const pt_patches *p = job->patches;
    const pt_window_axis *depth = &p->window->axes[PT_DEPTH], *height = &p->window->axes[PT_HEIGHT],
                         *width = &p->window->axes[PT_WIDTH];
    int64_t run = tap[PT_WIDTH].end - tap[PT_WIDTH].first;
    for (int64_t z = tap[PT_DEPTH].first; z < tap[PT_DEPTH].end; z++) {
        int64_t slice = tap[PT_DEPTH].element + (z - tap[PT_DEPTH].first) * depth->stride, top = z * height->positions;
        int64_t end = PT_MIN(tap[PT_HEIGHT].end, p->end_line - top);
        for (int64_t y = PT_MAX(tap[PT_HEIGHT].first, p->first_line - top); y < end; y++) {
            int64_t line =
                slice * height->elements + tap[PT_HEIGHT].element + (y - tap[PT_HEIGHT].first) * height->stride;
            void *elements = pt_real_at(p->dtype, plane, line * width->elements + tap[PT_WIDTH].element);
            void *entries =
                pt_real_at(p->dtype, row, (top + y - p->first_line) * width->positions + tap[PT_WIDTH].first);
            if (job->gathers)
                gather_run(p->dtype, entries, elements, width->stride, run);
            else
                scatter_run(p->dtype, entries, elements, width->stride, run);
        }
    }
}

static int64_t columns_of(const pt_patches *patches) {
    return (patches->end_line - patches->first_line) * patches->window->axes[PT_WIDTH].positions;
}

static void move_planes(void *context, int64_t first, int64_t end, int worker) {
    const patch_job *job = context;
    const pt_patches *p = job->patches;
    const pt_window_axis *axes = p->window->axes;
    int64_t taps = pt_window_taps(p->window), elements = pt_window_elements(p->window), columns = columns_of(p);
    int64_t stride = p->stride ? p->stride : columns;
    for (int64_t row = first * taps; job->gathers && row < end * taps; row++)
        memset(pt_real_at(p->dtype, p->matrix, row * stride), 0, pt_real_bytes(p->dtype, columns));
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t line = tap / axes[PT_WIDTH].taps;
        pt_reach reaches[PT_PLANE_AXES] = {pt_reach_of(&axes[PT_DEPTH], line / axes[PT_HEIGHT].taps),
                                           pt_reach_of(&axes[PT_HEIGHT], line % axes[PT_HEIGHT].taps),
                                           pt_reach_of(&axes[PT_WIDTH], tap % axes[PT_WIDTH].taps)};
        for (int64_t plane = first; plane < end; plane++)
            move_row(job, reaches, pt_real_at(p->dtype, p->matrix, (plane * taps + tap) * stride),
                     pt_real_at(p->dtype, job->planes, plane * elements));
    }
}

static void move_patches(patch_job job) {
    pt_parallel_for(job.patches->planes, pt_window_taps(job.patches->window) * columns_of(job.patches), move_planes,
                    &job);
}

void pt_patches_gather(const pt_patches *patches, const void *planes) {
    move_patches((patch_job){patches, (void *)planes, .gathers = true});
}

void pt_patches_scatter(const pt_patches *patches, void *planes) {
    move_patches((patch_job){patches, planes, .gathers = false});
}
