#include "kernels/fold.h"

#include "base/arena.h"
#include "kernels/convert.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

#include <math.h>

enum { LANES = 16, COLUMNS = 256 };

/* Reduces `length` rows, which lie `stride` elements apart, to one of `width` <= COLUMNS elements. */
typedef void fold_loop(void *out, const void *in, int64_t length, int64_t stride, int64_t width);

/* `step` joins the total `t` and the element `x`. Contiguous elements go through LANES totals, which vectorises. */
#define FOLD(name, element, total, identity, step)                                                  \
    PT_INLINE total name##_step(total t, total x) {                                                 \
        return step;                                                                                \
    }                                                                                               \
    PT_INLINE total name##_row(const element *in, int64_t length) {                                 \
        total lanes[LANES], result = identity;                                                      \
        int64_t i = 0;                                                                              \
        for (int j = 0; j < LANES; j++)                                                             \
            lanes[j] = identity;                                                                    \
        for (; i + LANES <= length; i += LANES)                                                     \
            PT_SIMD for (int j = 0; j < LANES; j++) lanes[j] = name##_step(lanes[j], in[i + j]);    \
        for (int j = 0; i > 0 && j < LANES; j++)                                                    \
            result = name##_step(result, lanes[j]);                                                 \
        for (; i < length; i++)                                                                     \
            result = name##_step(result, in[i]);                                                    \
        return result;                                                                              \
    }                                                                                               \
    PT_VECTORIZED(name, (void *out, const void *in, int64_t length, int64_t stride, int64_t width), \
                  (out, in, length, stride, width)) {                                               \
        total totals[COLUMNS];                                                                      \
        for (int64_t j = 0; j < width; j++)                                                         \
            totals[j] = stride == 1 ? name##_row(in, length) : (identity);                          \
        for (int64_t i = 0; stride > 1 && i < length; i++)                                          \
            PT_SIMD for (int64_t j = 0; j < width; j++) totals[j] =                                 \
                name##_step(totals[j], ((const element *)in)[i * stride + j]);                      \
        for (int64_t j = 0; j < width; j++)                                                         \
            ((element *)out)[j] = (element)totals[j];                                               \
    }

FOLD(sum_fp32, float, double, 0, t + x)
FOLD(sum_fp64, double, double, 0, t + x)
FOLD(sum_int64, int64_t, int64_t, 0, t + x)
FOLD(product_fp32, float, double, 1, (t * x))
FOLD(product_fp64, double, double, 1, (t * x))
FOLD(product_int64, int64_t, int64_t, 1, (t * x))
FOLD(max_fp32, float, float, -INFINITY, x > t || isnan(x) ? x : t)
FOLD(max_fp64, double, double, -INFINITY, x > t || isnan(x) ? x : t)
FOLD(max_int64, int64_t, int64_t, INT64_MIN, x > t ? x : t)
FOLD(min_fp32, float, float, INFINITY, x < t || isnan(x) ? x : t)
FOLD(min_fp64, double, double, INFINITY, x < t || isnan(x) ? x : t)
FOLD(min_int64, int64_t, int64_t, INT64_MAX, x < t ? x : t)

static fold_loop *loop_for(pt_fold_kind kind, pt_dtype dtype) {
    static const struct {
        fold_loop *const *fp32, *const *fp64, *const *int64;
    } loops[PT_FOLD_KINDS] = {
        [PT_FOLD_SUM] = {sum_fp32, sum_fp64, sum_int64},
        [PT_FOLD_PRODUCT] = {product_fp32, product_fp64, product_int64},
        [PT_FOLD_MAX] = {max_fp32, max_fp64, max_int64},
        [PT_FOLD_MIN] = {min_fp32, min_fp64, min_int64},
    };
    return (dtype == PT_FP32   ? loops[kind].fp32
            : dtype == PT_FP64 ? loops[kind].fp64
                               : loops[kind].int64)[pt_best_isa()];
}

/* Takes [outer, length, inner] to [outer, inner]. */
typedef struct fold_pass {
    int64_t outer, length, inner;
} fold_pass;

