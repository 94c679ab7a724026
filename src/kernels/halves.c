#include "kernels/halves.h"

#include "base/half.h"
#include "kernels/convert_each.h"
#include "kernels/isa.h"

#include <string.h>

// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define PORTABLE_LOOP(name, to, from, formula)                   \
    static void name(void *out, const void *in, int64_t count) { \
        PT_CONVERT_EACH(to, from, formula);                      \
    }

#define PORTABLE_LOOPS(type)                                                               \
    PORTABLE_LOOP(narrow_##type, uint16_t, float, pt_float_to_##type(x))                   \
    PORTABLE_LOOP(widen_##type, float, uint16_t, pt_##type##_to_float(x))                  \
    PORTABLE_LOOP(round_##type, float, float, pt_##type##_to_float(pt_float_to_##type(x))) \
    static const pt_half_loops type##_portable = {narrow_##type, widen_##type, round_##type};

PORTABLE_LOOPS(fp16)
PORTABLE_LOOPS(bf16)

#ifdef __x86_64__
#include "kernels/half_vectors.h"

/* Whole vectors go through `step`, and the rest through the portable loop. */
#define VECTOR_LOOP(name, target, to, from, lanes, step, rest)          \
    target static void name(void *out, const void *in, int64_t count) { \
        for (; count >= (lanes); count -= (lanes)) {                    \
            from x;                                                     \
            memcpy(&x, in, sizeof x);                                   \
            to y = step(x);                                             \
            memcpy(out, &y, sizeof y);                                  \
            in = (const char *)in + sizeof x;                           \
            out = (char *)out + sizeof y;                               \
        }                                                               \
        _mm256_zeroupper();                                             \
        if (count)                                                      \
            rest(out, in, count);                                       \
    }

#define VECTOR_LOOPS(type, lanes, target, floats, halves)                                                            \
    VECTOR_LOOP(narrow_##type##_by_##lanes, target, halves, floats, lanes, pt_narrowed_##type##_##lanes,             \
                narrow_##type)                                                                                       \
    VECTOR_LOOP(widen_##type##_by_##lanes, target, floats, halves, lanes, pt_widened_##type##_##lanes, widen_##type) \
    VECTOR_LOOP(round_##type##_by_##lanes, target, floats, floats, lanes, pt_rounded_##type##_##lanes, round_##type) \
    static const pt_half_loops type##_by_##lanes = {narrow_##type##_by_##lanes, widen_##type##_by_##lanes,           \
                                                    round_##type##_by_##lanes};
// NOLINTEND(bugprone-macro-parentheses)

VECTOR_LOOPS(fp16, 8, PT_TARGET_AVX2, __m256, __m128i)
VECTOR_LOOPS(bf16, 8, PT_TARGET_AVX2, __m256, __m128i)
VECTOR_LOOPS(fp16, 16, PT_TARGET_AVX512, __m512, __m256i)
VECTOR_LOOPS(bf16, 16, PT_TARGET_AVX512, __m512, __m256i)
#endif

const pt_half_loops *pt_half_loops_for(pt_dtype dtype) {
#ifdef __x86_64__
    if (pt_best_isa() == PT_ISA_AVX512)
        return dtype == PT_FP16 ? &fp16_by_16 : &bf16_by_16;
    if (pt_best_isa() == PT_ISA_AVX2)
        return dtype == PT_FP16 ? &fp16_by_8 : &bf16_by_8;
#endif
    return dtype == PT_FP16 ? &fp16_portable : &bf16_portable;
}
