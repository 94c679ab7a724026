#include "base/poison.h"
#include "base/rng.h"
#include "ir/buffer.h"
#include "support/testing.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { KILOBYTE = 1 << 10, MEGABYTE = 1 << 20, LARGE = 17 * KILOBYTE, ALIGNMENT = 64 };
/* More than a buffer needs around its data. */
enum { OVERHEAD = 256 };

typedef struct held {
    pt_buffer *buffer;
    char *data;
    size_t bytes;
} held;

static held hold(pt_pool *pool, size_t bytes) {
    pt_error error;
    pt_buffer *buffer = pt_buffer_new(pool, bytes, &error);
    assert_done(buffer, error);
    assert_int_equal((uintptr_t)pt_buffer_data(buffer) % ALIGNMENT, 0);
    return (held){buffer, pt_buffer_data(buffer), bytes};
}

static void let_go(held *slot) {
    pt_buffer_release(slot->buffer);
    *slot = (held){0};
}

/* Large buffers share a region from the first release on. */
static pt_pool *working_pool(pt_arena *arena) {
    pt_pool *pool = pt_pool_new(arena);
    pt_buffer_release(hold(pool, LARGE).buffer);
    return pool;
}

/* 0 under a sanitizer, whose allocator does not count. */
static size_t reserved_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int by_address(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const held *)a)->data, second = (uintptr_t)((const held *)b)->data;
    return (first > second) - (first < second);
}

/* The model is the list of live buffers, in which every gap is free. */
static void a_large_buffer_takes_the_lowest_gap_that_fits(void **state) {
    enum { SLOTS = 60 };
    pt_pool *pool = working_pool(*state);
    held slots[SLOTS] = {hold(pool, LARGE)};
    const char *bottom = slots[0].data;
    pt_rng rng = {1};
    for (int step = 0; step < 5000; step++) {
        held *slot = &slots[pt_rng_below(&rng, SLOTS)];
        if (slot->buffer) {
            let_go(slot);
            continue;
        }
        held fresh = *slot = hold(pool, LARGE + (size_t)pt_rng_below(&rng, 300 * KILOBYTE));
        qsort(slots, SLOTS, sizeof *slots, by_address);
        const char *gap = bottom;
        for (held *live = slots; live < slots + SLOTS; live++) {
            if (!live->buffer)
                continue;
            assert_true(live->data >= gap);
            if (live->data < fresh.data)
                assert_in_range(live->data - gap, 0, fresh.bytes + 2 * OVERHEAD);
            if (live->data == fresh.data)
                assert_in_range(live->data - gap, 0, OVERHEAD);
            gap = live->data + live->bytes;
        }
    }
}

/* Touches both ends and a spread of places between them. */
static void mark(held slot, char letter, bool checks) {
    for (size_t step = 0; slot.bytes && step <= 16; step++) {
        char *at = slot.data + (slot.bytes - 1) * step / 16;
        if (checks)
            assert_int_equal(*at, letter);
        *at = letter;
    }
}

/* Sizes of every order of magnitude, in all more than one region holds. Returns the most that was live. */
static size_t churn(pt_pool *pool, uint64_t seed, char **addresses, int steps) {
    enum { SLOTS = 100 };
    held slots[SLOTS] = {0};
    pt_rng rng = {seed};
    size_t live = 0, peak = 0;
    for (int step = 0; step < steps + SLOTS; step++) {
        int64_t index = step < steps ? pt_rng_below(&rng, SLOTS) : step - steps;
        mark(slots[index], (char)index, true);
        live -= slots[index].bytes;
        let_go(&slots[index]);
        if (step >= steps)
            continue;
        slots[index] = hold(pool, (size_t)pt_rng_below(&rng, (int64_t)1 << pt_rng_below(&rng, 24)));
        mark(slots[index], (char)index, false);
        live += slots[index].bytes;
        peak = PT_MAX(peak, live);
        addresses[step] = slots[index].bytes >= LARGE ? slots[index].data : NULL;
    }
    return peak;
}

