#include "base/half.h"
#include "kernels/convert.h"
#include "kernels/halves.h"
#include "kernels/parallel.h"
#include "support/testing.h"

#include <math.h>

enum { HALVES = 1 << 16 };

static void every_half_widens_exactly_and_narrows_back(void **state) {
    uint16_t *halves = PT_ARRAY(*state, uint16_t, HALVES), *back = PT_ARRAY(*state, uint16_t, HALVES);
    float *floats = PT_ARRAY(*state, float, HALVES);
    for (int i = 0; i < HALVES; i++)
        halves[i] = (uint16_t)i;
    for (int bf16 = 0; bf16 < 2; bf16++) {
        pt_dtype dtype = bf16 ? PT_BF16 : PT_FP16;
        int digits = bf16 ? 7 : 10, bias = bf16 ? 127 : 15;
        pt_convert(PT_FP32, floats, dtype, halves, HALVES);
        pt_convert(dtype, back, PT_FP32, floats, HALVES);
        for (int i = 0; i < HALVES; i++) {
            int exponent = (i & 0x7fff) >> digits, fraction = i & ((1 << digits) - 1);
            double size = exponent > 2 * bias
                              ? (fraction ? NAN : INFINITY)
                              : ldexp(fraction + (exponent ? 1 << digits : 0), PT_MAX(exponent, 1) - bias - digits);
            if (isnan(size))
                assert_true(isnan(floats[i]) && isnan(pt_load_double(dtype, back, i)));
            else
                assert_true(floats[i] == (i >> 15 ? -size : size) && back[i] == i);
        }
    }
}

/* The source is unaligned, and long enough for two threads. */
static void check_midpoints(pt_arena *arena, pt_dtype to, pt_dtype from, uint16_t infinity) {
    int64_t count = 3 * (int64_t)(infinity - 1);
    double *values = PT_ARRAY(arena, double, count);
    char *source = PT_ARRAY(arena, char, (count + 1) * 8) + 1, *aligned = PT_ARRAY(arena, char, count * 8);
    uint16_t *halves = PT_ARRAY(arena, uint16_t, count);
    for (int64_t i = 0; i < count; i++) {
        const uint16_t ends[] = {(uint16_t)(i / 3), (uint16_t)(i / 3 + 1)};
        double middle = (pt_load_double(to, ends, 0) + pt_load_double(to, ends, 1)) / 2;
        double towards = i % 3 == 0 ? 0 : i % 3 == 1 ? middle : INFINITY;
        values[i] = from == PT_FP64 ? nextafter(middle, towards) : nextafterf((float)middle, (float)towards);
    }
    pt_convert(from, aligned, PT_FP64, values, count);
    memcpy(source, aligned, (size_t)count * pt_dtype_size(from));
    pt_convert(to, halves, from, source, count);
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(halves[i], i / 3 + (i % 3 == 1 ? i / 3 % 2 : i % 3 / 2));
}

static void narrowing_rounds_once_to_nearest_even(void **state) {
    pt_set_thread_count(2);
    check_midpoints(*state, PT_FP16, PT_FP32, 0x7c00);
    check_midpoints(*state, PT_FP16, PT_FP64, 0x7c00);
    check_midpoints(*state, PT_BF16, PT_FP32, 0x7f80);
    check_midpoints(*state, PT_BF16, PT_FP64, 0x7f80);
}

/* Every sign and exponent, NaN included, with each pattern of the bits around those that are dropped. */
static void rounding_in_place_gives_the_bits_of_the_scalar_functions(void **state) {
    enum { COUNT = (1 << 21) + 7 };
    float *floats = PT_ARRAY(*state, float, COUNT), *rounded = PT_ARRAY(*state, float, COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        memcpy(&floats[i], &(uint32_t){i >> 1 << 12 | (i & 1)}, sizeof *floats);
    for (int bf16 = 0; bf16 < 2; bf16++) {
        memcpy(rounded, floats, COUNT * sizeof *floats);
        pt_half_loops_for(bf16 ? PT_BF16 : PT_FP16)->round(rounded, rounded, COUNT);
        for (int i = 0; i < COUNT; i++) {
            float x = floats[i];
            float expected = bf16 ? pt_bf16_to_float(pt_float_to_bf16(x)) : pt_fp16_to_float(pt_float_to_fp16(x));
            assert_true(isnan(x) ? isnan(rounded[i]) : rounded[i] == expected && signbit(x) == signbit(rounded[i]));
        }
    }
}

static void fp16_overflows_from_65520(void **state) {
    const float floats[9] = {65519.996F, 65520, -1e30F, [8] = 65520};
    uint16_t halves[9];
    pt_convert(PT_FP16, halves, PT_FP32, floats, 9);
    assert_memory_equal(halves, ((uint16_t[9]){0x7bff, 0x7c00, 0xfc00, [8] = 0x7c00}), sizeof halves);
}

static void small_integers_pass_between_any_two_types(void **state) {
    enum { COUNT = 1100 };
    static const pt_dtype dtypes[] = {PT_UINT8, PT_INT8, PT_INT16, PT_INT32, PT_INT64,
                                      PT_FP16,  PT_BF16, PT_FP32,  PT_FP64};
    int64_t values[COUNT];
    void *first = PT_ARRAY(*state, int64_t, COUNT), *second = PT_ARRAY(*state, int64_t, COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 127;
    for (size_t pair = 0; pair < PT_COUNT(dtypes) * PT_COUNT(dtypes); pair++) {
        pt_dtype from = dtypes[pair / PT_COUNT(dtypes)], to = dtypes[pair % PT_COUNT(dtypes)];
        pt_convert(from, first, PT_INT64, values, COUNT);
        pt_convert(to, second, from, first, COUNT);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(pt_load_integer(to, second, i), values[i]);
    }
}

static void floats_truncate_and_integers_wrap(void **state) {
    const double reals[] = {-1.9, 0.4, 3e9, NAN};
    int32_t narrow[4];
    int64_t wide[4];
    uint8_t bytes[4];
    pt_convert(PT_INT32, narrow, PT_FP64, reals, 4);
    assert_memory_equal(narrow, ((int32_t[]){-1, 0, INT32_MIN, INT32_MIN}), sizeof narrow);
    pt_convert(PT_INT64, wide, PT_FP64, reals, 4);
    assert_memory_equal(wide, ((int64_t[]){-1, 0, 3000000000, INT64_MIN}), sizeof wide);
    pt_convert(PT_BOOL, bytes, PT_FP64, reals, 4);
    assert_memory_equal(bytes, ((uint8_t[]){1, 1, 1, 1}), sizeof bytes);
    pt_convert(PT_UINT8, bytes, PT_INT64, (int64_t[]){-1, 256, 257, 7}, 4);
    assert_memory_equal(bytes, ((uint8_t[]){255, 0, 1, 7}), sizeof bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_half_widens_exactly_and_narrows_back),
        TEST(narrowing_rounds_once_to_nearest_even),
        TEST(rounding_in_place_gives_the_bits_of_the_scalar_functions),
        TEST(fp16_overflows_from_65520),
        TEST(small_integers_pass_between_any_two_types),
        TEST(floats_truncate_and_integers_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
