#include "ops/rnn.gen.h"

#include "kernels/real.h"
#include "kernels/recurrent.h"
#include "ops/dropping.h"

#include <inttypes.h>

static int64_t directions(const rnn_args *a) {
    return a->is_bidirec ? 2 : 1;
}

static int64_t sweep_count(const rnn_args *a) {
    return a->num_layers * directions(a);
}

static pt_shape output_shape(const rnn_args *a) {
    return PT_SHAPE(a->input->shape.dims[0], a->input->shape.dims[1], directions(a) * a->hidden_size);
}

static pt_shape state_shape(const rnn_args *a) {
    return PT_SHAPE(sweep_count(a), a->input->shape.dims[1], a->hidden_size);
}

static int64_t input_size(const rnn_args *a, int64_t sweep) {
    return sweep < directions(a) ? a->input->shape.dims[2] : directions(a) * a->hidden_size;
}

/* WeightList holds the two weights of each sweep, and then the two biases of each. */
static size_t weight_position(int64_t sweep) {
    return (size_t)(2 * sweep);
}

static size_t bias_position(const rnn_args *a, int64_t sweep) {
    return (size_t)(2 * (sweep_count(a) + sweep));
}

static bool check_weights(pt_call *call, const rnn_args *a) {
    int64_t width = pt_cell_gates((pt_cell)a->mode) * a->hidden_size;
    if (a->weight_list.count != (size_t)(4 * sweep_count(a)))
        return pt_call_fail(call, "WeightList has %zu tensors, not %" PRId64, a->weight_list.count, 4 * sweep_count(a));
    for (int64_t sweep = 0; sweep < sweep_count(a); sweep++) {
        const pt_tensor *weights = &a->weight_list.at[weight_position(sweep)];
        const pt_tensor *biases = &a->weight_list.at[bias_position(a, sweep)];
        if (!pt_expect_shape(call, &weights[0], PT_SHAPE(width, input_size(a, sweep))) ||
            !pt_expect_shape(call, &weights[1], PT_SHAPE(width, a->hidden_size)) ||
            !pt_expect_count(call, &biases[0], width) || !pt_expect_count(call, &biases[1], width))
            return false;
    }
    return true;
}

static bool check_states(pt_call *call, const rnn_args *a, pt_tensors states) {
    size_t needed = a->mode == PT_CELL_LSTM ? 2 : 1;
    if (states.count != needed)
        return pt_call_fail(call, "this mode takes %zu states, not %zu", needed, states.count);
    PT_EACH(state, states)
        if (state->kind != PT_VALUE_NONE && !pt_expect_shape(call, state, state_shape(a)))
            return false;
    return true;
}

static bool check_rnn(pt_call *call, const rnn_args *a) {
    if (a->num_layers < 1 || a->num_layers > INT32_MAX || a->hidden_size < 1 || a->hidden_size > INT32_MAX)
        return pt_call_fail(call, "num_layers and hidden_size must be positive");
    return pt_expect_probability(call, "dropout_prob", a->dropout_prob) && pt_expect_rank(call, a->input, 3, 3) &&
           pt_expect_count(call, a->sequence_length, a->input->shape.dims[1]) && check_weights(call, a) &&
           check_states(call, a, a->pre_state);
}

static bool infer_rnn(pt_call *call, const rnn_args *a) {
    if (!check_rnn(call, a))
        return false;
    if (a->state.count != a->pre_state.count)
        return pt_call_fail(call, "State has %zu variables, but PreState %zu", a->state.count, a->pre_state.count);
    a->out->shape = output_shape(a);
    PT_EACH(state, a->state)
        state->shape = state_shape(a);
    return true;
}

static bool infer_rnn_grad(pt_call *call, const rnn_args *a) {
    if (a->weight_list_grad.count > a->weight_list.count || a->pre_state_grad.count > a->pre_state.count)
        return pt_call_fail(call, "it has more gradients than operands");
    return check_rnn(call, a) && pt_expect_shape(call, a->out_grad, output_shape(a)) &&
           check_states(call, a, a->state_grad);
}

/* The data of an item of a list from an element on, or NULL if there is no such item. */
static void *item(pt_tensors list, size_t position, int64_t element) {
    const pt_tensor *tensor = position < list.count ? &list.at[position] : NULL;
    return tensor && tensor->data ? pt_real_at(tensor->dtype, tensor->data, element) : NULL;
}

static int64_t state_start(const rnn_args *a, int64_t sweep) {
    return sweep * a->input->shape.dims[1] * a->hidden_size;
}

static pt_sweep_operands operands(const rnn_args *a, int64_t sweep, void *input, pt_tensors weights,
                                  pt_tensors states) {
    return (pt_sweep_operands){.input = input,
                               .input_weight = item(weights, weight_position(sweep), 0),
                               .state_weight = item(weights, weight_position(sweep) + 1, 0),
                               .input_bias = item(weights, bias_position(a, sweep), 0),
                               .state_bias = item(weights, bias_position(a, sweep) + 1, 0),
                               .state = item(states, 0, state_start(a, sweep)),
                               .memory = item(states, 1, state_start(a, sweep))};
}

