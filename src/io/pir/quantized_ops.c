/* Paddle 3 does not run the quantize_linear and dequantize_linear of Paddle 2's models: its Executor refuses them, and
 * its predictor drops them. So they are written as arithmetic. Those of Paddle 3's own models, which state qmax, stay.
 */
#include "io/pir/irregular.h"

#include <math.h>

enum { ROUND_TO_EVEN = 0 };

static bool stays(const pt_op *op) {
    return pt_op_int(op, "qmax", 0) || !pt_op_int(op, "is_test", true);
}

static double largest_level(const pt_op *op) {
    return ldexp(1, (int)PT_MAX(PT_MIN(pt_op_int(op, "bit_length", 8), 64), 1) - 1) - 1;
}

static pt_var *as_type(pt_builder *b, pt_var *x, pt_dtype dtype) {
    return !x || x->dtype == dtype
               ? x
               : PT_BUILD(b, cast, PT_IN("X", x), PT_INT("in_dtype", x->dtype), PT_INT("out_dtype", dtype));
}

/* The scales, shaped to broadcast along their axis. */
static pt_var *scales_of(pt_builder *b, const pt_op *op, pt_dtype dtype) {
    int64_t axis = pt_op_int(op, "quant_axis", 0), rank = pt_pir_rank(pt_op_input(op, "X")), sizes[PT_MAX_RANK] = {-1};
    size_t count = axis < 0 || axis >= rank ? 0 : (size_t)(rank - axis);
    for (size_t i = 1; i < count; i++)
        sizes[i] = 1;
    return PT_BUILD(b, reshape2, PT_IN("X", as_type(b, pt_op_input(op, "Scale"), dtype)),
                    PT_INT_LIST("shape", ((pt_ints){sizes, count})));
}

static pt_var *constant(pt_builder *b, pt_dtype dtype, double value) {
    return PT_BUILD(b, fill_constant, PT_INT("dtype", dtype), PT_FLOAT("value", value));
}

static bool give(pt_builder *b, const pt_op *op, pt_var *value, pt_dtype dtype) {
    return PT_BUILD(b, assign, PT_IN("X", as_type(b, value, dtype)), PT_OUT("Out", pt_op_output(op, "Y")));
}

/* The steps are the kernel's, so that a value lands on the same level. A scale of zero gets the kernel's 1e-6. */
static pt_var *factors_of(pt_builder *b, const pt_op *op, pt_dtype dtype) {
    pt_var *scales = scales_of(b, op, dtype), *least = constant(b, dtype, 1e-30);
    pt_var *is_zero = PT_BUILD(b, less_equal, PT_IN("X", scales), PT_IN("Y", least));
    pt_var *padding = PT_BUILD(b, scale, PT_IN("X", as_type(b, is_zero, dtype)), PT_FLOAT("scale", 1e-6));
    pt_var *divisors = PT_BUILD(b, elementwise_add, PT_IN("X", scales), PT_IN("Y", padding));
    pt_var *inverses = PT_BUILD(b, reciprocal, PT_IN("X", divisors));
    return PT_BUILD(b, scale, PT_IN("X", inverses), PT_FLOAT("scale", largest_level(op)));
}

static bool lower_quantize(pt_builder *b, pt_op *op) {
    pt_var *x = pt_op_input(op, "X");
    if (stays(op) || pt_op_int(op, "only_observer", false))
        return stays(op) ? pt_pir_keep(b, op) : give(b, op, x, x->dtype);
    pt_dtype dtype = x->dtype == PT_FP64 ? PT_FP64 : PT_FP32;
    bool is_to_even = pt_op_int(op, "round_type", ROUND_TO_EVEN) == ROUND_TO_EVEN;
    pt_var *factors = factors_of(b, op, dtype);
    pt_var *exact = PT_BUILD(b, elementwise_mul, PT_IN("X", as_type(b, x, dtype)), PT_IN("Y", factors));
    pt_var *bounded = PT_BUILD(b, clip, PT_IN("X", exact), PT_FLOAT("min", -largest_level(op) - is_to_even),
                               PT_FLOAT("max", largest_level(op)));
    pt_var *levels = PT_BUILD(b, round, PT_IN("X", bounded));
    if (levels && is_to_even)
        pt_op_set_int(b->last, PT_PIR_TO_EVEN_ATTR, PT_ATTR_BOOL, true);
    return give(b, op, levels, x->dtype);
}

static bool lower_dequantize(pt_builder *b, pt_op *op) {
    if (stays(op))
        return pt_pir_keep(b, op);
    pt_dtype result = pt_op_input(op, "Scale")->dtype, dtype = result == PT_FP64 ? PT_FP64 : PT_FP32;
    pt_var *levels = as_type(b, pt_op_input(op, "X"), dtype);
    if (pt_op_int(op, "only_observer", false))
        return give(b, op, levels, result);
    pt_var *scales = scales_of(b, op, dtype), *largest = constant(b, dtype, largest_level(op));
    pt_var *product = PT_BUILD(b, elementwise_mul, PT_IN("X", levels), PT_IN("Y", scales));
    return give(b, op, PT_BUILD(b, elementwise_div, PT_IN("X", product), PT_IN("Y", largest)), result);
}

const pt_pir_irregular pt_pir_via_quantize = {.lower = lower_quantize};
const pt_pir_irregular pt_pir_via_dequantize = {.lower = lower_dequantize};
