#include "kernels/recurrent.h"

#include "base/shape.h"
#include "kernels/gemm.h"
#include "kernels/linear.h"
#include "kernels/real.h"
#include "kernels/vector_math.h"

#include <math.h>
#include <string.h>

enum { MOST_GATES = 4 };

/* The parts of the tape. The two terms of each gate give way to their gradients in the backward sweep. */
typedef struct tape {
    void *from_input, *from_state; /* [steps, batch, gates * hidden] */
    void *states, *memories;       /* [steps, batch, hidden], as each step found them */
    void *state, *memory;          /* [batch, hidden]: the latest, or their gradients */
} tape;

/* One hidden unit of one sequence at one step, or the gradients of that. */
typedef struct unit {
    double from_input[MOST_GATES], from_state[MOST_GATES];
    double state, memory;
} unit;

int64_t pt_cell_gates(pt_cell cell) {
    return cell == PT_CELL_LSTM ? 4 : cell == PT_CELL_GRU ? 3 : 1;
}

static int64_t gate_width(const pt_sweep *s) {
    return pt_cell_gates(s->cell) * s->hidden;
}

int64_t pt_sweep_tape_size(const pt_sweep *s) {
    return 2 * pt_dim_mul(s->batch * s->hidden, s->steps * (pt_cell_gates(s->cell) + 1) + 1);
}

static tape unroll(const pt_sweep *s) {
    int64_t rows = s->steps * s->batch;
    tape t = {.from_input = s->tape};
    t.from_state = pt_real_at(s->dtype, t.from_input, rows * gate_width(s));
    t.states = pt_real_at(s->dtype, t.from_state, rows * gate_width(s));
    t.memories = pt_real_at(s->dtype, t.states, rows * s->hidden);
    t.state = pt_real_at(s->dtype, t.memories, rows * s->hidden);
    t.memory = pt_real_at(s->dtype, t.state, s->batch * s->hidden);
    return t;
}

static double gate(const unit *u, int which) {
    return u->from_input[which] + u->from_state[which];
}

static void advance(pt_cell cell, unit *u) {
    switch (cell) {
    case PT_CELL_TANH: u->state = tanh(gate(u, 0)); break;
    case PT_CELL_RELU: u->state = gate(u, 0) < 0 ? 0 : gate(u, 0); break;
    case PT_CELL_LSTM:
        u->memory = pt_sigmoid(gate(u, 1)) * u->memory + pt_sigmoid(gate(u, 0)) * tanh(gate(u, 2));
        u->state = pt_sigmoid(gate(u, 3)) * tanh(u->memory);
        break;
    case PT_CELL_GRU: {
        double candidate = tanh(u->from_input[2] + pt_sigmoid(gate(u, 0)) * u->from_state[2]);
        u->state = candidate + pt_sigmoid(gate(u, 1)) * (u->state - candidate);
    }
    }
}

static void retreat_lstm(const unit *u, unit *grad) {
    double input = pt_sigmoid(gate(u, 0)), forget = pt_sigmoid(gate(u, 1)), candidate = tanh(gate(u, 2));
    double output = pt_sigmoid(gate(u, 3)), shown = tanh(forget * u->memory + input * candidate);
    double memory_grad = grad->memory + grad->state * output * (1 - shown * shown);
    grad->from_input[0] = memory_grad * candidate * input * (1 - input);
    grad->from_input[1] = memory_grad * u->memory * forget * (1 - forget);
    grad->from_input[2] = memory_grad * input * (1 - candidate * candidate);
    grad->from_input[3] = grad->state * shown * output * (1 - output);
    grad->memory = memory_grad * forget;
}

static void retreat_gru(const unit *u, unit *grad) {
    double reset = pt_sigmoid(gate(u, 0)), update = pt_sigmoid(gate(u, 1));
    double candidate = tanh(u->from_input[2] + reset * u->from_state[2]);
    grad->from_input[2] = grad->state * (1 - update) * (1 - candidate * candidate);
    grad->from_state[2] = grad->from_input[2] * reset;
    grad->from_input[1] = grad->from_state[1] = grad->state * (u->state - candidate) * update * (1 - update);
    grad->from_input[0] = grad->from_state[0] = grad->from_input[2] * u->from_state[2] * reset * (1 - reset);
    grad->state *= update;
}

/* Turns the gradients of the new state and memory into those of the gates and of what bypasses the gates. */
static void retreat(pt_cell cell, const unit *u, unit *grad) {
    switch (cell) {
    case PT_CELL_TANH: grad->from_input[0] = grad->state * (1 - tanh(gate(u, 0)) * tanh(gate(u, 0))); break;
    case PT_CELL_RELU: grad->from_input[0] = gate(u, 0) > 0 ? grad->state : 0; break;
    case PT_CELL_LSTM: retreat_lstm(u, grad); break;
    case PT_CELL_GRU: retreat_gru(u, grad); return;
    }
    memcpy(grad->from_state, grad->from_input, sizeof grad->from_state);
    grad->state = 0;
}

static unit load_unit(const pt_sweep *s, const tape *t, int64_t row, int64_t j) {
    unit u = {.state = pt_real_get(s->dtype, t->states, row * s->hidden + j),
              .memory = pt_real_get(s->dtype, t->memories, row * s->hidden + j)};
    for (int64_t g = 0, at = j; g < pt_cell_gates(s->cell); g++, at += s->hidden) {
        u.from_input[g] = pt_real_get(s->dtype, t->from_input, row * gate_width(s) + at) +
                          pt_real_get(s->dtype, s->in.input_bias, at);
        u.from_state[g] = pt_real_get(s->dtype, t->from_state, row * gate_width(s) + at) +
                          pt_real_get(s->dtype, s->in.state_bias, at);
    }
    return u;
}