/* One pass for each run of reduced axes, innermost first. */
static int plan_passes(fold_pass passes[PT_MAX_RANK], const pt_shape *out, const pt_shape *in) {
    int count = 0;
    int64_t kept = 1;
    bool in_run = false;
    for (int axis = in->rank - 1; axis >= 0; axis--) {
        int out_axis = axis - (in->rank - out->rank);
        if (in->dims[axis] == 1)
            continue;
        bool reduced = out_axis < 0 || out->dims[out_axis] == 1;
        if (reduced && !in_run)
            passes[count++] = (fold_pass){.length = 1, .inner = kept};
        if (reduced) {
            passes[count - 1].length *= in->dims[axis];
            passes[count - 1].outer = pt_shape_span(in, 0, axis);
        } else {
            kept *= in->dims[axis];
        }
        in_run = reduced;
    }
    if (count > 0 && pt_shape_count(in) == 0) { /* every result is the identity */
        passes[0] = (fold_pass){.outer = pt_shape_count(out), .inner = 1};
        return 1;
    }
    return count;
}

int64_t pt_fold_workspace(const pt_shape *out, const pt_shape *in) {
    fold_pass passes[PT_MAX_RANK];
    int64_t elements = 0;
    for (int i = 0, count = plan_passes(passes, out, in); i + 1 < count; i++)
        elements += passes[i].outer * passes[i].inner;
    return elements;
}

typedef struct fold_job {
    fold_loop *loop;
    fold_pass pass;
    int64_t size, blocks; /* bytes of an element; blocks of COLUMNS in a row */
    char *out;
    const char *in;
} fold_job;

static void fold_part(void *context, int64_t first, int64_t end, int worker) {
    const fold_job *job = context;
    int64_t length = job->pass.length, inner = job->pass.inner;
    for (int64_t i = first; i < end; i++) {
        int64_t outer = i / job->blocks, column = i % job->blocks * COLUMNS;
        const char *in = length ? job->in + (outer * length * inner + column) * job->size : NULL;
        job->loop(job->out + (outer * inner + column) * job->size, in, length, inner, PT_MIN(COLUMNS, inner - column));
    }
}

void pt_fold(pt_fold_kind kind, const pt_array *out, const pt_array *in, void *workspace) {
    fold_pass passes[PT_MAX_RANK];
    int count = plan_passes(passes, &out->shape, &in->shape);
    fold_job job = {.loop = loop_for(kind, in->dtype), .size = (int64_t)pt_dtype_size(in->dtype), .in = in->data};
    if (count == 0)
        pt_convert(out->dtype, out->data, in->dtype, in->data, pt_shape_count(&in->shape));
    for (int i = 0; i < count; i++) {
        job.pass = passes[i];
        job.blocks = (job.pass.inner + COLUMNS - 1) / COLUMNS;
        job.out = i + 1 < count ? workspace : out->data;
        pt_parallel_for(job.pass.outer * job.blocks, job.pass.length * PT_MIN(COLUMNS, job.pass.inner), fold_part,
                        &job);
        job.in = job.out;
        if (i + 1 < count)
            workspace = job.out + job.pass.outer * job.pass.inner * job.size;
    }
}

PT_VECTORIZED(add_squares, (double *sum, const float *values, int64_t count), (sum, values, count)) {
    enum { STEP = 32 /* sums, so that none waits for the one before */ };
    double sums[STEP] = {0};
    int64_t at = 0;
    for (; at + STEP <= count; at += STEP)
        PT_SIMD for (int64_t i = 0; i < STEP; i++) sums[i] += (double)values[at + i] * values[at + i];
    for (; at < count; at++)
        *sum += (double)values[at] * values[at];
    for (int i = 0; i < STEP; i++)
        *sum += sums[i];
}

double pt_sum_of_squares(const float *values, int64_t count) {
    double sum = 0;
    add_squares[pt_best_isa()](&sum, values, count);
    return sum;
}
