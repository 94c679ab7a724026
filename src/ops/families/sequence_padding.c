#include "ops/sequence_padding.gen.h"

#include "ops/sequences.h"

#include <inttypes.h>

/* `padded` is [sequences, steps, ...] and `packed` has the sequences' rows. */
static void pad_rows(pt_tensor *padded, const pt_tensor *packed, pt_sequences sequences) {
    for (int64_t s = 0; s < sequences.count; s++)
        pt_copy_rows(padded, s * padded->shape.dims[1], packed, sequences.starts[s], pt_sequence_length(sequences, s),
                     pt_row_width(packed));
}

static void unpad_rows(pt_tensor *packed, const pt_tensor *padded, pt_sequences sequences) {
    for (int64_t s = 0; s < sequences.count; s++)
        pt_copy_rows(packed, sequences.starts[s], padded, s * padded->shape.dims[1], pt_sequence_length(sequences, s),
                     pt_row_width(packed));
}

static bool infer_pad(pt_call *call, const sequence_pad_args *a) {
    if (a->padded_length < -1)
        return pt_call_fail(call, "padded_length is %" PRId64, a->padded_length);
    a->length->shape = PT_SHAPE(PT_UNKNOWN);
    a->out->shape = pt_with_rows(a->x->shape, a->padded_length);
    return pt_expect_rank(call, a->x, 2, PT_MAX_RANK) && pt_shape_insert(&a->out->shape, 0, PT_UNKNOWN, call->error) &&
           (pt_dims_agree(pt_tensor_count(a->pad_value), 1) || pt_expect_count(call, a->pad_value, pt_row_width(a->x)));
}

static bool padded_shape(pt_call *call, const sequence_pad_args *a, pt_sequences *sequences, pt_shape *shape) {
    if (!pt_flat_sequences(call, a->x, sequences))
        return false;
    int64_t longest = pt_longest_sequence(*sequences);
    if (a->padded_length != -1 && a->padded_length < longest)
        return pt_call_fail(call, "a sequence of %" PRId64 " rows exceeds padded_length, %" PRId64, longest,
                            a->padded_length);
    *shape = pt_with_rows(a->x->shape, PT_MAX(longest, a->padded_length));
    return pt_shape_insert(shape, 0, sequences->count, call->error);
}

static bool run_pad(pt_call *call, const sequence_pad_args *a) {
    pt_sequences sequences;
    pt_shape shape;
    if (!padded_shape(call, a, &sequences, &shape) || !pt_call_allocate(call, a->out, shape) ||
        !pt_call_allocate(call, a->length, PT_SHAPE(sequences.count)))
        return false;
    int64_t fill_width = pt_tensor_count(a->pad_value), count = pt_tensor_count(a->out);
    for (int64_t i = 0; i * fill_width < count; i++)
        pt_copy_rows(a->out, i, a->pad_value, 0, 1, fill_width);
    pad_rows(a->out, a->x, sequences);
    for (int64_t s = 0; s < sequences.count; s++)
        ((int64_t *)a->length->data)[s] = pt_sequence_length(sequences, s);
    return true;
}

static bool run_pad_grad(pt_call *call, const sequence_pad_args *a) {
    pt_sequences sequences;
    pt_shape shape;
    if (!padded_shape(call, a, &sequences, &shape) || !pt_expect_shape(call, a->out_grad, shape))
        return false;
    if (a->x_grad)
        unpad_rows(a->x_grad, a->out_grad, sequences);
    return true;
}

static pt_shape unpadded_shape(pt_shape padded, int64_t rows) {
    pt_shape_remove(&padded, 0);
    return padded.rank == 1 ? PT_SHAPE(rows, 1) : pt_with_rows(padded, rows);
}

static bool infer_unpad(pt_call *call, const sequence_unpad_args *a) {
    if (!pt_expect_rank(call, a->x, 2, PT_MAX_RANK) || !pt_expect_count(call, a->length, a->x->shape.dims[0]))
        return false;
    a->out->shape = unpadded_shape(a->x->shape, PT_UNKNOWN);
    return true;
}

static bool run_unpad(pt_call *call, const sequence_unpad_args *a) {
    pt_sequences sequences;
    if (!pt_sequences_from_lengths(call, a->length, a->x->shape.dims[1], &sequences) ||
        !pt_call_allocate(call, a->out, unpadded_shape(a->x->shape, pt_sequence_rows(sequences))))
        return false;
    unpad_rows(a->out, a->x, sequences);
    return pt_output_sequences(call, a->out, sequences);
}

static bool run_unpad_grad(pt_call *call, const sequence_unpad_args *a) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->out_grad, &sequences) || !pt_expect_rank(call, a->x, 2, PT_MAX_RANK) ||
        !pt_expect_shape(call, a->out_grad, unpadded_shape(a->x->shape, PT_UNKNOWN)))
        return false;
    if (sequences.count != a->x->shape.dims[0] || pt_longest_sequence(sequences) > a->x->shape.dims[1])
        return pt_call_fail(call, "the gradient's sequences do not fit %s", pt_shape_text(&a->x->shape).text);
    pt_tensor_zero(a->x_grad);
    if (a->x_grad)
        pad_rows(a->x_grad, a->out_grad, sequences);
    return true;
}
