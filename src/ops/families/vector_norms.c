#include "ops/formulas.h"
#include "ops/vector_norms.gen.h"

#include <string.h>

typedef struct norm_constants {
    double p, epsilon, limit;
} norm_constants;

static double norm_term(double x, double p) {
    return p == 2 ? x * x : p == 0 ? x != 0 : isinf(p) ? fabs(x) : pow(fabs(x), p);
}

/* The derivative of a norm by its element `x`. */
static double norm_slope(double x, double norm, const norm_constants *order) {
    if (x == 0 || order->p == 0)
        return 0;
    return copysign(isinf(order->p) ? fabs(x) == norm : pow(fabs(x) / (norm + order->epsilon), order->p - 1), x);
}

// clang-format off
PT_FP64_FORMULA(term,             norm_constants, norm_term(x, args.p))
PT_FP64_FORMULA(root,             norm_constants, pow(x, 1 / args.p))
PT_FP64_FORMULA(difference,       norm_constants, x - y)
PT_FP64_FORMULA(product,          norm_constants, x * y)
PT_FLOAT_FORMULA(square,          length_args,    x * x)
PT_FLOAT_FORMULA(square_gradient, length_args,    2 * x * z)
/* From here on `y` is the norm. */
PT_FP64_FORMULA(norm_gradient,    norm_constants, z * norm_slope(x, y, &args))
PT_FP64_FORMULA(negated_gradient, norm_constants, -z * norm_slope(x, y, &args))
PT_FP64_FORMULA(limited,          norm_constants, y > args.limit ? x * args.limit / y : x)
PT_FP64_FORMULA(limit_correction, norm_constants, y > args.limit ? z * norm_slope(x, y, &args) / y : 0)
// clang-format on

/* Over the axes along which `norms` broadcasts to `x`. */
static bool take_norms(pt_call *call, pt_array norms, pt_array x, const norm_constants *order) {
    pt_array terms;
    if (!pt_call_array(call, &terms, x.shape))
        return false;
    pt_apply(&term, &terms, PT_XYZ(x), order);
    if (!pt_call_fold(call, !isinf(order->p) ? PT_FOLD_SUM : order->p > 0 ? PT_FOLD_MAX : PT_FOLD_MIN, norms, terms))
        return false;
    if (order->p != 0 && !isinf(order->p))
        pt_apply(&root, &norms, PT_XYZ(norms), order);
    return true;
}

static bool plan_length(pt_call *call, pt_reduction *reduction, const length_args *a) {
    pt_ints axes = a->reduce_all ? (pt_ints){0} : a->has_axis ? (pt_ints){&a->axis, 1} : a->dim;
    return pt_reduce_over(call, reduction, &a->x->shape, axes, a->keep_dim);
}

static bool infer_length(pt_call *call, const length_args *a) {
    pt_reduction reduction;
    if (!plan_length(call, &reduction, a))
        return false;
    pt_output_shape(a->out, reduction.out);
    return true;
}

static bool run_length(pt_call *call, const length_args *a) {
    pt_reduction reduction;
    return plan_length(call, &reduction, a) &&
           take_norms(call, pt_array_as(a->out, reduction.kept), pt_array_of(a->x), &(norm_constants){.p = a->p});
}

/* The 1-norm's gradient has no Out, and its slope does not depend on it. */
static bool run_length_grad(pt_call *call, const length_args *a) {
    pt_reduction reduction;
    return plan_length(call, &reduction, a) &&
           pt_call_map_sum(
               call, &norm_gradient, pt_array_of(a->x_grad), a->x->shape,
               PT_XYZ(pt_array_of(a->x), pt_array_as(a->out, reduction.kept), pt_array_as(a->out_grad, reduction.kept)),
               &(norm_constants){.p = a->p, .epsilon = a->epsilon});
}

static bool infer_squared_length(pt_call *call, const length_args *a) {
    pt_output_shape(a->out, PT_SHAPE(1));
    return true;
}

static bool run_squared_length(pt_call *call, const length_args *a) {
    return pt_call_map_sum(call, &square, pt_array_of(a->out), a->x->shape, PT_XYZ(pt_array_of(a->x)), a);
}

