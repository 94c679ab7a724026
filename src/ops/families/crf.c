#include "ops/crf.gen.h"

#include "kernels/softmax.h"
#include "kernels/tag_chain.h"
#include "ops/sequences.h"

#include <inttypes.h>

enum { START_ROW, STOP_ROW, FIRST_TRANSITION_ROW };

static bool expect_tags(pt_call *call, int64_t tags, int64_t least) {
    return tags < 0 || tags >= least || pt_call_fail(call, "it needs at least %" PRId64 " tags", least);
}

static bool infer_crf(pt_call *call, const crf_args *a) {
    int rank = a->length ? 3 : 2;
    if (!pt_expect_rank(call, a->emission, rank, rank))
        return false;
    const int64_t *dims = a->emission->shape.dims, tags = dims[rank - 1];
    pt_output_shape(a->log_likelihood, PT_SHAPE(a->length ? dims[0] : PT_UNKNOWN, 1));
    pt_output_shape(a->alpha, a->emission->shape);
    pt_output_shape(a->emission_exps, a->emission->shape);
    pt_output_shape(a->transition_exps, a->transition->shape);
    pt_output_shape(a->viterbi_path, PT_SHAPE(dims[0], a->length ? dims[1] : 1));
    return expect_tags(call, tags, 1) &&
           pt_expect_shape(call, a->transition, PT_SHAPE(pt_dim_add(tags, FIRST_TRANSITION_ROW), tags)) &&
           pt_expect_count(call, a->length, dims[0]) &&
           pt_expect_count(call, a->label, pt_shape_span(&a->emission->shape, 0, rank - 1));
}

static bool find_sequences(pt_call *call, const crf_args *a, pt_sequences *sequences) {
    return a->length ? pt_sequences_from_lengths(call, a->length, a->emission->shape.dims[1], sequences)
                     : pt_flat_sequences(call, a->emission, sequences);
}

static int64_t first_step(const crf_args *a, pt_sequences sequences, int64_t s) {
    return a->length ? s * a->emission->shape.dims[1] : sequences.starts[s];
}

static pt_tag_scores scores_in(double *emission, double *transition, int64_t first, int64_t tags) {
    return (pt_tag_scores){emission + first * tags, transition + FIRST_TRANSITION_ROW * tags,
                           transition + START_ROW * tags, transition + STOP_ROW * tags};
}

static pt_tag_chain chain_at(const crf_args *a, pt_sequences sequences, int64_t s) {
    int64_t tags = a->transition->shape.dims[1];
    return (pt_tag_chain){pt_sequence_length(sequences, s), tags,
                          scores_in(a->emission->data, a->transition->data, first_step(a, sequences, s), tags)};
}

static bool find_labelled_sequences(pt_call *call, const crf_args *a, pt_sequences *sequences) {
    if (!find_sequences(call, a, sequences))
        return false;
    int64_t tags = a->transition->shape.dims[1];
    for (int64_t s = 0; s < sequences->count; s++) {
        const int64_t *labels = (const int64_t *)a->label->data + first_step(a, *sequences, s);
        for (int64_t t = 0; t < pt_sequence_length(*sequences, s); t++)
            if (labels[t] < 0 || labels[t] >= tags)
                return pt_call_fail(call, "the label %" PRId64 " is outside [0, %" PRId64 ")", labels[t], tags);
    }
    return true;
}

/* What Paddle's gradient op reads. Ours works with logarithms, which do not underflow. */
static void store_exponentials(const crf_args *a) {
    const double *emission = a->emission->data, *transition = a->transition->data;
    int64_t tags = a->transition->shape.dims[1];
    for (int64_t i = 0; i < pt_tensor_count(a->transition); i++)
        pt_doubles(a->transition_exps)[i] = exp(transition[i]);
    for (int64_t first = 0; first < pt_tensor_count(a->emission); first += tags) {
        double largest = -INFINITY;
        for (int64_t i = first; i < first + tags; i++)
            largest = fmax(largest, emission[i]);
        for (int64_t i = first; i < first + tags; i++)
            pt_doubles(a->emission_exps)[i] = exp(emission[i] - largest);
    }
}

static bool run_loss(pt_call *call, const crf_args *a) {
    pt_sequences sequences;
    if (!find_labelled_sequences(call, a, &sequences) ||
        !pt_call_allocate(call, a->log_likelihood, PT_SHAPE(sequences.count, 1)))
        return false;
    pt_tensor_zero(a->alpha);
    for (int64_t s = 0; s < sequences.count; s++) {
        pt_tag_chain chain = chain_at(a, sequences, s);
        int64_t first = first_step(a, sequences, s);
        double *alpha = pt_doubles(a->alpha) + first * chain.tags;
        pt_doubles(a->log_likelihood)[s] =
            chain.steps ? pt_tag_chain_loss(&chain, (const int64_t *)a->label->data + first, alpha) : 0;
        pt_softmax(PT_FP64, (pt_lanes){chain.steps, chain.tags, 1}, false, alpha, alpha);
    }
    store_exponentials(a);
    return true;
}

