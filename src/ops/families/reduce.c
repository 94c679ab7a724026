#include "kernels/convert.h"
#include "ops/formulas.h"
#include "ops/reduce.gen.h"
#include "ops/rewrite.h"

// clang-format off
/* In gradients, `y` is the result and `z` its gradient. */
PT_FLOAT_FORMULA(divided,           double, z / (number)args)
PT_FLOAT_FORMULA(extreme_gradient,  double, x == y ? z : 0)
PT_FP64_FORMULA(is_extreme,         double, x == y)
PT_FP64_FORMULA(ratio,              double, x / y)
PT_FP64_FORMULA(is_zero,            double, x == 0)
PT_FP64_FORMULA(nonzero_factor,     double, x == 0 ? 1 : x)
PT_FP64_FORMULA(product,            double, x * y)
/* `y` counts the zero factors, and `z` is the gradient times the product of the others. */
PT_FP64_FORMULA(product_gradient,   double, y == 0 ? z / x : y == 1 && x == 0 ? z : 0)
PT_FP64_FORMULA(shifted_exp,        double, exp(x - y))
PT_FP64_FORMULA(shifted_log,        double, isinf(y) ? y : log(x) + y)
PT_FP64_FORMULA(logsumexp_gradient, double, z * exp(x - y))
// clang-format on

static const double no_constant = 0;

static bool plan(pt_call *call, pt_reduction *reduction, const reduce_args *a) {
    return pt_reduce_over(call, reduction, &a->x->shape, a->reduce_all ? (pt_ints){0} : a->dim, a->keep_dim);
}

static bool infer_reduce(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    if (!plan(call, &reduction, a))
        return false;
    pt_output_shape(a->out, reduction.out);
    return true;
}

static bool fold(pt_call *call, const reduce_args *a, pt_fold_kind kind) {
    pt_reduction reduction;
    return plan(call, &reduction, a) &&
           pt_call_fold(call, kind, pt_array_as(a->out, reduction.kept), pt_array_of(a->x));
}

/* Maps X, the result and the result's gradient to the gradient of X. */
static bool spread(pt_call *call, const reduce_args *a, const pt_formula *formula, bool is_mean) {
    pt_reduction reduction;
    if (!plan(call, &reduction, a))
        return false;
    double divisor = is_mean ? (double)reduction.length : 1;
    const pt_array *in = PT_XYZ(pt_array_of(a->out ? a->x : NULL), pt_array_as(a->out, reduction.kept),
                                pt_array_as(a->out_grad, reduction.kept));
    return pt_call_map_sum(call, formula, pt_array_of(a->x_grad), a->x->shape, in, &divisor);
}

static bool infer_sum(pt_call *call, const reduce_args *a) {
    if (a->out_dtype == PT_NO_DTYPE && (a->x->dtype == PT_BOOL || a->x->dtype == PT_INT32))
        a->out->dtype = PT_INT64;
    return infer_reduce(call, a);
}

/* Paddle converts before it adds, which shows if `out_dtype` is an integer type. */
static bool run_reduce_sum(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    pt_array terms = pt_array_of(a->x);
    bool truncates = a->out_dtype == PT_BOOL || pt_dtype_is_integer(a->out_dtype);
    if (truncates &&
        (!pt_call_converted(call, &terms, terms, a->out_dtype) || !pt_call_converted(call, &terms, terms, call->dtype)))
        return false;
    return plan(call, &reduction, a) && pt_call_fold(call, PT_FOLD_SUM, pt_array_as(a->out, reduction.kept), terms);
}

static bool run_reduce_sum_grad(pt_call *call, const reduce_args *a) {
    return spread(call, a, &divided, false);
}

static bool run_reduce_mean(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    return plan(call, &reduction, a) && fold(call, a, PT_FOLD_SUM) &&
           pt_map_tensors(&divided, a->out, NULL, NULL, a->out, &(double){(double)reduction.length});
}

static bool run_reduce_mean_grad(pt_call *call, const reduce_args *a) {
    return spread(call, a, &divided, true);
}

static bool run_reduce_prod(pt_call *call, const reduce_args *a) {
    return fold(call, a, PT_FOLD_PRODUCT);
}

/* Dividing the result by a factor would fail where that is zero. */
static bool run_reduce_prod_grad(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    pt_array x = pt_array_of(a->x), factors, zeros, rest;
    if (!plan(call, &reduction, a) || !pt_call_array(call, &factors, x.shape) ||
        !pt_call_array(call, &zeros, reduction.kept) || !pt_call_array(call, &rest, reduction.kept))
        return false;
    pt_apply(&nonzero_factor, &factors, PT_XYZ(x), &no_constant);
    if (!pt_call_fold(call, PT_FOLD_PRODUCT, rest, factors))
        return false;
    pt_apply(&product, &rest, PT_XYZ(rest, pt_array_as(a->out_grad, reduction.kept)), &no_constant);
    return pt_call_map_sum(call, &is_zero, zeros, x.shape, PT_XYZ(x), &no_constant) &&
           pt_call_map_sum(call, &product_gradient, pt_array_of(a->x_grad), x.shape, PT_XYZ(x, zeros, rest),
                           &no_constant);
}

