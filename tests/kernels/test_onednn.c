/* oneDNN's products and convolutions against plain sums. Small whole numbers make every sum exact, in either type. */
#include "base/half.h"
#include "base/rng.h"
#include "kernels/isa.h"
#include "kernels/onednn.h"
#include "kernels/parallel.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

/* Each layer is run with this many sizes and thread counts. */
enum { RUNS = 4 };

#define PICK(rng, ...) pick(rng, PT_INTS(__VA_ARGS__))

static int64_t pick(pt_rng *rng, pt_ints choices) {
    return choices.at[pt_rng_below(rng, (int64_t)choices.count)];
}

typedef struct array {
    double *values;
    void *stored;
    size_t bytes;
} array;

static array random_array(pt_arena *arena, pt_rng *rng, pt_dtype dtype, int64_t count) {
    size_t bytes = (size_t)count * pt_dtype_size(dtype);
    array made = {PT_ARRAY(arena, double, count), pt_allocate(arena, 1, bytes), bytes};
    for (int64_t at = 0; at < count; at++) {
        made.values[at] = (double)(pt_rng_below(rng, 31) - 15);
        if (dtype == PT_BF16)
            ((uint16_t *)made.stored)[at] = pt_float_to_bf16((float)made.values[at]);
        else
            ((float *)made.stored)[at] = (float)made.values[at];
    }
    return made;
}

static float *not_numbers(pt_arena *arena, int64_t count) {
    return memset(PT_ARRAY(arena, float, count), 0xff, (size_t)count * sizeof(float));
}

/* Skips the test where this build or this processor lacks the type. With any AVX-512, oneDNN emulates bf16. */
static pt_onednn *open_for(pt_arena *arena, pt_dtype dtype) {
    setenv("PROGTOOL_ONEDNN", dtype == PT_FP32 || pt_best_isa() == PT_ISA_AVX512 ? "always" : "", true);
    if (!pt_onednn_is_wanted(dtype))
        skip();
    pt_onednn *onednn = pt_onednn_open(arena);
    assert_non_null(onednn);
    return onednn;
}

/* The layer has to do without the array that it was made from. */
static void spoil(array weight) {
    memset(weight.stored, 0xff, weight.bytes);
}

static void check_product(pt_arena *arena, pt_rng *rng, pt_onednn_layer *layer, pt_onednn_product p, array weight) {
    array a = random_array(arena, rng, p.dtype, p.rows * p.depth);
    float *out = not_numbers(arena, p.rows * p.columns);
    assert_true(pt_onednn_multiply(layer, &p, a.stored, out));
    for (int64_t at = 0; at < p.rows * p.columns; at++) {
        int64_t row = at / p.columns, column = at % p.columns;
        double sum = 0;
        for (int64_t k = 0; k < p.depth; k++)
            sum += a.values[row * p.depth + k] *
                   weight.values[p.transposed ? column * p.depth + k : k * p.columns + column];
        if (out[at] != sum)
            fail_msg("element %lld is %g, not %g", (long long)at, out[at], sum);
    }
}

static void check_products(pt_arena *root, pt_dtype dtype) {
    pt_onednn *onednn = open_for(root, dtype);
    pt_arena *arena = pt_arena_new(root);
    pt_rng rng = {1};
    for (int trial = 0; trial < 40; trial++) {
        pt_onednn_product p = {dtype, .rows = PICK(&rng, 1, 30), .transposed = trial % 2};
        p.depth = PICK(&rng, 1, 2, 17, 64, 259);
        p.columns = PICK(&rng, 1, 3, 16, 65, 192);
        array weight = random_array(arena, &rng, dtype, p.depth * p.columns);
        pt_onednn_layer *layer = pt_onednn_product_layer(onednn, &p, weight.stored);
        assert_non_null(layer);
        spoil(weight);
        for (int run = 0; run < RUNS; run++) {
            check_product(arena, &rng, layer, p, weight);
            p.rows = PICK(&rng, p.rows, 1, 7, 32, 131);
            pt_set_thread_count((int)PICK(&rng, 1, 1, 2, 3));
        }
        pt_arena_clear(arena);
    }
}

static void fp32_products_are_plain_sums(void **state) {
    check_products(*state, PT_FP32);
}

static void bf16_products_are_plain_sums(void **state) {
    check_products(*state, PT_BF16);
}

