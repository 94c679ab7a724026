/* Tracing free sizes through one op. */
#ifndef PT_FUSE_TRACE_H
#define PT_FUSE_TRACE_H

#include "passes/fuse/sizes.h"
#include "passes/support/evaluate.h"

enum { PT_MOST_TRACED_ELEMENTS = PT_MAX_RANK };

/* What is known of one value of a variable. */
typedef struct pt_traced {
    int rank; /* may be unknown */
    pt_size *dims;
    pt_size *elements; /* NULL unless they are few, and all are whole numbers or sizes */
} pt_traced;

/* PT_UNKNOWN if a size is free. */
int64_t pt_traced_count(const pt_traced *value);

typedef struct pt_tracing {
    pt_arena *arena, *scratch; /* for results, and for the work on one op */
    pt_evaluator *evaluator;
    uint32_t source_count;
} pt_tracing;

/* A free size that matches only itself. */
static inline pt_size pt_new_source(pt_tracing *tracing) {
    return (pt_size){.source_count = 1, .sources = {tracing->source_count++}};
}

/* The lists are in the order of the op's call. The results come as declared, with a new source for each free size, and
 * get what can be traced. */
void pt_trace_op(pt_tracing *tracing, const pt_item *item, const pt_traced *const *inputs, size_t input_count,
                 pt_traced *const *results, size_t result_count);

#endif
