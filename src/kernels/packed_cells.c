#include "kernels/packed_cells.h"

#include "kernels/gemm.h"

#include <math.h>

static double apply(pt_gate_function function, double x) {
    switch (function) {
    case PT_GATE_SIGMOID: return 1 / (1 + exp(-x));
    case PT_GATE_TANH: return tanh(x);
    case PT_GATE_RELU: return x < 0 ? 0 : x;
    default: return x;
    }
}

/* The derivative, from the function's value. */
static double slope(pt_gate_function function, double y) {
    switch (function) {
    case PT_GATE_SIGMOID: return y * (1 - y);
    case PT_GATE_TANH: return 1 - y * y;
    case PT_GATE_RELU: return y > 0;
    default: return 1;
    }
}

/* Where one step's rows start in each kind of array, in elements. */
typedef struct step {
    int64_t rows, width, gate_stride;
    int64_t gates, between, old_state, new_state;
} step;

static step step_at(const pt_packed_cell *cell, int64_t t, int64_t gate_count) {
    int64_t first = cell->step_starts[t], width = cell->width;
    return (step){.rows = cell->step_starts[t + 1] - first,
                  .width = width,
                  .gate_stride = gate_count * width,
                  .gates = first * gate_count * width,
                  .between = first * width,
                  .old_state = t ? (cell->sequences + cell->step_starts[t - 1]) * width : 0,
                  .new_state = (cell->sequences + first) * width};
}

/* Some gates of a step, and the state and weight whose product is added to them; or the gradients of the three. */
typedef struct projection {
    double *state, *weight, *gates;
} projection;

static void project(const step *s, int64_t columns, projection p) {
    pt_gemm(&(pt_product){PT_FP64, s->rows, columns, s->width, .a = {.data = p.state}, .b = {.data = p.weight},
                          .out = p.gates, .out_stride = s->gate_stride, .alpha = 1, .beta = 1});
}

static void project_back(const step *s, int64_t columns, projection value, projection grad) {
    pt_matrix gates_grad = {grad.gates, .stride = s->gate_stride};
    pt_gemm(&(pt_product){PT_FP64, s->rows, s->width, columns, .a = gates_grad, .b = {value.weight, .transposed = true},
                          .out = grad.state, .alpha = 1, .beta = 1});
    pt_gemm(&(pt_product){PT_FP64, s->width, columns, s->rows, .a = {value.state, .transposed = true}, .b = gates_grad,
                          .out = grad.weight, .alpha = 1, .beta = 1});
}

static projection from_old_state(const step *s, const pt_cell_arrays *arrays) {
    return (projection){arrays->hidden + s->old_state, arrays->weight, arrays->gates + s->gates};
}

/* Gate `which` of the step's element `i`. */
static double *gate_of(const step *s, const pt_cell_arrays *arrays, int64_t i, int which) {
    return &arrays->gates[s->gates + i / s->width * s->gate_stride + which * s->width + i % s->width];
}

/* LSTM */

enum { LSTM_CANDIDATE, LSTM_INPUT, LSTM_FORGET, LSTM_OUTPUT, LSTM_GATES };

static double *peephole_of(const step *s, const pt_cell_arrays *arrays, int64_t i, int which) {
    return &arrays->peepholes[(which - LSTM_INPUT) * s->width + i % s->width];
}

static double open_gate(const pt_packed_cell *cell, const step *s, const pt_cell_arrays *v, int64_t i, int which,
                        double memory) {
    double *gate = gate_of(s, v, i, which);
    return *gate = apply(cell->gate, v->peepholes ? *gate + memory * *peephole_of(s, v, i, which) : *gate);
}

void pt_packed_lstm(const pt_packed_cell *cell, const pt_cell_arrays *values) {
    for (int64_t t = 0; t < cell->steps; t++) {
        step s = step_at(cell, t, LSTM_GATES);
        project(&s, s.gate_stride, from_old_state(&s, values));
        for (int64_t i = 0; i < s.rows * s.width; i++) {
            double old = values->memory[s.old_state + i], *candidate = gate_of(&s, values, i, LSTM_CANDIDATE);
            *candidate = apply(cell->candidate, *candidate);
            double memory = *candidate * open_gate(cell, &s, values, i, LSTM_INPUT, old) +
                            old * open_gate(cell, &s, values, i, LSTM_FORGET, old);
            double squashed = apply(cell->squash, memory);
            values->memory[s.new_state + i] = memory;
            values->between[s.between + i] = squashed;
            values->hidden[s.new_state + i] = squashed * open_gate(cell, &s, values, i, LSTM_OUTPUT, memory);
        }
    }
}

