#include "base/arena.h"

#include "base/pages.h"
#include "base/poison.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = alignof(double), FIRST_CHUNK = 4 << 10, LARGEST_CHUNK = 8 << 20 };

typedef struct chunk {
    struct chunk *next;
    size_t size;
    alignas(max_align_t) char bytes[];
} chunk;

typedef struct cleanup {
    struct cleanup *next;
    void (*release)(void *);
    void *resource;
} cleanup;

struct pt_arena {
    chunk *chunks; /* the first is being filled */
    chunk *large;  /* one allocation each */
    size_t used;
    cleanup *cleanups;
    pt_arena *root, *children, *sibling;
    pt_arena **link; /* what points at this arena in its parent's list */
    jmp_buf *escape; /* in the root only */
};

pt_arena *pt_arena_root(void) {
    pt_arena *arena = calloc(1, sizeof *arena);
    if (arena)
        arena->root = arena;
    return arena;
}

pt_arena *pt_arena_new(pt_arena *parent) {
    pt_arena *arena = malloc(sizeof *arena);
    if (!arena)
        pt_exhausted(parent);
    *arena = (pt_arena){.root = parent->root, .sibling = parent->children, .link = &parent->children};
    if (arena->sibling)
        arena->sibling->link = &arena->sibling;
    parent->children = arena;
    return arena;
}

static void free_chunks(chunk **list) {
    while (*list) {
        chunk *first = *list;
        *list = first->next;
        free(first);
    }
}

void pt_arena_clear(pt_arena *arena) {
    for (pt_arena *child = arena->children, *next; child; child = next) {
        next = child->sibling;
        pt_arena_free(child);
    }
    while (arena->cleanups) {
        cleanup *latest = arena->cleanups;
        arena->cleanups = latest->next;
        latest->release(latest->resource);
        free(latest);
    }
    free_chunks(&arena->large);
    if (arena->chunks) {
        free_chunks(&arena->chunks->next);
        ASAN_POISON_MEMORY_REGION(arena->chunks->bytes, arena->chunks->size);
    }
    arena->used = 0;
}

void pt_arena_free(pt_arena *arena) {
    if (!arena)
        return;
    pt_arena_clear(arena);
    free_chunks(&arena->chunks);
    if (arena->link)
        *arena->link = arena->sibling;
    if (arena->sibling)
        arena->sibling->link = arena->link;
    free(arena);
}

bool pt_guarded(pt_arena *arena, bool (*work)(void *, pt_error *), void *context, pt_error *error) {
    pt_arena *const root = arena->root;
    jmp_buf *const outer = root->escape;
    jmp_buf escape;
    if (setjmp(escape)) {
        root->escape = outer;
        return pt_no_memory(error);
    }
    root->escape = &escape;
    bool done = work(context, error);
    root->escape = outer;
    return done;
}

_Noreturn void pt_exhausted(pt_arena *arena) {
    longjmp(*arena->root->escape, 1);
}

void pt_defer(pt_arena *arena, void (*release)(void *), void *resource) {
    cleanup *entry = malloc(sizeof *entry);
    if (!entry) {
        release(resource);
        pt_exhausted(arena);
    }
    *entry = (cleanup){arena->cleanups, release, resource};
    arena->cleanups = entry;
}

/* A large program is walked many times, and with small pages much of that goes to faults and to the TLB. */
static char *push_chunk(pt_arena *arena, chunk **list, chunk *fresh, size_t size) {
    if (!fresh)
        pt_exhausted(arena);
    pt_prefer_huge_pages(fresh->bytes, size);
    fresh->next = *list;
    fresh->size = size;
    *list = fresh;
    return fresh->bytes;
}

static void *take(pt_arena *arena, size_t bytes, size_t padded) {
    char *result = arena->chunks->bytes + arena->used;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(result, bytes);
    return memset(result, 0, bytes);
}

/* Out of line, so that the usual path saves no registers. */
__attribute__((noinline)) static void *take_from_new_chunk(pt_arena *arena, size_t bytes, size_t padded) {
    size_t next = arena->chunks ? PT_MIN(2 * arena->chunks->size, (size_t)LARGEST_CHUNK) : FIRST_CHUNK;
    if (padded > next / 2)
        return push_chunk(arena, &arena->large, calloc(1, sizeof(chunk) + bytes), bytes);
    push_chunk(arena, &arena->chunks, malloc(sizeof(chunk) + next), next);
    ASAN_POISON_MEMORY_REGION(arena->chunks->bytes, next);
    arena->used = 0;
    return take(arena, bytes, padded);
}

void *pt_allocate(pt_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        pt_exhausted(arena);
    size_t padded = (bytes + PT_RED_ZONE + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    bool fits = arena->chunks && padded <= arena->chunks->size - arena->used;
    return fits ? take(arena, bytes, padded) : take_from_new_chunk(arena, bytes, padded);
}

void *pt_duplicate(pt_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = pt_allocate(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *pt_string(pt_arena *arena, const char *text, size_t length) {
    char *copy = pt_allocate(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *pt_join(pt_arena *arena, const char *first, const char *second, const char *third) {
    char *text = pt_allocate(arena, strlen(first) + strlen(second) + strlen(third) + 1, 1);
    stpcpy(stpcpy(stpcpy(text, first), second), third);
    return text;
}

char *pt_format(pt_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char brief[128];
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    va_end(arguments);
    char *text = pt_allocate(arena, (size_t)PT_MAX(length, 0) + 1, 1);
    if (length < (int)sizeof brief)
        return memcpy(text, brief, (size_t)PT_MAX(length, 0));
    va_start(arguments, format);
    vsnprintf(text, (size_t)PT_MAX(length, 0) + 1, format, arguments);
    va_end(arguments);
    return text;
}
