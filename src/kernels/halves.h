/* Loops between fp32 and the two 16-bit types, on this thread. Sources may be unaligned. */
#ifndef PT_KERNELS_HALVES_H
#define PT_KERNELS_HALVES_H

#include "base/dtype.h"

typedef void pt_conversion_loop(void *out, const void *in, int64_t count);

typedef struct pt_half_loops {
    pt_conversion_loop *narrow, *widen;
    pt_conversion_loop *round; /* the one and then the other; `out` may be `in` */
} pt_half_loops;

/* Those of this processor, for PT_FP16 or PT_BF16. */
const pt_half_loops *pt_half_loops_for(pt_dtype dtype);

#endif
