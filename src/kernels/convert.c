#include "kernels/convert.h"

#include "base/half.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef void conversion_loop(void *out, const void *in, int64_t count);

/* Sets each element of `out` to a formula in `x`, the element of `in`. */
// NOLINTBEGIN(bugprone-macro-parentheses): types take none
#define CONVERT_EACH(to, from, formula)                                \
    do {                                                               \
        typedef from __attribute__((aligned(1), may_alias)) unaligned; \
        PT_SIMD for (int64_t i = 0; i < count; i++) {                  \
            from x = ((const unaligned *)in)[i];                       \
            ((to *)out)[i] = (to)(formula);                            \
        }                                                              \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

#define CONVERSION(name, to, from, formula)                                             \
    PT_VECTORIZED(name, (void *out, const void *in, int64_t count), (out, in, count)) { \
        CONVERT_EACH(to, from, formula);                                                \
    }

CONVERSION(float_to_double, double, float, x)
CONVERSION(double_to_float, float, double, x)

static void float_to_bf16_portable(void *out, const void *in, int64_t count) {
    CONVERT_EACH(uint16_t, float, pt_float_to_bf16(x));
}

static void bf16_to_float_portable(void *out, const void *in, int64_t count) {
    CONVERT_EACH(float, uint16_t, pt_bf16_to_float(x));
}

static void float_to_fp16_portable(void *out, const void *in, int64_t count) {
    CONVERT_EACH(uint16_t, float, pt_float_to_fp16(x));
}

static void fp16_to_float_portable(void *out, const void *in, int64_t count) {
    CONVERT_EACH(float, uint16_t, pt_fp16_to_float(x));
}

#ifdef __x86_64__
/* AVX2 outruns memory already, so AVX-512 has no loops of its own. */
PT_TARGET_AVX2 static void float_to_fp16_f16c(void *out, const void *in, int64_t count) {
    uint16_t *to = out;
    const char *from = in;
    for (; count >= 8; count -= 8, to += 8, from += sizeof(__m256)) {
        __m256 floats;
        memcpy(&floats, from, sizeof floats);
        __m128i halves = _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT);
        memcpy(to, &halves, sizeof halves);
    }
    _mm256_zeroupper();
    float_to_fp16_portable(to, from, count);
}

PT_TARGET_AVX2 static void fp16_to_float_f16c(void *out, const void *in, int64_t count) {
    float *to = out;
    const char *from = in;
    for (; count >= 8; count -= 8, to += 8, from += sizeof(__m128i)) {
        __m128i halves;
        memcpy(&halves, from, sizeof halves);
        _mm256_storeu_ps(to, _mm256_cvtph_ps(halves));
    }
    _mm256_zeroupper();
    fp16_to_float_portable(to, from, count);
}

/* As pt_float_to_bf16(), in the low half of each lane. */
PT_TARGET_AVX2 PT_INLINE __m256i round_to_bf16(const void *in) {
    __m256i bits = _mm256_loadu_si256(in), odd = _mm256_srli_epi32(_mm256_slli_epi32(bits, 15), 31);
    __m256 floats = _mm256_castsi256_ps(bits);
    __m256i rounded = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd);
    __m256i quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x400000));
    __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(floats, floats, _CMP_UNORD_Q));
    return _mm256_srli_epi32(_mm256_blendv_epi8(rounded, quiet, is_nan), 16);
}

PT_TARGET_AVX2 static void float_to_bf16_avx2(void *out, const void *in, int64_t count) {
    uint16_t *to = out;
    const char *from = in;
    for (; count >= 16; count -= 16, to += 16, from += 2 * sizeof(__m256)) {
        __m256i halves = _mm256_packus_epi32(round_to_bf16(from), round_to_bf16(from + sizeof(__m256)));
        _mm256_storeu_si256((void *)to, _mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0)));
    }
    _mm256_zeroupper();
    float_to_bf16_portable(to, from, count);
}

