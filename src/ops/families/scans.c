#include "kernels/parallel.h"
#include "kernels/special.h"
#include "ops/formulas.h"
#include "ops/scans.gen.h"

/* The elements of X that differ only along the axis, in the order of the scan. */
typedef struct line {
    int64_t ordinal;
    int64_t first, step, length;
} line;

static int64_t element(const line *along, int64_t position) {
    return along->first + position * along->step;
}

typedef void line_function(const scan_args *a, const line *along);

typedef struct line_job {
    const scan_args *a;
    line_function *visit;
    int64_t length, inner;
} line_job;

static void visit_lines(void *context, int64_t first, int64_t end, int worker) {
    const line_job *job = context;
    for (int64_t i = first; i < end; i++) {
        line along = {i, i / job->inner * job->inner * job->length + i % job->inner, job->inner, job->length};
        if (job->a->reverse)
            along = (line){i, element(&along, along.length - 1), -along.step, along.length};
        job->visit(job->a, &along);
    }
}

/* Does nothing if `result` is not wanted. */
static bool each_line(pt_call *call, const scan_args *a, const pt_tensor *result, line_function *visit) {
    int64_t count = pt_tensor_count(a->x);
    pt_shape shape = a->flatten || a->x->shape.rank == 0 ? PT_SHAPE(count) : a->x->shape;
    int axis = 0;
    if (!a->flatten && !pt_axis(&axis, a->axis, shape.rank, call->error))
        return false;
    line_job job = {a, visit, shape.dims[axis], pt_shape_span(&shape, axis + 1, shape.rank)};
    if (result && count > 0)
        pt_parallel_for(count / job.length, 2 * job.length, visit_lines, &job);
    return true;
}

static bool infer_scan(pt_call *call, const scan_args *a) {
    int axis;
    pt_output_shape(a->out, a->flatten ? PT_SHAPE(pt_tensor_count(a->x)) : a->x->shape);
    pt_output_shape(a->indices, a->x->shape);
    return a->flatten || pt_axis(&axis, a->axis, a->x->shape.rank, call->error);
}

/* `join` joins the `total` and the element `x`. */
#define SCAN(name, number, identity, join)                                               \
    static void name(const scan_args *a, const line *along) {                            \
        number total = identity;                                                         \
        for (int64_t i = 0; i < along->length; i++) {                                    \
            number x = ((const number *)a->x->data)[element(along, i)], before = total;  \
            total = join;                                                                \
            ((number *)a->out->data)[element(along, i)] = a->exclusive ? before : total; \
        }                                                                                \
    }

SCAN(sum_fp64, double, 0, total + x)
SCAN(sum_int64, int64_t, 0, total + x)
SCAN(product_fp64, double, 1, (total * x))
SCAN(product_int64, int64_t, 1, (total * x))
SCAN(log_sum_exp, double, -INFINITY, pt_log_add_exp(total, x))

static void sum_grad(const scan_args *a, const line *along) {
    const double *out_grad = a->out_grad->data;
    double *x_grad = a->x_grad->data, total = 0;
    for (int64_t i = along->length - 1; i >= 0; i--) {
        int64_t at = element(along, i);
        x_grad[at] = a->exclusive ? total : total + out_grad[at];
        total += out_grad[at];
    }
}

/* `later` sums the later gradients, each times the factors up to it. Nothing is divided, so zeros do no harm. */
static void product_grad(const scan_args *a, const line *along) {
    const double *x = a->x->data, *out = a->out->data, *out_grad = a->out_grad->data;
    double *x_grad = a->x_grad->data, later = 0;
    for (int64_t i = along->length - 1; i >= 0; i--) {
        int64_t at = element(along, i);
        later += out_grad[at];
        x_grad[at] = i > 0 ? later * out[at - along->step] : later;
        later *= x[at];
    }
}

/* `later` sums out_grad[j] exp(out[i] - out[j]) over j >= i. Results only rise, so no exponent is positive. */
static void log_sum_exp_grad(const scan_args *a, const line *along) {
    const double *x = a->x->data, *out = a->out->data, *out_grad = a->out_grad->data;
    double *x_grad = a->x_grad->data, later = 0;
    x_grad[element(along, along->length - 1)] = 0;
    for (int64_t i = along->length - 1; i >= a->exclusive; i--) {
        int64_t at = element(along, i), source = element(along, i - a->exclusive);
        later = out_grad[at] + (i + 1 < along->length ? later * exp(out[at] - out[at + along->step]) : 0);
        x_grad[source] = later * exp(x[source] - out[at]);
    }
}

