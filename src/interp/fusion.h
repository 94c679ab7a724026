/* Runs a series of ops with the trait `maps` as one chain (kernels/chain.h), so that what one hands to the next never
 * reaches memory. Meanwhile that variable holds a tensor whose data is only a mark. */
#ifndef PT_INTERP_FUSION_H
#define PT_INTERP_FUSION_H

#include "kernels/chain.h"
#include "ops/call.h"

typedef PT_VEC(pt_tensor) pt_held_tensors;

typedef struct pt_fusion {
    pt_chain chain;
    pt_arena *scratch;      /* of all the chain's ops */
    pt_held_tensors inputs; /* what the chain reads */
    const pt_var *result;   /* NULL if there is no chain */
} pt_fusion;

/* Whether `next` could continue a chain that ends with `call`. */
bool pt_fusion_can_follow(const pt_call *call, const pt_call *next);
/* Like pt_call_run(), but leaves the first output to the chain. False, with the call released, if the op has to run on
 * its own. */
bool pt_fusion_add(pt_fusion *fusion, pt_call *call);
/* Ends the chain, and gives data to the tensor that stands for its result. */
bool pt_fusion_finish(pt_fusion *fusion, pt_tensor *result, pt_pool *pool, pt_error *error);
void pt_fusion_discard(pt_fusion *fusion);

#endif
