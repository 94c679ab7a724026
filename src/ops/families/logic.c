#include "base/text.h"
#include "kernels/convert.h"
#include "ops/formulas.h"
#include "ops/logic.gen.h"

static bool broadcast_operands(pt_call *call, pt_broadcast *shapes, const logic_args *a) {
    return pt_broadcast_at(call, shapes, &a->x->shape, a->y ? &a->y->shape : &a->x->shape, a->axis);
}

static bool infer_logic(pt_call *call, const logic_args *a) {
    pt_broadcast shapes;
    if (!broadcast_operands(call, &shapes, a))
        return false;
    pt_output_shape(a->out, shapes.out);
    return true;
}

/* Applies the formula to the operands in the given type. */
static bool map_as(pt_call *call, const logic_args *a, const pt_formula *formula, pt_dtype dtype) {
    pt_broadcast shapes;
    pt_array x, y, out = pt_array_of(a->out);
    if (!broadcast_operands(call, &shapes, a) || !pt_call_converted(call, &x, pt_array_of(a->x), dtype) ||
        !pt_call_converted(call, &y, pt_array_of(a->y), dtype))
        return false;
    x.shape = shapes.x;
    y.shape = shapes.y;
    pt_apply(formula, &out, PT_XYZ(x, y), a);
    return true;
}

#define KERNEL(name, dtype)                                      \
    static bool run_##name(pt_call *call, const logic_args *a) { \
        return map_as(call, a, &name##_value, dtype);            \
    }
#define PREDICATE(name, for_floats, for_integers)                                                             \
    PT_MAP_FP32_LOOPS(name##_fp32, uint8_t, logic_args, for_floats)                                           \
    PT_MAP_LOOP(name##_fp64, uint8_t, double, logic_args, for_floats)                                         \
    PT_MAP_LOOP(name##_int64, uint8_t, int64_t, logic_args, for_integers)                                     \
    static const pt_formula name##_value = {.fp32 = name##_fp32, .fp64 = name##_fp64, .int64 = name##_int64}; \
    KERNEL(name, call->dtype)
#define CONNECTIVE(name, for_booleans, for_integers)                                                     \
    PT_MAP_LOOP(name##_boolean, uint8_t, uint8_t, logic_args, for_booleans)                              \
    PT_MAP_LOOP(name##_int64, int64_t, int64_t, logic_args, for_integers)                                \
    static const pt_formula bitwise_##name##_value = {.boolean = name##_boolean, .int64 = name##_int64}; \
    static const pt_formula logical_##name##_value = {.boolean = name##_boolean};                        \
    KERNEL(bitwise_##name, call->dtype)                                                                  \
    KERNEL(logical_##name, PT_BOOL)
/* Paddle's idea of equal floats. */
#define EQUAL(x, y) ((x) == (y) || pt_abs((x) - (y)) < (number)1e-8)

// clang-format off
PREDICATE(equal,         EQUAL(x, y),   x == y)
PREDICATE(not_equal,     !EQUAL(x, y),  x != y)
PREDICATE(less_than,     x < y,         x < y)
PREDICATE(less_equal,    x <= y,        x <= y)
PREDICATE(greater_than,  x > y,         x > y)
PREDICATE(greater_equal, x >= y,        x >= y)
PREDICATE(isnan,         isnan(x) != 0, false)
PREDICATE(isinf,         isinf(x) != 0, false)
PREDICATE(isfinite,      !!isfinite(x), true)

CONNECTIVE(and, x && y,   x & y)
CONNECTIVE(or,  x || y,   x | y)
CONNECTIVE(xor, !x != !y, x ^ y)
CONNECTIVE(not, !x,       ~x)
// clang-format on

static bool infer_verdict(pt_call *call, const logic_args *a) {
    pt_output_shape(a->out, (pt_shape){0});
    return true;
}

static bool infer_old_verdict(pt_call *call, const logic_args *a) {
    pt_output_shape(a->out, PT_SHAPE(1));
    return true;
}

/* Writes whether the predicate gives `sought` for some element, or with `negate`, for none. */
static bool search(pt_call *call, const logic_args *a, const pt_formula *predicate, const void *constants, bool sought,
                   bool negate) {
    int64_t count = pt_tensor_count(a->x);
    pt_array results = {PT_BOOL, a->x->shape, pt_call_workspace(call, count, 1)};
    if (!results.data)
        return false;
    pt_apply(predicate, &results, PT_XYZ(pt_array_of(a->x), pt_array_of(a->y)), constants);
    *(bool *)a->out->data = (memchr(results.data, sought, (size_t)count) != NULL) != negate;
    return true;
}

static bool run_any_nan(pt_call *call, const logic_args *a) {
    return search(call, a, &isnan_value, a, true, false);
}

static bool run_any_inf(pt_call *call, const logic_args *a) {
    return search(call, a, &isinf_value, a, true, false);
}

static bool run_equal_all(pt_call *call, const logic_args *a) {
    *(bool *)a->out->data = false;
    return !pt_shapes_agree(&a->x->shape, &a->y->shape) || search(call, a, &equal_value, a, false, true);
}

typedef struct closeness {
    double rtol, atol;
    bool equal_nan;
} closeness;

static bool is_close(double x, double y, const closeness *limits) {
    if (!isfinite(x) || !isfinite(y))
        return x == y || (limits->equal_nan && isnan(x) && isnan(y));
    return fabs(x - y) <= limits->atol + limits->rtol * fabs(y);
}

PT_MAP_LOOP(close_fp64, uint8_t, double, closeness, is_close(x, y, &args))
static const pt_formula close_value = {.fp64 = close_fp64};

static bool read_tolerance(pt_call *call, double *tolerance, const pt_tensor *tensor, const char *text) {
    if (tensor)
        *tolerance = pt_load_double(tensor->dtype, tensor->data, 0);
    return tensor || pt_parse_real(text, tolerance) || pt_call_fail(call, "the tolerance \"%s\" is not a number", text);
}

static bool read_closeness(pt_call *call, closeness *limits, const logic_args *a) {
    limits->equal_nan = a->equal_nan;
    return read_tolerance(call, &limits->rtol, a->rtol_tensor, a->rtol) &&
           read_tolerance(call, &limits->atol, a->atol_tensor, a->atol);
}

static bool infer_isclose(pt_call *call, const logic_args *a) {
    pt_output_shape(a->out, a->x->shape);
    return pt_expect_shape(call, a->y, a->x->shape) && pt_expect_count(call, a->rtol_tensor, 1) &&
           pt_expect_count(call, a->atol_tensor, 1);
}

static bool infer_allclose(pt_call *call, const logic_args *a) {
    return infer_isclose(call, a) && infer_verdict(call, a);
}

static bool run_isclose(pt_call *call, const logic_args *a) {
    closeness limits;
    return read_closeness(call, &limits, a) && pt_map_tensors(&close_value, a->out, a->x, a->y, NULL, &limits);
}

static bool run_allclose(pt_call *call, const logic_args *a) {
    closeness limits;
    return read_closeness(call, &limits, a) && search(call, a, &close_value, &limits, false, true);
}
