#include "kernels/extent.h"

#include "base/arena.h"
#include "base/half.h"
#include "kernels/convert.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

#include <math.h>
#include <string.h>

enum { CHUNK = 4096, INFINITE_BITS = 0x7f800000, MAGNITUDE_BITS = 0x7fffffff };

typedef int32_t unaligned_bits __attribute__((aligned(1), may_alias));

/* Maps a float's bits to an integer of the same order, and back: integer minima vectorise where float ones may not. */
PT_INLINE int32_t ordered(int32_t bits) {
    return bits ^ (bits >> 31 & MAGNITUDE_BITS);
}

PT_VECTORIZED(widen_extent, (const char *floats, int64_t count, int32_t *extent), (floats, count, extent)) {
    int32_t low = extent[0], high = extent[1];
#pragma omp simd reduction(min : low) reduction(max : high)
    for (int64_t i = 0; i < count; i++) {
        int32_t bits = ((const unaligned_bits *)floats)[i];
        bool is_finite = (bits & MAGNITUDE_BITS) < INFINITE_BITS;
        int32_t for_low = is_finite ? ordered(bits) : INT32_MAX, for_high = is_finite ? ordered(bits) : INT32_MIN;
        low = PT_MIN(low, for_low);
        high = PT_MAX(high, for_high);
    }
    extent[0] = low;
    extent[1] = high;
}

void pt_finite_extent(pt_dtype dtype, const void *data, int64_t count, double *low, double *high) {
    int32_t extent[2] = {INT32_MAX, INT32_MIN};
    pt_isa isa = pt_best_isa();
    if (dtype == PT_FP32)
        widen_extent[isa](data, count, extent);
    for (int64_t first = 0; dtype != PT_FP32 && first < count; first += CHUNK) {
        float chunk[CHUNK];
        int64_t size = PT_MIN(count - first, CHUNK);
        pt_convert(PT_FP32, chunk, dtype, (const char *)data + (size_t)first * pt_dtype_size(dtype), size);
        widen_extent[isa]((const char *)chunk, size, extent);
    }
    float ends[2] = {0, 0};
    if (extent[0] <= extent[1])
        memcpy(ends, (int32_t[]){ordered(extent[0]), ordered(extent[1])}, sizeof ends);
    *low = ends[0];
    *high = ends[1];
}

PT_VECTORIZED(raise_peak, (float *peak, const float *values, int64_t count), (peak, values, count)) {
    int32_t largest = 0;
#pragma omp simd reduction(max : largest) simdlen(32)
    for (int64_t i = 0; i < count; i++) {
        const int32_t size = ((const unaligned_bits *)values)[i] & MAGNITUDE_BITS;
        const int32_t finite = size < INFINITE_BITS ? size : 0;
        largest = PT_MAX(largest, finite);
    }
    *peak = fmaxf(*peak, pt_float_of_bits((uint32_t)largest));
}

void pt_raise_peak_here(float *peak, const float *values, int64_t count) {
    raise_peak[pt_best_isa()](peak, values, count);
}

void pt_raise_shared_peak(float *peak, float value) {
    float seen;
    __atomic_load(peak, &seen, __ATOMIC_RELAXED);
    while (value > seen && !__atomic_compare_exchange(peak, &seen, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

typedef struct peak_job {
    float *peak;
    const float *values;
} peak_job;

static void raise_part(void *context, int64_t first, int64_t end, int worker) {
    const peak_job *job = context;
    float peak = 0;
    pt_raise_peak_here(&peak, job->values + first, end - first);
    pt_raise_shared_peak(job->peak, peak);
}

void pt_raise_peak(float *peak, const float *values, int64_t count) {
    *peak = fmaxf(*peak, 0);
    pt_parallel_for(count, 1, raise_part, &(peak_job){peak, values});
}