static pt_sweep_results results(const rnn_args *a, int64_t sweep, void *output, pt_tensors states) {
    return (pt_sweep_results){pt_real_at(a->input->dtype, output, sweep % directions(a) * a->hidden_size),
                              item(states, 0, state_start(a, sweep)), item(states, 1, state_start(a, sweep))};
}

static pt_dropout between_layers(const rnn_args *a) {
    return (pt_dropout){a->dropout_prob, a->is_test, true};
}

/* A forward run, with what the backward one needs of it. */
typedef struct network {
    pt_call *call;
    const rnn_args *a;
    uint64_t seed;
    pt_dropout dropout;
    int64_t count; /* of the elements in a layer's output */
    pt_sweep *sweeps;
    uint8_t **masks;
} network;

static bool start(network *net, pt_call *call, const rnn_args *a, uint64_t seed) {
    pt_shape shape = output_shape(a);
    *net = (network){.call = call,
                     .a = a,
                     .seed = seed,
                     .dropout = between_layers(a),
                     .count = pt_shape_count(&shape),
                     .sweeps = PT_ARRAY(call->scratch, pt_sweep, sweep_count(a)),
                     .masks = PT_ARRAY(call->scratch, uint8_t *, a->num_layers)};
    const int64_t *lengths = pt_data_of(a->sequence_length);
    for (int64_t i = 0; lengths && i < shape.dims[1]; i++)
        if (lengths[i] < 0)
            return pt_call_fail(call, "SequenceLength holds %" PRId64, lengths[i]);
    return true;
}

static void *elements(network *net, int64_t count) {
    return pt_call_workspace(net->call, count, pt_dtype_size(net->call->dtype));
}

static bool run_layer(network *net, int64_t layer, void *input, void *output) {
    const rnn_args *a = net->a;
    for (int64_t i = layer * directions(a); i < (layer + 1) * directions(a); i++) {
        pt_sweep *sweep = &net->sweeps[i];
        *sweep = (pt_sweep){.dtype = net->call->dtype,
                            .cell = (pt_cell)a->mode,
                            .reversed = i % directions(a),
                            .steps = a->input->shape.dims[0],
                            .batch = a->input->shape.dims[1],
                            .input_size = input_size(a, i),
                            .hidden = a->hidden_size,
                            .output_stride = directions(a) * a->hidden_size,
                            .lengths = pt_data_of(a->sequence_length),
                            .in = operands(a, i, input, a->weight_list, a->pre_state)};
        if (!(sweep->tape = elements(net, pt_sweep_tape_size(sweep))))
            return false;
        pt_sweep_results written = results(a, i, output, a->state);
        pt_sweep_forward(sweep, &written);
    }
    return true;
}

static bool run_layers(network *net, void *out) {
    void *input = net->a->input->data;
    int64_t last = net->a->num_layers - 1;
    for (int64_t layer = 0; layer < last; layer++) {
        void *output = elements(net, net->count);
        uint8_t *mask = net->masks[layer] = pt_call_workspace(net->call, net->count, 1);
        if (!output || !mask || !run_layer(net, layer, input, output))
            return false;
        pt_dropout_draw(net->dropout, net->seed + (uint64_t)layer, mask, net->count);
        pt_dropout_apply(net->dropout, net->call->dtype, mask, output, output, net->count);
        input = output;
    }
    return run_layer(net, last, input, out);
}

/* Reserve holds only the seed of the dropout, from which the gradient op repeats the forward run. */
static bool run_rnn(pt_call *call, const rnn_args *a) {
    uint64_t seed = pt_dropout_seed(call, between_layers(a), NULL, a->seed);
    if (!pt_call_allocate(call, a->reserve, PT_SHAPE(sizeof seed)))
        return false;
    memcpy(a->reserve->data, &seed, sizeof seed);
    network net;
    return start(&net, call, a, seed) && run_layers(&net, a->out->data) && pt_call_leave_empty(call);
}

static bool run_rnn_grad(pt_call *call, const rnn_args *a) {
    uint64_t seed;
    if (pt_tensor_bytes(a->reserve) != sizeof seed)
        return pt_call_fail(call, "Reserve does not come from this interpreter's rnn");
    memcpy(&seed, a->reserve->data, sizeof seed);
    network net;
    void *scratch_out, *output_grad = a->out_grad->data;
    if (!start(&net, call, a, seed) || !(scratch_out = elements(&net, net.count)) || !run_layers(&net, scratch_out))
        return false;
    pt_tensor_zero(a->input_grad);
    for (int64_t layer = a->num_layers - 1; layer >= 0; layer--) {
        void *input_grad = layer ? elements(&net, net.count) : pt_data_of(a->input_grad);
        if (layer && !input_grad)
            return false;
        if (layer)
            memset(input_grad, 0, (size_t)net.count * pt_dtype_size(call->dtype));
        for (int64_t i = layer * directions(a); i < (layer + 1) * directions(a); i++) {
            pt_sweep_results given = results(a, i, output_grad, a->state_grad);
            pt_sweep_operands wanted = operands(a, i, input_grad, a->weight_list_grad, a->pre_state_grad);
            pt_sweep_backward(&net.sweeps[i], &given, &wanted);
        }
        if (layer)
            pt_dropout_apply(net.dropout, call->dtype, net.masks[layer - 1], input_grad, input_grad, net.count);
        output_grad = input_grad;
    }
    return true;
}