static bool run_reduce_max(pt_call *call, const reduce_args *a) {
    return fold(call, a, PT_FOLD_MAX);
}

static bool run_reduce_min(pt_call *call, const reduce_args *a) {
    return fold(call, a, PT_FOLD_MIN);
}

static bool run_extreme_grad(pt_call *call, const reduce_args *a) {
    return spread(call, a, &extreme_gradient, false);
}

static bool run_shared_extreme_grad(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    pt_array x = pt_array_of(a->x), shares;
    if (!plan(call, &reduction, a) || !pt_call_array(call, &shares, reduction.kept))
        return false;
    pt_array out = pt_array_as(a->out, reduction.kept);
    if (!pt_call_map_sum(call, &is_extreme, shares, x.shape, PT_XYZ(x, out), &no_constant))
        return false;
    pt_apply(&ratio, &shares, PT_XYZ(pt_array_as(a->out_grad, reduction.kept), shares), &no_constant);
    return pt_call_map_sum(call, &extreme_gradient, pt_array_of(a->x_grad), x.shape, PT_XYZ(x, out, shares),
                           &no_constant);
}

/* Folds the elements as zeros and ones. */
static bool fold_truths(pt_call *call, const reduce_args *a, pt_fold_kind kind) {
    pt_reduction reduction;
    pt_array truths, numbers, result;
    if (!plan(call, &reduction, a) || !pt_call_converted(call, &truths, pt_array_of(a->x), PT_BOOL) ||
        !pt_call_converted(call, &numbers, truths, PT_FP32) ||
        !pt_call_typed_array(call, &result, PT_FP32, reduction.kept) || !pt_call_fold(call, kind, result, numbers))
        return false;
    pt_convert(PT_BOOL, a->out->data, PT_FP32, result.data, pt_tensor_count(a->out));
    return true;
}

static bool run_reduce_all(pt_call *call, const reduce_args *a) {
    return fold_truths(call, a, PT_FOLD_MIN);
}

static bool run_reduce_any(pt_call *call, const reduce_args *a) {
    return fold_truths(call, a, PT_FOLD_SUM);
}

static bool infer_logsumexp(pt_call *call, const reduce_args *a) {
    if (pt_dtype_is_integer(call->dtype))
        a->out->dtype = PT_FP32;
    return infer_reduce(call, a);
}

static bool run_logsumexp(pt_call *call, const reduce_args *a) {
    pt_reduction reduction;
    pt_array x = pt_array_of(a->x), peaks;
    if (!plan(call, &reduction, a) || !pt_call_array(call, &peaks, reduction.kept))
        return false;
    pt_array out = pt_array_as(a->out, reduction.kept);
    return pt_call_fold(call, PT_FOLD_MAX, peaks, x) &&
           pt_call_map_sum(call, &shifted_exp, out, x.shape, PT_XYZ(x, peaks), &no_constant) &&
           pt_call_map_sum(call, &shifted_log, out, out.shape, PT_XYZ(out, peaks), &no_constant);
}

static bool run_logsumexp_grad(pt_call *call, const reduce_args *a) {
    return spread(call, a, &logsumexp_gradient, false);
}

static pt_axes reduced_axes(const reduce_args *a) {
    int rank = a->x->shape.rank;
    if (a->reduce_all || !a->dim.count)
        return pt_axes_between(0, rank, -1);
    pt_axes axes = {0};
    for (int axis = 0; axis < rank; axis++) {
        bool named = false;
        PT_EACH(dim, a->dim)
            named |= *dim == axis || *dim == axis - rank;
        if (named)
            axes.at[axes.count++] = axis;
    }
    return axes;
}

static bool decompose_mean(pt_rewrite *r, const reduce_args *a) {
    pt_var *x = pt_take(r, a->x);
    pt_var *sum = PT_BUILD(&r->builder, reduce_sum, PT_IN("X", x), PT_INT_LIST("dim", a->dim),
                           PT_INT("keep_dim", a->keep_dim), PT_INT("reduce_all", a->reduce_all || !a->dim.count));
    return pt_give(r, a->out, pt_over(r, sum, pt_size_ratio(r, x, sum)));
}

static bool decompose_mean_grad(pt_rewrite *r, const reduce_args *a) {
    pt_var *x = pt_operand_var(r, a->x), *grad = pt_take(r, a->out_grad);
    pt_var *share = pt_over(r, grad, pt_size_ratio(r, x, grad));
    pt_axes axes = reduced_axes(a);
    if (axes.count == (size_t)a->x->shape.rank)
        share = pt_reshaped(r, share, (pt_ints){0});
    else if (!a->keep_dim)
        share = PT_BUILD(&r->builder, unsqueeze2, PT_IN("X", share), PT_INT_LIST("axes", axes));
    return pt_give(r, a->x_grad, pt_plus(r, pt_filled_like(r, x, r->dtype, 0), share));
}
