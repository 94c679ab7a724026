/* Convolutions against plain sums, by each method and in each layout. */
#include "kernels/blocked.h"
#include "kernels/conv_methods.h"
#include "kernels/parallel.h"
#include "kernels/real.h"
#include "support/exact_arrays.h"

#include <math.h>
#include <stdlib.h>

/* The element under a tap at a position, or -1 in the padding. */
static int64_t element_under(const pt_window *window, int64_t position, int64_t tap) {
    int64_t element = 0, stride = 1;
    for (int index = PT_WIDTH; index >= PT_DEPTH; index--) {
        const pt_window_axis *axis = &window->axes[index];
        int64_t at = position % axis->positions * axis->stride + tap % axis->taps * axis->dilation - axis->padding;
        if (at < 0 || at >= axis->elements)
            return -1;
        element += at * stride;
        stride *= axis->elements;
        position /= axis->positions;
        tap /= axis->taps;
    }
    return element;
}

enum { IMAGE, FILTER, RESPONSE, ARRAYS };

/* Each array from the other two. */
static void convolve_plainly(const pt_convolution *c, double *sums[ARRAYS]) {
    int64_t taps = pt_window_taps(&c->window), positions = pt_window_positions(&c->window),
            elements = pt_window_elements(&c->window);
    for (int64_t pair = 0; pair < positions * taps; pair++) {
        int64_t element = element_under(&c->window, pair / taps, pair % taps);
        for (int64_t plane = 0; element >= 0 && plane < c->batch * c->groups * c->features; plane++)
            for (int64_t channel = 0; channel < c->channels; channel++) {
                int64_t image = (plane / c->features * c->channels + channel) * elements + element;
                int64_t filter = (plane % (c->groups * c->features) * c->channels + channel) * taps + pair % taps;
                int64_t response = plane * positions + pair / taps;
                double x = pt_real_get(c->dtype, c->image, image), w = pt_real_get(c->dtype, c->filter, filter),
                       y = pt_real_get(c->dtype, c->response, response);
                sums[IMAGE][image] += w * y;
                sums[FILTER][filter] += x * y;
                sums[RESPONSE][response] += x * w;
            }
    }
}

/* Where an element of the planes is among the pixels. */
static int64_t pixel_place(int64_t at, int64_t channels, int64_t pixels) {
    return (at / pixels / channels * pixels + at % pixels) * channels + at / pixels % channels;
}

static void check_pixels(pt_arena *arena, pt_rng *rng, pt_convolution c, const double *expected) {
    static const pt_dtype stored[] = {PT_FP32, PT_FP16, PT_BF16};
    const int64_t elements = pt_window_elements(&c.window), positions = pt_window_positions(&c.window);
    const int64_t channels = c.groups * c.channels, features = c.groups * c.features;
    float *image = PT_ARRAY(arena, float, c.batch *channels *elements);
    double *response = PT_ARRAY(arena, double, c.batch *features *positions);
    for (int64_t at = 0; at < c.batch * channels * elements; at++)
        image[pixel_place(at, channels, elements)] = ((const float *)c.image)[at];
    for (int64_t at = 0; at < c.batch * features * positions; at++)
        response[pixel_place(at, features, positions)] = expected[at];
    pt_packing packing = pt_conv_packing(&c);
    c.packed_filter = packed_as(arena, stored[pt_rng_below(rng, 3)], &packing, c.filter);
    c.filter = NULL;
    c.image_is_pixels = pt_rng_below(rng, 4);
    c.response_is_pixels = pt_rng_below(rng, 4);
    c.image = c.image_is_pixels ? image : c.image;
    c.response = poisoned_array(arena, PT_FP32, c.batch * features * positions);
    c.workspace = poisoned_array(arena, PT_FP32, pt_conv_response_workspace(&c));
    pt_conv_response(&c);
    assert_elements_equal(PT_FP32, c.response, c.response_is_pixels ? response : expected,
                          c.batch * features * positions);
}

static void check_tiles(pt_arena *arena, pt_convolution c, const double *expected) {
    const int64_t elements = pt_window_elements(&c.window), positions = pt_window_positions(&c.window);
    float *response = PT_ARRAY(arena, float, c.batch *c.features *positions);
    double *image = PT_ARRAY(arena, double, c.batch *c.channels *elements);
    for (int64_t at = 0; at < c.batch * c.features * positions; at++)
        response[pixel_place(at, c.features, positions)] = ((const float *)c.response)[at];
    for (int64_t at = 0; at < c.batch * c.channels * elements; at++)
        image[pixel_place(at, c.channels, elements)] = expected[at];
    c.response = response;
    c.image = poisoned_array(arena, PT_FP32, c.batch * c.channels * elements);
    c.workspace = poisoned_array(arena, PT_FP32, pt_tiling_conv_workspace(&c));
    pt_tiling_conv_image(&c);
    assert_elements_equal(PT_FP32, c.image, image, c.batch * c.channels * elements);
}

