#include "base/map.h"

#include <string.h>

typedef struct pt_map_entry {
    const char *key;
    void *value;
    uint32_t hash;
    int scope;
} entry;

enum { FIRST_CAPACITY = 16 };

static uint32_t hash_of(int scope, const char *key, size_t length) {
    const uint64_t multiplier = 0x9e3779b97f4a7c15U;
    uint64_t hash = length + ((uint64_t)(uint32_t)scope << 32), word = 0;
    for (; length >= sizeof word; key += sizeof word, length -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * multiplier;
        hash ^= hash >> 32;
    }
    for (word = 0; length; length--)
        word = word << 8 | (unsigned char)key[length - 1];
    hash = (hash ^ word) * multiplier;
    return (uint32_t)(((hash ^ hash >> 32) * multiplier) >> 32);
}

/* The entry that holds the key, or the empty one where it belongs. */
static entry *probe(const pt_map *map, uint32_t hash, int scope, const char *key) {
    for (size_t i = hash;; i++) {
        entry *at = &map->entries[i & (map->capacity - 1)];
        if (!at->key || (at->hash == hash && at->scope == scope && strcmp(at->key, key) == 0))
            return at;
    }
}

static void make_room(pt_arena *arena, pt_map *map) {
    if (4 * (map->count + 1) <= 3 * map->capacity)
        return;
    pt_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    grown.entries = PT_ARRAY(arena, entry, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const entry *old = &map->entries[i];
        if (old->key)
            *probe(&grown, old->hash, old->scope, old->key) = *old;
    }
    *map = grown;
}

void *pt_map_get(const pt_map *map, int scope, const char *key) {
    return map->capacity ? probe(map, hash_of(scope, key, strlen(key)), scope, key)->value : NULL;
}

void **pt_map_slot(pt_arena *arena, pt_map *map, int scope, const char *key) {
    make_room(arena, map);
    uint32_t hash = hash_of(scope, key, strlen(key));
    entry *at = probe(map, hash, scope, key);
    if (!at->key) {
        *at = (entry){.key = key, .hash = hash, .scope = scope};
        map->count++;
    }
    return &at->value;
}

size_t pt_interned_length(const char *interned) {
    size_t length;
    memcpy(&length, interned - sizeof length, sizeof length);
    return length;
}

const char *pt_intern_bytes(pt_arena *arena, pt_map *names, const void *bytes, size_t length) {
    const char *key = length ? bytes : "";
    make_room(arena, names);
    uint32_t hash = hash_of(0, key, length);
    entry *at;
    for (size_t i = hash; (at = &names->entries[i & (names->capacity - 1)])->key; i++)
        if (at->hash == hash && pt_interned_length(at->key) == length && memcmp(at->key, key, length) == 0)
            return at->key;
    char *copy = pt_allocate(arena, sizeof length + length + 1, 1);
    memcpy(copy, &length, sizeof length);
    *at = (entry){.key = memcpy(copy + sizeof length, key, length), .hash = hash};
    names->count++;
    return at->key;
}
