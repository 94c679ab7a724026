/* Moving rows by index, between an array of shape [outer, rows, inner] and picked rows of shape [outer, count, inner].
 * The caller has checked the indices. */
#ifndef PT_KERNELS_GATHER_H
#define PT_KERNELS_GATHER_H

#include "base/dtype.h"

enum { PT_NO_ROW = -1 }; /* as an index: nothing is moved */

typedef struct pt_picks {
    int64_t outer, rows, count, inner;
    int64_t *index; /* `count` of them */
} pt_picks;

/* Elements have `size` bytes. Of picks that scatter to one row, the last wins. */
void pt_gather(size_t size, void *picked, const void *array, const pt_picks *picks);
void pt_scatter(size_t size, void *array, const pt_picks *picks, const void *picked);
/* For fp32, fp64 and int64. It adds in the order of the picks, so the result does not depend on the threads. */
void pt_scatter_add(pt_dtype dtype, void *array, const pt_picks *picks, const void *picked);

#endif