static bool run_cumsum(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->out, call->dtype == PT_INT64 ? sum_int64 : sum_fp64);
}

static bool run_cumsum_grad(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->x_grad, sum_grad);
}

static bool run_cumprod(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->out, call->dtype == PT_INT64 ? product_int64 : product_fp64);
}

static bool run_cumprod_grad(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->x_grad, product_grad);
}

static bool run_logcumsumexp(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->out, log_sum_exp);
}

static bool run_logcumsumexp_grad(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->x_grad, log_sum_exp_grad);
}

/* A NaN takes over from anything, and stays. */
#define RUNNING_EXTREME(name, number)                                              \
    static void name(const scan_args *a, const line *along) {                      \
        const number *x = a->x->data;                                              \
        for (int64_t i = 0, best = 0; i < along->length; i++) {                    \
            number next = x[element(along, i)], held = x[element(along, best)];    \
            if (isnan((double)next) || (a->largest ? next >= held : next <= held)) \
                best = i;                                                          \
            ((number *)a->out->data)[element(along, i)] = x[element(along, best)]; \
            ((int64_t *)a->indices->data)[element(along, i)] = best;               \
        }                                                                          \
    }

RUNNING_EXTREME(running_extreme_fp64, double)
RUNNING_EXTREME(running_extreme_int64, int64_t)

static bool run_running_extreme(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->out, call->dtype == PT_INT64 ? running_extreme_int64 : running_extreme_fp64);
}

static void running_extreme_grad(const scan_args *a, const line *along) {
    const int64_t *indices = a->indices->data;
    const double *out_grad = a->out_grad->data;
    for (int64_t i = 0; i < along->length; i++)
        pt_doubles(a->x_grad)[element(along, indices[element(along, i)])] += out_grad[element(along, i)];
}

static bool run_running_extreme_grad(pt_call *call, const scan_args *a) {
    const pt_shape *shape = &a->x->shape;
    const int64_t *indices = a->indices->data;
    int64_t length = shape->rank ? shape->dims[a->axis < 0 ? a->axis + shape->rank : a->axis] : 1;
    for (int64_t i = 0, count = pt_tensor_count(a->indices); i < count; i++)
        if (indices[i] < 0 || indices[i] >= length)
            return pt_call_fail(call, "the index %lld is outside an axis of size %lld", (long long)indices[i],
                                (long long)length);
    pt_tensor_zero(a->x_grad);
    return each_line(call, a, a->x_grad, running_extreme_grad);
}

static bool infer_arg_extreme(pt_call *call, const scan_args *a) {
    pt_reduction reduction;
    if (!pt_reduce_over(call, &reduction, &a->x->shape, (pt_ints){&a->axis, !a->flatten}, a->keepdims))
        return false;
    pt_output_shape(a->out, reduction.out);
    return reduction.length != 0 || pt_call_fail(call, "an empty axis has no extreme element");
}

#define ARG_EXTREME(name, number)                             \
    static void name(const scan_args *a, const line *along) { \
        const number *x = a->x->data;                         \
        number held = x[along->first];                        \
        int64_t best = 0;                                     \
        for (int64_t i = 1; i < along->length; i++) {         \
            number next = x[element(along, i)];               \
            if (a->largest ? next > held : next < held) {     \
                held = next;                                  \
                best = i;                                     \
            }                                                 \
        }                                                     \
        ((int64_t *)a->out->data)[along->ordinal] = best;     \
    }

ARG_EXTREME(arg_extreme_fp32, float)
ARG_EXTREME(arg_extreme_fp64, double)
ARG_EXTREME(arg_extreme_int64, int64_t)

static bool run_arg_extreme(pt_call *call, const scan_args *a) {
    return each_line(call, a, a->out,
                     call->dtype == PT_FP32   ? arg_extreme_fp32
                     : call->dtype == PT_FP64 ? arg_extreme_fp64
                                              : arg_extreme_int64);
}
