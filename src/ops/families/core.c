#include "ops/core.gen.h"

#include "base/text.h"
#include "kernels/convert.h"
#include "ops/complexes.h"
#include "ops/formulas.h"

#include <errno.h>
#include <stdlib.h>

/* Like Paddle, this goes by the value's own type and ignores in_dtype, which is the verifier's concern. */
static bool run_cast(pt_call *call, const cast_args *a) {
    if (call->stage)
        return pt_call_map(call, NULL, a->out, PT_XYZ(pt_array_of(a->x)), a);
    return pt_tensor_convert(a->out, a->x, a->out_dtype, call->pool, call->error);
}

static bool cast_back(pt_gradient *gradient, const cast_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        pt_build_cast(gradient->builder, pt_output_grad(gradient, "Out", 0), x_grad);
    return !gradient->builder->failed;
}

static bool infer_assign(pt_call *call, const assign_args *a) {
    if (a->x)
        a->out->shape = a->x->shape;
    return true;
}

static bool run_assign(pt_call *call, const assign_args *a) {
    pt_tensor_share(a->out, a->x ? a->x : &(pt_tensor){0});
    return true;
}

static bool assign_back(pt_gradient *gradient, const assign_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        PT_BUILD(gradient->builder, assign, PT_IN("X", pt_output_grad(gradient, "Out", 0)), PT_OUT("Out", x_grad));
    return !gradient->builder->failed;
}

typedef struct scaling {
    double before, factor, after;
} scaling;

/* Paddle takes the numbers to the tensor's type first, so integers are scaled by the truncated factor. */
PT_NUMBER_FORMULA(scaled, scaling, (x + PT_ARG_NUMBER(before)) * PT_ARG_NUMBER(factor) + PT_ARG_NUMBER(after),
                  (x + pt_truncated(args.before)) * pt_truncated(args.factor) + pt_truncated(args.after))

static bool run_scale(pt_call *call, const scale_args *a) {
    scaling *by = PT_NEW(call->scratch, scaling);
    *by = (scaling){a->bias_after_scale ? 0 : a->bias, a->scale, a->bias_after_scale ? a->bias : 0};
    return pt_call_map(call, &scaled, a->out, PT_XYZ(pt_array_of(a->x)), by) &&
           pt_call_recipe(call, PT_ACTS(PT_BY_CONSTANT(PT_ADD, by->before), PT_BY_CONSTANT(PT_MULTIPLY, by->factor),
                                        PT_BY_CONSTANT(PT_ADD, by->after)));
}

static bool run_complex_scale(pt_call *call, const scale_args *a) {
    double term = a->bias_after_scale ? a->bias : a->bias * a->scale;
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_complexes(a->out)[i] = pt_complexes(a->x)[i] * a->scale + term;
    return true;
}

static bool scale_back(pt_gradient *gradient, const scale_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0), *factor = pt_op_input(gradient->op, "ScaleTensor");
    const pt_attr *stated = pt_op_attr(gradient->op, "scale");
    if (!factor && stated && pt_attr_holds_vars(stated) && stated->count)
        factor = stated->vars[0];
    if (x_grad)
        PT_BUILD(gradient->builder, scale, PT_IN("X", pt_output_grad(gradient, "Out", 0)), PT_OUT("Out", x_grad),
                 PT_IN("ScaleTensor", factor), PT_FLOAT("scale", a->scale));
    return !gradient->builder->failed;
}

/* The text has the digits that the float attribute lost, unless a tensor overrides both. */
static bool fill_value(const pt_call *call, const fill_constant_args *a, double *value) {
    *value = a->value;
    return !*a->str_value || pt_call_input(call, "ValueTensor") || pt_parse_real(a->str_value, value);
}

static bool infer_fill(pt_call *call, const fill_constant_args *a) {
    double value;
    if (!fill_value(call, a, &value))
        return pt_call_fail(call, "str_value \"%s\" is not a number", a->str_value);
    return pt_shape_from(&a->out->shape, a->shape, call->error);
}

static void range_of_fill(pt_call *call, const fill_constant_args *a, pt_interval *range) {
    double value;
    if (!pt_call_input(call, "ValueTensor") && fill_value(call, a, &value))
        *range = (pt_interval){value, value};
}

/* An int64 above 2^53 survives only as an integer. */
static bool whole_fill_value(const pt_call *call, const fill_constant_args *a, int64_t *value) {
    const pt_tensor *given = pt_call_input(call, "ValueTensor");
    if (given) {
        *value = pt_load_integer(given->dtype, given->data, 0);
        return pt_dtype_is_integer(given->dtype);
    }
    char *end;
    errno = 0;
    *value = strtoll(a->str_value, &end, 10);
    return end != a->str_value && !*end && !errno;
}

static bool run_fill(pt_call *call, const fill_constant_args *a) {
    double real;
    int64_t whole;
    char *out = a->out->data;
    size_t bytes = pt_tensor_bytes(a->out);
    if (!pt_dtype_is_number(a->out->dtype))
        return pt_call_fail(call, "fill_constant has no kernel for %s", pt_dtype_name(a->out->dtype));
    if (pt_dtype_is_integer(a->out->dtype) && whole_fill_value(call, a, &whole))
        pt_convert(a->out->dtype, out, PT_INT64, &whole, bytes > 0);
    else if (fill_value(call, a, &real))
        pt_convert(a->out->dtype, out, PT_FP64, &real, bytes > 0);
    for (size_t filled = pt_dtype_size(a->out->dtype); filled < bytes; filled *= 2)
        memcpy(out + filled, out, PT_MIN(filled, bytes - filled));
    return true;
}

static const pt_attr *listed_values(const pt_call *call) {
    static const char *const spellings[] = {"values",       "fp32_values",  "fp64_values",
                                            "int32_values", "int64_values", "bool_values"};
    for (size_t i = 0; i < PT_COUNT(spellings); i++) {
        const pt_attr *attr = pt_op_attr(call->op, spellings[i]);
        if (attr && attr->count && pt_attr_is_numeric(attr))
            return attr;
    }
    static const pt_attr none = {.type = PT_ATTR_INTS};
    return &none;
}

static bool infer_values(pt_call *call, const assign_value_args *a) {
    if (!pt_shape_from(&a->out->shape, a->shape, call->error))
        return false;
    if (!pt_dtype_is_real(a->dtype))
        return pt_call_fail(call, "assign_value has no kernel for %s", pt_dtype_name(a->dtype));
    return pt_tensor_count(a->out) == listed_values(call)->count ||
           pt_call_fail(call, "%u values do not fill the shape %s", listed_values(call)->count,
                        pt_shape_text(&a->out->shape).text);
}

static void range_of_values(pt_call *call, const assign_value_args *a, pt_interval *range) {
    const pt_attr *values = listed_values(call);
    for (size_t i = 0; i < values->count; i++) {
        double value = pt_attr_double(values, i);
        *range = i ? (pt_interval){fmin(range->low, value), fmax(range->high, value)} : (pt_interval){value, value};
    }
}

static bool run_values(pt_call *call, const assign_value_args *a) {
    const pt_attr *values = listed_values(call);
    for (size_t i = 0; i < values->count; i++) {
        void *out = (char *)a->out->data + i * pt_dtype_size(a->dtype);
        if (pt_dtype_is_integer(a->dtype))
            pt_convert(a->dtype, out, PT_INT64, &(int64_t){pt_attr_integer(values, i)}, 1);
        else
            pt_convert(a->dtype, out, PT_FP64, &(double){pt_attr_double(values, i)}, 1);
    }
    return true;
}