static double *zeroed_grad(pt_call *call, pt_tensor *grad, const pt_tensor *primal) {
    pt_tensor_zero(grad);
    return grad ? grad->data : PT_ARRAY(call->scratch, double, pt_tensor_count(primal));
}

static bool run_loss_grad(pt_call *call, const crf_args *a) {
    pt_sequences sequences;
    if (!find_labelled_sequences(call, a, &sequences) ||
        !pt_expect_count(call, a->log_likelihood_grad, sequences.count))
        return false;
    int64_t tags = a->transition->shape.dims[1];
    double *emission_grad = zeroed_grad(call, a->emission_grad, a->emission);
    double *transition_grad = zeroed_grad(call, a->transition_grad, a->transition);
    double *alpha = PT_ARRAY(call->scratch, double, pt_longest_sequence(sequences) * tags);
    double *spare = PT_ARRAY(call->scratch, double, 2 * tags);
    for (int64_t s = 0; s < sequences.count; s++) {
        pt_tag_chain chain = chain_at(a, sequences, s);
        int64_t first = first_step(a, sequences, s);
        pt_tag_scores grads = scores_in(emission_grad, transition_grad, first, tags);
        if (chain.steps)
            pt_tag_chain_loss_backward(&chain, (const int64_t *)a->label->data + first,
                                       pt_doubles(a->log_likelihood_grad)[s], alpha, spare, &grads);
    }
    return true;
}

static double decode(pt_call *call, const pt_tag_chain *chain, int64_t *path) {
    pt_arena *arena = pt_arena_new(call->scratch);
    int64_t count = chain->steps * chain->tags;
    double score =
        count ? pt_tag_chain_decode(chain, PT_ARRAY(arena, double, count), PT_ARRAY(arena, int64_t, count), path) : 0;
    pt_arena_free(arena);
    return score;
}

static bool run_decoding(pt_call *call, const crf_args *a) {
    pt_sequences sequences;
    if (!find_sequences(call, a, &sequences))
        return false;
    int64_t *path = a->viterbi_path->data;
    pt_tensor_zero(a->viterbi_path);
    for (int64_t s = 0; s < sequences.count; s++) {
        pt_tag_chain chain = chain_at(a, sequences, s);
        int64_t first = first_step(a, sequences, s);
        decode(call, &chain, path + first);
        for (int64_t i = first; a->label && i < first + chain.steps; i++)
            path[i] = path[i] == ((const int64_t *)a->label->data)[i];
    }
    return true;
}

static bool infer_viterbi(pt_call *call, const viterbi_decode_args *a) {
    if (!pt_expect_rank(call, a->input, 3, 3))
        return false;
    int64_t batch = a->input->shape.dims[0], tags = a->input->shape.dims[2];
    a->scores->shape = PT_SHAPE(batch);
    a->path->shape = PT_SHAPE(batch, PT_UNKNOWN);
    return expect_tags(call, tags, a->include_bos_eos_tag ? 2 : 1) &&
           pt_expect_shape(call, a->transition, PT_SHAPE(tags, tags)) && pt_expect_count(call, a->length, batch);
}

static bool run_viterbi(pt_call *call, const viterbi_decode_args *a) {
    int64_t steps = a->input->shape.dims[1], tags = a->input->shape.dims[2];
    pt_sequences sequences;
    if (!pt_sequences_from_lengths(call, a->length, steps, &sequences) ||
        !pt_call_allocate(call, a->path, PT_SHAPE(sequences.count, pt_longest_sequence(sequences))))
        return false;
    double *transition = a->transition->data, *zeros = PT_ARRAY(call->scratch, double, tags);
    pt_tag_chain chain = {.tags = tags, .scores = {.transition = transition, .start = zeros, .stop = zeros}};
    if (a->include_bos_eos_tag) {
        chain.scores.start = transition + (tags - 1) * tags;
        chain.scores.stop = transition + (tags - 2) * tags;
    }
    pt_tensor_zero(a->path);
    for (int64_t s = 0; s < sequences.count; s++) {
        chain.steps = pt_sequence_length(sequences, s);
        chain.scores.emission = pt_doubles(a->input) + s * steps * tags;
        pt_doubles(a->scores)[s] = decode(call, &chain, (int64_t *)a->path->data + s * a->path->shape.dims[1]);
    }
    return true;
}
