/* Vectors of 8 and 16 floats to and from the two 16-bit types, on x86. */
#ifndef PT_KERNELS_HALF_VECTORS_H
#define PT_KERNELS_HALF_VECTORS_H

#include "base/dtype.h"
#include "kernels/isa.h"

#include <immintrin.h>

PT_TARGET_AVX2 PT_INLINE __m128i pt_narrowed_fp16_8(__m256 x) {
    return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

PT_TARGET_AVX2 PT_INLINE __m256 pt_widened_fp16_8(__m128i x) {
    return _mm256_cvtph_ps(x);
}

PT_TARGET_AVX2 PT_INLINE __m256 pt_rounded_fp16_8(__m256 x) {
    return pt_widened_fp16_8(pt_narrowed_fp16_8(x));
}

PT_TARGET_AVX512 PT_INLINE __m256i pt_narrowed_fp16_16(__m512 x) {
    return _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

PT_TARGET_AVX512 PT_INLINE __m512 pt_widened_fp16_16(__m256i x) {
    return _mm512_cvtph_ps(x);
}

PT_TARGET_AVX512 PT_INLINE __m512 pt_rounded_fp16_16(__m512 x) {
    return pt_widened_fp16_16(pt_narrowed_fp16_16(x));
}

enum { PT_BELOW_HALF = 0x7fff, PT_QUIET = 0x400000, PT_HIGH_HALF = -0x10000 };

/* As pt_float_to_bf16(), in the high half of each lane. */
PT_TARGET_AVX2 PT_INLINE __m256i pt_carried_8(__m256 x) {
    __m256i bits = _mm256_castps_si256(x), odd = _mm256_srli_epi32(_mm256_slli_epi32(bits, 15), 31);
    __m256i carried = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(PT_BELOW_HALF)), odd);
    __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    return _mm256_blendv_epi8(carried, _mm256_or_si256(bits, _mm256_set1_epi32(PT_QUIET)), is_nan);
}

PT_TARGET_AVX2 PT_INLINE __m128i pt_narrowed_bf16_8(__m256 x) {
    __m256i low = _mm256_srli_epi32(pt_carried_8(x), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
}

PT_TARGET_AVX2 PT_INLINE __m256 pt_widened_bf16_8(__m128i x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(x), 16));
}

PT_TARGET_AVX2 PT_INLINE __m256 pt_rounded_bf16_8(__m256 x) {
    return _mm256_castsi256_ps(_mm256_and_si256(pt_carried_8(x), _mm256_set1_epi32(PT_HIGH_HALF)));
}

/* From an array of fp32, fp16 or bf16. */
PT_TARGET_AVX2 PT_INLINE __m256 pt_loaded_8(pt_dtype dtype, const void *elements, int64_t first) {
    if (dtype == PT_FP32)
        return _mm256_loadu_ps((const float *)elements + first);
    const __m128i halves = _mm_loadu_si128((const void *)((const uint16_t *)elements + first));
    return dtype == PT_FP16 ? pt_widened_fp16_8(halves) : pt_widened_bf16_8(halves);
}

PT_TARGET_AVX512 PT_INLINE __m512i pt_carried_16(__m512 x) {
    __m512i bits = _mm512_castps_si512(x), odd = _mm512_srli_epi32(_mm512_slli_epi32(bits, 15), 31);
    __m512i carried = _mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(PT_BELOW_HALF)), odd);
    return _mm512_mask_or_epi32(carried, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), bits, _mm512_set1_epi32(PT_QUIET));
}

PT_TARGET_AVX512 PT_INLINE __m256i pt_narrowed_bf16_16(__m512 x) {
    return _mm512_cvtepi32_epi16(_mm512_srli_epi32(pt_carried_16(x), 16));
}

PT_TARGET_AVX512 PT_INLINE __m512 pt_widened_bf16_16(__m256i x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(x), 16));
}

PT_TARGET_AVX512 PT_INLINE __m512 pt_rounded_bf16_16(__m512 x) {
    return _mm512_castsi512_ps(_mm512_and_si512(pt_carried_16(x), _mm512_set1_epi32(PT_HIGH_HALF)));
}

#endif
