/* Several formulas applied in one pass over memory, each to the result of the one before. They compute in fp32, and
 * every result is rounded to its own type, so a chain gives the bits that its stages give one by one. */
#ifndef PT_KERNELS_CHAIN_H
#define PT_KERNELS_CHAIN_H

#include "kernels/map.h"

enum { PT_CHAIN_STAGES = 8 };

/* The arrays are fp32, fp16 or bf16. An input whose data is the chain itself stands for the result so far. */
typedef struct pt_stage {
    const pt_formula *formula; /* NULL gives the first input as it is */
    pt_array out, in[PT_MAP_INPUTS];
    const void *constants;
} pt_stage;

/* Element i of the result reads element `i / repeats % count`. */
typedef struct pt_chain_input {
    const void *data;
    pt_dtype dtype;
    int64_t repeats, count;
} pt_chain_input;

typedef struct pt_chain_link {
    pt_map_loop *loop;
    const void *constants;
    pt_chain_input in[PT_MAP_INPUTS];
    pt_dtype dtype;
} pt_chain_link;

typedef struct pt_chain {
    int length;
    int64_t elements;
    pt_chain_link links[PT_CHAIN_STAGES];
} pt_chain;

static inline bool pt_chain_takes(pt_dtype dtype) {
    return dtype == PT_FP32 || dtype == PT_FP16 || dtype == PT_BF16;
}

/* False if the chain is full, the number of elements changes, or an input broadcasts along an axis between two of its
 * own. The stage's `out` needs no data. */
bool pt_chain_add(pt_chain *chain, const pt_stage *stage);
/* `out` may be an input of its own size and type. */
void pt_chain_run(const pt_chain *chain, void *out);

#endif
