/* A transposed convolution whose windows tile the image, as in most decoders. Each pixel of the response then gives one
 * tile, so a line of them is a product and a copy. */
#include "kernels/conv.h"

#include "base/arena.h"
#include "kernels/blocked.h"
#include "kernels/parallel.h"

#include <string.h>

bool pt_conv_tiles_image(const pt_convolution *conv) {
    for (const pt_window_axis *axis = conv->window.axes; axis < conv->window.axes + PT_PLANE_AXES; axis++)
        if (axis->taps != axis->stride || axis->dilation != 1 || axis->padding ||
            axis->elements != pt_dim_mul(axis->positions, axis->taps))
            return false;
    return conv->dtype == PT_FP32 && conv->groups == 1 && conv->batch && conv->channels && conv->features &&
           pt_window_elements(&conv->window) && pt_window_is_flat(&conv->window) && pt_blocks_are_fast();
}

/* A tile's elements, in whole half panels. */
static int64_t columns_of(const pt_convolution *conv) {
    return pt_divide_up(pt_dim_mul(conv->channels, pt_window_taps(&conv->window)), PT_PANEL / 2) * (PT_PANEL / 2);
}

static int64_t filter_room(const pt_convolution *conv) {
    return pt_dim_mul(pt_divide_up(columns_of(conv), PT_PANEL) * PT_PANEL, conv->features);
}

static int64_t line_room(const pt_convolution *conv) {
    return pt_dim_mul(columns_of(conv), conv->window.axes[PT_WIDTH].positions);
}

int64_t pt_tiling_conv_workspace(const pt_convolution *conv) {
    return pt_dim_add(filter_room(conv), pt_dim_mul(line_room(conv), pt_thread_count()));
}

/* The columns go tap by tap. */
static void pack_filter(const pt_convolution *conv) {
    const int64_t taps = pt_window_taps(&conv->window);
    const float *in = conv->filter;
    float *panels = memset(conv->workspace, 0, (size_t)filter_room(conv) * sizeof(float));
    for (int64_t feature = 0; feature < conv->features; feature++)
        for (int64_t channel = 0; channel < conv->channels; channel++)
            for (int64_t column = channel; column < taps * conv->channels; column += conv->channels)
                panels[(column / PT_PANEL * conv->features + feature) * PT_PANEL + column % PT_PANEL] = *in++;
}

PT_VECTORIZED(tile_lines, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const pt_convolution *conv = context;
    const pt_window_axis *height = &conv->window.axes[PT_HEIGHT], *width = &conv->window.axes[PT_WIDTH];
    const int64_t run = width->taps * conv->channels, columns = columns_of(conv);
    float *tiles = (float *)conv->workspace + filter_room(conv) + worker * line_room(conv);
    pt_blocked_product product = {
        .b = {conv->workspace, .is_packed = true}, .columns = columns, .out = tiles, .out_stride = columns, .alpha = 1};
    pt_steps_add(&product.rows, width->positions, conv->features);
    pt_steps_add(&product.depth, conv->features, 1);
    float *out = (float *)conv->image + first * height->taps * width->positions * run;
    for (int64_t line = first; line < end; line++) {
        product.a = (const float *)conv->response + line * width->positions * conv->features;
        pt_multiply_blocks(&product);
        for (int64_t y = 0; y < height->taps; y++)
            for (int64_t x = 0; x < width->positions; x++, out += run)
                PT_SIMD for (int64_t i = 0; i < run; i++) out[i] = tiles[x * columns + y * run + i];
    }
}

void pt_tiling_conv_image(const pt_convolution *conv) {
    pack_filter(conv);
    pt_parallel_for(conv->batch * conv->window.axes[PT_HEIGHT].positions,
                    pt_dim_mul(line_room(conv), conv->features) / PT_PANEL + line_room(conv), tile_lines[pt_best_isa()],
                    (void *)conv);
}
