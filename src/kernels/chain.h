/* Several formulas applied in one pass over memory, each to arrays and to the results of earlier ones. They compute in
 * fp32, and every result is rounded to its own type, so a chain gives the bits that its stages give one by one. */
#ifndef PT_KERNELS_CHAIN_H
#define PT_KERNELS_CHAIN_H

#include "kernels/epilogue.h"
#include "kernels/map.h"

enum { PT_CHAIN_STAGES = 16, PT_RECIPE_ACTS = 4, PT_NO_LINK = -1 };

/* A formula once more, as acts on its first input. Without any, it cannot be part of an epilogue. */
typedef struct pt_recipe {
    struct pt_recipe_act {
        pt_action action;
        float constant;
        int input; /* the operand, if not 0 */
    } acts[PT_RECIPE_ACTS];
    int count;
    bool commutes; /* the first two inputs may change places */
} pt_recipe;

/* The arrays are fp32, fp16 or bf16. An input whose data is a link of the chain stands for that link's result. */
typedef struct pt_stage {
    const pt_formula *formula; /* NULL gives the first input as it is */
    pt_array out, in[PT_MAP_INPUTS];
    const void *constants;
    pt_recipe recipe;
} pt_stage;

/* Element i of the result reads element `i / span * count + i / repeats % count`. */
typedef struct pt_chain_input {
    const void *data; /* NULL for a link, or if it is not read */
    int link;
    pt_dtype dtype;
    int64_t repeats, count, span;
} pt_chain_input;

typedef struct pt_chain_link {
    pt_map_loop *loop;
    const void *constants;
    pt_recipe recipe;
    pt_chain_input in[PT_MAP_INPUTS];
    pt_dtype dtype;
    int last_reader; /* itself if there is none */
    void *out;       /* where its result is wanted, if it is. The last link's may be an input of its size and type */
    float *peak;     /* if not NULL, it is raised to the largest finite magnitude of the result */
} pt_chain_link;

typedef struct pt_chain {
    int first, length; /* the links before `first` are done */
    int64_t elements;
    pt_chain_link links[PT_CHAIN_STAGES];
} pt_chain;

static inline bool pt_chain_takes(pt_dtype dtype) {
    return dtype == PT_FP32 || dtype == PT_FP16 || dtype == PT_BF16;
}

/* The link that `data` stands for, or PT_NO_LINK. */
int pt_chain_link_of(const pt_chain *chain, const void *data);
/* False if the chain is full, the number of elements changes, or an input is broadcast in a way that it cannot follow.
 * The stage's `out` needs no data. */
bool pt_chain_add(pt_chain *chain, const pt_stage *stage);
void pt_chain_run(const pt_chain *chain);

#endif
