/* Arenas own all memory except tensor data. They form a tree, and freeing one frees those below it.
 *
 * Allocation never returns NULL. When memory runs out it unwinds to the innermost pt_guarded() of the tree, which
 * every API function sets up. So whatever else needs releasing (a file, a library's object) goes to pt_defer(), and
 * nothing allocates from an arena inside a parallel loop. */
#ifndef PT_BASE_ARENA_H
#define PT_BASE_ARENA_H

#include "base/error.h"

typedef struct pt_arena pt_arena;

typedef struct pt_bytes {
    const uint8_t *at;
    size_t count;
} pt_bytes;

/* The root of a new tree, or NULL if there is no memory. */
pt_arena *pt_arena_root(void);
pt_arena *pt_arena_new(pt_arena *parent) __attribute__((returns_nonnull));
/* Frees what the arena holds but keeps it, and one chunk, for reuse. */
void pt_arena_clear(pt_arena *arena);
void pt_arena_free(pt_arena *arena);

/* Calls `work`, and turns the exhaustion of any arena in this one's tree into an error. */
bool pt_guarded(pt_arena *arena, bool (*work)(void *context, pt_error *error), void *context, pt_error *error);
/* Unwinds as a failed allocation does: for when another library runs out of memory. */
_Noreturn void pt_exhausted(pt_arena *arena);
/* Calls `release(resource)` when the arena is cleared or freed, latest first, or at once if that cannot be noted. */
void pt_defer(pt_arena *arena, void (*release)(void *resource), void *resource);

/* Zeroed memory for `count` items. */
void *pt_allocate(pt_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *pt_duplicate(pt_arena *arena, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *pt_string(pt_arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
char *pt_join(pt_arena *arena, const char *first, const char *second, const char *third)
    __attribute__((returns_nonnull));
char *pt_format(pt_arena *arena, const char *format, ...) PT_PRINTF(2) __attribute__((returns_nonnull));

#define PT_NEW(arena, type) ((type *)pt_allocate(arena, 1, sizeof(type)))
#define PT_ARRAY(arena, type, count) ((type *)pt_allocate(arena, (size_t)(count), sizeof(type)))
#define PT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PT_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
