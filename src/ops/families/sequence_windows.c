#include "ops/sequence_windows.gen.h"

#include "kernels/gemm.h"
#include "ops/sequences.h"

#include <inttypes.h>

/* Convolution over windows of rows */

static int64_t rows_padded_before(const sequence_conv_args *a) {
    return PT_MAX(-a->context_start, 0);
}

static bool infer_conv(pt_call *call, const sequence_conv_args *a) {
    if (a->context_length < 1 || a->context_length > INT32_MAX || a->context_start != (int32_t)a->context_start)
        return pt_call_fail(call, "there is no window of %" PRId64 " rows from row %" PRId64, a->context_length,
                            a->context_start);
    if (a->padding_trainable && !a->padding_data)
        return pt_call_fail(call, "paddingTrainable needs the input PaddingData");
    if (!pt_expect_rank(call, a->x, 2, 2))
        return false;
    int64_t width = a->x->shape.dims[1];
    int64_t padding = rows_padded_before(a) + PT_MAX(a->context_start + a->context_length - 1, 0);
    a->out->shape = PT_SHAPE(a->x->shape.dims[0], a->filter->shape.dims[1]);
    return pt_expect_shape(call, a->filter, PT_SHAPE(pt_dim_mul(a->context_length, width), PT_UNKNOWN)) &&
           (!a->padding_trainable || pt_expect_shape(call, a->padding_data, PT_SHAPE(padding, width)));
}

typedef struct window_row {
    bool is_padding;
    int64_t row; /* of X, or of PaddingData */
} window_row;

/* The windows of all rows of X, one after another. */
typedef struct windows {
    window_row *rows;
    int64_t count;
    pt_tensor matrix; /* their elements, with a row for each window */
} windows;

static window_row find_window_row(const sequence_conv_args *a, int64_t first, int64_t end, int64_t row) {
    if (row >= first && row < end)
        return (window_row){false, row};
    return (window_row){true, rows_padded_before(a) + row - (row < first ? first : end)};
}

static bool gather_windows(pt_call *call, const sequence_conv_args *a, windows *w) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->x, &sequences))
        return false;
    int64_t width = a->x->shape.dims[1];
    w->count = width ? pt_dim_mul(a->x->shape.dims[0], a->context_length) : 0;
    w->matrix = (pt_tensor){.dtype = call->dtype, .shape = PT_SHAPE(w->count, width)};
    w->matrix.data = pt_call_workspace(call, pt_tensor_count(&w->matrix), pt_dtype_size(call->dtype));
    w->rows = pt_call_workspace(call, w->count, sizeof *w->rows);
    if (!w->matrix.data || !w->rows)
        return false;
    pt_tensor_zero(&w->matrix);
    for (int64_t i = 0, s = 0; i < w->count; i++) {
        int64_t centre = i / a->context_length;
        while (centre >= sequences.starts[s + 1])
            s++;
        w->rows[i] = find_window_row(a, sequences.starts[s], sequences.starts[s + 1],
                                     centre + a->context_start + i % a->context_length);
        if (!w->rows[i].is_padding || a->padding_trainable)
            pt_copy_rows(&w->matrix, i, w->rows[i].is_padding ? a->padding_data : a->x, w->rows[i].row, 1, width);
    }
    return true;
}

static bool run_conv(pt_call *call, const sequence_conv_args *a) {
    windows w;
    if (!gather_windows(call, a, &w))
        return false;
    const int64_t *filter = a->filter->shape.dims;
    pt_gemm(&(pt_product){call->dtype, a->x->shape.dims[0], filter[1], filter[0], .a = {.data = w.matrix.data},
                          .b = {.data = a->filter->data}, .out = a->out->data, .alpha = 1});
    return true;
}

static bool run_conv_grad(pt_call *call, const sequence_conv_args *a) {
    windows w;
    if (!gather_windows(call, a, &w))
        return false;
    const int64_t *filter = a->filter->shape.dims, rows = a->x->shape.dims[0], width = a->x->shape.dims[1];
    if (a->filter_grad)
        pt_gemm(&(pt_product){PT_FP64, filter[0], filter[1], rows, .a = {w.matrix.data, .transposed = true},
                              .b = {.data = a->out_grad->data}, .out = a->filter_grad->data, .alpha = 1});
    double *windows_grad = w.matrix.data;
    pt_gemm(&(pt_product){PT_FP64, rows, filter[0], filter[1], .a = {.data = a->out_grad->data},
                          .b = {a->filter->data, .transposed = true}, .out = windows_grad, .alpha = 1});
    pt_tensor_zero(a->x_grad);
    pt_tensor_zero(a->padding_data_grad);
    for (int64_t i = 0; i < w.count; i++) {
        pt_tensor *grad = !w.rows[i].is_padding ? a->x_grad : a->padding_trainable ? a->padding_data_grad : NULL;
        for (int64_t column = 0; grad && column < width; column++)
            pt_doubles(grad)[w.rows[i].row * width + column] += windows_grad[i * width + column];
    }
    return true;
}

/* Lookahead convolution */

static bool infer_row_conv(pt_call *call, const row_conv_args *a) {
    a->out->shape = a->x->shape;
    return pt_expect_rank(call, a->x, 2, 3) &&
           pt_expect_shape(call, a->filter, PT_SHAPE(PT_UNKNOWN, a->x->shape.dims[a->x->shape.rank - 1]));
}

