/* Recurrent layers, and Viterbi's decoder. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/bodies.h"
#include "io/onnx/forms/shared.h"
#include "kernels/recurrent.h"

/* Where Paddle has each of ONNX's gates: input, output, forget and cell; update, reset and candidate. */
static pt_ints gate_order(pt_cell cell) {
    static const int64_t lstm[] = {0, 3, 1, 2}, gru[] = {1, 0, 2};
    return (pt_ints){cell == PT_CELL_GRU ? gru : lstm, (size_t)pt_cell_gates(cell)};
}

/* The gates of each part in ONNX's order, and the parts one after the other. Runtimes want these as constants. */
static pt_edge *packed(pt_edges parts, pt_ints order, pt_shape shape) {
    pt_onnx *onnx = parts.at[0]->onnx;
    pt_dtype dtype = parts.at[0]->dtype;
    bool is_constant = true;
    PT_EACH(part, parts)
        is_constant &= (*part)->constant && (*part)->dtype == dtype;
    if (!is_constant) {
        PT_EACH(part, parts)
            *part = pt_onnx_gather(RESHAPE(*part, (int64_t)order.count, -1), 0, pt_onnx_integers(onnx, order));
        return pt_onnx_reshape(pt_onnx_concat(parts, 0),
                               pt_onnx_known(onnx, (pt_ints){shape.dims, (size_t)shape.rank}));
    }
    int64_t gate = pt_shape_count(&parts.at[0]->shape) / (int64_t)order.count;
    char *elements = pt_allocate(onnx->arena, (size_t)pt_shape_count(&shape), pt_dtype_size(dtype)), *next = elements;
    PT_EACH(part, parts) {
        PT_EACH(from, order) {
            pt_weight_take((*part)->constant, *from * gate, gate, next);
            next += (size_t)gate * pt_dtype_size(dtype);
        }
    }
    return pt_onnx_weight(onnx,
                          &(pt_weight){.dtype = dtype, .shape = shape, .source_dtype = dtype, .source = elements});
}

/* WeightList holds the two weights of each sweep, and then the two biases of each. */
static void add_weights(pt_export *e, const rnn_args *a, int64_t layer, pt_edges *operands) {
    int64_t directions = 1 + a->is_bidirec, sweeps = a->num_layers * directions;
    pt_ints order = gate_order((pt_cell)a->mode);
    int64_t width = (int64_t)order.count * a->hidden_size;
    pt_edges inputs = {0}, states = {0}, biases = {0};
    for (int64_t sweep = layer * directions; sweep < (layer + 1) * directions; sweep++) {
        const pt_tensor *own = a->weight_list.at + 2 * sweep;
        PT_PUSH(e->call.scratch, &inputs, pt_onnx_take(e, own));
        PT_PUSH(e->call.scratch, &states, pt_onnx_take(e, own + 1));
        PT_PUSH(e->call.scratch, &biases, pt_onnx_take(e, own + 2 * sweeps));
        PT_PUSH(e->call.scratch, &biases, pt_onnx_take(e, own + 2 * sweeps + 1));
    }
    PT_PUSH(e->call.scratch, operands, packed(inputs, order, PT_SHAPE(directions, width, inputs.at[0]->shape.dims[1])));
    PT_PUSH(e->call.scratch, operands, packed(states, order, PT_SHAPE(directions, width, a->hidden_size)));
    PT_PUSH(e->call.scratch, operands, packed(biases, order, PT_SHAPE(directions, 2 * width)));
}

static pt_edges run_layer(const rnn_args *a, pt_edges operands) {
    const char *function = a->mode == PT_CELL_RELU ? "Relu" : "Tanh";
    const pt_arg own[] = {PT_INT("linear_before_reset", 1),
                          PT_ARG(PT_ARG_ATTR, "activations", PT_ATTR_STRINGS, 1 + a->is_bidirec, strings,
                                 ((const char *[]){function, function}))};
    const pt_arg attrs[] = {PT_INT("hidden_size", a->hidden_size),
                            PT_STRING("direction", a->is_bidirec ? "bidirectional" : "forward"),
                            own[a->mode != PT_CELL_GRU]};
    pt_onnx_operator op = a->mode == PT_CELL_LSTM ? PT_ONNX_LSTM : a->mode == PT_CELL_GRU ? PT_ONNX_GRU : PT_ONNX_RNN;
    return pt_onnx_apply(op, (pt_onnx_attrs){attrs, PT_COUNT(attrs) - (op == PT_ONNX_LSTM)}, operands,
                         1 + a->state.count);
}