static bool run_squared_length_grad(pt_call *call, const length_args *a) {
    return pt_map_tensors(&square_gradient, a->x_grad, a->x, NULL, a->out_grad, a);
}

static bool infer_dist(pt_call *call, const length_args *a) {
    pt_shape shape;
    pt_output_shape(a->out, (pt_shape){0});
    return pt_shape_broadcast(&shape, &a->x->shape, &a->y->shape, call->error);
}

static bool subtract_operands(pt_call *call, pt_array *gaps, const length_args *a) {
    pt_shape shape;
    if (!pt_shape_broadcast(&shape, &a->x->shape, &a->y->shape, call->error) || !pt_call_array(call, gaps, shape))
        return false;
    pt_apply(&difference, gaps, PT_XYZ(pt_array_of(a->x), pt_array_of(a->y)), &(norm_constants){0});
    return true;
}

static bool run_dist(pt_call *call, const length_args *a) {
    pt_array gaps;
    return subtract_operands(call, &gaps, a) &&
           take_norms(call, pt_array_of(a->out), gaps, &(norm_constants){.p = a->p});
}

/* Out was rounded, and so might equal no difference: the norm is taken anew. */
static bool run_dist_grad(pt_call *call, const length_args *a) {
    norm_constants order = {.p = a->p};
    pt_array gaps, norm;
    if (!subtract_operands(call, &gaps, a) || !pt_call_array(call, &norm, (pt_shape){0}) ||
        !take_norms(call, norm, gaps, &order))
        return false;
    const pt_array *in = PT_XYZ(gaps, norm, pt_array_of(a->out_grad));
    return pt_call_map_sum(call, &norm_gradient, pt_array_of(a->x_grad), gaps.shape, in, &order) &&
           pt_call_map_sum(call, &negated_gradient, pt_array_of(a->y_grad), gaps.shape, in, &order);
}

/* The shape in which the slices' norms broadcast to X. */
static bool shape_of_norms(pt_call *call, pt_shape *shape, const length_limit_args *a) {
    int kept = -1;
    if (a->has_axis && !pt_axis(&kept, a->axis, a->x->shape.rank, call->error))
        return false;
    *shape = a->x->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != kept)
            shape->dims[axis] = 1;
    return true;
}

static bool infer_length_limit(pt_call *call, const length_limit_args *a) {
    pt_shape shape;
    pt_output_shape(a->out, a->x->shape);
    return shape_of_norms(call, &shape, a);
}

static bool take_slice_norms(pt_call *call, pt_array *norms, const length_limit_args *a) {
    pt_shape shape;
    return shape_of_norms(call, &shape, a) && pt_call_array(call, norms, shape) &&
           take_norms(call, *norms, pt_array_of(a->x), &(norm_constants){.p = a->p});
}

static bool run_length_limit(pt_call *call, const length_limit_args *a) {
    pt_array norms;
    return take_slice_norms(call, &norms, a) &&
           pt_call_map_sum(call, &limited, pt_array_of(a->out), a->x->shape, PT_XYZ(pt_array_of(a->x), norms),
                           &(norm_constants){.limit = a->max_norm});
}

/* In a slice that was scaled, the gradient loses the part that would only change the norm, and is scaled alike. */
static bool run_length_limit_grad(pt_call *call, const length_limit_args *a) {
    norm_constants order = {.p = a->p, .limit = a->max_norm};
    pt_array x = pt_array_of(a->x), x_grad = pt_array_of(a->x_grad), out_grad = pt_array_of(a->out_grad), norms, dots;
    if (!x_grad.data)
        return true;
    if (!take_slice_norms(call, &norms, a) || !pt_call_array(call, &dots, norms.shape) ||
        !pt_call_map_sum(call, &product, dots, x.shape, PT_XYZ(x, out_grad), &order))
        return false;
    pt_apply(&limit_correction, &x_grad, PT_XYZ(x, norms, dots), &order);
    pt_apply(&difference, &x_grad, PT_XYZ(out_grad, x_grad), &order);
    pt_apply(&limited, &x_grad, PT_XYZ(x_grad, norms), &order);
    return true;
}