static pt_window_axis random_axis(pt_rng *rng, int64_t taps) {
    pt_window_axis axis = {.taps = taps, .stride = PICK(rng, 1, 1, 2, 3)};
    axis.dilation = PICK(rng, 1, 1, 1, 2);
    int64_t span = (taps - 1) * axis.dilation;
    axis.padding = pt_rng_below(rng, span + 1);
    axis.padding_after = pt_rng_below(rng, span + 1);
    axis.elements = PT_MAX(span - axis.padding - axis.padding_after, 0) + PICK(rng, 1, 2, 7, 14);
    axis.positions = (axis.elements + axis.padding + axis.padding_after - span - 1) / axis.stride + 1;
    return axis;
}

static pt_window random_window(pt_rng *rng, int64_t height, int64_t width) {
    pt_window window = {{[PT_DEPTH] = {.elements = 1, .positions = 1, .taps = 1, .stride = 1, .dilation = 1}}};
    window.axes[PT_HEIGHT] = random_axis(rng, height);
    window.axes[PT_WIDTH] = random_axis(rng, width);
    return window;
}

static double response_at(const pt_onednn_convolution *c, const double *image, const double *filter, int64_t at) {
    const pt_window_axis *y = &c->window.axes[PT_HEIGHT], *x = &c->window.axes[PT_WIDTH];
    int64_t feature = at % (c->groups * c->features), position = at / (c->groups * c->features);
    int64_t sample = position / x->positions / y->positions, taps = y->taps * x->taps;
    double sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t row = position / x->positions % y->positions * y->stride + tap / x->taps * y->dilation - y->padding;
        int64_t column = position % x->positions * x->stride + tap % x->taps * x->dilation - x->padding;
        if (row < 0 || row >= y->elements || column < 0 || column >= x->elements)
            continue;
        int64_t pixel = (sample * y->elements + row) * x->elements + column;
        for (int64_t channel = 0; channel < c->channels; channel++)
            sum += image[(pixel * c->groups + feature / c->features) * c->channels + channel] *
                   filter[(feature * c->channels + channel) * taps + tap];
    }
    return sum;
}

/* False if oneDNN declines. */
static bool check_convolution(pt_arena *arena, pt_rng *rng, pt_onednn_layer *layer, const pt_onednn_convolution *c,
                              array filter) {
    const pt_window_axis *y = &c->window.axes[PT_HEIGHT], *x = &c->window.axes[PT_WIDTH];
    array image = random_array(arena, rng, c->dtype, c->batch * y->elements * x->elements * c->groups * c->channels);
    int64_t count = c->batch * y->positions * x->positions * c->groups * c->features;
    float *out = not_numbers(arena, count);
    if (!pt_onednn_convolve(layer, c, image.stored, out))
        return false;
    for (int64_t at = 0; at < count; at++) {
        double sum = response_at(c, image.values, filter.values, at);
        if (out[at] != sum)
            fail_msg("element %lld is %g, not %g", (long long)at, out[at], sum);
    }
    return true;
}

static void check_convolutions(pt_arena *root, pt_dtype dtype) {
    enum { TRIALS = 100 };
    pt_onednn *onednn = open_for(root, dtype);
    pt_arena *arena = pt_arena_new(root);
    pt_rng rng = {2};
    int checked = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        bool is_depthwise = trial % 5 == 0;
        int64_t height = PICK(&rng, 1, 1, 3, 3, 5), width = PICK(&rng, height, height, 2);
        pt_onednn_convolution c = {dtype, random_window(&rng, height, width), .batch = 1};
        c.groups = is_depthwise ? PICK(&rng, 3, 16, 40) : PICK(&rng, 1, 1, 2);
        c.channels = is_depthwise ? 1 : PICK(&rng, 1, 3, 16, 35);
        c.features = is_depthwise ? 1 : PICK(&rng, 1, 5, 32, 41);
        array filter = random_array(arena, &rng, dtype, c.groups * c.features * c.channels * height * width);
        pt_onednn_layer *layer = pt_onednn_convolution_layer(onednn, &c, filter.stored);
        if (!layer)
            continue;
        spoil(filter);
        for (int run = 0; run < RUNS; run++) {
            checked += check_convolution(arena, &rng, layer, &c, filter);
            c.window = random_window(&rng, height, width);
            c.batch = PICK(&rng, 1, 2);
            pt_set_thread_count((int)PICK(&rng, 1, 1, 2, 3));
        }
        pt_arena_clear(arena);
    }
    assert_in_range(checked, TRIALS * RUNS * 3 / 4, TRIALS * RUNS);
}

