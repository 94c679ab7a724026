#include "ir/heap.h"

#include "base/arena.h"
#include "base/pages.h"
#include "base/poison.h"
#include "base/rng.h"

#include <stdalign.h>
#include <stdlib.h>

/* Enough for most programs to need one region, and for malloc() to map it afresh. */
enum { LEAST_SHARED_REGION = 32 << 20 };

/* Holes form a treap that is ordered by place. */
typedef struct pt_heap_block {
    struct pt_heap_block *before, *after; /* in its region */
    struct pt_heap_block *lower, *higher; /* in the treap */
    size_t size;                          /* with this header */
    size_t largest;                       /* of the holes from here down the treap; 0 in a block that is in use */
    uint64_t place;                       /* its offset if all regions stood in a row, the oldest first */
    bool is_alone;                        /* its region goes with it */
    alignas(PT_HEAP_ALIGNMENT) char data[];
} block;

typedef struct pt_heap_region {
    struct pt_heap_region *next, **link;
    alignas(PT_HEAP_ALIGNMENT) char blocks[];
} region;

static size_t largest_in(const block *tree) {
    return tree ? tree->largest : 0;
}

static block *refreshed(block *tree) {
    tree->largest = PT_MAX(tree->size, PT_MAX(largest_in(tree->lower), largest_in(tree->higher)));
    return tree;
}

static uint64_t priority(const block *hole) {
    return pt_rng_next(&(pt_rng){hole->place});
}

static block *joined(block *low, block *high) {
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->higher = joined(low->higher, high);
        return refreshed(low);
    }
    high->lower = joined(low, high->lower);
    return refreshed(high);
}

static void split(block *tree, uint64_t place, block **low, block **high) {
    if (!tree) {
        *low = *high = NULL;
    } else if (tree->place < place) {
        split(tree->higher, place, &tree->higher, high);
        *low = refreshed(tree);
    } else {
        split(tree->lower, place, low, &tree->lower);
        *high = refreshed(tree);
    }
}

static block **side_for(block *tree, const block *hole) {
    return hole->place < tree->place ? &tree->lower : &tree->higher;
}

static void add_hole(block **tree, block *hole) {
    if (*tree && priority(*tree) > priority(hole)) {
        add_hole(side_for(*tree, hole), hole);
    } else {
        split(*tree, hole->place, &hole->lower, &hole->higher);
        *tree = hole;
    }
    refreshed(*tree);
}

static void remove_hole(block **tree, block *hole) {
    if (*tree == hole) {
        *tree = joined(hole->lower, hole->higher);
        hole->largest = 0;
    } else if (*tree) {
        remove_hole(side_for(*tree, hole), hole);
        refreshed(*tree);
    }
}

static bool is_hole(const block *neighbour) {
    return neighbour && neighbour->largest;
}

static block *lowest_fit(block *tree, size_t size) {
    while (largest_in(tree) >= size) {
        if (largest_in(tree->lower) >= size)
            tree = tree->lower;
        else if (tree->size >= size)
            return tree;
        else
            tree = tree->higher;
    }
    return NULL;
}

/* Returns the one block that fills it. The first `plain_bytes` keep small pages. */
static block *add_region(pt_heap *heap, size_t size, size_t plain_bytes) {
    region *fresh = aligned_alloc(PT_HEAP_ALIGNMENT, sizeof *fresh + size);
    if (!fresh)
        return NULL;
    *fresh = (region){heap->regions, &heap->regions};
    if (fresh->next)
        fresh->next->link = &fresh->next;
    heap->regions = fresh;
    block *whole = (block *)fresh->blocks;
    *whole = (block){.size = size, .place = heap->next_place};
    heap->next_place += size;
    pt_prefer_huge_pages(fresh->blocks + plain_bytes, size - plain_bytes);
    ASAN_POISON_MEMORY_REGION(whole->data, size - sizeof *whole);
    return whole;
}