static bool row_conv_sequences(pt_call *call, const pt_tensor *x, pt_sequences *sequences) {
    if (x->shape.rank == 2)
        return pt_flat_sequences(call, x, sequences);
    *sequences = pt_equal_sequences(call, x->shape.dims[0], x->shape.dims[1]);
    return true;
}

/* Visits each term of out[row] += x[row + ahead] * filter[ahead], for the result or for the gradients. */
static bool row_conv_terms(pt_call *call, const row_conv_args *a, pt_tensor *out) {
    pt_sequences sequences;
    if (!row_conv_sequences(call, a->x, &sequences))
        return false;
    const double *x = a->x->data, *filter = a->filter->data, *out_grad = out ? NULL : a->out_grad->data;
    int64_t width = a->filter->shape.dims[1], taps = pt_tensor_count(a->filter);
    for (int64_t s = 0; s < sequences.count; s++) {
        int64_t end = sequences.starts[s + 1] * width;
        for (int64_t first = sequences.starts[s] * width; first < end; first += width) {
            for (int64_t tap = 0; tap < PT_MIN(taps, end - first); tap++) {
                int64_t place = first + tap % width;
                if (out)
                    pt_doubles(out)[place] += x[first + tap] * filter[tap];
                if (!out && a->x_grad)
                    pt_doubles(a->x_grad)[first + tap] += out_grad[place] * filter[tap];
                if (!out && a->filter_grad)
                    pt_doubles(a->filter_grad)[tap] += out_grad[place] * x[first + tap];
            }
        }
    }
    return true;
}

static bool run_row_conv(pt_call *call, const row_conv_args *a) {
    pt_tensor_zero(a->out);
    return row_conv_terms(call, a, a->out);
}

static bool run_row_conv_grad(pt_call *call, const row_conv_args *a) {
    pt_tensor_zero(a->x_grad);
    pt_tensor_zero(a->filter_grad);
    return row_conv_terms(call, a, NULL);
}

/* Patches of images */

/* How many patches there are along the height (axis 0) or the width (1). */
static int64_t patch_count(const im2sequence_args *a, int axis) {
    int64_t size = pt_dim_add(a->x->shape.dims[2 + axis], a->paddings.at[axis] + a->paddings.at[2 + axis]);
    return size < 0                     ? PT_UNKNOWN
           : size < a->kernels.at[axis] ? 0
                                        : (size - a->kernels.at[axis]) / a->strides.at[axis] + 1;
}

static bool are_at_least(pt_ints values, size_t count, int64_t least) {
    PT_EACH(value, values)
        if (*value < least || *value > INT32_MAX)
            return false;
    return values.count == count;
}

static bool infer_patches(pt_call *call, const im2sequence_args *a) {
    if (!are_at_least(a->kernels, 2, 1) || !are_at_least(a->strides, 2, 1) || !are_at_least(a->paddings, 4, 0))
        return pt_call_fail(call, "it needs two positive kernels and strides, and four paddings that are not negative");
    if (a->y && call->running)
        return pt_call_fail(call, "real image sizes in Y are not implemented");
    if (!pt_expect_rank(call, a->x, 4, 4))
        return false;
    int64_t rows = pt_dim_mul(a->x->shape.dims[0], pt_dim_mul(patch_count(a, 0), patch_count(a, 1)));
    a->out->shape = PT_SHAPE(a->y ? PT_UNKNOWN : rows,
                             pt_dim_mul(a->x->shape.dims[1], pt_dim_mul(a->kernels.at[0], a->kernels.at[1])));
    return true;
}

/* The element of X that this one of the result copies, or -1 for padding. */
static int64_t patch_source(const im2sequence_args *a, int64_t index) {
    const int64_t *dims = a->x->shape.dims, *kernel = a->kernels.at;
    int64_t across = patch_count(a, 1), down = patch_count(a, 0);
    if (across < 1 || down < 1)
        return -1;
    int64_t area = kernel[0] * kernel[1], channel = index / area % dims[1], patch = index / area / dims[1];
    int64_t y = patch / across % down * a->strides.at[0] + index % area / kernel[1] - a->paddings.at[0];
    int64_t x = patch % across * a->strides.at[1] + index % kernel[1] - a->paddings.at[1];
    bool inside = y >= 0 && y < dims[2] && x >= 0 && x < dims[3];
    return inside ? ((patch / across / down * dims[1] + channel) * dims[2] + y) * dims[3] + x : -1;
}

static bool run_patches(pt_call *call, const im2sequence_args *a) {
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count; i++) {
        int64_t source = patch_source(a, i);
        pt_doubles(a->out)[i] = source < 0 ? 0 : pt_doubles(a->x)[source];
    }
    int64_t patches = pt_dim_mul(patch_count(a, 0), patch_count(a, 1));
    return pt_output_sequences(call, a->out, pt_equal_sequences(call, a->x->shape.dims[0], patches));
}

static bool run_patches_grad(pt_call *call, const im2sequence_args *a) {
    pt_tensor_zero(a->x_grad);
    for (int64_t i = 0, count = pt_tensor_count(a->out_grad); a->x_grad && i < count; i++) {
        int64_t source = patch_source(a, i);
        if (source >= 0)
            pt_doubles(a->x_grad)[source] += pt_doubles(a->out_grad)[i];
    }
    return true;
}