static void fp32_convolutions_are_plain_sums(void **state) {
    check_convolutions(*state, PT_FP32);
}

static void bf16_convolutions_are_plain_sums(void **state) {
    check_convolutions(*state, PT_BF16);
}

static void a_refusal_leaves_the_layer_usable(void **state) {
    pt_onednn *onednn = open_for(*state, PT_FP32);
    pt_rng rng = {3};
    pt_onednn_product good = {PT_FP32, .rows = 2, .depth = 3, .columns = 4};
    array weight = random_array(*state, &rng, PT_FP32, good.depth * good.columns);
    pt_onednn_layer *layer = pt_onednn_product_layer(onednn, &good, weight.stored);
    assert_non_null(layer);
    const pt_onednn_product bad[] = {{PT_FP32, .rows = 0, .depth = 3, .columns = 4},
                                     {PT_FP32, .rows = 2, .depth = 0, .columns = 4},
                                     {PT_FP32, .rows = INT32_MAX, .depth = 3, .columns = 4},
                                     {PT_FP64, .rows = 2, .depth = 3, .columns = 4}};
    float out[8];
    for (size_t i = 0; i < PT_COUNT(bad); i++) {
        assert_null(pt_onednn_product_layer(onednn, &bad[i], weight.stored));
        assert_false(pt_onednn_multiply(layer, &bad[i], weight.stored, out));
    }
    pt_onednn_product other_weight = {PT_FP32, .rows = 2, .depth = 4, .columns = 3};
    assert_false(pt_onednn_multiply(layer, &other_weight, weight.stored, out));
    check_product(*state, &rng, layer, good, weight);
}

static void unusual_windows_are_refused(void **state) {
    pt_onednn *onednn = open_for(*state, PT_FP32);
    const pt_window_axis point = {.elements = 1, .positions = 1, .taps = 1, .stride = 1, .dilation = 1};
    pt_onednn_convolution plain = {PT_FP32,     {{point, point, point}}, .batch = 1,
                                   .groups = 1, .channels = 1,           .features = 1};
    pt_onednn_convolution deep = plain, padded = plain, miscounted = plain;
    deep.window.axes[PT_DEPTH].elements = deep.window.axes[PT_DEPTH].positions = 2;
    padded.window.axes[PT_WIDTH].padding = 1;
    padded.window.axes[PT_WIDTH].positions = miscounted.window.axes[PT_WIDTH].positions = 2;
    const float filter = 1;
    assert_non_null(pt_onednn_convolution_layer(onednn, &plain, &filter));
    assert_null(pt_onednn_convolution_layer(onednn, &deep, &filter));
    assert_null(pt_onednn_convolution_layer(onednn, &padded, &filter));
    assert_null(pt_onednn_convolution_layer(onednn, &miscounted, &filter));
}

static void the_environment_overrides_the_processor(void **state) {
    bool is_there = pt_onednn_open(*state);
    setenv("PROGTOOL_ONEDNN", "always", true);
    assert_int_equal(pt_onednn_is_wanted(PT_FP32), is_there);
    assert_int_equal(pt_onednn_is_wanted(PT_BF16), is_there);
    assert_false(pt_onednn_is_wanted(PT_FP16));
    setenv("PROGTOOL_ONEDNN", "never", true);
    assert_false(pt_onednn_is_wanted(PT_FP32) || pt_onednn_is_wanted(PT_BF16));
    unsetenv("PROGTOOL_ONEDNN");
    assert_false(pt_onednn_is_wanted(PT_FP32));
    assert_false(pt_onednn_is_wanted(PT_BF16) && pt_best_isa() != PT_ISA_AVX512);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(fp32_products_are_plain_sums),           TEST(bf16_products_are_plain_sums),
        TEST(fp32_convolutions_are_plain_sums),       TEST(bf16_convolutions_are_plain_sums),
        TEST(a_refusal_leaves_the_layer_usable),      TEST(unusual_windows_are_refused),
        TEST(the_environment_overrides_the_processor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
