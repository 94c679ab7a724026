#include "kernels/phases.h"

#include "base/arena.h"
#include "kernels/isa.h"
#include "kernels/lanes.h"

bool pt_phases_of(pt_phases *phases, const pt_window *window) {
    const pt_window_axis *depth = &window->axes[PT_DEPTH], *height = &window->axes[PT_HEIGHT],
                         *width = &window->axes[PT_WIDTH];
    int64_t patches = pt_dim_mul(pt_window_taps(window), pt_window_positions(window));
    bool flat = depth->elements == 1 && depth->positions == 1 && depth->taps == 1 && depth->padding == 0;
    phases->taps = pt_window_taps(window);
    if (!flat || !patches || phases->taps > PT_MOST_PHASED_TAPS)
        return false;
    phases->window = *window;
    pt_window_axis *axes = phases->window.axes;
    for (pt_window_axis *axis = axes + PT_HEIGHT; axis <= axes + PT_WIDTH; axis++) {
        int64_t reach = (axis->taps - 1) * axis->dilation;
        axis->positions += reach / axis->stride;
        axis->taps = PT_MIN(axis->stride, reach + 1);
        axis->dilation = 1;
    }
    int64_t phase_elements = pt_window_positions(&phases->window);
    phases->elements = pt_dim_mul(pt_window_taps(&phases->window), phase_elements);
    phases->pitch = axes[PT_WIDTH].positions;
    if (phases->elements / 2 > patches)
        return false;
    for (int64_t tap = 0; tap < phases->taps; tap++) {
        int64_t y = tap / width->taps * height->dilation, x = tap % width->taps * width->dilation;
        int64_t phase = y % height->stride * axes[PT_WIDTH].taps + x % width->stride;
        phases->offsets[tap] = phase * phase_elements + y / height->stride * phases->pitch + x / width->stride;
    }
    return true;
}

/* Lines are short, so they are copied in vectors, the last of which overlaps the one before. */
PT_INLINE void copy_line(float *restrict out, const float *restrict in, int64_t stride, int64_t count) {
    enum { LANES = 8 };
    if (count < LANES || stride > 2) {
        for (int64_t i = 0; i < count; i++)
            out[i] = in[i * stride];
        return;
    }
    for (int64_t next = 0; next < count; next += LANES) {
        int64_t i = PT_MIN(next, count - LANES);
        pt_floats8 low = *(const pt_floats8 *)(in + i * stride);
        if (stride == 2) {
            pt_floats8 high = *(const pt_floats8 *)(in + 2 * i + LANES - 1);
            low = (pt_floats8){low[0], low[2], low[4], low[6], high[1], high[3], high[5], high[7]};
        }
        *(pt_floats8 *)(out + i) = low;
    }
}

PT_VECTORIZED(fill, (const pt_phases *phases, float *out, const float *plane), (phases, out, plane)) {
    const pt_window_axis height = phases->window.axes[PT_HEIGHT], width = phases->window.axes[PT_WIDTH];
    for (int64_t row_phase = 0; row_phase < height.taps; row_phase++)
        for (int64_t column_phase = 0; column_phase < width.taps; column_phase++) {
            pt_reach down = pt_reach_of(&height, row_phase), across = pt_reach_of(&width, column_phase);
            for (int64_t y = down.first, line = down.element; y < down.end; y++, line += height.stride)
                copy_line(out + y * width.positions + across.first, plane + line * width.elements + across.element,
                          width.stride, across.end - across.first);
            out += height.positions * width.positions;
        }
}

void pt_phases_fill(const pt_phases *phases, float *out, const float *plane) {
    fill[pt_best_isa()](phases, out, plane);
}
