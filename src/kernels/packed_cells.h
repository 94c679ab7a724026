/* LSTM and GRU cells over sequences of unequal length, in fp64.
 *
 * Rows are packed step by step: first the first row of every sequence, longest sequence first, then the second row of
 * those that have one, and so on. So each step is one matrix product, over a prefix of the sequences before it. */
#ifndef PT_KERNELS_PACKED_CELLS_H
#define PT_KERNELS_PACKED_CELLS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pt_gate_function { PT_GATE_IDENTITY, PT_GATE_SIGMOID, PT_GATE_TANH, PT_GATE_RELU } pt_gate_function;

/* A state array has the initial state of each sequence and then a row for each packed row. */
typedef struct pt_packed_cell {
    int64_t sequences, steps, width;
    const int64_t *step_starts; /* steps + 1 packed rows */
    pt_gate_function gate, candidate;
    pt_gate_function squash; /* of an LSTM's memory */
    bool update_keeps;       /* whether a GRU's update gate weighs the old state, and not the candidate */
} pt_packed_cell;

/* An LSTM's gates are candidate, input, forget and output, and a GRU's are update, reset and candidate. */
typedef struct pt_cell_arrays {
    double *weight;          /* [width, 4 width]; for a GRU, [width, 2 width] and then [width, width] */
    double *peepholes;       /* [3, width] for the last three gates of an LSTM, or NULL */
    double *gates;           /* the inputs with their bias, which going forward become the gates' values */
    double *hidden, *memory; /* state arrays; only an LSTM has a memory */
    double *between;         /* for each packed row: an LSTM's squashed memory, or a GRU's state after the reset */
} pt_cell_arrays;

void pt_packed_lstm(const pt_packed_cell *cell, const pt_cell_arrays *values);
void pt_packed_gru(const pt_packed_cell *cell, const pt_cell_arrays *values);
/* `grads` starts as zeros, but for the gradient of the result in its `hidden`. Its `gates` end as that of the inputs.
 */
void pt_packed_lstm_backward(const pt_packed_cell *cell, const pt_cell_arrays *values, const pt_cell_arrays *grads);
void pt_packed_gru_backward(const pt_packed_cell *cell, const pt_cell_arrays *values, const pt_cell_arrays *grads);

#endif