bool pt_onnx_form_rnn(pt_export *e, const rnn_args *a) {
    if (!a->is_test && a->dropout_prob != 0 && a->num_layers > 1)
        return pt_onnx_decline(e, "it is in training mode");
    pt_edge *x = pt_onnx_take(e, a->input), *lengths = pt_onnx_take_flat(e, a->sequence_length, PT_INT32);
    int64_t directions = 1 + a->is_bidirec;
    pt_edges finals[2] = {0};
    if (lengths)
        lengths = NODE(Min, lengths, pt_onnx_value_of(e->onnx, pt_onnx_dim(x, 0), PT_INT32));
    for (int64_t layer = 0; layer < a->num_layers; layer++) {
        pt_edges operands = {0};
        PT_PUSH(e->call.scratch, &operands, x);
        add_weights(e, a, layer, &operands);
        PT_PUSH(e->call.scratch, &operands, lengths);
        PT_EACH(state, a->pre_state)
            PT_PUSH(
                e->call.scratch, &operands,
                pt_onnx_slice(pt_onnx_take(e, state), 0, KNOWN(layer * directions), KNOWN((layer + 1) * directions)));
        pt_edges results = run_layer(a, operands);
        pt_onnx_shaped(results.at[0], PT_SHAPE(x->shape.dims[0], directions, x->shape.dims[1], a->hidden_size));
        x = a->is_bidirec ? pt_onnx_merge_axes(pt_onnx_move_axis(results.at[0], 1, 2), 2, 4)
                          : pt_onnx_squeeze(results.at[0], PT_INTS(1));
        for (size_t i = 0; i < a->state.count; i++)
            PT_PUSH(e->call.scratch, &finals[i],
                    pt_onnx_shaped(results.at[1 + i], PT_SHAPE(directions, x->shape.dims[1], a->hidden_size)));
    }
    for (size_t i = 0; i < a->state.count; i++) {
        pt_edge *state = pt_onnx_concat(finals[i], 0);
        if (lengths) /* ONNX Runtime gives zeros for a sequence without steps */
            state = NODE(Where, pt_onnx_along(pt_onnx_cast(lengths, PT_BOOL), 1, 3), state,
                         pt_onnx_take(e, &a->pre_state.at[i]));
        pt_onnx_give(e, &a->state.at[i], state);
    }
    return pt_onnx_give(e, a->out, x);
}

typedef struct chain {
    pt_edge *emissions, *transitions; /* [batch, steps, tags] and [from, to] */
    pt_edge *start, *stop;            /* may be NULL */
    pt_edge *lengths;
    pt_edge *steps; /* how many to take */
} chain;

/* The best score of each last tag, and for each step the best tag before each. A finished sequence stands still. */
static pt_edges go_forward(const chain *c) {
    pt_onnx *onnx = c->emissions->onnx;
    pt_edge *first = pt_onnx_pick(c->emissions, 1, 0), *same = pt_onnx_range(onnx, pt_onnx_dim(first, 1), PT_INT64);
    pt_onnx_loop loop = {.count = c->steps, .initial = EDGES(c->start ? NODE(Add, first, c->start) : first)};
    pt_onnx_graph *body = pt_onnx_loop_begin(onnx, loop.initial);
    pt_edge *best = pt_onnx_carried(body, 0), *step = pt_onnx_step(body);
    pt_edge *moves = NODE(And, NODE(Less, step, pt_onnx_along(c->lengths, 0, 2)), pt_onnx_cast(step, PT_BOOL));
    pt_edge *sums = NODE(Add, pt_onnx_unsqueeze(best, PT_INTS(2)), c->transitions);
    pt_edge *next =
        NODE(Add, pt_onnx_reduce(PT_ONNX_ReduceMax, sums, PT_INTS(1), false), pt_onnx_gather(c->emissions, 1, step));
    loop.next = EDGES(NODE(Where, moves, next, best));
    loop.stacked = EDGES(NODE(Where, moves, pt_onnx_arg(PT_ONNX_ArgMax, sums, 1, false), same));
    return pt_onnx_loop_end(body, &loop);
}

