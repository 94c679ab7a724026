/* A hash map from a string within a numbered scope to a pointer, and interned strings. A zeroed map is empty. */
#ifndef PT_BASE_MAP_H
#define PT_BASE_MAP_H

#include "base/arena.h"

typedef struct pt_map {
    struct pt_map_entry *entries;
    size_t count, capacity;
} pt_map;

/* NULL if the key is absent. */
void *pt_map_get(const pt_map *map, int scope, const char *key);
/* Where the key's value is kept (NULL for a new key) until the next insertion. The key must outlive the map. */
void **pt_map_slot(pt_arena *arena, pt_map *map, int scope, const char *key);

/* The one copy of these bytes in `names`. It ends in a zero byte and may hold others. */
const char *pt_intern_bytes(pt_arena *arena, pt_map *names, const void *bytes, size_t length);
size_t pt_interned_length(const char *interned);

#endif
