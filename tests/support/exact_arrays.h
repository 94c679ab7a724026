/* Arrays of small whole numbers, whose products have exact sums in any order. Each is fp32 or fp64. */
#ifndef PT_TESTS_EXACT_ARRAYS_H
#define PT_TESTS_EXACT_ARRAYS_H

#include "base/rng.h"
#include "kernels/packed.h"
#include "support/testing.h"

void *exact_array(pt_arena *arena, pt_rng *rng, pt_dtype dtype, int64_t count);
/* Shows up any element that is read before it is written. */
void *poisoned_array(pt_arena *arena, pt_dtype dtype, int64_t count);
void assert_elements_equal(pt_dtype dtype, const void *got, const double *expected, int64_t count);
/* The array in panels of that type. */
pt_matrix packed_as(pt_arena *arena, pt_dtype dtype, const pt_packing *packing, const float *array);

#endif
