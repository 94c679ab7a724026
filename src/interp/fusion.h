/* Runs a series of ops with the trait `maps` as one chain (kernels/chain.h), so that what one hands to the next never
 * reaches memory. Meanwhile their results' variables hold tensors whose data is only a mark.
 *
 * A product may stand at its start. Its sums are then the first link, and it does as many links as it can itself. */
#ifndef PT_INTERP_FUSION_H
#define PT_INTERP_FUSION_H

#include "kernels/chain.h"
#include "ops/call.h"

typedef PT_VEC(pt_tensor) pt_held_tensors;

typedef struct pt_fusion {
    pt_chain chain;
    bool is_pixels;                      /* the order in which it goes through its images */
    pt_tensor *results[PT_CHAIN_STAGES]; /* the variable's value that each link marks */
    pt_arena *scratch;                   /* of all the chain's ops */
    pt_held_tensors inputs;              /* what the chain reads */
    pt_producer producer;                /* without `run` if there is none */
} pt_fusion;

/* Whether the call reads a result of the chain, and only in ways that a chain can. `values` is by variable id. */
bool pt_fusion_leads_to(const pt_fusion *fusion, const pt_call *call, const pt_tensor *values);
/* Like pt_call_run(), but leaves the first output to the chain; the caller then shares it into `result`. False, with
 * the call released, if the op cannot join. */
bool pt_fusion_add(pt_fusion *fusion, pt_call *call, pt_tensor *result);
/* Like pt_call_run(), when there is no chain. The kernel may leave its work to a new one. */
bool pt_fusion_start(pt_fusion *fusion, pt_call *call, pt_tensor *result);
/* Runs the product, if there is one. */
bool pt_fusion_produce(pt_fusion *fusion);
/* After that, runs what is left of the chain, and gives data to the values that still hold a mark. On failure they are
 * released. */
bool pt_fusion_finish(pt_fusion *fusion, pt_pool *pool, pt_error *error);
void pt_fusion_discard(pt_fusion *fusion);

#endif
