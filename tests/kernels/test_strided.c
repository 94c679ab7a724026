#include "support/testing.h"

#include "base/rng.h"
#include "kernels/gather.h"
#include "kernels/strided.h"
#include "kernels/twister.h"

#include <string.h>

enum { TRIALS = 300, MOST_ELEMENTS = 40000 };

/* Long axes now and then, so that tiles have ragged edges and threads take part. */
static pt_shape random_shape(pt_rng *rng) {
    pt_shape shape = {.rank = (int)pt_rng_below(rng, 5)};
    do
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = 1 + pt_rng_below(rng, pt_rng_below(rng, 2) ? 4 : 150);
    while (pt_shape_count(&shape) > MOST_ELEMENTS);
    return shape;
}

static pt_view random_view(pt_rng *rng, const pt_shape *shape, bool may_repeat) {
    pt_view view = pt_view_of(shape);
    int order[PT_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis], first = pt_rng_below(rng, size);
        switch (pt_rng_below(rng, may_repeat ? 7 : 6)) {
        case 0: pt_view_narrow(&view, axis, first, pt_rng_below(rng, size - first + 1), 1); break;
        case 1: pt_view_narrow(&view, axis, first, first / 2 + 1, -2); break;
        case 6: pt_view_narrow(&view, axis, first, size, 0); break;
        default: break;
        }
        int64_t other = pt_rng_below(rng, axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    pt_view_permute(&view, order);
    return view;
}

static size_t plain_element(const pt_view *view, int64_t index) {
    int64_t element = view->offset;
    for (int axis = view->rank; axis-- > 0; index /= view->axes[axis].size)
        element += index % view->axes[axis].size * view->axes[axis].stride;
    return (size_t)element;
}

static char *random_bytes(pt_arena *arena, pt_rng *rng, size_t count) {
    char *bytes = PT_ARRAY(arena, char, count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)pt_rng_next(rng);
    return bytes;
}

static void views_are_read_and_written_as_a_plain_loop_does(void **state) {
    pt_rng rng = {1};
    pt_arena *arena = pt_arena_new(*state);
    for (int trial = 0; trial < TRIALS; trial++, pt_arena_clear(arena)) {
        pt_shape shape = random_shape(&rng);
        pt_view view = random_view(&rng, &shape, trial % 2);
        size_t size = (size_t)1 << pt_rng_below(&rng, 5), count = (size_t)pt_view_count(&view);
        size_t bytes = (size_t)pt_shape_count(&shape) * size;
        const char *array = random_bytes(arena, &rng, bytes + 1) + 1; /* unaligned */
        char *read = pt_allocate(arena, count, size), *plainly_read = pt_allocate(arena, count, size);
        char *written = PT_ARRAY(arena, char, bytes), *plainly_written = PT_ARRAY(arena, char, bytes);
        for (size_t i = 0; i < count; i++) {
            size_t place = plain_element(&view, (int64_t)i) * size;
            memcpy(plainly_read + i * size, array + place, size);
            memcpy(plainly_written + place, array + place, size);
        }
        pt_view_read(size, read, array, &view);
        assert_int_equal(memcmp(read, plainly_read, count * size), 0);
        if (pt_view_repeats(&view))
            continue;
        pt_view_write(size, written, &view, read);
        assert_int_equal(memcmp(written, plainly_written, bytes), 0);
    }
}

static void adding_sums_what_a_view_repeats(void **state) {
    pt_rng rng = {2};
    pt_arena *arena = pt_arena_new(*state);
    for (int trial = 0; trial < TRIALS; trial++, pt_arena_clear(arena)) {
        pt_shape shape = random_shape(&rng);
        pt_view view = random_view(&rng, &shape, true);
        int64_t count = pt_view_count(&view), whole = pt_shape_count(&shape);
        double *in = PT_ARRAY(arena, double, count);
        double *sums = PT_ARRAY(arena, double, whole), *expected = PT_ARRAY(arena, double, whole);
        for (int64_t i = 0; i < count; i++)
            expected[plain_element(&view, i)] += in[i] = (double)pt_rng_below(&rng, 100);
        pt_view_add(sums, &view, in);
        assert_int_equal(memcmp(sums, expected, (size_t)whole * sizeof *sums), 0);
    }
}

static void picks_skip_gaps_and_collide_in_order(void **state) {
    const pt_picks picks = {.outer = 2, .rows = 2, .count = 3, .inner = 1, .index = (int64_t[]){1, PT_NO_ROW, 1}};
    const float picked[] = {1, 2, 3, 4, 5, 6};
    float array[] = {10, 20, 30, 40}, gathered[6] = {0};
    pt_gather(sizeof(float), gathered, array, &picks);
    assert_memory_equal(gathered, ((float[]){20, 0, 20, 40, 0, 40}), sizeof gathered);
    pt_scatter_add(PT_FP32, array, &picks, picked);
    assert_memory_equal(array, ((float[]){10, 24, 30, 50}), sizeof array);
    pt_scatter(sizeof(float), array, &picks, picked);
    assert_memory_equal(array, ((float[]){10, 3, 30, 6}), sizeof array);
}

/* The C++ standard states this number for mt19937_64. */
static void the_twister_gives_its_published_ten_thousandth_number(void **state) {
    pt_twister twister;
    pt_twister_seed(&twister, 5489);
    for (int i = 1; i < 10000; i++)
        pt_twister_next(&twister);
    assert_true(pt_twister_next(&twister) == 9981545732273789042U);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(views_are_read_and_written_as_a_plain_loop_does),
        TEST(adding_sums_what_a_view_repeats),
        TEST(picks_skip_gaps_and_collide_in_order),
        TEST(the_twister_gives_its_published_ten_thousandth_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