PT_TARGET_AVX2 static void bf16_to_float_avx2(void *out, const void *in, int64_t count) {
    float *to = out;
    const char *from = in;
    for (; count >= 8; count -= 8, to += 8, from += sizeof(__m128i))
        _mm256_storeu_si256((void *)to,
                            _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)), 16));
    _mm256_zeroupper();
    bf16_to_float_portable(to, from, count);
}
#else
#define float_to_bf16_avx2 float_to_bf16_portable
#define bf16_to_float_avx2 bf16_to_float_portable
#define float_to_fp16_f16c float_to_fp16_portable
#define fp16_to_float_f16c fp16_to_float_portable
#endif

static conversion_loop *const float_to_bf16[] = {float_to_bf16_portable, float_to_bf16_avx2, float_to_bf16_avx2};
static conversion_loop *const bf16_to_float[] = {bf16_to_float_portable, bf16_to_float_avx2, bf16_to_float_avx2};
static conversion_loop *const float_to_fp16[] = {float_to_fp16_portable, float_to_fp16_f16c, float_to_fp16_f16c};
static conversion_loop *const fp16_to_float[] = {fp16_to_float_portable, fp16_to_float_f16c, fp16_to_float_f16c};

/* The pairs that weights and activations take. All others pass through double or int64. */
static const struct {
    pt_dtype to, from;
    conversion_loop *const *loops;
} direct_conversions[] = {
    {PT_FP16, PT_FP32, float_to_fp16}, {PT_FP32, PT_FP16, fp16_to_float},   {PT_BF16, PT_FP32, float_to_bf16},
    {PT_FP32, PT_BF16, bf16_to_float}, {PT_FP64, PT_FP32, float_to_double}, {PT_FP32, PT_FP64, double_to_float},
};

/* NOLINTBEGIN(readability-function-cognitive-complexity): each case is one line of a table */
static void load_integers(int64_t *out, pt_dtype from, const void *in, int64_t count) {
    switch (from) {
    case PT_BOOL: CONVERT_EACH(int64_t, uint8_t, x != 0); break;
    case PT_UINT8: CONVERT_EACH(int64_t, uint8_t, x); break;
    case PT_INT8: CONVERT_EACH(int64_t, int8_t, x); break;
    case PT_INT16: CONVERT_EACH(int64_t, int16_t, x); break;
    case PT_INT32: CONVERT_EACH(int64_t, int32_t, x); break;
    default: CONVERT_EACH(int64_t, int64_t, x); break;
    }
}

static void load_doubles(double *out, pt_dtype from, const void *in, int64_t count) {
    switch (from) {
    case PT_FP16: CONVERT_EACH(double, uint16_t, pt_fp16_to_float(x)); break;
    case PT_BF16: CONVERT_EACH(double, uint16_t, pt_bf16_to_float(x)); break;
    case PT_FP32: CONVERT_EACH(double, float, x); break;
    default: CONVERT_EACH(double, double, x); break;
    }
}

static void store_integers(pt_dtype to, void *out, const int64_t *in, int64_t count) {
    switch (to) {
    case PT_BOOL: CONVERT_EACH(uint8_t, int64_t, x != 0); break;
    case PT_UINT8:
    case PT_INT8: CONVERT_EACH(uint8_t, int64_t, x); break;
    case PT_INT16: CONVERT_EACH(int16_t, int64_t, x); break;
    case PT_INT32: CONVERT_EACH(int32_t, int64_t, x); break;
    case PT_INT64: CONVERT_EACH(int64_t, int64_t, x); break;
    case PT_FP16: CONVERT_EACH(uint16_t, int64_t, pt_float_to_fp16((float)x)); break;
    case PT_BF16: CONVERT_EACH(uint16_t, int64_t, pt_float_to_bf16(pt_double_to_sticky_float((double)x))); break;
    case PT_FP32: CONVERT_EACH(float, int64_t, x); break;
    default: CONVERT_EACH(double, int64_t, x); break;
    }
}

