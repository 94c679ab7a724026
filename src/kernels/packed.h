/* Right factors laid out once in the order that the kernels read them: [matrices, panels, depth, PT_PANEL], with zeros
 * in the columns that the last panel of a matrix has to spare. Elements have 4, 2 or 1 bytes, as they came. */
#ifndef PT_KERNELS_PACKED_H
#define PT_KERNELS_PACKED_H

#include "kernels/band.h"
#include "kernels/matrix.h"

/* How an array is to be read. It is one matrix [depth, columns], or `transposed`, and then [matrices, columns, depth].
 * There, as in a filter, the depth is [depth / taps, taps], and is packed with the taps outermost. */
typedef struct pt_packing {
    int64_t matrices, depth, columns;
    bool transposed;
    int64_t taps;
} pt_packing;

bool pt_same_packing(const pt_packing *a, const pt_packing *b);
int64_t pt_packed_elements(const pt_packing *packing);

/* The array is packed a portion at a time. Portions follow each other in it, and are small enough for the cache. */
typedef struct pt_portion {
    int64_t first, count; /* elements of the array */
} pt_portion;

/* Start from an empty portion. After the last comes another. */
pt_portion pt_next_portion(const pt_packing *packing, pt_portion portion);
/* `in` is where the portion starts. */
void pt_pack_portion(const pt_packing *packing, pt_dtype dtype, void *packed, const void *in, pt_portion portion);
void pt_pack(const pt_packing *packing, pt_dtype dtype, void *packed, const void *in);

/* One column of the first matrix, in its packed order. */
void pt_unpack_column(const pt_packing *packing, pt_dtype dtype, void *out, const void *packed, int64_t column);
/* Elements [first, first + count) as floats: where they lie, or else widened into `room`. */
const float *pt_packed_floats(const pt_matrix *packed, int64_t first, int64_t count, float *room);

#endif
