/* Loops that are compiled once for each instruction set, and the choice among them at run time:
 *
 *     PT_VECTORIZED(halve, (float *row, int64_t count), (row, count)) {
 *         PT_SIMD for (int64_t i = 0; i < count; i++)
 *             row[i] /= 2;
 *     }
 *
 *     halve[pt_best_isa()](row, count);
 *
 * What such a loop calls must be PT_INLINE, or it stays scalar. In the body, the constant `isa` tells which it is for.
 */
#ifndef PT_KERNELS_ISA_H
#define PT_KERNELS_ISA_H

#include <stdbool.h>

/* A processor that has one of these has the earlier ones too. */
typedef enum pt_isa { PT_ISA_PORTABLE, PT_ISA_AVX2, PT_ISA_AVX512, PT_ISA_COUNT } pt_isa;

/* The last that this processor has, unless the environment's PROGTOOL_ISA names an earlier one. */
pt_isa pt_best_isa(void);
/* Whether that set comes with sums of products of bytes. The environment's limit rules them out too. */
bool pt_has_vnni(void);

#define PT_INLINE static inline __attribute__((always_inline))
#define PT_SIMD _Pragma("omp simd")

#ifdef __x86_64__
#define PT_TARGET_AVX2 __attribute__((target("avx2,fma,f16c")))
#define PT_TARGET_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")))
#else
#define PT_TARGET_AVX2
#define PT_TARGET_AVX512
#endif

#define PT_UNWRAPPED(...) __VA_ARGS__

/* Defines the table `name`, of functions that return nothing. Their body follows. */
// NOLINTBEGIN(bugprone-macro-parentheses): the lists come with their own
#define PT_VECTORIZED(name, parameters, arguments)                                                     \
    PT_INLINE void name##_body(const pt_isa isa, PT_UNWRAPPED parameters);                             \
    static void name##_portable parameters {                                                           \
        name##_body(PT_ISA_PORTABLE, PT_UNWRAPPED arguments);                                          \
    }                                                                                                  \
    PT_TARGET_AVX2 static void name##_avx2 parameters {                                                \
        name##_body(PT_ISA_AVX2, PT_UNWRAPPED arguments);                                              \
    }                                                                                                  \
    PT_TARGET_AVX512 static void name##_avx512 parameters {                                            \
        name##_body(PT_ISA_AVX512, PT_UNWRAPPED arguments);                                            \
    }                                                                                                  \
    static void(*const name[PT_ISA_COUNT]) parameters = {name##_portable, name##_avx2, name##_avx512}; \
    PT_INLINE void name##_body(const pt_isa isa, PT_UNWRAPPED parameters)
// NOLINTEND(bugprone-macro-parentheses)

#endif