/* The scores, and the paths with zeros after each sequence. */
static void decode(const chain *c, pt_edge *results[2]) {
    pt_onnx *onnx = c->emissions->onnx;
    pt_edges forward = go_forward(c);
    pt_edge *totals = c->stop ? NODE(Add, forward.at[0], c->stop) : forward.at[0];
    pt_edge *sources = pt_onnx_reversed(forward.at[1], 0);
    pt_onnx_loop loop = {.count = c->steps, .initial = EDGES(pt_onnx_arg(PT_ONNX_ArgMax, totals, 1, true))};
    pt_onnx_graph *body = pt_onnx_loop_begin(onnx, loop.initial);
    pt_edge *tag = pt_onnx_carried(body, 0), *before = pt_onnx_gather(sources, 0, pt_onnx_step(body));
    loop.next = EDGES(pt_onnx_by_element(PT_ONNX_GatherElements, before, 1, tag, NULL));
    loop.stacked = EDGES(pt_onnx_squeeze(tag, PT_INTS(1)));
    pt_edge *paths = pt_onnx_transpose(pt_onnx_reversed(pt_onnx_loop_end(body, &loop).at[1], 0), PT_INTS(1, 0));
    pt_edge *is_within =
        NODE(Less, pt_onnx_range(onnx, pt_onnx_dim(paths, 1), PT_INT64), pt_onnx_along(c->lengths, 0, 2));
    results[0] = pt_onnx_unless(pt_onnx_cast(c->lengths, PT_BOOL),
                                pt_onnx_reduce(PT_ONNX_ReduceMax, totals, PT_INTS(1), false), 0);
    results[1] = pt_onnx_unless(is_within, paths, 0);
}

bool pt_onnx_form_viterbi(pt_export *e, const viterbi_decode_args *a) {
    chain c = {pt_onnx_take_wide(e, a->input), pt_onnx_take_wide(e, a->transition),
               .lengths = pt_onnx_take_flat(e, a->length, PT_INT64)};
    pt_edge *longest = pt_onnx_reduce_all(PT_ONNX_ReduceMax, c.lengths), *results[2];
    c.steps = NODE(Max, longest, pt_onnx_integer(e->onnx, 1));
    if (a->include_bos_eos_tag) {
        c.start = pt_onnx_pick(c.transitions, 0, -1);
        c.stop = pt_onnx_pick(c.transitions, 0, -2);
    }
    decode(&c, results);
    return pt_onnx_give(e, a->scores, results[0]) &&
           pt_onnx_give(e, a->path, pt_onnx_slice(results[1], 1, KNOWN(0), pt_onnx_item(longest)));
}

bool pt_onnx_form_crf_decoding(pt_export *e, const crf_args *a) {
    if (!a->length || a->label)
        return pt_onnx_decline(e, a->label ? "it checks labels" : "its sequences are ragged, which ONNX lacks");
    pt_edge *scores = pt_onnx_take_wide(e, a->transition), *emissions = pt_onnx_take_wide(e, a->emission), *results[2];
    decode(&(chain){emissions, pt_onnx_slice(scores, 0, KNOWN(2), KNOWN(INT64_MAX)), pt_onnx_pick(scores, 0, 0),
                    pt_onnx_pick(scores, 0, 1), pt_onnx_take_flat(e, a->length, PT_INT64),
                    pt_onnx_value_of(e->onnx, pt_onnx_dim(emissions, 1), PT_INT64)},
           results);
    return pt_onnx_give(e, a->viterbi_path, results[1]);
}
