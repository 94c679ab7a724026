/* Where the free sizes of a block come from. Two sizes that are both declared as unknown may differ, and the ops of an
 * expression then broadcast where the fused op would not. */
#ifndef PT_FUSE_SIZES_H
#define PT_FUSE_SIZES_H

#include "passes/support/outline.h"

enum { PT_MOST_SOURCES = 6 };

/* A number, or else what some free sizes give when they are broadcast together. */
typedef struct pt_size {
    int64_t number;
    int source_count;
    uint32_t sources[PT_MOST_SOURCES];
} pt_size;

static inline bool pt_size_is_free(pt_size size) {
    return size.source_count > 0;
}

static inline bool pt_size_has_source(pt_size size, uint32_t source) {
    for (int i = 0; i < size.source_count; i++)
        if (size.sources[i] == source)
            return true;
    return false;
}

typedef struct pt_sizes pt_sizes;

/* Linear in the block. It lives in the outline's arena. */
pt_sizes *pt_sizes_of(const pt_outline *outline);
/* Of the variable's first value in the block. As in broadcasting, the axis counts from the end, from -1, and one that
 * the variable lacks has size 1. */
pt_size pt_size_at(pt_sizes *sizes, const pt_var *var, int axis);

/* Whether `a` stays as it is in every run in which `b` can be broadcast with it. */
bool pt_size_covers(pt_size a, pt_size b);

static inline bool pt_sizes_match(pt_size a, pt_size b) {
    return pt_size_covers(a, b) && pt_size_covers(b, a);
}

/* Whether neither variable is ever broadcast to the other. */
bool pt_shapes_match(pt_sizes *sizes, const pt_var *a, const pt_var *b);

#endif
