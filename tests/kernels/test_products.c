/* Matrix products and convolutions against plain sums, at sizes that need tiles, vector blocks and threads. Small whole
 * numbers make every sum exact, in any order. */
#include "base/rng.h"
#include "kernels/conv_fast.h"
#include "kernels/convert.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/real.h"
#include "support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *random_array(pt_arena *arena, pt_rng *rng, pt_dtype dtype, int64_t count) {
    void *array = pt_allocate(arena, 1, pt_real_bytes(dtype, count));
    for (int64_t at = 0; at < count; at++)
        pt_real_put(dtype, array, at, (double)(pt_rng_below(rng, 7) - 3));
    return array;
}

/* Shows up any element that is read before it is written. */
static void *poisoned_array(pt_arena *arena, pt_dtype dtype, int64_t count) {
    return memset(pt_allocate(arena, 1, pt_real_bytes(dtype, count)), 0xff, pt_real_bytes(dtype, count));
}

static void assert_same(pt_dtype dtype, const void *got, const double *expected, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        if (pt_real_get(dtype, got, at) != expected[at])
            fail_msg("element %lld is %g, not %g", (long long)at, pt_real_get(dtype, got, at), expected[at]);
}

static double entry(pt_dtype dtype, pt_matrix m, int64_t matrix, int64_t rows, int64_t columns, int64_t row,
                    int64_t column) {
    return pt_real_get(dtype, m.data,
                       matrix * rows * columns + (m.transposed ? column * rows + row : row * columns + column));
}

static int64_t matrix_of(const pt_shape *batch, int64_t outer, int64_t inner) {
    return outer % batch->dims[0] * batch->dims[1] + inner % batch->dims[1];
}

static int64_t largest(const pt_shape batches[3], int axis) {
    return PT_MAX(batches[0].dims[axis], PT_MAX(batches[1].dims[axis], batches[2].dims[axis]));
}

static void add_product(const pt_product *p, int64_t a, int64_t b, double *out) {
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t column = 0; column < p->columns; column++)
            for (int64_t k = 0; k < p->depth; k++)
                out[row * p->columns + column] += p->alpha * entry(p->dtype, p->a, a, p->rows, p->depth, row, k) *
                                                  entry(p->dtype, p->b, b, p->depth, p->columns, k, column);
}

static void batched_products_broadcast_and_sum(void **state) {
    static const int64_t sizes[] = {0, 1, 1, 2, 9, 33, 40};
    pt_rng rng = {1};
    for (int trial = 0; trial < 300; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_product p = {trial % 4 ? PT_FP32 : PT_FP64, .alpha = 2};
        int64_t *dims[] = {&p.rows, &p.columns, &p.depth};
        pt_shape batches[3];
        for (int index = 0; index < 3; index++) {
            *dims[index] = sizes[pt_rng_below(&rng, PT_COUNT(sizes))];
            batches[index] = PT_SHAPE(1 + pt_rng_below(&rng, 2), 1 + 2 * pt_rng_below(&rng, 2));
        }
        int64_t count = pt_shape_count(&batches[2]) * p.rows * p.columns;
        p.a =
            (pt_matrix){random_array(*state, &rng, p.dtype, 6 * p.rows * p.depth), .transposed = pt_rng_below(&rng, 2)};
        p.b = (pt_matrix){random_array(*state, &rng, p.dtype, 6 * p.depth * p.columns),
                          .transposed = pt_rng_below(&rng, 2)};
        p.out = poisoned_array(*state, p.dtype, count);
        pt_gemm_batched(&p, &(pt_batches){batches[0], batches[1], batches[2]});
        double *expected = PT_ARRAY(*state, double, count);
        for (int64_t outer = 0; outer < largest(batches, 0); outer++)
            for (int64_t inner = 0; inner < largest(batches, 1); inner++)
                add_product(&p, matrix_of(&batches[0], outer, inner), matrix_of(&batches[1], outer, inner),
                            expected + matrix_of(&batches[2], outer, inner) * p.rows * p.columns);
        assert_same(p.dtype, p.out, expected, count);
    }
}

static void products_in_several_blocks_read_16_bits(void **state) {
    static const pt_dtype stored[] = {PT_FP32, PT_FP16, PT_BF16};
    static const int64_t sizes[][3] = {{13, 555, 139}, {1, 77, 530}, {150, 23, 67}, {5, 8, 3}};
    pt_rng rng = {5};
    for (int trial = 0; trial < 24; trial++) {
        pt_set_thread_count(1 + trial % 5 % 3);
        const int64_t *size = sizes[trial % 4];
        pt_product p = {PT_FP32, size[0], size[1], size[2], .alpha = 2, .beta = 3};
        p.a = (pt_matrix){random_array(*state, &rng, PT_FP32, p.rows * p.depth), .transposed = trial % 7 == 1};
        p.b = (pt_matrix){random_array(*state, &rng, PT_FP32, p.depth * p.columns), .transposed = trial >= 12};
        p.out = random_array(*state, &rng, PT_FP32, p.rows * p.columns);
        double *expected = PT_ARRAY(*state, double, p.rows *p.columns);
        for (int64_t at = 0; at < p.rows * p.columns; at++)
            expected[at] = p.beta * pt_real_get(PT_FP32, p.out, at);
        add_product(&p, 0, 0, expected);
        p.b.narrow = stored[trial % 3];
        void *narrow = pt_allocate(*state, (size_t)(p.depth * p.columns), pt_dtype_size(p.b.narrow));
        pt_convert(p.b.narrow, narrow, PT_FP32, p.b.data, p.depth * p.columns);
        p.b.data = narrow;
        pt_gemm(&p);
        assert_same(PT_FP32, p.out, expected, p.rows * p.columns);
    }
}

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

