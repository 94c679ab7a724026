/* Moving the first links of a chain into the epilogue of the product that it starts from. */
#ifndef PT_KERNELS_ABSORB_H
#define PT_KERNELS_ABSORB_H

#include "base/arena.h"
#include "kernels/chain.h"

/* The chain's first link only rounds the sums, and nobody wants its result. The next one becomes such a link, and its
 * work acts. False if they cannot express it. Operands that have to be widened go in `arena`. */
bool pt_absorb_link(pt_chain *chain, pt_epilogue *epilogue, pt_arena *arena);

#endif
