#include "progtool/nested.h"
#include "support/folder.h"
#include "support/testing.h"

static const int32_t wide[] = {1, 2, 3, 4, 5, 6}, tall[] = {7, 8, 9, 10, 11, 12};
static const int64_t dims[] = {2, 3, 0, 1, 3, 2};
static const void *const data[] = {wide, NULL, tall};
static const pt_component_list list = {.dtype = PT_INT32, .count = 3, .rank = 2, .dims = dims, .data = data};

static void free_values(void *values) {
    pt_values_free(values);
}

static pt_values *values_with(pt_arena *arena, const pt_component_list *components) {
    pt_error error;
    pt_values *values = pt_values_new(&error);
    pt_defer(arena, free_values, values);
    assert_done(pt_values_set_nested(values, "x", components, &error), error);
    return values;
}

static void assert_is_the_list(const pt_value *value) {
    int64_t shape[2];
    assert_int_equal(pt_value_component_count(value), 3);
    assert_int_equal(pt_value_component_rank(value), 2);
    assert_int_equal(pt_value_ragged_rank(value), 2);
    for (size_t i = 0; i < 3; i++) {
        const void *component = pt_value_component(value, i, shape);
        assert_non_null(component);
        assert_memory_equal(shape, &dims[2 * i], sizeof shape);
        if (data[i])
            assert_memory_equal(component, data[i], sizeof wide);
    }
    assert_null(pt_value_component(value, 3, shape));
}

static void components_may_differ_in_every_dimension(void **state) {
    const pt_value *x = pt_values_find(values_with(*state, &list), "x");
    pt_error error;
    int64_t size;
    assert_is_the_list(x);
    assert_int_equal(pt_value_rank(x), 1);
    assert_int_equal(pt_value_dims(x)[0], 12);
    assert_done(pt_value_size(x, 0, &size, &error), error);
    assert_int_equal(size, 3);
    assert_refused(pt_value_size(x, 1, &size, &error), error, "dimension 1 is irregular and has no size");
    assert_refused(pt_value_size(x, -1, &size, &error), error, "dimension 2 is irregular and has no size");
}

static void regular_dimensions_are_not_folded(void **state) {
    pt_component_list rows = {PT_INT32, 2, 2, (int64_t[]){3, 2, 1, 2}, (const void *[]){wide, tall}, 0};
    const pt_value *x = pt_values_find(values_with(*state, &rows), "x");
    pt_error error;
    int64_t size;
    size_t count;
    assert_memory_equal(pt_value_dims(x), ((int64_t[]){4, 2}), 2 * sizeof(int64_t));
    assert_memory_equal(pt_value_offsets(x, 0, &count), ((int64_t[]){0, 3, 4}), 3 * sizeof(int64_t));
    assert_done(pt_value_size(x, 2, &size, &error), error);
    assert_int_equal(size, 2);
}

static void padding_goes_there_and_back(void **state) {
    static const int32_t expected[] = {1,  2,  3,  4,  5, 6, -1, -1, -1, -1, -1, -1, -1, -1,
                                       -1, -1, -1, -1, 7, 8, -1, 9,  10, -1, 11, 12, -1};
    pt_values *values = values_with(*state, &list);
    pt_error error;
    assert_done(pt_values_set_padded(values, "x", pt_values_find(values, "x"), -1, &error), error);
    const pt_value *padded = pt_values_find(values, "x");
    assert_memory_equal(pt_value_dims(padded), ((int64_t[]){3, 3, 3}), 3 * sizeof(int64_t));
    assert_memory_equal(pt_value_data(padded), expected, sizeof expected);
    assert_refused(pt_values_set_unpadded(values, "y", padded, (int64_t[]){1, 4, 1}, 1, &error), error, "does not fit");
    assert_refused(pt_values_set_unpadded(values, "y", padded, (int64_t[]){1, -1, 1}, 1, &error), error, "negative");
    assert_done(pt_values_set_unpadded(values, "y", padded, dims, 2, &error), error);
    assert_is_the_list(pt_values_find(values, "y"));
}

static void offsets_of_any_depth_are_a_nesting(void **state) {
    pt_values *values = values_with(*state, &list);
    pt_error error;
    assert_done(pt_values_set(values, "x", PT_INT32, 1, (int64_t[]){6}, wide, &error) &&
                    pt_values_nest(values, "x", (int64_t[]){0, 1, 4, 6}, 4, &error) &&
                    pt_values_nest(values, "x", (int64_t[]){0, 2, 3}, 3, &error) &&
                    pt_values_set_padded(values, "y", pt_values_find(values, "x"), 0, &error),
                error);
    assert_memory_equal(pt_value_data(pt_values_find(values, "y")), ((int32_t[]){1, 0, 0, 2, 3, 4, 5, 6, 0}),
                        9 * sizeof(int32_t));
}

static void nested_values_pass_through_npz(void **state) {
    pt_values *values = values_with(*state, &list);
    const char *path = path_in(make_test_folder(*state), "x.npz");
    pt_error error;
    assert_done(pt_values_set_nested(values, "none", &(pt_component_list){.dtype = PT_FP16, .rank = 2}, &error) &&
                    pt_values_write(values, path, &error),
                error);
    pt_values *read = pt_values_read(path, &error);
    assert_done(read, error);
    pt_defer(*state, free_values, read);
    assert_is_the_list(pt_values_find(read, "x"));
    assert_int_equal(pt_value_component_count(pt_values_find(read, "none")), 0);
    assert_int_equal(pt_value_component_rank(pt_values_find(read, "none")), 2);
    assert_null(pt_values_at(read, 2));
}

static void sizes_that_do_not_cover_the_values_are_refused(void **state) {
    pt_values *values = values_with(*state, &list);
    const char *path = path_in(make_test_folder(*state), "x.npz");
    pt_error error;
    assert_done(pt_values_set(values, "y", PT_INT32, 1, (int64_t[]){6}, wide, &error) &&
                    pt_values_set(values, "y.sizes", PT_INT64, 2, (int64_t[]){3, 2}, dims, &error) &&
                    pt_values_write(values, path, &error),
                error);
    assert_refused(pt_values_read(path, &error), error, "the components have 12 rows, but the values are [6]");
}

static void bad_lists_are_refused(void **state) {
    pt_values *values = values_with(*state, &list);
    pt_component_list too_regular = list, negative = list;
    pt_error error;
    too_regular.ragged_rank = 1;
    negative.dims = (int64_t[]){2, 3, -1, 1, 3, 2};
    assert_refused(pt_values_set_nested(values, "x", &too_regular, &error), error, "needs a ragged rank of 2");
    assert_refused(pt_values_set_nested(values, "x", &negative, &error), error, "negative size");
    assert_is_the_list(pt_values_find(values, "x"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(components_may_differ_in_every_dimension),
        TEST(regular_dimensions_are_not_folded),
        TEST(padding_goes_there_and_back),
        TEST(offsets_of_any_depth_are_a_nesting),
        TEST(nested_values_pass_through_npz),
        TEST(sizes_that_do_not_cover_the_values_are_refused),
        TEST(bad_lists_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
