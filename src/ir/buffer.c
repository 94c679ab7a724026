#include "ir/buffer.h"

#include "base/poison.h"
#include "ir/heap.h"

#include <stdalign.h>
#include <stdlib.h>

/* Larger buffers lie in the pool's heap. */
enum { SMALL_BITS = 14, LARGEST_SMALL = 1 << SMALL_BITS };
/* Small sizes are rounded up to one of eight steps for each power of two, which wastes an eighth at most. */
enum { ALIGNMENT = PT_HEAP_ALIGNMENT, STEP_BITS = 3, SIZE_CLASSES = SMALL_BITS << STEP_BITS };
/* An idle buffer up to four times too large is taken before the system is asked for more. */
enum { CLASSES_SEARCHED = 2 << STEP_BITS };

struct pt_buffer {
    pt_pool *pool;
    pt_buffer *next_idle, *next_owned;
    size_t references, capacity, bytes;
    void (*drop)(void *);
    alignas(ALIGNMENT) char data[];
};

struct pt_pool {
    pt_heap large;
    pt_buffer *owned; /* the small buffers */
    size_t live_bytes, peak_bytes;
    pt_buffer *idle[SIZE_CLASSES];
};

static int step_shift(size_t bytes) {
    return 63 - __builtin_clzll(bytes) - STEP_BITS;
}

static size_t rounded_up(size_t bytes) {
    size_t step = bytes < (ALIGNMENT << STEP_BITS) ? ALIGNMENT : (size_t)1 << step_shift(bytes);
    return (PT_MAX(bytes, 1) + step - 1) / step * step;
}

static size_t size_class(size_t capacity) {
    int shift = step_shift(capacity);
    return ((size_t)shift << STEP_BITS) + (capacity >> shift);
}

static void free_pool(void *resource) {
    pt_pool *pool = resource;
    for (pt_buffer *buffer = pool->owned, *next; buffer; buffer = next) {
        next = buffer->next_owned;
        free(buffer);
    }
    pt_heap_free(&pool->large);
}

pt_pool *pt_pool_new(pt_arena *arena) {
    pt_pool *pool = PT_NEW(arena, pt_pool);
    pt_defer(arena, free_pool, pool);
    return pool;
}

void pt_pool_reserve(pt_pool *pool, size_t bytes) {
    pt_heap_reserve(&pool->large, bytes);
}

size_t pt_pool_peak_bytes(const pt_pool *pool) {
    return pool->peak_bytes;
}

static pt_buffer *take_idle(pt_pool *pool, size_t capacity) {
    size_t first = size_class(capacity);
    for (size_t i = first; i <= first + CLASSES_SEARCHED && i < SIZE_CLASSES; i++) {
        pt_buffer *buffer = pool->idle[i];
        if (buffer) {
            pool->idle[i] = buffer->next_idle;
            return buffer;
        }
    }
    return NULL;
}

static pt_buffer *take_new(pt_pool *pool, size_t bytes) {
    size_t capacity = rounded_up(bytes);
    pt_buffer *buffer = aligned_alloc(ALIGNMENT, sizeof *buffer + capacity);
    if (!buffer)
        return NULL;
    *buffer = (pt_buffer){.pool = pool, .capacity = capacity, .next_owned = pool ? pool->owned : NULL};
    if (pool)
        pool->owned = buffer;
    ASAN_POISON_MEMORY_REGION(buffer->data, capacity);
    return buffer;
}

static pt_buffer *take_large(pt_pool *pool, size_t bytes) {
    pt_buffer *buffer = pt_heap_take(&pool->large, sizeof *buffer + bytes);
    if (buffer)
        *buffer = (pt_buffer){.pool = pool};
    return buffer;
}

static pt_buffer *take(pt_pool *pool, size_t bytes) {
    if (pool && bytes > LARGEST_SMALL)
        return take_large(pool, bytes);
    pt_buffer *idle = pool ? take_idle(pool, rounded_up(bytes)) : NULL;
    return idle ? idle : take_new(pool, bytes);
}

pt_buffer *pt_buffer_new(pt_pool *pool, size_t bytes, pt_error *error) {
    pt_buffer *buffer = bytes < PTRDIFF_MAX / 2 ? take(pool, bytes) : NULL;
    if (!buffer) {
        pt_error_set(error, PT_NO_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
        return NULL;
    }
    buffer->references = 1;
    buffer->drop = NULL;
    buffer->bytes = bytes;
    if (pool) {
        pool->live_bytes += bytes;
        pool->peak_bytes = PT_MAX(pool->peak_bytes, pool->live_bytes);
    }
    ASAN_UNPOISON_MEMORY_REGION(buffer->data, bytes);
    return buffer;
}

void *pt_buffer_data(pt_buffer *buffer) {
    return buffer->data;
}

void pt_buffer_on_drop(pt_buffer *buffer, void (*drop)(void *)) {
    buffer->drop = drop;
}

size_t pt_buffer_references(const pt_buffer *buffer) {
    return buffer->references;
}

pt_buffer *pt_buffer_retain(pt_buffer *buffer) {
    if (buffer)
        buffer->references++;
    return buffer;
}

void pt_buffer_release(pt_buffer *buffer) {
    if (!buffer || --buffer->references)
        return;
    if (buffer->drop)
        buffer->drop(buffer->data);
    if (!buffer->pool) {
        free(buffer);
        return;
    }
    buffer->pool->live_bytes -= buffer->bytes;
    if (buffer->bytes > LARGEST_SMALL) {
        pt_heap_give(&buffer->pool->large, buffer);
        return;
    }
    pt_buffer **idle = &buffer->pool->idle[size_class(buffer->capacity)];
    buffer->next_idle = *idle;
    *idle = buffer;
    ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
}
