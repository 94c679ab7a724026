/* Kernels made of formulas: a map over broadcast operands, a fold over axes, or one after the other. */
#ifndef PT_OPS_FORMULAS_H
#define PT_OPS_FORMULAS_H

#include "kernels/chain.h"
#include "kernels/fold.h"
#include "kernels/vector_math.h"
#include "ops/call.h"

/* Each defines the pt_formula `name` from an expression in `x`, `y`, `z` and `args` (see kernels/map.h), for the
 * types that its own name tells. */
#define PT_FP64_FORMULA(name, args_type, expression)                \
    PT_MAP_LOOP(name##_fp64, double, double, args_type, expression) \
    static const pt_formula name = {.fp64 = name##_fp64};
#define PT_FLOAT_FORMULA(name, args_type, expression)               \
    PT_MAP_FP32_LOOPS(name##_fp32, float, args_type, expression)    \
    PT_MAP_LOOP(name##_fp64, double, double, args_type, expression) \
    static const pt_formula name = {.fp32 = name##_fp32, .fp64 = name##_fp64};
#define PT_NUMBER_FORMULA(name, args_type, for_floats, for_integers)     \
    PT_MAP_FP32_LOOPS(name##_fp32, float, args_type, for_floats)         \
    PT_MAP_LOOP(name##_fp64, double, double, args_type, for_floats)      \
    PT_MAP_LOOP(name##_int64, int64_t, int64_t, args_type, for_integers) \
    static const pt_formula name = {.fp32 = name##_fp32, .fp64 = name##_fp64, .int64 = name##_int64};

/* In a formula, an attribute in the type of the elements. */
#define PT_ARG_NUMBER(field) ((number)args.field)

/* The inputs `x`, `y` and `z` of a formula, from arrays. */
#define PT_XYZ(...) ((const pt_array[PT_MAP_INPUTS]){__VA_ARGS__})

/* Define run_NAME from the formula `NAME_value` in the input `x`, and run_NAME_grad from the derivative, in which `y`
 * is the output. `TYPES` is FLOAT or FP64. */
#define PT_UNARY_KERNEL(name, args_type)                                               \
    static bool run_##name(pt_call *call, const args_type *a) {                        \
        return pt_call_map(call, &name##_value, a->out, PT_XYZ(pt_array_of(a->x)), a); \
    }
#define PT_UNARY_KERNEL_WITH_ACTS(name, args_type, ...)                                  \
    static bool run_##name(pt_call *call, const args_type *a) {                          \
        return pt_call_map(call, &name##_value, a->out, PT_XYZ(pt_array_of(a->x)), a) && \
               pt_call_recipe(call, PT_ACTS(__VA_ARGS__));                               \
    }
#define PT_UNARY_GRAD_KERNEL(name, TYPES, args_type, derivative)                                                     \
    PT_##TYPES##_FORMULA(name##_gradient, args_type,                                                                 \
                         z *(number)(derivative)) static bool run_##name##_grad(pt_call *call, const args_type *a) { \
        return pt_map_tensors(&name##_gradient, a->x_grad, a->x, a->out, a->out_grad, a);                            \
    }
#define PT_UNARY_KERNELS(name, TYPES, args_type, value, derivative)                       \
    PT_##TYPES##_FORMULA(name##_value, args_type, value) PT_UNARY_KERNEL(name, args_type) \
        PT_UNARY_GRAD_KERNEL(name, TYPES, args_type, derivative)

/* For a NULL tensor, both give an array without data, which the functions below skip. */
pt_array pt_array_of(const pt_tensor *tensor);
pt_array pt_array_as(const pt_tensor *tensor, pt_shape shape);
/* Uninitialised elements that last until the op ends, of the kernel's type or of a given one. */
bool pt_call_array(pt_call *call, pt_array *array, pt_shape shape);
bool pt_call_typed_array(pt_call *call, pt_array *array, pt_dtype dtype, pt_shape shape);
/* `source` itself if it has the type, and otherwise such an array. */
bool pt_call_converted(pt_call *call, pt_array *array, pt_array source, pt_dtype dtype);

/* Any tensor may be NULL. Always true, so that a kernel can end with it. */
bool pt_map_tensors(const pt_formula *formula, pt_tensor *out, const pt_tensor *x, const pt_tensor *y,
                    const pt_tensor *z, const void *args);
/* For the trait `maps`. It may only note the work, so the arrays and `args` must last as long as `call->scratch`. */
bool pt_call_map(pt_call *call, const pt_formula *formula, pt_tensor *out, const pt_array in[PT_MAP_INPUTS],
                 const void *args);
/* After that, says which acts give the same bits, so that a product's epilogue can do the op. Always true. */
bool pt_call_recipe(pt_call *call, pt_recipe recipe);
#define PT_ACTS(...) \
    ((pt_recipe){{__VA_ARGS__}, .count = sizeof((struct pt_recipe_act[]){__VA_ARGS__}) / sizeof(struct pt_recipe_act)})
#define PT_BY_CONSTANT(action, number) \
    { (action), .constant = (float)(number) }
#define PT_BY_INPUT(action, index) \
    { (action), .input = (index) }
/* Folds `in` over the axes along which `out` broadcasts to it. */
bool pt_call_fold(pt_call *call, pt_fold_kind kind, pt_array out, pt_array in);
/* Evaluates the formula over `shape`, and sums it over the axes along which `out` broadcasts to that. */
bool pt_call_map_sum(pt_call *call, const pt_formula *formula, pt_array out, pt_shape shape,
                     const pt_array in[PT_MAP_INPUTS], const void *args);

/* Two operands' shapes, padded so that they broadcast as in numpy, and the result's. */
typedef struct pt_broadcast {
    pt_shape x, y, out;
} pt_broadcast;

/* Paddle's `axis` is where the operand of lower rank starts within the other; -1 aligns their ends. */
bool pt_broadcast_at(pt_call *call, pt_broadcast *result, const pt_shape *x, const pt_shape *y, int64_t axis);

/* A reduction's result with the reduced axes at size 1, and as the op gives it. */
typedef struct pt_reduction {
    pt_shape kept, out;
    int64_t length; /* how many elements go into each result */
} pt_reduction;

/* No axes mean all. */
bool pt_reduce_over(pt_call *call, pt_reduction *result, const pt_shape *shape, pt_ints axes, bool keep);

#endif
