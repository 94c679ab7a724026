#include "ir/buffer.h"
#include "support/testing.h"

#include <malloc.h>
#include <string.h>

enum { MEGABYTE = 1 << 20, MOST = 12 };

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void a_pool_does_not_keep_the_buffers_that_it_outgrows(void **state) {
    pt_error error;
    pt_pool *pool = pt_pool_new(*state);
    char *held = memset(pt_buffer_data(pt_buffer_new(pool, MEGABYTE, &error)), 7, MEGABYTE);
    size_t before = heap_bytes();
    for (size_t size = 1; size <= MOST; size++)
        pt_buffer_release(pt_buffer_new(pool, size * MEGABYTE, &error));
    assert_in_range(heap_bytes() - before, 0, (MOST + 1) * MEGABYTE);
    assert_int_equal(pt_pool_peak_bytes(pool), (MOST + 1) * MEGABYTE);
    assert_int_equal(held[MEGABYTE - 1], 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_pool_does_not_keep_the_buffers_that_it_outgrows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