static void store_doubles(pt_dtype to, void *out, const double *in, int64_t count) {
    switch (to) {
    case PT_BOOL: CONVERT_EACH(uint8_t, double, x != 0); break;
    case PT_UINT8:
    case PT_INT8: CONVERT_EACH(uint8_t, double, pt_truncated(x)); break;
    case PT_INT16: CONVERT_EACH(int16_t, double, pt_truncated(x)); break;
    case PT_INT32: CONVERT_EACH(int32_t, double, x > -0x1p31 && x < 0x1p31 ? (int32_t)x : INT32_MIN); break;
    case PT_INT64: CONVERT_EACH(int64_t, double, pt_truncated(x)); break;
    case PT_FP16: CONVERT_EACH(uint16_t, double, pt_float_to_fp16(pt_double_to_sticky_float(x))); break;
    case PT_BF16: CONVERT_EACH(uint16_t, double, pt_float_to_bf16(pt_double_to_sticky_float(x))); break;
    case PT_FP32: CONVERT_EACH(float, double, x); break;
    default: CONVERT_EACH(double, double, x); break;
    }
}
/* NOLINTEND(readability-function-cognitive-complexity) */

static void convert_in_two_steps(pt_dtype to, char *out, pt_dtype from, const char *in, int64_t count) {
    enum { CHUNK = 512 };
    union {
        double reals[CHUNK];
        int64_t integers[CHUNK];
    } wide;
    size_t out_step = CHUNK * pt_dtype_size(to), in_step = CHUNK * pt_dtype_size(from);
    for (size_t chunk = 0; count > 0; chunk++, count -= CHUNK) {
        int64_t length = count < CHUNK ? count : CHUNK;
        if (pt_dtype_is_float(from)) {
            load_doubles(wide.reals, from, in + chunk * in_step, length);
            store_doubles(to, out + chunk * out_step, wide.reals, length);
        } else {
            load_integers(wide.integers, from, in + chunk * in_step, length);
            store_integers(to, out + chunk * out_step, wide.integers, length);
        }
    }
}

void pt_convert_here(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count) {
    for (size_t i = 0; i < sizeof direct_conversions / sizeof *direct_conversions; i++)
        if (direct_conversions[i].to == to && direct_conversions[i].from == from) {
            direct_conversions[i].loops[pt_best_isa()](out, in, count);
            return;
        }
    if (to == from)
        memcpy(out, in, (size_t)count * pt_dtype_size(to));
    else
        convert_in_two_steps(to, out, from, in, count);
}

typedef struct conversion {
    pt_dtype to, from;
    char *out;
    const char *in;
} conversion;

static void convert_part(void *context, int64_t first, int64_t end, int worker) {
    const conversion *job = context;
    pt_convert_here(job->to, job->out + (size_t)first * pt_dtype_size(job->to), job->from,
                    job->in + (size_t)first * pt_dtype_size(job->from), end - first);
}

void pt_convert(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count) {
    pt_parallel_for(count, 1, convert_part, &(conversion){to, from, out, in});
}

int64_t pt_load_integer(pt_dtype dtype, const void *in, int64_t index) {
    int64_t value;
    if (pt_dtype_is_float(dtype))
        return pt_truncated(pt_load_double(dtype, in, index));
    load_integers(&value, dtype, (const char *)in + (size_t)index * pt_dtype_size(dtype), 1);
    return value;
}

double pt_load_double(pt_dtype dtype, const void *in, int64_t index) {
    const char *element = (const char *)in + (size_t)index * pt_dtype_size(dtype);
    double real;
    int64_t whole;
    if (pt_dtype_is_float(dtype)) {
        load_doubles(&real, dtype, element, 1);
        return real;
    }
    load_integers(&whole, dtype, element, 1);
    return (double)whole;
}
