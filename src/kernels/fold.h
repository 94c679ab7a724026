/* Reducing an array over some of its axes. Floats are summed and multiplied in double, in an order that does not
 * depend on the number of threads or the instruction set. */
#ifndef PT_KERNELS_FOLD_H
#define PT_KERNELS_FOLD_H

#include "kernels/array.h"

/* The largest and the least are NaN if an element is. */
typedef enum pt_fold_kind { PT_FOLD_SUM, PT_FOLD_PRODUCT, PT_FOLD_MAX, PT_FOLD_MIN, PT_FOLD_KINDS } pt_fold_kind;

/* Reduces `in` over the axes along which `out` broadcasts to it. Both are fp32, fp64 or int64. `workspace` holds
 * pt_fold_workspace() elements of that type. */
void pt_fold(pt_fold_kind kind, const pt_array *out, const pt_array *in, void *workspace);
int64_t pt_fold_workspace(const pt_shape *out, const pt_shape *in);

/* In fp64, on this thread. */
double pt_sum_of_squares(const float *values, int64_t count);

#endif
