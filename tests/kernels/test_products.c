/* Matrix products against plain sums, at sizes that need tiles, blocks and threads. */
#include "kernels/convert.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/real.h"
#include "support/exact_arrays.h"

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
            (pt_matrix){exact_array(*state, &rng, p.dtype, 6 * p.rows * p.depth), .transposed = pt_rng_below(&rng, 2)};
        p.b = (pt_matrix){exact_array(*state, &rng, p.dtype, 6 * p.depth * p.columns),
                          .transposed = pt_rng_below(&rng, 2)};
        p.out = poisoned_array(*state, p.dtype, count);
        pt_gemm_batched(&p, &(pt_batches){batches[0], batches[1], batches[2]});
        double *expected = PT_ARRAY(*state, double, count);
        for (int64_t outer = 0; outer < largest(batches, 0); outer++)
            for (int64_t inner = 0; inner < largest(batches, 1); inner++)
                add_product(&p, matrix_of(&batches[0], outer, inner), matrix_of(&batches[1], outer, inner),
                            expected + matrix_of(&batches[2], outer, inner) * p.rows * p.columns);
        assert_elements_equal(p.dtype, p.out, expected, count);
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
        p.a = (pt_matrix){exact_array(*state, &rng, PT_FP32, p.rows * p.depth), .transposed = trial % 7 == 1};
        p.b = (pt_matrix){exact_array(*state, &rng, PT_FP32, p.depth * p.columns), .transposed = trial >= 12};
        p.out = exact_array(*state, &rng, PT_FP32, p.rows * p.columns);
        double *expected = PT_ARRAY(*state, double, p.rows *p.columns);
        for (int64_t at = 0; at < p.rows * p.columns; at++)
            expected[at] = p.beta * pt_real_get(PT_FP32, p.out, at);
        add_product(&p, 0, 0, expected);
        p.b.narrow = stored[trial % 3];
        void *narrow = pt_allocate(*state, (size_t)(p.depth * p.columns), pt_dtype_size(p.b.narrow));
        pt_convert(p.b.narrow, narrow, PT_FP32, p.b.data, p.depth * p.columns);
        p.b.data = narrow;
        pt_gemm(&p);
        assert_elements_equal(PT_FP32, p.out, expected, p.rows * p.columns);
    }
}

static int64_t random_size(pt_rng *rng, bool is_large) {
    return 1 + pt_rng_below(rng, is_large ? 1200 : 24);
}

static void packed_factors_of_any_size(void **state) {
    static const pt_dtype stored[] = {PT_FP32, PT_FP16, PT_BF16};
    pt_rng rng = {8};
    for (int trial = 0; trial < 60; trial++) {
        pt_set_thread_count(1 + (int)pt_rng_below(&rng, 3));
        pt_product p = {PT_FP32, .rows = random_size(&rng, trial % 4 == 0), .columns = random_size(&rng, trial % 4 % 2),
                        .depth = random_size(&rng, trial % 4 == 2), .alpha = 1};
        if (trial % 20 == 3) /* in several pieces */
            p.depth = 300;
        p.a = (pt_matrix){exact_array(*state, &rng, PT_FP32, p.rows * p.depth), .transposed = trial % 7 == 1};
        p.b = (pt_matrix){exact_array(*state, &rng, PT_FP32, p.depth * p.columns), .transposed = pt_rng_below(&rng, 2)};
        p.out = poisoned_array(*state, PT_FP32, p.rows * p.columns);
        double *expected = PT_ARRAY(*state, double, p.rows *p.columns);
        add_product(&p, 0, 0, expected);
        p.b = packed_as(*state, stored[trial % 3], &(pt_packing){1, p.depth, p.columns, p.b.transposed, .taps = 1},
                        p.b.data);
        pt_gemm(&p);
        assert_elements_equal(PT_FP32, p.out, expected, p.rows * p.columns);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(batched_products_broadcast_and_sum),
        TEST(products_in_several_blocks_read_16_bits),
        TEST(packed_factors_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
