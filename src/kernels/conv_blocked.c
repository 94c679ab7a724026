/* Each group is one product of its filter with the patches of the whole batch, which go straight from the image's
 * phases into panels. */
#include "kernels/conv_fast.h"

#include "base/arena.h"
#include "kernels/blocked.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <string.h>

enum { BLOCK_DEPTH = 256 };

typedef struct patch_source {
    const pt_convolution *conv;
    const pt_phases *phases;
    const float *planes, *end;
    int64_t image_stride;
    int64_t positions, line; /* `line` positions in a row are contiguous */
} patch_source;

/* Columns that are contiguous both in the phases and in a panel. */
typedef struct run {
    int64_t from, to, count;
} run;

static int64_t find_runs(const patch_source *s, const pt_panels *block, run *runs) {
    int64_t count = 0, image = block->first_column / s->positions, position = block->first_column % s->positions;
    int64_t y = position / s->line, x = position % s->line;
    for (int64_t column = 0; column < block->columns; column += runs[count++].count) {
        int64_t length = PT_MIN(PT_MIN(s->line - x, PT_PANEL - column % PT_PANEL), block->columns - column);
        runs[count] = (run){image * s->image_stride + y * s->phases->pitch + x,
                            pt_panel_at(block, 0, column) - block->at, length};
        x += length;
        if (x == s->line) {
            x = 0;
            y = (y + 1) * s->line == s->positions ? 0 : y + 1;
            image += y == 0;
        }
    }
    return count;
}

/* Every run is copied at a panel's full width, and the next one overwrites the excess. */
PT_VECTORIZED(pack_patches, (const void *source, const pt_panels *block), (source, block)) {
    const patch_source *s = source;
    run runs[PT_BLOCK_COLUMNS];
    const run *end = runs + find_runs(s, block, runs);
    int64_t reach = end > runs ? end[-1].from + PT_PANEL : 0;
    int64_t channel = block->first_row / s->phases->taps, tap = block->first_row % s->phases->taps;
    for (int64_t row = 0; row < block->rows; row++) {
        const float *in = s->planes + channel * s->phases->elements + s->phases->offsets[tap];
        float *out = pt_panel_at(block, row, 0);
        if (s->end - in >= reach)
            for (const run *r = runs; r < end; r++) {
                const pt_floats8 *from = (const pt_floats8 *)(in + r->from), low = from[0], high = from[1];
                pt_floats8 *to = (pt_floats8 *)(out + r->to);
                to[0] = low;
                to[1] = high;
            }
        else
            for (const run *r = runs; r < end; r++)
                memcpy(out + r->to, in + r->from, (size_t)r->count * sizeof(float));
        if (++tap == s->phases->taps) {
            tap = 0;
            channel++;
        }
    }
}

static void fill_phases(void *context, int64_t first, int64_t end, int worker) {
    const patch_source *s = context;
    for (int64_t plane = first; plane < end; plane++) {
        float *out = (float *)s->conv->workspace + plane * s->phases->elements;
        memset(out, 0, (size_t)s->phases->elements * sizeof(float));
        pt_phases_fill(s->phases, out, (const float *)s->conv->image + plane * pt_window_elements(&s->conv->window));
    }
}

static void respond_groups(void *context, int64_t first, int64_t end, int worker) {
    const patch_source *all = context;
    const pt_convolution *c = all->conv;
    int64_t depth = c->channels * all->phases->taps, positions = all->positions;
    for (int64_t group = first; group < end; group++) {
        patch_source source = *all;
        source.planes += group * c->channels * all->phases->elements;
        pt_multiply_blocks(&(pt_blocked_product){
            c->features, c->batch * positions, depth, (const float *)c->filter + group * c->features * depth,
            .a_stride = depth, .a_step = 1, .b = {&source, BLOCK_DEPTH, pack_patches[pt_best_isa()], NULL},
            .out = (float *)c->response + group * c->features * positions, .out_stride = positions,
            .sheet_columns = positions, .sheet_stride = c->groups * c->features * positions, .alpha = 1});
    }
}

static int64_t planes_of(const pt_convolution *conv) {
    return conv->batch * conv->groups * conv->channels;
}

int64_t pt_blocked_conv_workspace(const pt_convolution *conv, const pt_phases *phases) {
    return pt_window_is_pointwise(&conv->window) ? 0 : pt_dim_mul(planes_of(conv), phases->elements);
}

void pt_blocked_conv_response(const pt_convolution *conv, const pt_phases *phases) {
    int64_t positions = pt_window_positions(&conv->window), width = conv->window.axes[PT_WIDTH].positions;
    bool pointwise = pt_window_is_pointwise(&conv->window);
    const float *planes = pointwise ? conv->image : conv->workspace;
    patch_source source = {conv,
                           phases,
                           planes,
                           planes + planes_of(conv) * phases->elements,
                           .image_stride = conv->groups * conv->channels * phases->elements,
                           .positions = positions,
                           .line = phases->pitch == width ? positions : width};
    if (!pointwise)
        pt_parallel_for(planes_of(conv), phases->elements, fill_phases, &source);
    if (conv->groups < pt_thread_count())
        respond_groups(&source, 0, conv->groups, 0);
    else
        pt_parallel_for(conv->groups, pt_dim_mul(conv->features * conv->channels, positions), respond_groups, &source);
}
