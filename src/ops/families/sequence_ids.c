#include "ops/sequence_ids.gen.h"

#include "kernels/convert.h"
#include "ops/sequences.h"

#include <inttypes.h>

/* New offsets for the same elements */

static bool infer_reshape(pt_call *call, const sequence_view_args *a) {
    if (a->new_dim < 1)
        return pt_call_fail(call, "new_dim is %" PRId64 ", but should be positive", a->new_dim);
    int64_t count = pt_tensor_count(a->x);
    a->out->shape = PT_SHAPE(count < 0 ? PT_UNKNOWN : count / a->new_dim, a->new_dim);
    return pt_expect_rank(call, a->x, 2, 2);
}

static bool run_reshape(pt_call *call, const sequence_view_args *a) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->x, &sequences))
        return false;
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, sequences.count + 1);
    for (int64_t s = 1; s <= sequences.count; s++) {
        int64_t elements = sequences.starts[s] * pt_row_width(a->x);
        if (elements % a->new_dim)
            return pt_call_fail(call, "sequence %" PRId64 " does not divide into rows of %" PRId64, s - 1, a->new_dim);
        starts[s] = elements / a->new_dim;
    }
    return pt_call_view(call, a->out, a->x) &&
           pt_output_sequences(call, a->out, (pt_sequences){starts, sequences.count});
}

/* Gives `out` the first `kept` levels of `source`, and then these offsets. */
static bool set_inner_level(pt_call *call, pt_tensor *out, const pt_tensor *source, size_t kept, pt_ints offsets) {
    pt_ints *levels = PT_ARRAY(call->scratch, pt_ints, kept + 1);
    for (size_t level = 0; level < kept; level++)
        levels[level] = pt_tensor_lod(source, level);
    levels[kept] = offsets;
    return pt_tensor_set_lod(out, call->pool, levels, kept + 1, call->error);
}

static bool run_lod_reset(pt_call *call, const sequence_view_args *a) {
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK) || !pt_call_view(call, a->out, a->x))
        return false;
    size_t levels = a->y ? pt_tensor_lod_levels(a->y) : 0;
    if (levels)
        return set_inner_level(call, a->out, a->y, levels - 1, pt_tensor_lod(a->y, levels - 1));
    pt_ints offsets = a->target_lod;
    if (a->y && !pt_dtype_is_integer(a->y->dtype))
        return pt_call_fail(call, "Y has neither a LoD nor integers to make one of");
    if (a->y) {
        int64_t count = pt_tensor_count(a->y), *values = PT_ARRAY(call->scratch, int64_t, count);
        pt_convert(PT_INT64, values, a->y->dtype, a->y->data, count);
        offsets = (pt_ints){values, (size_t)count};
    }
    return set_inner_level(call, a->out, a->x, a->append ? pt_tensor_lod_levels(a->x) : 0, offsets);
}

/* Sequences of ids */

static bool infer_scatter(pt_call *call, const sequence_scatter_args *a) {
    a->out->shape = a->x->shape;
    return pt_expect_rank(call, a->x, 2, PT_MAX_RANK);
}

/* Where each update goes among the elements of `target`. */
static int64_t *scatter_places(pt_call *call, const sequence_scatter_args *a, const pt_tensor *target) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->ids, &sequences) || !pt_expect_count(call, a->ids, pt_sequence_rows(sequences)) ||
        !pt_expect_count(call, a->updates, pt_sequence_rows(sequences)) ||
        !pt_expect_rank(call, target, 2, PT_MAX_RANK) ||
        !pt_expect_shape(call, target, pt_with_rows(target->shape, sequences.count)))
        return NULL;
    const int64_t *ids = a->ids->data, width = pt_row_width(target);
    int64_t *places = PT_ARRAY(call->scratch, int64_t, pt_sequence_rows(sequences));
    for (int64_t s = 0; s < sequences.count; s++) {
        for (int64_t i = sequences.starts[s]; i < sequences.starts[s + 1]; i++) {
            if (ids[i] < 0 || ids[i] >= width) {
                pt_error_set(call->error, PT_FAILED, "the id %" PRId64 " is outside [0, %" PRId64 ")", ids[i], width);
                return NULL;
            }
            places[i] = s * width + ids[i];
        }
    }
    return places;
}