/* Takes the gradient of a gate's value back to its input, and through its peephole to the memory at `seen`. */
static void open_gate_back(const pt_packed_cell *cell, const step *s, const pt_cell_arrays *v, const pt_cell_arrays *g,
                           int64_t i, int which, int64_t seen, double grad) {
    grad = *gate_of(s, g, i, which) = grad * slope(cell->gate, *gate_of(s, v, i, which));
    if (v->peepholes) {
        *peephole_of(s, g, i, which) += grad * v->memory[seen];
        g->memory[seen] += grad * *peephole_of(s, v, i, which);
    }
}

void pt_packed_lstm_backward(const pt_packed_cell *cell, const pt_cell_arrays *values, const pt_cell_arrays *grads) {
    for (int64_t t = cell->steps; t-- > 0;) {
        step s = step_at(cell, t, LSTM_GATES);
        for (int64_t i = 0; i < s.rows * s.width; i++) {
            int64_t old = s.old_state + i, now = s.new_state + i;
            double squashed = values->between[s.between + i], candidate = *gate_of(&s, values, i, LSTM_CANDIDATE);
            open_gate_back(cell, &s, values, grads, i, LSTM_OUTPUT, now, grads->hidden[now] * squashed);
            double memory_grad = grads->memory[now] + grads->hidden[now] * *gate_of(&s, values, i, LSTM_OUTPUT) *
                                                          slope(cell->squash, squashed);
            *gate_of(&s, grads, i, LSTM_CANDIDATE) =
                memory_grad * *gate_of(&s, values, i, LSTM_INPUT) * slope(cell->candidate, candidate);
            open_gate_back(cell, &s, values, grads, i, LSTM_INPUT, old, memory_grad * candidate);
            open_gate_back(cell, &s, values, grads, i, LSTM_FORGET, old, memory_grad * values->memory[old]);
            grads->memory[old] += memory_grad * *gate_of(&s, values, i, LSTM_FORGET);
        }
        project_back(&s, s.gate_stride, from_old_state(&s, values), from_old_state(&s, grads));
    }
}

/* GRU */

enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_GATES };

static projection from_reset_state(const step *s, const pt_cell_arrays *arrays) {
    int64_t skipped = GRU_CANDIDATE * s->width;
    return (projection){arrays->between + s->between, arrays->weight + skipped * s->width,
                        arrays->gates + s->gates + skipped};
}

static double candidate_share(const pt_packed_cell *cell, double update) {
    return cell->update_keeps ? 1 - update : update;
}

void pt_packed_gru(const pt_packed_cell *cell, const pt_cell_arrays *values) {
    for (int64_t t = 0; t < cell->steps; t++) {
        step s = step_at(cell, t, GRU_GATES);
        const double *old = values->hidden + s.old_state;
        project(&s, GRU_CANDIDATE * s.width, from_old_state(&s, values));
        for (int64_t i = 0; i < s.rows * s.width; i++)
            values->between[s.between + i] = old[i] * open_gate(cell, &s, values, i, GRU_RESET, 0);
        project(&s, s.width, from_reset_state(&s, values));
        for (int64_t i = 0; i < s.rows * s.width; i++) {
            double share = candidate_share(cell, open_gate(cell, &s, values, i, GRU_UPDATE, 0));
            double *candidate = gate_of(&s, values, i, GRU_CANDIDATE);
            *candidate = apply(cell->candidate, *candidate);
            values->hidden[s.new_state + i] = share * *candidate + (1 - share) * old[i];
        }
    }
}

void pt_packed_gru_backward(const pt_packed_cell *cell, const pt_cell_arrays *values, const pt_cell_arrays *grads) {
    for (int64_t t = cell->steps; t-- > 0;) {
        step s = step_at(cell, t, GRU_GATES);
        const double *old = values->hidden + s.old_state;
        double *old_grad = grads->hidden + s.old_state;
        for (int64_t i = 0; i < s.rows * s.width; i++) {
            double grad = grads->hidden[s.new_state + i], candidate = *gate_of(&s, values, i, GRU_CANDIDATE);
            double share = candidate_share(cell, *gate_of(&s, values, i, GRU_UPDATE));
            double share_grad = grad * (candidate - old[i]);
            open_gate_back(cell, &s, values, grads, i, GRU_UPDATE, 0, cell->update_keeps ? -share_grad : share_grad);
            *gate_of(&s, grads, i, GRU_CANDIDATE) = grad * share * slope(cell->candidate, candidate);
            old_grad[i] += grad * (1 - share);
        }
        project_back(&s, s.width, from_reset_state(&s, values), from_reset_state(&s, grads));
        for (int64_t i = 0; i < s.rows * s.width; i++) {
            double grad = grads->between[s.between + i];
            open_gate_back(cell, &s, values, grads, i, GRU_RESET, 0, grad * old[i]);
            old_grad[i] += grad * *gate_of(&s, values, i, GRU_RESET);
        }
        project_back(&s, GRU_CANDIDATE * s.width, from_old_state(&s, values), from_old_state(&s, grads));
    }
}
