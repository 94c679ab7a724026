/* Growable arrays in an arena. A zeroed one is empty. */
#ifndef PT_BASE_VEC_H
#define PT_BASE_VEC_H

#include "base/arena.h"

#include <string.h>

#define PT_VEC(type)            \
    struct {                    \
        type *at;               \
        size_t count, capacity; \
    }

static inline void *pt_vec_grow(pt_arena *arena, void *items, size_t count, size_t *capacity, size_t more,
                                size_t size) {
    if (count + more <= *capacity)
        return items;
    size_t wanted = PT_MAX(count + more, 2 * count);
    void *grown = pt_allocate(arena, wanted, size);
    *capacity = wanted;
    return count ? memcpy(grown, items, count * size) : grown;
}

/* Makes room for `more` items. Pointers into the vector go stale. */
#define PT_RESERVE(arena, vec, more) \
    ((vec)->at =                     \
         pt_vec_grow(arena, (void *)(vec)->at, (vec)->count, &(vec)->capacity, more, sizeof(__typeof__(*(vec)->at))))

/* The value may not itself push to this vector. */
#define PT_PUSH(arena, vec, ...) \
    (PT_RESERVE(arena, vec, 1), (vec)->at[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

/* Runs `item` as a pointer over anything that has `at` and `count`. */
#define PT_EACH(item, list) \
    for (__typeof__((list).at[0]) *item = (list).at; item && item < (list).at + (list).count; item++)

#endif