static void check_convolution(pt_arena *arena, pt_rng *rng, pt_convolution c) {
    void (*const kernels[ARRAYS])(const pt_convolution *) = {pt_conv_image, pt_conv_filter, pt_conv_response};
    void **arrays[ARRAYS] = {&c.image, &c.filter, &c.response};
    int64_t counts[ARRAYS] = {c.batch * c.groups * c.channels * pt_window_elements(&c.window),
                              c.groups * c.features * c.channels * pt_window_taps(&c.window),
                              c.batch * c.groups * c.features * pt_window_positions(&c.window)};
    double *expected[ARRAYS];
    for (int index = 0; index < ARRAYS; index++) {
        *arrays[index] = random_array(arena, rng, c.dtype, counts[index]);
        expected[index] = PT_ARRAY(arena, double, counts[index]);
    }
    convolve_plainly(&c, expected);
    for (int index = 0; index < ARRAYS; index++) {
        void *given = *arrays[index];
        *arrays[index] = poisoned_array(arena, c.dtype, counts[index]);
        c.workspace =
            poisoned_array(arena, c.dtype, (index == RESPONSE ? pt_conv_response_workspace : pt_conv_workspace)(&c));
        kernels[index](&c);
        assert_same(c.dtype, *arrays[index], expected[index], counts[index]);
        *arrays[index] = given;
    }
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
        pt_convolution c = {trial % 4 ? PT_FP32 : PT_FP64, .batch = trial % 5 % 3, .groups = 1 + trial % 2,
                            .channels = 2, .features = 3};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] = random_axis(&rng, 3);
        check_convolution(*state, &rng, c);
    }
}

static void convolutions_in_several_tiles(void **state) {
    const pt_window_axis flat = axis_of(1, 1, 1, 1, 0);
    const pt_convolution convolutions[] = {
        {PT_FP32, {{flat, axis_of(41, 3, 1, 1, 1), axis_of(37, 3, 1, 1, 1)}}, .batch = 1, 1, 19, 2},
        {PT_FP32, {{flat, axis_of(31, 1, 1, 1, 0), axis_of(29, 1, 1, 1, 0)}}, .batch = 2, 1, 170, 2},
        {PT_FP64, {{axis_of(7, 2, 1, 1, 1), axis_of(21, 3, 2, 1, 1), axis_of(23, 3, 2, 1, 0)}}, .batch = 1, 2, 9, 2},
    };
    pt_rng rng = {3};
    for (int threads = 1; threads <= 3; threads++) {
        pt_set_thread_count(threads);
        for (size_t index = 0; index < PT_COUNT(convolutions); index++)
            check_convolution(*state, &rng, convolutions[index]);
    }
}

static void depthwise_convolutions(void **state) {
    pt_rng rng = {4};
    for (int trial = 0; trial < 100; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_convolution c = {PT_FP32, .batch = 2, .groups = 3, .channels = 1, .features = 1 + trial % 2};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] = axis == PT_DEPTH ? axis_of(1, 1, 1, 1, 0) : random_axis(&rng, 40);
        if (trial % 2)
            c.window.axes[PT_HEIGHT] =
                axis_of(2 + pt_rng_below(&rng, 9), 3 + 2 * pt_rng_below(&rng, 2), 1 + pt_rng_below(&rng, 2), 1, 2);
        check_convolution(*state, &rng, c);
    }
}

static void flat_convolutions_with_any_window(void **state) {
    pt_rng rng = {6};
    for (int trial = 0; trial < 60; trial++) {
        pt_set_thread_count(1 + trial % 3);
        pt_convolution c = {PT_FP32, .batch = 3, .groups = 1 + trial % 2, .channels = trial % 10 ? 2 : 33,
                            .features = 7};
        for (int axis = 0; axis < PT_PLANE_AXES; axis++)
            c.window.axes[axis] =
                axis == PT_DEPTH ? axis_of(1, 1, 1, 1, 0) : random_axis(&rng, axis == PT_WIDTH ? 30 : 4);
        check_convolution(*state, &rng, c);
    }
}

static pt_convolution three_by_three(int64_t batch, int64_t height, int64_t width, int64_t padding) {
    pt_convolution c = {PT_FP32,
                        {{axis_of(1, 1, 1, 1, 0), axis_of(height, 3, 1, 1, padding), axis_of(width, 3, 1, 1, padding)}},
                        .batch = batch,
                        1,
                        25,
                        24};
    assert_true(pt_winograd_suits(&c));
    return c;
}

static void winograd_convolutions(void **state) {
    const pt_convolution convolutions[] = {three_by_three(1, 9, 35, 1), three_by_three(29, 7, 7, 0),
                                           three_by_three(2, 6, 16, 2)};
    pt_rng rng = {7};
    for (size_t index = 0; index < PT_COUNT(convolutions); index++) {
        pt_set_thread_count(1 + (int)index);
        check_convolution(*state, &rng, convolutions[index]);
    }
}

static void an_infinity_stays_under_its_window(void **state) {
    enum { SIDE = 16, PLANE = SIDE * SIDE, ROW = 5, COLUMN = 6 };
    pt_convolution c = three_by_three(1, SIDE, SIDE, 1);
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
        TEST(batched_products_broadcast_and_sum),
        TEST(convolutions_with_any_window),
        TEST(convolutions_in_several_tiles),
        TEST(depthwise_convolutions),
        TEST(products_in_several_blocks_read_16_bits),
        TEST(flat_convolutions_with_any_window),
        TEST(winograd_convolutions),
        TEST(an_infinity_stays_under_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
