#include "ops/sequence_cells.gen.h"

#include "kernels/packed_cells.h"
#include "ops/sequences.h"

#include <stdlib.h>

enum { LSTM_GATES = 4, GRU_GATES = 3, PEEPHOLES = 3 };

static int64_t gate_count(const sequence_cell_args *a) {
    return a->has_memory ? LSTM_GATES : GRU_GATES;
}

static bool infer_cell(pt_call *call, const sequence_cell_args *a) {
    if (PT_MIN(a->gate_number, a->candidate_number) < 0 || PT_MAX(a->gate_number, a->candidate_number) > PT_GATE_RELU)
        return pt_call_fail(call, "activations are numbered from 0 to %d", PT_GATE_RELU);
    if (!pt_expect_rank(call, a->input, 2, 2) || !pt_expect_rank(call, a->weight, 2, 2))
        return false;
    int64_t rows = a->input->shape.dims[0], width = a->weight->shape.dims[0], gates = pt_dim_mul(gate_count(a), width);
    pt_shape states = PT_SHAPE(rows, width), first = PT_SHAPE(a->is_one_step ? rows : PT_UNKNOWN, width);
    pt_output_shape(a->hidden, states);
    pt_output_shape(a->cell, states);
    pt_output_shape(a->between, states);
    pt_output_shape(a->batch_hidden, states);
    pt_output_shape(a->gates, PT_SHAPE(rows, gates));
    return pt_expect_shape(call, a->input, PT_SHAPE(rows, gates)) &&
           pt_expect_shape(call, a->weight, PT_SHAPE(width, gates)) &&
           pt_expect_count(call, a->bias, pt_dim_mul(gate_count(a) + (a->use_peepholes ? PEEPHOLES : 0), width)) &&
           pt_expect_shape(call, a->first_hidden, first) && pt_expect_shape(call, a->first_memory, first);
}

/* Packing */

typedef struct ranked_sequence {
    int64_t length, index;
} ranked_sequence;

static int longer_first(const void *left, const void *right) {
    const ranked_sequence *a = left, *b = right;
    int64_t order = a->length != b->length ? b->length - a->length : a->index - b->index;
    return (order > 0) - (order < 0);
}

/* Row `i` of a packed array is row `at[i]` of its tensor. */
typedef pt_ints row_order;

typedef struct packing {
    pt_packed_cell cell;
    row_order sequences, rows;
    int64_t first_states; /* the elements of a state array that come before the packed rows */
} packing;

static void pack_sequences(pt_arena *arena, pt_sequences sequences, bool reversed, packing *p) {
    ranked_sequence *ranked = PT_ARRAY(arena, ranked_sequence, sequences.count);
    for (int64_t s = 0; s < sequences.count; s++)
        ranked[s] = (ranked_sequence){pt_sequence_length(sequences, s), s};
    qsort(ranked, (size_t)sequences.count, sizeof *ranked, longer_first);
    int64_t steps = pt_longest_sequence(sequences), *step_starts = PT_ARRAY(arena, int64_t, steps + 1), count = 0;
    int64_t *order = PT_ARRAY(arena, int64_t, sequences.count);
    int64_t *rows = PT_ARRAY(arena, int64_t, pt_sequence_rows(sequences));
    for (int64_t s = 0; s < sequences.count; s++)
        order[s] = ranked[s].index;
    for (int64_t t = 0; t < steps; step_starts[++t] = count)
        for (int64_t s = 0; s < sequences.count && ranked[s].length > t; s++)
            rows[count++] = sequences.starts[order[s]] + (reversed ? ranked[s].length - 1 - t : t);
    p->cell.sequences = sequences.count;
    p->cell.steps = steps;
    p->cell.step_starts = step_starts;
    p->sequences = (row_order){order, (size_t)sequences.count};
    p->rows = (row_order){rows, (size_t)count};
    p->first_states = sequences.count * p->cell.width;
}

static bool plan_packing(pt_call *call, const sequence_cell_args *a, packing *p) {
    pt_sequences sequences;
    if (a->is_one_step)
        sequences = pt_equal_sequences(call, a->input->shape.dims[0], 1);
    else if (!pt_flat_sequences(call, a->input, &sequences))
        return false;
    p->cell = (pt_packed_cell){.width = a->weight->shape.dims[0],
                               .gate = (pt_gate_function)(a->is_one_step ? a->gate_number : a->gate_activation),
                               .candidate =
                                   (pt_gate_function)(a->is_one_step ? a->candidate_number : a->candidate_activation),
                               .squash = (pt_gate_function)a->cell_activation,
                               .update_keeps = a->origin_mode};
    pack_sequences(call->scratch, sequences, a->is_reverse, p);
    pt_shape first = PT_SHAPE(sequences.count, p->cell.width);
    return pt_expect_shape(call, a->first_hidden, first) && pt_expect_shape(call, a->first_memory, first);
}