static bool run_scatter(pt_call *call, const sequence_scatter_args *a) {
    const int64_t *places = scatter_places(call, a, a->x);
    memcpy(a->out->data, a->x->data, pt_tensor_bytes(a->x));
    for (int64_t i = 0; places && i < a->ids->shape.dims[0]; i++)
        pt_doubles(a->out)[places[i]] += pt_doubles(a->updates)[i];
    return places != NULL;
}

static bool run_scatter_grad(pt_call *call, const sequence_scatter_args *a) {
    const int64_t *places = scatter_places(call, a, a->out_grad);
    if (a->x_grad)
        memcpy(a->x_grad->data, a->out_grad->data, pt_tensor_bytes(a->out_grad));
    for (int64_t i = 0; places && a->updates_grad && i < a->ids->shape.dims[0]; i++)
        pt_copy_rows(a->updates_grad, i, a->out_grad, places[i], 1, 1);
    return places != NULL;
}

static bool infer_enumerate(pt_call *call, const sequence_ids_args *a) {
    if (a->win_size < 1)
        return pt_call_fail(call, "win_size is %" PRId64 ", but should be positive", a->win_size);
    a->out->shape = PT_SHAPE(a->x->shape.dims[0], a->win_size);
    return pt_expect_shape(call, a->x, PT_SHAPE(PT_UNKNOWN, 1));
}

static bool run_enumerate(pt_call *call, const sequence_ids_args *a) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->x, &sequences) || !pt_call_allocate(call, a->out, a->out->shape))
        return false;
    const int64_t *ids = a->x->data;
    int64_t *out = a->out->data;
    for (int64_t s = 0; s < sequences.count; s++)
        for (int64_t row = sequences.starts[s]; row < sequences.starts[s + 1]; row++)
            for (int64_t ahead = row; ahead < row + a->win_size; ahead++)
                *out++ = ahead < sequences.starts[s + 1] ? ids[ahead] : a->pad_value;
    return true;
}

static bool infer_erase(pt_call *call, const sequence_ids_args *a) {
    a->out->shape = PT_SHAPE(PT_UNKNOWN, 1);
    return pt_expect_shape(call, a->x, a->out->shape);
}

static bool is_listed(pt_ints tokens, int64_t id) {
    PT_EACH(token, tokens)
        if (*token == id)
            return true;
    return false;
}

static bool run_erase(pt_call *call, const sequence_ids_args *a) {
    pt_sequences sequences;
    if (!pt_input_sequences(call, a->x, &sequences) || !pt_call_allocate(call, a->out, a->x->shape))
        return false;
    const int64_t *ids = a->x->data;
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, sequences.count + 1), kept = 0;
    for (int64_t s = 0; s < sequences.count; starts[++s] = kept)
        for (int64_t row = sequences.starts[s]; row < sequences.starts[s + 1]; row++)
            if (!is_listed(a->tokens, ids[row]))
                ((int64_t *)a->out->data)[kept++] = ids[row];
    a->out->shape.dims[0] = kept;
    return set_inner_level(call, a->out, a->x, pt_tensor_lod_levels(a->x) - 1,
                           (pt_ints){starts, (size_t)sequences.count + 1});
}

static bool infer_align(pt_call *call, const ctc_align_args *a) {
    if (!pt_expect_rank(call, a->input, 1, PT_MAX_RANK))
        return false;
    int64_t rows = a->input->shape.dims[0];
    a->output->shape = a->input_length ? a->input->shape : PT_SHAPE(PT_UNKNOWN, 1);
    pt_output_shape(a->output_length, PT_SHAPE(rows, 1));
    return pt_expect_count(call, a->input_length, rows);
}

