#include "kernels/convert.h"
#include "kernels/special.h"
#include "kernels/strided.h"
#include "ops/arithmetic.gen.h"
#include "ops/array.h"
#include "ops/complexes.h"
#include "ops/formulas.h"
#include "ops/rewrite.h"

static bool infer_binary(pt_call *call, const binary_args *a) {
    pt_broadcast shapes;
    if (!pt_broadcast_at(call, &shapes, &a->x->shape, &a->y->shape, a->axis))
        return false;
    pt_output_shape(a->out, shapes.out);
    return true;
}

static bool map_binary(pt_call *call, const binary_args *a, const pt_formula *formula) {
    pt_broadcast shapes;
    return pt_broadcast_at(call, &shapes, &a->x->shape, &a->y->shape, a->axis) &&
           pt_call_map(call, formula, a->out, PT_XYZ(pt_array_as(a->x, shapes.x), pt_array_as(a->y, shapes.y)), a);
}

/* Old files leave out X where the gradient does not read it. It then has the result's shape. */
static bool broadcast_of_grad(pt_call *call, pt_broadcast *shapes, const binary_args *a) {
    return pt_broadcast_at(call, shapes, a->x ? &a->x->shape : &a->out_grad->shape, &a->y->shape, a->axis);
}

static bool infer_grad_without_x(pt_call *call, const binary_args *a) {
    pt_broadcast shapes;
    return a->x || (broadcast_of_grad(call, &shapes, a) && pt_expect_shape(call, a->out_grad, shapes.out));
}

/* Where nothing is summed, the gradient is the result's own. */
static bool pass_gradient(pt_call *call, pt_tensor *gradient, pt_array as_array, const pt_tensor *out_grad) {
    if (!as_array.data || !gradient->storage || gradient->dtype != out_grad->dtype ||
        pt_tensor_count(gradient) != pt_tensor_count(out_grad))
        return pt_call_fold(call, PT_FOLD_SUM, as_array, pt_array_of(out_grad));
    pt_buffer_release(gradient->storage);
    return pt_call_view(call, gradient, out_grad);
}

/* The formulas get `first` as `x`, Y as `y`, and the result's gradient as `z`. A NULL formula stands for `z`. */
static bool map_binary_grad(pt_call *call, const binary_args *a, const pt_tensor *first, const pt_formula *by_x,
                            const pt_formula *by_y) {
    pt_broadcast shapes;
    if (!broadcast_of_grad(call, &shapes, a))
        return false;
    const pt_array out_grad = pt_array_of(a->out_grad);
    const pt_array *in = PT_XYZ(pt_array_as(first, first == a->x ? shapes.x : shapes.out),
                                pt_array_as(first ? a->y : NULL, shapes.y), out_grad);
    const pt_array x_grad = pt_array_as(a->x_grad, shapes.x), y_grad = pt_array_as(a->y_grad, shapes.y);
    return (by_x ? pt_call_map_sum(call, by_x, x_grad, shapes.out, in, a)
                 : pass_gradient(call, a->x_grad, x_grad, a->out_grad)) &&
           (by_y ? pt_call_map_sum(call, by_y, y_grad, shapes.out, in, a)
                 : pass_gradient(call, a->y_grad, y_grad, a->out_grad));
}

static bool divide_binary(pt_call *call, const binary_args *a, const pt_formula *formula) {
    for (int64_t i = 0, count = call->dtype == PT_INT64 ? pt_tensor_count(a->y) : 0; i < count; i++)
        if (((const int64_t *)a->y->data)[i] == 0)
            return pt_call_fail(call, "element %lld of Y is 0, and integers cannot be divided by it", (long long)i);
    return map_binary(call, a, formula);
}

/* INT64_MIN / -1 would trap. */
static int64_t integer_quotient(int64_t x, int64_t y) {
    return y == -1 ? -x : x / y;
}

