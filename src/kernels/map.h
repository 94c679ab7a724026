/* Applying a formula to arrays element by element, with broadcasting. */
#ifndef PT_KERNELS_MAP_H
#define PT_KERNELS_MAP_H

#include "kernels/array.h"
#include "kernels/isa.h"

enum { PT_MAP_INPUTS = 3 };

/* One run of contiguous elements. A broadcast operand arrives written out, so one loop serves all shapes. */
typedef void pt_map_loop(int64_t count, void *out, const void *const *in, const void *constants);

/* A formula's loops by the type of its operands. */
typedef struct pt_formula {
    pt_map_loop *const *fp32; /* by instruction set */
    pt_map_loop *fp64, *int64, *boolean;
} pt_formula;

/* The inputs have one type, for which the formula has a loop, and broadcast to `out` as in numpy. Those that the
 * formula does not read need no data, but one must have some. `out` may be an input of its own shape and type. */
void pt_apply(const pt_formula *formula, const pt_array *out, const pt_array in[PT_MAP_INPUTS], const void *constants);

/* These define a loop from an expression in the elements `x`, `y` and `z`, whose type is called `number`, and in
 * `args`, a copy of the constants. */
#define PT_MAP_PARAMETERS (int64_t count, void *out, const void *const *in, const void *constants)
#define PT_MAP_BODY(result, operand, constants_type, expression)                                \
    {                                                                                           \
        typedef operand number;                                                                 \
        __attribute__((unused)) const constants_type args = *(const constants_type *)constants; \
        const number *xs = in[0], *ys = in[1], *zs = in[2];                                     \
        PT_SIMD for (int64_t i = 0; i < count; i++) {                                           \
            __attribute__((unused)) const number x = xs[i], y = ys[i], z = zs[i];               \
            ((result *)out)[i] = (result)(expression);                                          \
        }                                                                                       \
    }
#define PT_MAP_LOOP(name, ...) static void name PT_MAP_PARAMETERS PT_MAP_BODY(__VA_ARGS__)
#define PT_MAP_FP32_LOOPS(name, result, ...) \
    PT_VECTORIZED(name, PT_MAP_PARAMETERS, (count, out, in, constants)) PT_MAP_BODY(result, float, __VA_ARGS__)

#endif
