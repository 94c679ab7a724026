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
#include <immintrin.h>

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
    VECTOR_LOOP(narrow_##type##_by_##lanes, target, halves, floats, lanes, narrowed_##type##_##lanes, narrow_##type) \
    VECTOR_LOOP(widen_##type##_by_##lanes, target, floats, halves, lanes, widened_##type##_##lanes, widen_##type)    \
    VECTOR_LOOP(round_##type##_by_##lanes, target, floats, floats, lanes, rounded_##type##_##lanes, round_##type)    \
    static const pt_half_loops type##_by_##lanes = {narrow_##type##_by_##lanes, widen_##type##_by_##lanes,           \
                                                    round_##type##_by_##lanes};
// NOLINTEND(bugprone-macro-parentheses)

PT_TARGET_AVX2 PT_INLINE __m128i narrowed_fp16_8(__m256 x) {
    return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

PT_TARGET_AVX2 PT_INLINE __m256 widened_fp16_8(__m128i x) {
    return _mm256_cvtph_ps(x);
}

PT_TARGET_AVX2 PT_INLINE __m256 rounded_fp16_8(__m256 x) {
    return widened_fp16_8(narrowed_fp16_8(x));
}

PT_TARGET_AVX512 PT_INLINE __m256i narrowed_fp16_16(__m512 x) {
    return _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

PT_TARGET_AVX512 PT_INLINE __m512 widened_fp16_16(__m256i x) {
    return _mm512_cvtph_ps(x);
}

PT_TARGET_AVX512 PT_INLINE __m512 rounded_fp16_16(__m512 x) {
    return widened_fp16_16(narrowed_fp16_16(x));
}

enum { BELOW_HALF = 0x7fff, QUIET = 0x400000, HIGH_HALF = -0x10000 };

/* As pt_float_to_bf16(), in the high half of each lane. */
PT_TARGET_AVX2 PT_INLINE __m256i carried_8(__m256 x) {
    __m256i bits = _mm256_castps_si256(x), odd = _mm256_srli_epi32(_mm256_slli_epi32(bits, 15), 31);
    __m256i carried = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(BELOW_HALF)), odd);
    __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    return _mm256_blendv_epi8(carried, _mm256_or_si256(bits, _mm256_set1_epi32(QUIET)), is_nan);
}

PT_TARGET_AVX2 PT_INLINE __m128i narrowed_bf16_8(__m256 x) {
    __m256i low = _mm256_srli_epi32(carried_8(x), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
}

PT_TARGET_AVX2 PT_INLINE __m256 widened_bf16_8(__m128i x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(x), 16));
}

PT_TARGET_AVX2 PT_INLINE __m256 rounded_bf16_8(__m256 x) {
    return _mm256_castsi256_ps(_mm256_and_si256(carried_8(x), _mm256_set1_epi32(HIGH_HALF)));
}

PT_TARGET_AVX512 PT_INLINE __m512i carried_16(__m512 x) {
    __m512i bits = _mm512_castps_si512(x), odd = _mm512_srli_epi32(_mm512_slli_epi32(bits, 15), 31);
    __m512i carried = _mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(BELOW_HALF)), odd);
    return _mm512_mask_or_epi32(carried, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), bits, _mm512_set1_epi32(QUIET));
}

PT_TARGET_AVX512 PT_INLINE __m256i narrowed_bf16_16(__m512 x) {
    return _mm512_cvtepi32_epi16(_mm512_srli_epi32(carried_16(x), 16));
}

PT_TARGET_AVX512 PT_INLINE __m512 widened_bf16_16(__m256i x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(x), 16));
}

PT_TARGET_AVX512 PT_INLINE __m512 rounded_bf16_16(__m512 x) {
    return _mm512_castsi512_ps(_mm512_and_si512(carried_16(x), _mm512_set1_epi32(HIGH_HALF)));
}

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