static void check_convolution(pt_arena *arena, pt_rng *rng, pt_convolution c) {
    void (*const kernels[ARRAYS])(const pt_convolution *) = {pt_conv_image, pt_conv_filter, pt_conv_response};
    void **arrays[ARRAYS] = {&c.image, &c.filter, &c.response};
    int64_t counts[ARRAYS] = {c.batch * c.groups * c.channels * pt_window_elements(&c.window),
                              c.groups * c.features * c.channels * pt_window_taps(&c.window),
                              c.batch * c.groups * c.features * pt_window_positions(&c.window)};
    double *expected[ARRAYS];
    for (int index = 0; index < ARRAYS; index++) {
        *arrays[index] = exact_array(arena, rng, c.dtype, counts[index]);
        expected[index] = PT_ARRAY(arena, double, counts[index]);
    }
    convolve_plainly(&c, expected);
    for (int index = 0; index < ARRAYS; index++) {
        void *given = *arrays[index];
        *arrays[index] = poisoned_array(arena, c.dtype, counts[index]);
        c.workspace =
            poisoned_array(arena, c.dtype, (index == RESPONSE ? pt_conv_response_workspace : pt_conv_workspace)(&c));
        kernels[index](&c);
        assert_elements_equal(c.dtype, *arrays[index], expected[index], counts[index]);
        *arrays[index] = given;
    }
    if (pt_conv_takes_pixels(&c))
        check_pixels(arena, rng, c, expected[RESPONSE]);
    if (pt_conv_tiles_image(&c))
        check_tiles(arena, c, expected[IMAGE]);
}

static pt_window_axis axis_of(int64_t elements, int64_t taps, int64_t stride, int64_t dilation, int64_t padding) {
    int64_t positions = (elements + 2 * padding - (taps - 1) * dilation - 1) / stride + 1;
    return (pt_window_axis){elements, positions, taps, stride, dilation, padding, padding};
}

static pt_window_axis random_axis(pt_rng *rng, int64_t most) {
    int64_t taps = 1 + pt_rng_below(rng, 4), stride = 1 + pt_rng_below(rng, 3), dilation = 1 + pt_rng_below(rng, 2);
    int64_t elements = (taps - 1) * dilation + 1 + pt_rng_below(rng, most);
    return axis_of(elements, taps, stride, dilation, pt_rng_below(rng, 4));
}

static void convolutions_with_any_window(void **state) {
    pt_rng rng = {2};
    for (int trial = 0; trial < 60; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_convolution c = {.dtype = trial % 4 ? PT_FP32 : PT_FP64,
                            .batch = trial % 5 % 3,
                            .groups = 1 + trial % 2,
                            .channels = 2,
                            .features = 3};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] = random_axis(&rng, 3);
        check_convolution(*state, &rng, c);
    }
}

static void convolutions_in_several_tiles(void **state) {
    const pt_window_axis flat = axis_of(1, 1, 1, 1, 0);
    const pt_convolution convolutions[] = {
        {.dtype = PT_FP32, .window = {{flat, axis_of(41, 3, 1, 1, 1), axis_of(37, 3, 1, 1, 1)}}, .batch = 1, 1, 19, 2},
        {.dtype = PT_FP32, .window = {{flat, axis_of(31, 1, 1, 1, 0), axis_of(29, 1, 1, 1, 0)}}, .batch = 2, 1, 170, 2},
        {.dtype = PT_FP64,
         .window = {{axis_of(7, 2, 1, 1, 1), axis_of(21, 3, 2, 1, 1), axis_of(23, 3, 2, 1, 0)}},
         .batch = 1,
         2,
         9,
         2},
    };
    pt_rng rng = {3};
    for (int threads = 1; threads <= 3; threads++) {
        pt_set_thread_count(threads);
        for (size_t index = 0; index < PT_COUNT(convolutions); index++)
            check_convolution(*state, &rng, convolutions[index]);
    }
}

static void small_planes_in_several_bundles(void **state) {
    pt_rng rng = {6};
    for (int trial = 0; trial < 12; trial++) {
        const int64_t taps = trial % 2 ? 1 : 3, stride = 1 + trial / 2 % 2;
        const pt_window_axis axis = axis_of(11 * stride, taps, stride, 1, taps / 2);
        pt_set_thread_count(1 + trial % 3);
        check_convolution(*state, &rng,
                          (pt_convolution){.dtype = trial < 8 ? PT_FP32 : PT_FP64,
                                           .window = {{axis_of(1, 1, 1, 1, 0), axis, axis}},
                                           .batch = 7,
                                           .groups = 1,
                                           .channels = 5,
                                           .features = 17});
    }
}

static void depthwise_convolutions(void **state) {
    pt_rng rng = {4};
    for (int trial = 0; trial < 100; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_convolution c = {
            .dtype = PT_FP32, .batch = 2, .groups = trial % 5 ? 3 : 27, .channels = 1, .features = trial % 7 ? 1 : 2};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] =
                axis == PT_DEPTH ? axis_of(1, 1, 1, 1, 0) : random_axis(&rng, axis == PT_WIDTH ? 40 : 5);
        if (trial % 2)
            c.window.axes[PT_HEIGHT] =
                axis_of(2 + pt_rng_below(&rng, 9), 3 + 2 * pt_rng_below(&rng, 2), 1 + pt_rng_below(&rng, 2), 1, 2);
        check_convolution(*state, &rng, c);
    }
}

