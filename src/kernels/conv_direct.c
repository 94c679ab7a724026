/* Each group is one product of the patches of the whole batch with its filter. A patch is a few runs of an image's
 * pixels and is read in place, from a padded copy if the window leaves the image. */
#include "kernels/conv_methods.h"

#include "base/arena.h"
#include "kernels/blocked.h"
#include "kernels/parallel.h"

#include <string.h>

/* From the first tap at the first position to the last at the last. */
static int64_t reach_along(const pt_window_axis *axis) {
    return pt_dim_add(pt_dim_mul(axis->positions - 1, axis->stride), pt_dim_mul(axis->taps - 1, axis->dilation) + 1);
}

static bool needs_padding(const pt_window *window) {
    for (const pt_window_axis *axis = window->axes; axis < window->axes + PT_PLANE_AXES; axis++)
        if (axis->padding || reach_along(axis) > axis->elements)
            return true;
    return false;
}

/* The pixels of a padded image, or 0 if there need be none. */
static int64_t padded_pixels(const pt_window *window) {
    int64_t pixels = needs_padding(window);
    for (const pt_window_axis *axis = window->axes; axis < window->axes + PT_PLANE_AXES; axis++)
        pixels = pt_dim_mul(pixels, reach_along(axis));
    return pixels;
}

/* Not where the padding would dwarf both the image and the patches. */
static bool suits(const pt_convolution *conv) {
    const pt_window *window = &conv->window;
    int64_t patches = pt_dim_mul(pt_window_taps(window), pt_window_positions(window));
    return pt_blocks_are_fast() && padded_pixels(window) / 2 <= PT_MAX(patches, pt_window_elements(window));
}

static int64_t workspace(const pt_convolution *conv) {
    return pt_dim_mul(padded_pixels(&conv->window), pt_dim_mul(conv->batch, conv->groups * conv->channels));
}

static void pad_lines(void *context, int64_t first, int64_t end, int worker) {
    const pt_convolution *conv = context;
    const pt_window_axis *depth = &conv->window.axes[PT_DEPTH], *height = &conv->window.axes[PT_HEIGHT],
                         *width = &conv->window.axes[PT_WIDTH];
    const int64_t pixel = conv->groups * conv->channels, sheets = reach_along(depth), lines = reach_along(height);
    const int64_t length = reach_along(width), before = PT_MIN(width->padding, length);
    for (int64_t line = first; line < end; line++) {
        int64_t image = line / lines / sheets, z = line / lines % sheets - depth->padding;
        int64_t y = line % lines - height->padding;
        bool is_inside = z >= 0 && z < depth->elements && y >= 0 && y < height->elements;
        int64_t copied = is_inside ? PT_MIN(width->elements, length - before) : 0;
        int64_t source = is_inside ? ((image * depth->elements + z) * height->elements + y) * width->elements : 0;
        float *out = (float *)conv->workspace + line * length * pixel;
        memset(out, conv->padding_byte, (size_t)(before * pixel) * sizeof(float));
        memcpy(out + before * pixel, (const float *)conv->image + source * pixel,
               (size_t)(copied * pixel) * sizeof(float));
        memset(out + (before + copied) * pixel, conv->padding_byte,
               (size_t)((length - before - copied) * pixel) * sizeof(float));
    }
}

/* That of the first group. */
static pt_blocked_product product_of(const pt_convolution *conv) {
    bool is_padded = needs_padding(&conv->window);
    pt_blocked_product product = {.a = is_padded ? conv->workspace : conv->image,
                                  .b = conv->packed_filter,
                                  .columns = conv->features,
                                  .out = conv->response,
                                  .out_stride = conv->groups * conv->features,
                                  .alpha = 1,
                                  .words = conv->words,
                                  .then = conv->then};
    int64_t stride = conv->groups * conv->channels;
    pt_steps_add(&product.depth, conv->channels, 1);
    for (int index = PT_WIDTH; index >= PT_DEPTH; index--) {
        const pt_window_axis *axis = &conv->window.axes[index];
        pt_steps_add(&product.depth, axis->taps, axis->dilation * stride);
        pt_steps_add(&product.rows, axis->positions, axis->stride * stride);
        stride *= is_padded ? reach_along(axis) : axis->elements;
    }
    pt_steps_add(&product.rows, conv->batch, stride);
    return product;
}

static void respond_groups(void *context, int64_t first, int64_t end, int worker) {
    const pt_convolution *conv = context;
    const pt_packing packing = pt_conv_packing(conv);
    const pt_blocked_product whole = product_of(conv);
    const size_t filter_bytes =
        (size_t)(pt_packed_elements(&packing) / conv->groups) * pt_dtype_size(pt_matrix_dtype(&whole.b, PT_FP32));
    for (int64_t group = first; group < end; group++) {
        pt_blocked_product product = whole;
        product.a += group * conv->channels;
        product.b.data = (const char *)whole.b.data + (size_t)group * filter_bytes;
        product.out += group * conv->features;
        pt_multiply_blocks(&product);
    }
}

static void respond(const pt_convolution *conv) {
    const pt_window *window = &conv->window;
    int64_t length = reach_along(&window->axes[PT_WIDTH]);
    pt_parallel_for(conv->batch * padded_pixels(window) / length, length * conv->groups * conv->channels, pad_lines,
                    (void *)conv);
    if (conv->groups < pt_thread_count())
        respond_groups((void *)conv, 0, conv->groups, 0);
    else
        pt_parallel_for(conv->groups, pt_dim_mul(conv->features * conv->channels, pt_window_positions(window)),
                        respond_groups, (void *)conv);
}

const pt_conv_method pt_direct_conv = {suits, workspace, respond};
