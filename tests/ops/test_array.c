#include "ops/array.h"
#include "support/programs.h"

static pt_call call_in(pt_arena *arena) {
    return (pt_call){.pool = pt_pool_new(arena), .error = PT_NEW(arena, pt_error)};
}

static void put_number(pt_call *call, pt_tensor *array, size_t index, double number) {
    pt_tensor item;
    assert_true(pt_tensor_create(&item, call->pool, PT_FP64, &PT_SHAPE(1), call->error));
    *pt_doubles(&item) = number;
    assert_true(pt_array_put(call, array, index, &item));
    pt_tensor_release(&item);
}

enum { MOST_ITEMS = 600 };

/* An unset item is 0. */
typedef struct plain_array {
    size_t count;
    double items[MOST_ITEMS];
} plain_array;

static void assert_same(const pt_tensor *array, const plain_array *plain) {
    assert_int_equal(pt_array_count(array), plain->count);
    for (size_t i = 0; i < MOST_ITEMS; i++) {
        const pt_tensor *item = pt_array_item(array, i);
        assert_true((item->data ? *pt_doubles(item) : 0) == plain->items[i]);
    }
}

static void arrays_behave_as_plain_ones_do(void **state) {
    enum { ARRAYS = 4, ROUNDS = 600 };
    pt_call call = call_in(*state);
    pt_tensor arrays[ARRAYS] = {0};
    plain_array plain[ARRAYS] = {0};
    pt_rng rng = {1};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t to = pt_rng_below(&rng, ARRAYS), from = (to + 1 + pt_rng_below(&rng, ARRAYS - 1)) % ARRAYS;
        size_t index = (size_t)pt_rng_below(&rng, MOST_ITEMS >> pt_rng_below(&rng, 9));
        int64_t action = pt_rng_below(&rng, 4);
        if (action == 0) {
            pt_tensor_release(&arrays[to]);
            plain[to] = (plain_array){0};
        } else if (action == 1) { /* which shares, if there is nothing to add to */
            assert_true(pt_value_add(&call, &arrays[to], &arrays[from]));
            for (size_t i = 0; i < MOST_ITEMS; i++)
                plain[to].items[i] += plain[from].items[i];
            plain[to].count = PT_MAX(plain[to].count, plain[from].count);
        } else {
            put_number(&call, &arrays[to], index, round + 1);
            plain[to].items[index] = round + 1;
            plain[to].count = PT_MAX(plain[to].count, index + 1);
        }
        for (int i = 0; i < ARRAYS; i++)
            assert_same(&arrays[i], &plain[i]);
    }
}

/* What a backward pass does at each step of a loop. Nothing is released, so memory counts the work. */
static size_t bytes_to_add_items(pt_arena *arena, size_t count) {
    pt_call call = call_in(arena);
    pt_tensor sum = {0};
    for (size_t i = 0; i < count; i++) {
        pt_tensor earlier, term = {0};
        pt_tensor_share(&earlier, &sum);
        put_number(&call, &term, i, 1);
        assert_true(pt_value_add(&call, &sum, &term));
    }
    return pt_pool_peak_bytes(call.pool);
}

static void adding_one_item_does_not_copy_the_others(void **state) {
    assert_true(bytes_to_add_items(*state, 2000) < 6 * bytes_to_add_items(*state, 500));
}

static void lists_within_lists_are_limited(void **state) {
    pt_call call = call_in(*state);
    pt_tensor list = {.kind = PT_VALUE_LIST};
    bool done = true;
    for (int depth = 0; done && depth < 1000; depth++) {
        pt_tensor outer = {0};
        done = pt_array_put(&call, &outer, 9, &list);
        list = outer;
    }
    assert_refused(done, *call.error, "scopes nest more than 129 deep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(arrays_behave_as_plain_ones_do),
        TEST(adding_one_item_does_not_copy_the_others),
        TEST(lists_within_lists_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