static void depthwise_convolutions_of_the_usual_widths(void **state) {
    pt_rng rng = {7};
    for (int trial = 0; trial < 8; trial++) {
        const int64_t taps = trial & 1 ? 3 : 5, stride = trial & 2 ? 1 : 2;
        check_convolution(
            *state, &rng,
            (pt_convolution){.dtype = PT_FP32,
                             .window = {{axis_of(1, 1, 1, 1, 0), axis_of(trial & 4 ? 47 : 4, taps, 1, 1, taps / 2),
                                         axis_of(45, taps, stride, 1, taps / 2)}},
                             .batch = 2,
                             .groups = trial & 4 ? 16 : 59,
                             .channels = 1,
                             .features = 1});
    }
}

static void windows_that_tile_the_image(void **state) {
    pt_rng rng = {9};
    for (int trial = 0; trial < 12; trial++) {
        pt_set_thread_count(1 + trial % 3);
        const int64_t down = 1 + pt_rng_below(&rng, 3), across = 2 + pt_rng_below(&rng, 2);
        const pt_convolution c = {.dtype = PT_FP32,
                                  .window = {{axis_of(1, 1, 1, 1, 0), axis_of(9 * down, down, down, 1, 0),
                                              axis_of(23 * across, across, across, 1, 0)}},
                                  .batch = 2,
                                  .groups = 1,
                                  .channels = trial % 2 ? 1 : 11,
                                  .features = 19};
        assert_int_equal(pt_conv_tiles_image(&c), pt_blocks_are_fast());
        check_convolution(*state, &rng, c);
    }
}

static void flat_convolutions_with_any_window(void **state) {
    pt_rng rng = {6};
    for (int trial = 0; trial < 60; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_convolution c = {
            .dtype = PT_FP32, .batch = 3, .groups = 1 + trial % 2, .channels = trial % 10 ? 2 : 33, .features = 7};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] =
                axis == PT_DEPTH ? axis_of(1, 1, 1, 1, 0) : random_axis(&rng, axis == PT_WIDTH ? 30 : 4);
        check_convolution(*state, &rng, c);
    }
}

static pt_convolution three_by_three(int64_t batch, int64_t height, int64_t width, int64_t padding, int64_t features) {
    pt_convolution c = {
        .dtype = PT_FP32,
        .window = {{axis_of(1, 1, 1, 1, 0), axis_of(height, 3, 1, 1, padding), axis_of(width, 3, 1, 1, padding)}},
        .batch = batch,
        1,
        25,
        features};
    assert_true(pt_winograd_conv.suits(&c) || !pt_blocks_are_fast());
    return c;
}

static void winograd_convolutions(void **state) {
    pt_convolution convolutions[] = {three_by_three(1, 9, 35, 1, 24), three_by_three(29, 7, 7, 0, 27),
                                     three_by_three(2, 6, 16, 2, 67), three_by_three(1, 10, 10, 1, 70)};
    convolutions[3].channels = 131;
    pt_rng rng = {7};
    for (size_t index = 0; index < PT_COUNT(convolutions); index++) {
        pt_set_thread_count(1 + (int)index);
        check_convolution(*state, &rng, convolutions[index]);
    }
}

static void an_infinity_stays_under_its_window(void **state) {
    enum { SIDE = 16, PLANE = SIDE * SIDE, ROW = 5, COLUMN = 6 };
    pt_convolution c = three_by_three(1, SIDE, SIDE, 1, 24);
    float *image = c.image = PT_ARRAY(*state, float, c.channels *PLANE);
    float *filter = c.filter = PT_ARRAY(*state, float, c.features *c.channels * 9);
    float *response = c.response = poisoned_array(*state, PT_FP32, c.features * PLANE);
    c.workspace = poisoned_array(*state, PT_FP32, pt_conv_workspace(&c));
    for (int64_t at = 0; at < c.features * c.channels * 9; at++)
        filter[at] = 1;
    image[ROW * SIDE + COLUMN] = INFINITY;
    pt_conv_response(&c);
    for (int at = 0; at < PLANE; at++)
        assert_true(response[at] == (abs(at / SIDE - ROW) <= 1 && abs(at % SIDE - COLUMN) <= 1 ? INFINITY : 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(convolutions_with_any_window),
        TEST(convolutions_in_several_tiles),
        TEST(small_planes_in_several_bundles),
        TEST(depthwise_convolutions),
        TEST(depthwise_convolutions_of_the_usual_widths),
        TEST(windows_that_tile_the_image),
        TEST(flat_convolutions_with_any_window),
        TEST(winograd_convolutions),
        TEST(an_infinity_stays_under_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
