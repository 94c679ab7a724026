#include "base/rng.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "ops/formulas.h"
#include "support/testing.h"

PT_NUMBER_FORMULA(digits, int, 100 * x + 10 * y + z, 100 * x + 10 * y + z)

static const pt_dtype dtypes[] = {PT_FP32, PT_FP64, PT_INT64};

/* Sometimes empty, and sometimes with an axis that is longer than the kernels' blocks and worth several threads. */
static pt_shape random_shape(pt_rng *rng, int trial) {
    pt_shape shape = {.rank = (int)pt_rng_below(rng, 6)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1 + pt_rng_below(rng, 3);
    if (shape.rank > 0 && trial % 4 == 0)
        shape.dims[pt_rng_below(rng, shape.rank)] = trial % 40 == 0 ? 9001 : trial % 8 == 0 ? 300 : 0;
    return shape;
}

static pt_shape random_part(pt_rng *rng, pt_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (pt_rng_below(rng, 3) == 0)
            shape.dims[axis] = 1;
    while (shape.rank > 0 && pt_rng_below(rng, 4) == 0)
        pt_shape_remove(&shape, 0);
    return shape;
}

static pt_array random_array(pt_arena *arena, pt_rng *rng, pt_dtype dtype, pt_shape shape, int64_t low, int64_t high) {
    int64_t count = pt_shape_count(&shape), *values = PT_ARRAY(arena, int64_t, count);
    pt_array array = {dtype, shape, pt_allocate(arena, (size_t)count, pt_dtype_size(dtype))};
    for (int64_t i = 0; i < count; i++)
        values[i] = low + pt_rng_below(rng, high - low + 1);
    pt_convert(dtype, array.data, PT_INT64, values, count);
    return array;
}

/* Which element of `part` is broadcast to this one of `whole`. */
static int64_t source_of(int64_t index, const pt_shape *whole, const pt_shape *part) {
    int64_t source = 0, stride = 1;
    for (int back = 1; back <= part->rank; back++) {
        int64_t size = whole->dims[whole->rank - back], own = part->dims[part->rank - back];
        source += index % size % own * stride;
        stride *= own;
        index /= size;
    }
    return source;
}

static void maps_broadcast_as_numpy_does(void **state) {
    pt_rng rng = {1};
    pt_set_thread_count(3);
    for (int trial = 0; trial < 600; trial++, pt_arena_clear(*state)) {
        pt_dtype dtype = dtypes[trial % 3];
        pt_array out = random_array(*state, &rng, dtype, random_shape(&rng, trial), -1, -1), in[PT_MAP_INPUTS];
        for (int k = 0; k < PT_MAP_INPUTS; k++)
            in[k] = random_array(*state, &rng, dtype, random_part(&rng, out.shape), 0, 9);
        pt_apply(&digits, &out, in, &trial);
        for (int64_t i = 0, count = pt_shape_count(&out.shape); i < count; i++) {
            int64_t expected = 0;
            for (int k = 0; k < PT_MAP_INPUTS; k++)
                expected = 10 * expected + pt_load_integer(dtype, in[k].data, source_of(i, &out.shape, &in[k].shape));
            assert_int_equal(pt_load_integer(dtype, out.data, i), expected);
        }
    }
}

static double join(pt_fold_kind kind, double total, double x) {
    return kind == PT_FOLD_SUM       ? total + x
           : kind == PT_FOLD_PRODUCT ? total * x
           : kind == PT_FOLD_MAX     ? fmax(total, x)
                                     : fmin(total, x);
}

static void check_fold(pt_arena *arena, pt_fold_kind kind, const pt_array *out, const pt_array *in) {
    const double limit = in->dtype == PT_INT64 ? 0x1p63 : INFINITY, identities[] = {0, 1, -limit, limit};
    int64_t results = pt_shape_count(&out->shape);
    double *expected = PT_ARRAY(arena, double, results);
    for (int64_t i = 0; i < results; i++)
        expected[i] = identities[kind];
    for (int64_t i = 0, count = pt_shape_count(&in->shape); i < count; i++) {
        double *total = &expected[source_of(i, &in->shape, &out->shape)];
        *total = join(kind, *total, pt_load_double(in->dtype, in->data, i));
    }
    pt_fold(kind, out, in, PT_ARRAY(arena, double, pt_fold_workspace(&out->shape, &in->shape)));
    for (int64_t i = 0; i < results; i++)
        assert_true(pt_load_double(out->dtype, out->data, i) == expected[i]);
}

static void folds_equal_plain_loops(void **state) {
    pt_rng rng = {2};
    pt_set_thread_count(3);
    for (int trial = 0; trial < 1000; trial++, pt_arena_clear(*state)) {
        pt_fold_kind kind = (pt_fold_kind)pt_rng_below(&rng, PT_FOLD_KINDS);
        int64_t most = kind == PT_FOLD_PRODUCT ? 1 : 999;
        pt_array in = random_array(*state, &rng, dtypes[trial % 3], random_shape(&rng, trial), -most, most);
        pt_array out = random_array(*state, &rng, in.dtype, random_part(&rng, in.shape), 7, 7);
        check_fold(*state, kind, &out, &in);
    }
}

static void extremes_keep_nan(void **state) {
    float values[40] = {[3] = NAN}, result;
    for (pt_fold_kind kind = PT_FOLD_MAX; kind <= PT_FOLD_MIN; kind++) {
        pt_fold(kind, &(pt_array){PT_FP32, {0}, &result}, &(pt_array){PT_FP32, PT_SHAPE(40), values}, NULL);
        assert_true(isnan(result));
    }
}

static void floats_are_summed_in_double(void **state) {
    float values[] = {1e8F, 1, -1e8F}, result;
    pt_fold(PT_FOLD_SUM, &(pt_array){PT_FP32, {0}, &result}, &(pt_array){PT_FP32, PT_SHAPE(3), values}, NULL);
    assert_true(result == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(maps_broadcast_as_numpy_does),
        TEST(folds_equal_plain_loops),
        TEST(extremes_keep_nan),
        TEST(floats_are_summed_in_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
