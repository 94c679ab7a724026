#include "ops/sequence_reduce.gen.h"

#include "kernels/softmax.h"
#include "ops/sequences.h"

/* Pooling */

enum { POOL_AVERAGE, POOL_SUM, POOL_SQRT, POOL_LAST, POOL_FIRST, POOL_MAX };

/* Every kind of pooling sums some rows of a column, and divides. */
typedef struct pooled_rows {
    int64_t first, end;
    double divisor;
} pooled_rows;

static pooled_rows rows_to_pool(const sequence_pool_args *a, int64_t first, int64_t end, int64_t column,
                                int64_t width) {
    const double *x = pt_doubles(a->x) + column;
    int64_t best = first;
    switch (first < end ? a->pooltype : POOL_SUM) {
    case POOL_AVERAGE: return (pooled_rows){first, end, (double)(end - first)};
    case POOL_SQRT: return (pooled_rows){first, end, sqrt((double)(end - first))};
    case POOL_FIRST: return (pooled_rows){first, first + 1, 1};
    case POOL_LAST: return (pooled_rows){end - 1, end, 1};
    case POOL_MAX:
        for (int64_t row = first + 1; row < end; row++)
            best = x[row * width] > x[best * width] ? row : best;
        return (pooled_rows){best, best + 1, 1};
    default: return (pooled_rows){first, end, 1};
    }
}

static bool infer_pool(pt_call *call, const sequence_pool_args *a) {
    a->out->shape = pt_with_rows(a->x->shape, PT_UNKNOWN);
    pt_output_shape(a->max_index, a->out->shape);
    return pt_expect_rank(call, a->x, 1, PT_MAX_RANK);
}

static bool keep_outer_levels(pt_call *call, pt_tensor *out, const pt_tensor *x) {
    size_t count = pt_tensor_lod_levels(x) - 1;
    pt_ints *levels = PT_ARRAY(call->scratch, pt_ints, count);
    for (size_t level = 0; level < count; level++)
        levels[level] = pt_tensor_lod(x, level);
    return pt_tensor_set_lod(out, call->pool, levels, count, call->error);
}

static bool run_pool(pt_call *call, const sequence_pool_args *a) {
    pt_sequences sequences;
    if (!pt_input_sequences(call, a->x, &sequences) ||
        !pt_call_allocate(call, a->out, pt_with_rows(a->x->shape, sequences.count)) ||
        (a->max_index && !pt_call_allocate(call, a->max_index, a->out->shape)))
        return false;
    const double *x = a->x->data;
    int64_t width = pt_row_width(a->x);
    for (int64_t s = 0, i = 0; s < sequences.count; s++) {
        for (int64_t column = 0; column < width; column++, i++) {
            pooled_rows rows = rows_to_pool(a, sequences.starts[s], sequences.starts[s + 1], column, width);
            double sum = rows.first < rows.end ? 0 : a->pad_value;
            for (int64_t row = rows.first; row < rows.end; row++)
                sum += x[row * width + column];
            pt_doubles(a->out)[i] = sum / rows.divisor;
            if (a->max_index)
                ((int32_t *)a->max_index->data)[i] = rows.first < rows.end ? (int32_t)rows.first : -1;
        }
    }
    return keep_outer_levels(call, a->out, a->x);
}

static bool run_pool_grad(pt_call *call, const sequence_pool_args *a) {
    pt_sequences sequences;
    if (!pt_input_sequences(call, a->x, &sequences) ||
        !pt_expect_shape(call, a->out_grad, pt_with_rows(a->x->shape, sequences.count)))
        return false;
    const double *out_grad = a->out_grad->data;
    int64_t width = pt_row_width(a->x);
    pt_tensor_zero(a->x_grad);
    for (int64_t s = 0; a->x_grad && s < sequences.count; s++) {
        for (int64_t column = 0; column < width; column++) {
            pooled_rows rows = rows_to_pool(a, sequences.starts[s], sequences.starts[s + 1], column, width);
            for (int64_t row = rows.first; row < rows.end; row++)
                pt_doubles(a->x_grad)[row * width + column] = out_grad[s * width + column] / rows.divisor;
        }
    }
    return true;
}

/* Softmax */

static bool infer_softmax(pt_call *call, const sequence_softmax_args *a) {
    a->out->shape = a->x->shape;
    return pt_expect_rank(call, a->x, 1, PT_MAX_RANK) && pt_expect_count(call, a->x, a->x->shape.dims[0]);
}

static double *numbers_of(const pt_tensor *tensor, pt_sequences sequences, int64_t index) {
    return pt_doubles(tensor) + sequences.starts[index];
}

static bool run_softmax(pt_call *call, const sequence_softmax_args *a) {
    pt_sequences sequences;
    if (!pt_input_sequences(call, a->x, &sequences))
        return false;
    for (int64_t s = 0; s < sequences.count; s++)
        pt_softmax(PT_FP64, (pt_lanes){1, pt_sequence_length(sequences, s), 1}, false, numbers_of(a->x, sequences, s),
                   numbers_of(a->out, sequences, s));
    return true;
}

static bool run_softmax_grad(pt_call *call, const sequence_softmax_args *a) {
    pt_sequences sequences;
    if (!pt_input_sequences(call, a->x, &sequences))
        return false;
    for (int64_t s = 0; a->x_grad && s < sequences.count; s++)
        pt_softmax_backward(PT_FP64, (pt_lanes){1, pt_sequence_length(sequences, s), 1}, false,
                            numbers_of(a->out, sequences, s), numbers_of(a->out_grad, sequences, s),
                            numbers_of(a->x_grad, sequences, s));
    return true;
}
