/* A weight that ops decode, in every run, from smaller constants. The interpreter leaves those ops out, and kernels
 * read the small form. */
#ifndef PT_OPS_CODING_H
#define PT_OPS_CODING_H

#include "ir/weight.h"
#include "kernels/integers.h"

/* The value is fp32. Seen as [blocks, span, inner], it has scales of [blocks, 1, inner]. */
typedef struct pt_coding {
    pt_shape shape;
    const pt_weight *elements; /* fp16, bf16, int16, int8, or uint8 for two levels of 4 bits (kernels/matrix.h) */
    const pt_weight *scales;   /* NULL if the elements are only widened */
    const pt_var *var;         /* and then the variable that has them */
    int64_t span, inner;
    float divisor; /* of the scaled level */
} pt_coding;

/* Both go by variable id. */
typedef struct pt_codings {
    const pt_coding **weights; /* NULL for most */
    pt_grid *grids;            /* that an activation has been rounded to */
} pt_codings;

/* Elements [first, first + count), with the bits that the ops would give. */
void pt_coding_read(const pt_coding *coding, int64_t first, int64_t count, float *out);
/* Whether each column of a factor that is read so has scales of its own. */
bool pt_coding_scales_columns(const pt_coding *coding, const pt_packing *packing);

#endif
