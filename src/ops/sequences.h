/* What the ops on sequences share. A sequence is a range of rows that the innermost level of a LoD marks out. */
#ifndef PT_OPS_SEQUENCES_H
#define PT_OPS_SEQUENCES_H

#include "ops/call.h"

typedef struct pt_sequences {
    const int64_t *starts; /* count + 1 of them */
    int64_t count;
} pt_sequences;

static inline int64_t pt_sequence_length(pt_sequences sequences, int64_t index) {
    return sequences.starts[index + 1] - sequences.starts[index];
}

static inline int64_t pt_sequence_rows(pt_sequences sequences) {
    return sequences.starts[sequences.count];
}

static inline pt_sequences pt_sequences_of(pt_ints offsets) {
    return (pt_sequences){offsets.at, (int64_t)offsets.count - 1};
}

static inline pt_ints pt_sequence_offsets(pt_sequences sequences) {
    return (pt_ints){sequences.starts, (size_t)sequences.count + 1};
}

int64_t pt_longest_sequence(pt_sequences sequences);

/* The sequences of an input, which fails if it has no LoD. */
bool pt_input_sequences(pt_call *call, const pt_tensor *input, pt_sequences *sequences);
/* The same for an op that takes no more than one level. */
bool pt_flat_sequences(pt_call *call, const pt_tensor *input, pt_sequences *sequences);
/* Sequences of these lengths, back to back. Fails on a length outside [0, longest]. */
bool pt_sequences_from_lengths(pt_call *call, const pt_tensor *lengths, int64_t longest, pt_sequences *sequences);
pt_sequences pt_equal_sequences(pt_call *call, int64_t count, int64_t length);
bool pt_output_sequences(pt_call *call, pt_tensor *output, pt_sequences sequences);

static inline int64_t pt_row_width(const pt_tensor *tensor) {
    return pt_shape_span(&tensor->shape, 1, tensor->shape.rank);
}

static inline pt_shape pt_with_rows(pt_shape shape, int64_t rows) {
    shape.dims[0] = rows;
    return shape;
}

/* Copies `count` rows of `width` elements between tensors of one type. Positions count in such rows. */
void pt_copy_rows(pt_tensor *to, int64_t to_row, const pt_tensor *from, int64_t from_row, int64_t count, int64_t width);

#endif