/* Gives the number of ids that it keeps. */
static int64_t align(const ctc_align_args *a, const int64_t *ids, int64_t count, int64_t *out) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (ids[i] != a->blank && !(a->merge_repeated && ids[i] == (i ? ids[i - 1] : -1)))
            out[kept++] = ids[i];
    return kept;
}

static bool run_padded_align(pt_call *call, const ctc_align_args *a) {
    if (!a->input_length)
        return pt_call_fail(call, "Input has no LoD, so InputLength is needed");
    int64_t width = pt_row_width(a->input);
    pt_sequences rows;
    if (!pt_sequences_from_lengths(call, a->input_length, width, &rows) ||
        !pt_call_allocate(call, a->output, a->input->shape))
        return false;
    for (int64_t row = 0; row < rows.count; row++) {
        int64_t *out = (int64_t *)a->output->data + row * width;
        int64_t kept = align(a, (const int64_t *)a->input->data + row * width, pt_sequence_length(rows, row), out);
        for (int64_t i = kept; i < width; i++)
            out[i] = a->padding_value;
        if (a->output_length)
            ((int64_t *)a->output_length->data)[row] = kept;
    }
    return true;
}

static bool run_ragged_align(pt_call *call, const ctc_align_args *a) {
    pt_sequences sequences;
    if (a->input_length)
        return pt_call_fail(call, "it takes either a LoD or InputLength");
    if (!pt_flat_sequences(call, a->input, &sequences) ||
        !pt_expect_count(call, a->input, pt_sequence_rows(sequences)) ||
        !pt_call_allocate(call, a->output, PT_SHAPE(PT_MAX(pt_sequence_rows(sequences), 1), 1)))
        return false;
    const int64_t *ids = a->input->data;
    int64_t *out = a->output->data, *starts = PT_ARRAY(call->scratch, int64_t, sequences.count + 1);
    for (int64_t s = 0; s < sequences.count; s++)
        starts[s + 1] =
            starts[s] + align(a, ids + sequences.starts[s], pt_sequence_length(sequences, s), out + starts[s]);
    pt_tensor_zero(a->output_length);
    a->output->shape.dims[0] = PT_MAX(starts[sequences.count], 1);
    if (starts[sequences.count])
        return pt_output_sequences(call, a->output, (pt_sequences){starts, sequences.count});
    out[0] = -1; /* Paddle's offsets then leave this row out, which no LoD may do */
    return true;
}

static bool infer_mask(pt_call *call, const sequence_mask_args *a) {
    if (!pt_dtype_is_real(a->out_dtype) || (call->running && !pt_dtype_is_real(a->x->dtype)))
        return pt_call_fail(call, "the lengths and the mask must have real types");
    a->y->shape = a->x->shape;
    return pt_shape_insert(&a->y->shape, a->x->shape.rank, PT_MAX(a->maxlen, PT_UNKNOWN), call->error);
}

static bool run_mask(pt_call *call, const sequence_mask_args *a) {
    int64_t count = pt_tensor_count(a->x), width = PT_MAX(a->maxlen, 0);
    for (int64_t i = 0; a->maxlen < 0 && i < count; i++)
        width = PT_MAX(width, pt_load_integer(a->x->dtype, a->x->data, i));
    pt_shape shape = a->y->shape;
    shape.dims[shape.rank - 1] = width;
    a->y->dtype = PT_BOOL; /* converted afterwards, as any result is */
    if (!pt_call_allocate(call, a->y, shape))
        return false;
    for (int64_t i = 0; i < count; i++) {
        double length = pt_load_double(a->x->dtype, a->x->data, i);
        for (int64_t t = 0; t < width; t++)
            ((bool *)a->y->data)[i * width + t] = (double)t < length;
    }
    return true;
}