static void buffers_keep_their_contents_and_repeated_work_settles(void **state) {
    enum { STEPS = 1000 };
    char *addresses[2][STEPS];
    for (uint64_t seed = 0; seed < 3; seed++) {
        pt_pool *pool = pt_pool_new(*state);
        size_t before = reserved_bytes(), peak = 0;
        for (int run = 0; run < 4; run++)
            peak = churn(pool, seed, addresses[run % 2], STEPS);
        assert_memory_equal(addresses[0], addresses[1], sizeof addresses[0]);
        assert_int_equal(pt_pool_peak_bytes(pool), peak);
        assert_in_range(reserved_bytes() - before, 0, 3 * peak);
        pt_arena_clear(*state);
    }
}

static void a_pool_that_only_holds_reserves_nothing_more(void **state) {
    pt_pool *pool = pt_pool_new(*state);
    size_t before = reserved_bytes();
    for (int i = 0; i < 3; i++)
        hold(pool, MEGABYTE);
    assert_in_range(reserved_bytes() - before, 0, 3 * MEGABYTE + 64 * KILOBYTE);
}

static void a_pool_does_not_keep_the_regions_that_it_outgrows(void **state) {
    pt_pool *pool = pt_pool_new(*state);
    size_t before = reserved_bytes();
    for (size_t bytes = 10 * MEGABYTE; bytes <= 160 * MEGABYTE; bytes *= 4) {
        pt_buffer_release(hold(pool, bytes).buffer);
        assert_in_range(reserved_bytes() - before, 0, 2 * bytes);
    }
}

/* Every other one goes, and the holes are too small for those that come next. */
static void many_holes_join_up_again(void **state) {
    enum { COUNT = 1000 };
    pt_pool *pool = working_pool(*state);
    held *slots = PT_ARRAY(*state, held, COUNT);
    for (int i = 0; i < COUNT; i++)
        slots[i] = hold(pool, LARGE);
    const char *bottom = slots[0].data, *top = slots[COUNT - 1].data;
    for (int i = 0; i < COUNT; i += 2)
        let_go(&slots[i]);
    for (int i = 0; i < COUNT; i += 2) {
        slots[i] = hold(pool, LARGE + KILOBYTE);
        assert_true(slots[i].data > top);
    }
    for (int i = 0; i < COUNT; i++)
        let_go(&slots[i * 7 % COUNT]);
    assert_ptr_equal(hold(pool, 30 * MEGABYTE).data, bottom);
}

static void an_impossible_size_is_an_error(void **state) {
    pt_error error;
    pt_pool *pool = working_pool(*state);
    held kept = hold(pool, MEGABYTE);
    mark(kept, 'k', false);
    assert_refused(pt_buffer_new(pool, SIZE_MAX, &error), error, "out of memory");
    if (!PT_RED_ZONE) /* a sanitizer ends the process instead */
        assert_refused(pt_buffer_new(pool, PTRDIFF_MAX / 4, &error), error, "out of memory");
    mark(hold(pool, MEGABYTE), 'n', false);
    mark(kept, 'k', true);
}

static void the_sanitizer_sees_overruns_and_released_buffers(void **state) {
#ifdef __SANITIZE_ADDRESS__
    pt_pool *pool = working_pool(*state);
    for (size_t bytes = ALIGNMENT; bytes <= MEGABYTE; bytes *= 4) {
        held first = hold(pool, bytes);
        hold(pool, bytes);
        assert_null(__asan_region_is_poisoned(first.data, bytes));
        assert_true(__asan_address_is_poisoned(first.data + bytes));
        pt_buffer_release(first.buffer);
        assert_true(__asan_address_is_poisoned(first.data) && __asan_address_is_poisoned(first.data + bytes - 1));
    }
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_large_buffer_takes_the_lowest_gap_that_fits),
                                       TEST(buffers_keep_their_contents_and_repeated_work_settles),
                                       TEST(a_pool_that_only_holds_reserves_nothing_more),
                                       TEST(a_pool_does_not_keep_the_regions_that_it_outgrows),
                                       TEST(many_holes_join_up_again),
                                       TEST(an_impossible_size_is_an_error),
                                       TEST(the_sanitizer_sees_overruns_and_released_buffers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