/* No source means zeros. */
static void copy_state(const pt_sweep *s, void *to, const void *from) {
    size_t bytes = (size_t)(s->batch * s->hidden) * pt_dtype_size(s->dtype);
    if (to && from)
        memcpy(to, from, bytes);
    else if (to)
        memset(to, 0, bytes);
}

static void multiply(const pt_sweep *s, void *out, double beta, pt_matrix a, pt_matrix b, const int64_t size[3]) {
    if (out)
        pt_gemm(&(pt_product){s->dtype, size[0], size[1], size[2], a, b, out, .alpha = 1, .beta = beta});
}

static bool is_within(const pt_sweep *s, int64_t row) {
    return !s->lengths || row / s->batch < s->lengths[row % s->batch];
}

static void forward_row(const pt_sweep *s, const tape *t, int64_t row, void *output) {
    bool within = is_within(s, row);
    for (int64_t j = 0, at = row % s->batch * s->hidden; j < s->hidden; j++, at++) {
        unit u = load_unit(s, t, row, j);
        if (within)
            advance(s->cell, &u);
        pt_real_put(s->dtype, t->state, at, u.state);
        pt_real_put(s->dtype, t->memory, at, u.memory);
        pt_real_put(s->dtype, output, row * s->output_stride + j, within ? u.state : 0);
    }
}

void pt_sweep_forward(const pt_sweep *s, const pt_sweep_results *results) {
    tape t = unroll(s);
    int64_t width = gate_width(s);
    multiply(s, t.from_input, 0, (pt_matrix){.data = s->in.input}, (pt_matrix){s->in.input_weight, .transposed = true},
             (int64_t[]){s->steps * s->batch, width, s->input_size});
    copy_state(s, t.state, s->in.state);
    copy_state(s, t.memory, s->in.memory);
    for (int64_t i = 0; i < s->steps; i++) {
        int64_t first = (s->reversed ? s->steps - 1 - i : i) * s->batch;
        copy_state(s, pt_real_at(s->dtype, t.states, first * s->hidden), t.state);
        copy_state(s, pt_real_at(s->dtype, t.memories, first * s->hidden), t.memory);
        multiply(s, pt_real_at(s->dtype, t.from_state, first * width), 0, (pt_matrix){.data = t.state},
                 (pt_matrix){s->in.state_weight, .transposed = true}, (int64_t[]){s->batch, width, s->hidden});
        for (int64_t row = first; row < first + s->batch; row++)
            forward_row(s, &t, row, results->output);
    }
    copy_state(s, results->state, t.state);
    copy_state(s, results->memory, t.memory);
}

static void backward_row(const pt_sweep *s, const tape *t, int64_t row, const void *output_grad) {
    bool within = is_within(s, row);
    for (int64_t j = 0, at = row % s->batch * s->hidden; j < s->hidden; j++, at++) {
        unit u = load_unit(s, t, row, j);
        unit grad = {.state = pt_real_get(s->dtype, t->state, at), .memory = pt_real_get(s->dtype, t->memory, at)};
        if (within) {
            grad.state += pt_real_get(s->dtype, output_grad, row * s->output_stride + j);
            retreat(s->cell, &u, &grad);
        }
        pt_real_put(s->dtype, t->state, at, grad.state);
        pt_real_put(s->dtype, t->memory, at, grad.memory);
        for (int64_t g = 0; g < pt_cell_gates(s->cell); g++) {
            pt_real_put(s->dtype, t->from_input, row * gate_width(s) + g * s->hidden + j, grad.from_input[g]);
            pt_real_put(s->dtype, t->from_state, row * gate_width(s) + g * s->hidden + j, grad.from_state[g]);
        }
    }
}

void pt_sweep_backward(const pt_sweep *s, const pt_sweep_results *result_grads, const pt_sweep_operands *grads) {
    tape t = unroll(s);
    int64_t width = gate_width(s), rows = s->steps * s->batch;
    copy_state(s, t.state, result_grads->state);
    copy_state(s, t.memory, result_grads->memory);
    for (int64_t i = 0; i < s->steps; i++) {
        int64_t first = (s->reversed ? i : s->steps - 1 - i) * s->batch;
        for (int64_t row = first; row < first + s->batch; row++)
            backward_row(s, &t, row, result_grads->output);
        multiply(s, t.state, 1, (pt_matrix){.data = pt_real_at(s->dtype, t.from_state, first * width)},
                 (pt_matrix){.data = s->in.state_weight}, (int64_t[]){s->batch, s->hidden, width});
    }
    copy_state(s, grads->state, t.state);
    copy_state(s, grads->memory, t.memory);
    pt_linear by_input = {s->dtype, rows, s->input_size, width, true, s->in.input, s->in.input_weight, NULL};
    pt_linear by_state = {s->dtype, rows, s->hidden, width, true, t.states, s->in.state_weight, NULL};
    pt_linear_backward(&by_input, t.from_input, grads->input, grads->input_weight, grads->input_bias);
    pt_linear_backward(&by_state, t.from_state, NULL, grads->state_weight, grads->state_bias);
}