static int64_t integer_remainder(int64_t x, int64_t y) {
    int64_t rest = y == -1 ? 0 : x % y;
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static int64_t floored_quotient(int64_t x, int64_t y) {
    return integer_quotient(x, y) - ((x < 0) != (y < 0) && integer_remainder(x, y) != 0);
}

static double float_remainder(double x, double y) {
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

#define KERNEL(name, driver)                                      \
    static bool run_##name(pt_call *call, const binary_args *a) { \
        return driver(call, a, &name##_value);                    \
    }
#define BINARY(name, driver, for_floats, for_integers)                     \
    PT_NUMBER_FORMULA(name##_value, binary_args, for_floats, for_integers) \
    KERNEL(name, driver)
#define COMMUTING(name, action, value)                                                                    \
    PT_NUMBER_FORMULA(name##_value, binary_args, value, value)                                            \
    static bool run_##name(pt_call *call, const binary_args *a) {                                         \
        return map_binary(call, a, &name##_value) &&                                                      \
               pt_call_recipe(call, (pt_recipe){{PT_BY_INPUT(action, 1)}, .count = 1, .commutes = true}); \
    }
/* The derivatives by `x` and by `y`. */
#define GRADIENT(name, TYPES, by_x, by_y)                                                                            \
    PT_##TYPES##_FORMULA(name##_by_x, binary_args, z *(number)(by_x))                                                \
        PT_##TYPES##_FORMULA(name##_by_y, binary_args,                                                               \
                             z *(number)(by_y)) static bool run_##name##_grad(pt_call *call, const binary_args *a) { \
        return map_binary_grad(call, a, a->x, &name##_by_x, &name##_by_y);                                           \
    }

// clang-format off
COMMUTING(add,      PT_ADD,      x + y)
COMMUTING(multiply, PT_MULTIPLY, x * y)

BINARY(subtract,  map_binary,    x - y,                         x - y)
BINARY(divide,    divide_binary, x / y,                         integer_quotient(x, y))
BINARY(quotient,  divide_binary, floor((double)(x / y)),        floored_quotient(x, y))
BINARY(remainder, divide_binary, float_remainder(x, y),         integer_remainder(x, y))
BINARY(power,     map_binary,    y == 2 ? x * x : pt_pow(x, y), pt_integer_power(x, y))
BINARY(max,       map_binary,    x > y || isnan(x) ? x : y,     x > y ? x : y)
BINARY(min,       map_binary,    x < y || isnan(x) ? x : y,     x < y ? x : y)
BINARY(fmax,      map_binary,    x > y || isnan(y) ? x : y,     x > y ? x : y)
BINARY(fmin,      map_binary,    x < y || isnan(y) ? x : y,     x < y ? x : y)
BINARY(heaviside, map_binary,    x == 0 ? y : x > 0,            x == 0 ? y : x > 0)

GRADIENT(multiply,  FLOAT, y,                              x)
GRADIENT(power,     FP64,  y == 0 ? 0 : y * pow(x, y - 1), log(x) * pow(x, y))
GRADIENT(max,       FLOAT, x > y,                          x <= y)
GRADIENT(min,       FLOAT, x < y,                          x >= y)
GRADIENT(fmax,      FP64,  x >= y || isnan(y),             !(x >= y || isnan(y)))
GRADIENT(fmin,      FP64,  x <= y || isnan(y),             !(x <= y || isnan(y)))
GRADIENT(heaviside, FP64,  0,                              x == 0)
GRADIENT(copysign,  FP64,  x == 0 ? 0 : copysign(x, y) / x, 0)
GRADIENT(atan2,     FP64,  y / (x * x + y * y),            -x / (x * x + y * y))

PT_FP64_FORMULA(atan2_value,      binary_args, atan2(x, y))
PT_FLOAT_FORMULA(nextafter_value, binary_args, PT_BY_TYPE(x, nextafterf, nextafter)(x, y))
PT_FLOAT_FORMULA(copysign_value, binary_args, PT_BY_TYPE(x, copysignf, copysign)(x, y))
KERNEL(copysign,  map_binary)
KERNEL(atan2,     map_binary)
KERNEL(nextafter, map_binary)

PT_FLOAT_FORMULA(negated_z,   binary_args, -z)
PT_FLOAT_FORMULA(divide_by_x, binary_args, z / y)
PT_FLOAT_FORMULA(divide_by_y, binary_args, -z * x / y) /* `x` is the quotient */

/* `z` is the weight or the condition. In the gradients, `x` is the result's gradient. */
PT_FLOAT_FORMULA(lerp_value,   ternary_args, x + z * (y - x))
PT_FLOAT_FORMULA(lerp_by_x,    ternary_args, x * (1 - z))
PT_FLOAT_FORMULA(lerp_by_y,    ternary_args, x * z)
PT_NUMBER_FORMULA(where_value, ternary_args, z != 0 ? x : y, z != 0 ? x : y)
PT_FLOAT_FORMULA(where_by_x,   ternary_args, z != 0 ? x : 0)
PT_FLOAT_FORMULA(where_by_y,   ternary_args, z != 0 ? 0 : x)
// clang-format on

static bool run_add_grad(pt_call *call, const binary_args *a) {
    return map_binary_grad(call, a, NULL, NULL, NULL);
}

static bool run_subtract_grad(pt_call *call, const binary_args *a) {
    return map_binary_grad(call, a, NULL, NULL, &negated_z);
}

static bool run_divide_grad(pt_call *call, const binary_args *a) {
    return map_binary_grad(call, a, a->out, &divide_by_x, &divide_by_y);
}

/* The operand's elements, one for each of the result's. */
static double complex *spread_complex(pt_call *call, const pt_tensor *operand, pt_shape shape, pt_shape result) {
    double complex *spread = pt_call_workspace(call, pt_shape_count(&result), sizeof *spread);
    pt_view view = pt_view_broadcast(&shape, &result);
    if (spread)
        pt_view_read(sizeof *spread, spread, operand->data, &view);
    return spread;
}

static void sum_complex(pt_tensor *grad, pt_shape shape, pt_shape result, const double complex *terms) {
    pt_view parts = pt_view_broadcast(&shape, &result);
    for (int axis = 0; axis < parts.rank; axis++)
        parts.axes[axis].stride *= 2;
    parts.axes[parts.rank++] = (struct pt_view_axis){2, 1};
    pt_tensor_zero(grad);
    if (grad)
        pt_view_add(grad->data, &parts, (const double *)terms);
}

static bool run_complex_divide(pt_call *call, const binary_args *a) {
    pt_broadcast shapes;
    if (!pt_broadcast_at(call, &shapes, &a->x->shape, &a->y->shape, a->axis))
        return false;
    const double complex *x = spread_complex(call, a->x, shapes.x, shapes.out);
    const double complex *y = x ? spread_complex(call, a->y, shapes.y, shapes.out) : NULL;
    for (int64_t i = 0, count = y ? pt_tensor_count(a->out) : 0; i < count; i++)
        pt_complexes(a->out)[i] = x[i] / y[i];
    return y;
}

static bool run_complex_divide_grad(pt_call *call, const binary_args *a) {
    pt_broadcast shapes;
    double complex *terms =
        broadcast_of_grad(call, &shapes, a) ? spread_complex(call, a->y, shapes.y, shapes.out) : NULL;
    int64_t count = pt_tensor_count(a->out_grad);
    if (!terms || !pt_expect_count(call, a->out, count))
        return false;
    for (int64_t i = 0; i < count; i++)
        terms[i] = pt_complexes(a->out_grad)[i] / conj(terms[i]);
    sum_complex(a->x_grad, a->x ? shapes.x : shapes.out, shapes.out, terms);
    for (int64_t i = 0; i < count; i++)
        terms[i] *= -conj(pt_complexes(a->out)[i]);
    sum_complex(a->y_grad, shapes.y, shapes.out, terms);
    return true;
}

/* y + 1 / y also has the sign of a zero. */
static bool decompose_copysign(pt_rewrite *r, const binary_args *a) {
    pt_var *y = pt_take(r, a->y), *signed_y = pt_plus(r, y, PT_APPLY(r, reciprocal, y));
    pt_var *is_negative = PT_COMBINE(r, less_than, signed_y, pt_constant(r, r->dtype, 0));
    pt_var *sign = pt_affine(r, pt_as_type(r, is_negative, r->dtype), -2, 1);
    return pt_give(r, a->out, pt_times(r, PT_APPLY(r, abs, pt_take(r, a->x)), sign));
}

static bool infer_atan2(pt_call *call, const binary_args *a) {
    if (pt_dtype_is_integer(call->dtype))
        a->out->dtype = PT_FP64;
    return infer_binary(call, a);
}

static bool infer_minus(pt_call *call, const binary_args *a) {
    pt_output_shape(a->out, a->x->shape);
    return pt_expect_shape(call, a->y, a->x->shape);
}

static bool minus_gradient(pt_gradient *gradient, const binary_args *a) {
    return pt_pass_gradient(gradient, "X", 0, 1) && pt_pass_gradient(gradient, "Y", 0, -1);
}

static bool infer_ternary(pt_call *call, const ternary_args *a) {
    pt_shape shape;
    if (!pt_shape_broadcast(&shape, &a->x->shape, &a->y->shape, call->error) ||
        !pt_shape_broadcast(&shape, &shape, &a->z->shape, call->error))
        return false;
    pt_output_shape(a->out, shape);
    return true;
}

static bool run_lerp(pt_call *call, const ternary_args *a) {
    return pt_map_tensors(&lerp_value, a->out, a->x, a->y, a->z, a);
}

static bool map_ternary_grad(pt_call *call, const ternary_args *a, pt_array z, const pt_formula *by_x,
                             const pt_formula *by_y) {
    const pt_array *in = PT_XYZ(pt_array_of(a->out_grad), {0}, z);
    return pt_call_map_sum(call, by_x, pt_array_of(a->x_grad), a->out_grad->shape, in, a) &&
           pt_call_map_sum(call, by_y, pt_array_of(a->y_grad), a->out_grad->shape, in, a);
}

static bool run_lerp_grad(pt_call *call, const ternary_args *a) {
    return map_ternary_grad(call, a, pt_array_of(a->z), &lerp_by_x, &lerp_by_y);
}

static bool run_where(pt_call *call, const ternary_args *a) {
    pt_array condition;
    return pt_call_converted(call, &condition, pt_array_of(a->z), call->dtype) &&
           pt_call_map_sum(call, &where_value, pt_array_of(a->out), a->out->shape,
                           PT_XYZ(pt_array_of(a->x), pt_array_of(a->y), condition), a);
}

static bool run_where_grad(pt_call *call, const ternary_args *a) {
    pt_array condition;
    return pt_call_converted(call, &condition, pt_array_of(a->z), call->dtype) &&
           map_ternary_grad(call, a, condition, &where_by_x, &where_by_y);
}

/* A gradient that no branch or iteration wrote is unset or empty, and adds nothing. */
static bool is_addend(const pt_tensor *tensor) {
    return tensor->kind == PT_VALUE_TENSOR && pt_tensor_count(tensor) != 0;
}

static bool infer_sum(pt_call *call, const sum_args *a) {
    PT_EACH(x, a->x) {
        if (pt_tensor_is_array(x)) {
            a->out->kind = PT_VALUE_LIST;
            return true;
        }
    }
    const pt_tensor *model = NULL;
    for (size_t i = 0; i < a->x.count; i++)
        if (!model || !is_addend(model) || (!model->shape.rank && is_addend(&a->x.at[i])))
            model = &a->x.at[i];
    if (!model)
        return pt_call_fail(call, "X is empty");
    for (size_t i = 0; i < a->x.count; i++)
        if (is_addend(&a->x.at[i]) && !(a->x.at[i].shape.rank ? pt_expect_shape(call, &a->x.at[i], model->shape)
                                                              : pt_expect_count(call, model, 1)))
            return false;
    pt_output_shape(a->out, model->shape);
    return true;
}

static bool sum_arrays(pt_call *call, const sum_args *a) {
    PT_EACH(x, a->x) {
        if (!pt_tensor_is_array(x))
            return pt_call_fail(call, "a tensor and an array cannot be added");
        if (!pt_value_add(call, a->out, x))
            return false;
    }
    return true;
}

static bool run_sum(pt_call *call, const sum_args *a) {
    if (pt_tensor_is_array(a->out))
        return sum_arrays(call, a);
    static const binary_args no_constants;
    const pt_tensor *first = NULL;
    size_t addends = 0;
    PT_EACH(addend, a->x) {
        if (!is_addend(addend))
            continue;
        if (addends++ == 0)
            first = addend;
        else
            pt_map_tensors(&add_value, a->out, addends == 2 ? first : a->out, addend, NULL, &no_constants);
    }
    if (addends == 1)
        pt_convert(call->dtype, a->out->data, call->dtype, first->data, pt_tensor_count(first));
    return true;
}

static bool sum_gradient(pt_gradient *gradient, const sum_args *a) {
    bool built = true;
    for (size_t i = 0; built && i < a->x.count; i++)
        built = pt_pass_gradient(gradient, "X", i, 1);
    return built;
}