enum { MOST_POWER_ITERATIONS = 1000 };

static bool infer_spectral_norm(pt_call *call, const spectral_norm_args *a) {
    pt_shape rest = a->weight->shape;
    int axis;
    pt_output_shape(a->out, rest);
    if (!pt_expect_rank(call, a->weight, 2, PT_MAX_RANK) || !pt_axis(&axis, a->dim, rest.rank, call->error))
        return false;
    if (a->power_iters > MOST_POWER_ITERATIONS)
        return pt_call_fail(call, "power_iters is above %d", MOST_POWER_ITERATIONS);
    pt_shape_remove(&rest, axis);
    return pt_expect_count(call, a->u, a->weight->shape.dims[axis]) &&
           pt_expect_count(call, a->v, pt_shape_count(&rest));
}

/* The estimate of the largest singular value, u' W v. */
typedef struct spectrum {
    int64_t rows, columns, inner;
    double *u, *v, value;
} spectrum;

static int64_t row_of(const spectrum *s, int64_t element) {
    return element / s->inner % s->rows;
}

static int64_t column_of(const spectrum *s, int64_t element) {
    return element / s->inner / s->rows * s->inner + element % s->inner;
}

/* out = W v or, the other way, W' u. */
static void apply_weight(const spectrum *s, const double *weight, double *out, bool to_rows) {
    memset(out, 0, (size_t)(to_rows ? s->rows : s->columns) * sizeof *out);
    for (int64_t i = 0; i < s->rows * s->columns; i++) {
        int64_t row = row_of(s, i), column = column_of(s, i);
        out[to_rows ? row : column] += weight[i] * (to_rows ? s->v[column] : s->u[row]);
    }
}

static double inner_product(const double *x, const double *y, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void divide_all(double *out, const double *in, int64_t count, double divisor) {
    for (int64_t i = 0; i < count; i++)
        out[i] = in[i] / divisor;
}

static bool estimate_spectrum(pt_call *call, const spectral_norm_args *a, spectrum *s) {
    const double *weight = a->weight->data;
    int axis;
    *s = (spectrum){.rows = pt_tensor_count(a->u), .columns = pt_tensor_count(a->v)};
    double *image = pt_call_workspace(call, 2 * s->rows + s->columns, sizeof *image);
    if (!image || !pt_axis(&axis, a->dim, a->weight->shape.rank, call->error))
        return false;
    s->inner = pt_shape_span(&a->weight->shape, axis + 1, a->weight->shape.rank);
    s->u = memcpy(image + s->rows, a->u->data, pt_tensor_bytes(a->u));
    s->v = memcpy(s->u + s->rows, a->v->data, pt_tensor_bytes(a->v));
    for (int64_t round = 0; round < a->power_iters; round++) {
        apply_weight(s, weight, s->v, false);
        divide_all(s->v, s->v, s->columns, sqrt(inner_product(s->v, s->v, s->columns)) + a->eps);
        apply_weight(s, weight, s->u, true);
        divide_all(s->u, s->u, s->rows, sqrt(inner_product(s->u, s->u, s->rows)) + a->eps);
    }
    apply_weight(s, weight, image, true);
    s->value = inner_product(s->u, image, s->rows);
    return true;
}

static bool run_spectral_norm(pt_call *call, const spectral_norm_args *a) {
    spectrum s;
    if (!estimate_spectrum(call, a, &s))
        return false;
    divide_all(a->out->data, a->weight->data, s.rows * s.columns, s.value);
    return true;
}

/* The two vectors count as constants, which is exact once they have converged. */
static bool run_spectral_norm_grad(pt_call *call, const spectral_norm_args *a) {
    spectrum s;
    if (!estimate_spectrum(call, a, &s))
        return false;
    const double *out_grad = a->out_grad->data;
    double along = inner_product(out_grad, a->weight->data, s.rows * s.columns) / s.value;
    for (int64_t i = 0; a->weight_grad && i < s.rows * s.columns; i++)
        pt_doubles(a->weight_grad)[i] = (out_grad[i] - along * s.u[row_of(&s, i)] * s.v[column_of(&s, i)]) / s.value;
    return true;
}
