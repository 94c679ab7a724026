#include "ops/sequences.h"

#include <inttypes.h>

int64_t pt_longest_sequence(pt_sequences sequences) {
    int64_t longest = 0;
    for (int64_t s = 0; s < sequences.count; s++)
        longest = PT_MAX(longest, pt_sequence_length(sequences, s));
    return longest;
}

bool pt_input_sequences(pt_call *call, const pt_tensor *input, pt_sequences *sequences) {
    size_t levels = pt_tensor_lod_levels(input);
    if (!levels || input->shape.rank < 1) {
        pt_error_set(call->error, PT_FAILED, "it has no LoD, so it holds no sequences");
        pt_failed_on_input(call, input);
        return false;
    }
    *sequences = pt_sequences_of(pt_tensor_lod(input, levels - 1));
    return true;
}

bool pt_flat_sequences(pt_call *call, const pt_tensor *input, pt_sequences *sequences) {
    if (pt_tensor_lod_levels(input) <= 1)
        return pt_input_sequences(call, input, sequences);
    pt_error_set(call->error, PT_FAILED, "its LoD has %zu levels, but should have one", pt_tensor_lod_levels(input));
    pt_failed_on_input(call, input);
    return false;
}

bool pt_sequences_from_lengths(pt_call *call, const pt_tensor *lengths, int64_t longest, pt_sequences *sequences) {
    const int64_t *length = lengths->data, count = pt_tensor_count(lengths);
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, count + 1);
    for (int64_t s = 0; s < count; s++) {
        if (length[s] < 0 || length[s] > longest)
            return pt_call_fail(call, "the length %" PRId64 " is outside [0, %" PRId64 "]", length[s], longest);
        starts[s + 1] = starts[s] + length[s];
    }
    *sequences = (pt_sequences){starts, count};
    return true;
}

pt_sequences pt_equal_sequences(pt_call *call, int64_t count, int64_t length) {
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, count + 1);
    for (int64_t s = 0; s <= count; s++)
        starts[s] = s * length;
    return (pt_sequences){starts, count};
}

bool pt_output_sequences(pt_call *call, pt_tensor *output, pt_sequences sequences) {
    pt_ints offsets = pt_sequence_offsets(sequences);
    return pt_tensor_set_lod(output, call->pool, &offsets, 1, call->error);
}

void pt_copy_rows(pt_tensor *to, int64_t to_row, const pt_tensor *from, int64_t from_row, int64_t count,
                  int64_t width) {
    size_t bytes = (size_t)width * pt_dtype_size(from->dtype);
    memcpy((char *)to->data + (size_t)to_row * bytes, (const char *)from->data + (size_t)from_row * bytes,
           (size_t)count * bytes);
}
