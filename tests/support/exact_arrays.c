#include "support/exact_arrays.h"

#include "kernels/convert.h"
#include "kernels/real.h"

#include <string.h>

void *exact_array(pt_arena *arena, pt_rng *rng, pt_dtype dtype, int64_t count) {
    void *array = pt_allocate(arena, 1, pt_real_bytes(dtype, count));
    for (int64_t at = 0; at < count; at++)
        pt_real_put(dtype, array, at, (double)(pt_rng_below(rng, 7) - 3));
    return array;
}

void *poisoned_array(pt_arena *arena, pt_dtype dtype, int64_t count) {
    return memset(pt_allocate(arena, 1, pt_real_bytes(dtype, count)), 0xff, pt_real_bytes(dtype, count));
}

void assert_elements_equal(pt_dtype dtype, const void *got, const double *expected, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        if (pt_real_get(dtype, got, at) != expected[at])
            fail_msg("element %lld is %g, not %g", (long long)at, pt_real_get(dtype, got, at), expected[at]);
}

pt_matrix packed_as(pt_arena *arena, pt_dtype dtype, const pt_packing *packing, const float *array) {
    size_t size = pt_dtype_size(dtype), bytes = (size_t)pt_packed_elements(packing) * size;
    int64_t count = packing->matrices * packing->depth * packing->columns;
    void *plain = pt_allocate(arena, (size_t)count, size), *packed = memset(pt_allocate(arena, 1, bytes), 0xff, bytes);
    pt_convert(dtype, plain, PT_FP32, array, count);
    pt_pack(packing, dtype, packed, plain);
    return (pt_matrix){packed, .narrow = dtype, .is_packed = true};
}
