/* The memory of a pool's large buffers: a few regions, in which a block takes the lowest hole that fits, and holes join
 * their neighbours. So freed space serves any size, the pages at the top stay untouched, and work that repeats gets the
 * same addresses again, without a system call. Each operation takes logarithmic time. */
#ifndef PT_IR_HEAP_H
#define PT_IR_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PT_HEAP_ALIGNMENT = 64 };

/* Start with zeros. */
typedef struct pt_heap {
    struct pt_heap_region *regions;
    struct pt_heap_block *holes;
    size_t used_bytes;
    uint64_t next_place;
    bool is_reused; /* a block has been given back */
} pt_heap;

/* Makes room for this much at once, if it can, so that blocks which come one by one lie side by side. */
void pt_heap_reserve(pt_heap *heap, size_t bytes);
/* NULL if there is no memory. */
void *pt_heap_take(pt_heap *heap, size_t bytes);
void pt_heap_give(pt_heap *heap, void *data);
/* Frees every block, whether it was given back or not. */
void pt_heap_free(pt_heap *heap);

#endif