static void remove_region(block *whole) {
    region *old = (region *)whole - 1;
    *old->link = old->next;
    if (old->next)
        old->next->link = old->link;
    free(old);
}

/* Returns the bytes that they had. */
static size_t remove_empty_regions(pt_heap *heap) {
    size_t bytes = 0;
    for (region *each = heap->regions, *next; each; each = next) {
        next = each->next;
        block *first = (block *)each->blocks;
        if (is_hole(first) && !first->after) {
            bytes += first->size;
            remove_hole(&heap->holes, first);
            remove_region(first);
        }
    }
    return bytes;
}

/* Many pools only ever hold, as those of inputs and weights do. They reserve no more than they use. */
static block *grow(pt_heap *heap, size_t size) {
    if (heap->is_reused) {
        size_t outgrown = remove_empty_regions(heap);
        size_t ample = PT_MAX(size + PT_MAX(heap->used_bytes, outgrown), LEAST_SHARED_REGION - sizeof(region));
        block *whole = add_region(heap, ample, heap->used_bytes + size < PT_HUGE_PAGE ? PT_HUGE_PAGE : 0);
        if (whole)
            return whole;
    }
    block *exact = add_region(heap, size, 0);
    if (exact)
        exact->is_alone = true;
    return exact;
}

static void leave_rest(pt_heap *heap, block *taken, size_t size) {
    block *rest = (block *)((char *)taken + size);
    ASAN_UNPOISON_MEMORY_REGION(rest, sizeof *rest);
    *rest = (block){.before = taken, .after = taken->after, .size = taken->size - size, .place = taken->place + size};
    if (rest->after)
        rest->after->before = rest;
    taken->after = rest;
    taken->size = size;
    add_hole(&heap->holes, rest);
}

void pt_heap_reserve(pt_heap *heap, size_t bytes) {
    const size_t size = sizeof(block) + bytes / PT_HEAP_ALIGNMENT * PT_HEAP_ALIGNMENT;
    block *whole = bytes <= PTRDIFF_MAX / 2 ? add_region(heap, size, 0) : NULL;
    if (whole)
        add_hole(&heap->holes, whole);
}

void *pt_heap_take(pt_heap *heap, size_t bytes) {
    if (bytes > PTRDIFF_MAX / 2)
        return NULL;
    size_t size = sizeof(block) + (bytes + PT_RED_ZONE + PT_HEAP_ALIGNMENT - 1) / PT_HEAP_ALIGNMENT * PT_HEAP_ALIGNMENT;
    block *taken = lowest_fit(heap->holes, size);
    if (taken)
        remove_hole(&heap->holes, taken);
    else
        taken = grow(heap, size);
    if (!taken)
        return NULL;
    if (taken->size > size)
        leave_rest(heap, taken, size);
    heap->used_bytes += size;
    ASAN_UNPOISON_MEMORY_REGION(taken->data, bytes);
    return taken->data;
}

static void absorb_next(block *first) {
    block *second = first->after;
    first->size += second->size;
    first->after = second->after;
    if (first->after)
        first->after->before = first;
    ASAN_POISON_MEMORY_REGION(second, sizeof *second);
}

void pt_heap_give(pt_heap *heap, void *data) {
    block *freed = (block *)data - 1;
    heap->used_bytes -= freed->size;
    heap->is_reused = true;
    if (freed->is_alone) {
        remove_region(freed);
        return;
    }
    ASAN_POISON_MEMORY_REGION(freed->data, freed->size - sizeof *freed);
    if (is_hole(freed->after)) {
        remove_hole(&heap->holes, freed->after);
        absorb_next(freed);
    }
    if (is_hole(freed->before)) {
        freed = freed->before;
        remove_hole(&heap->holes, freed);
        absorb_next(freed);
    }
    add_hole(&heap->holes, freed);
}

void pt_heap_free(pt_heap *heap) {
    for (region *each = heap->regions, *next; each; each = next) {
        next = each->next;
        free(each);
    }
}
