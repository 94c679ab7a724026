/* One direction of one layer of a recurrent network, on fp32 or fp64 arrays whose first axes are [steps, batch]. */
#ifndef PT_KERNELS_RECURRENT_H
#define PT_KERNELS_RECURRENT_H

#include "base/dtype.h"

/* An LSTM's gates are input, forget, candidate and output, and a GRU's are reset, update and candidate. */
typedef enum pt_cell { PT_CELL_TANH, PT_CELL_RELU, PT_CELL_LSTM, PT_CELL_GRU } pt_cell;

/* What a sweep reads or, with any of them NULL, the gradients of those. */
typedef struct pt_sweep_operands {
    void *input;                     /* [steps, batch, input_size] */
    void *input_weight, *input_bias; /* [gates * hidden, input_size], [gates * hidden] */
    void *state_weight, *state_bias; /* [gates * hidden, hidden], [gates * hidden] */
    void *state, *memory;            /* [batch, hidden], at the start; only an LSTM has a memory */
} pt_sweep_operands;

/* What it writes, or the gradients of those. */
typedef struct pt_sweep_results {
    void *output;         /* [steps, batch, hidden], with rows `output_stride` apart */
    void *state, *memory; /* at the end; may be NULL */
} pt_sweep_results;

typedef struct pt_sweep {
    pt_dtype dtype;
    pt_cell cell;
    bool reversed;
    int64_t steps, batch, input_size, hidden, output_stride;
    const int64_t *lengths; /* may be NULL; past its length a sequence keeps its state and gives zeros */
    pt_sweep_operands in;
    void *tape; /* pt_sweep_tape_size() elements, which the forward sweep fills and the backward one uses up */
} pt_sweep;

int64_t pt_cell_gates(pt_cell cell);
int64_t pt_sweep_tape_size(const pt_sweep *sweep);
void pt_sweep_forward(const pt_sweep *sweep, const pt_sweep_results *results);
/* Adds to the gradient of the input, which both directions share, and overwrites the others. */
void pt_sweep_backward(const pt_sweep *sweep, const pt_sweep_results *result_grads, const pt_sweep_operands *grads);

#endif