/* These three do nothing for an absent tensor. */

static void pack(double *packed, const pt_tensor *tensor, row_order order) {
    for (size_t i = 0; tensor && i < order.count; i++)
        pt_copy_rows(&(pt_tensor){.data = packed}, (int64_t)i, tensor, order.at[i], 1, pt_row_width(tensor));
}

static void unpack(pt_tensor *tensor, double *packed, row_order order) {
    for (size_t i = 0; tensor && i < order.count; i++)
        pt_copy_rows(tensor, order.at[i], &(pt_tensor){.dtype = PT_FP64, .data = packed}, (int64_t)i, 1,
                     pt_row_width(tensor));
}

static void store(pt_tensor *tensor, const double *values) {
    if (tensor)
        memcpy(tensor->data, values, pt_tensor_bytes(tensor));
}

/* Running */

static pt_cell_arrays zeroed_arrays(pt_arena *arena, const sequence_cell_args *a, const packing *p) {
    int64_t packed = (int64_t)p->rows.count * p->cell.width;
    return (pt_cell_arrays){.gates = PT_ARRAY(arena, double, gate_count(a) * packed),
                            .hidden = PT_ARRAY(arena, double, p->first_states + packed),
                            .memory = PT_ARRAY(arena, double, p->first_states + packed),
                            .between = PT_ARRAY(arena, double, packed)};
}

static pt_cell_arrays sweep(pt_call *call, const sequence_cell_args *a, const packing *p) {
    pt_cell_arrays values = zeroed_arrays(call->scratch, a, p);
    int64_t gates = pt_row_width(a->input);
    values.weight = a->weight->data;
    values.peepholes = a->use_peepholes ? pt_doubles(a->bias) + gates : NULL;
    pack(values.gates, a->input, p->rows);
    for (int64_t i = 0; a->bias && i < (int64_t)p->rows.count * gates; i++)
        values.gates[i] += pt_doubles(a->bias)[i % gates];
    pack(values.hidden, a->first_hidden, p->sequences);
    pack(values.memory, a->first_memory, p->sequences);
    (a->has_memory ? pt_packed_lstm : pt_packed_gru)(&p->cell, &values);
    return values;
}

static bool run_cell(pt_call *call, const sequence_cell_args *a) {
    packing p;
    if (!plan_packing(call, a, &p))
        return false;
    pt_cell_arrays values = sweep(call, a, &p);
    unpack(a->hidden, values.hidden + p.first_states, p.rows);
    unpack(a->cell, values.memory + p.first_states, p.rows);
    store(a->batch_hidden, values.hidden + p.first_states);
    store(a->gates, values.gates);
    store(a->between, values.between);
    return true;
}

static bool run_cell_grad(pt_call *call, const sequence_cell_args *a) {
    packing p;
    if (!plan_packing(call, a, &p))
        return false;
    pt_cell_arrays values = sweep(call, a, &p), grads = zeroed_arrays(call->scratch, a, &p);
    int64_t gates = pt_row_width(a->input);
    double *bias_grad = PT_ARRAY(call->scratch, double, gates + PEEPHOLES * p.cell.width);
    grads.weight = PT_ARRAY(call->scratch, double, pt_tensor_count(a->weight));
    grads.peepholes = bias_grad + gates;
    pack(grads.hidden + p.first_states, a->hidden_grad, p.rows);
    (a->has_memory ? pt_packed_lstm_backward : pt_packed_gru_backward)(&p.cell, &values, &grads);
    for (int64_t i = 0; i < (int64_t)p.rows.count * gates; i++)
        bias_grad[i % gates] += grads.gates[i];
    unpack(a->input_grad, grads.gates, p.rows);
    unpack(a->first_hidden ? a->first_hidden_grad : NULL, grads.hidden, p.sequences);
    unpack(a->first_memory ? a->first_memory_grad : NULL, grads.memory, p.sequences);
    store(a->bias ? a->bias_grad : NULL, bias_grad);
    store(a->weight_grad, grads.weight);
    return true;
}
