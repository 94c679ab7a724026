/* Connectionist temporal classification. The forward op already finds the slopes of the loss, as Paddle's does. */
#include "ops/ctc.gen.h"

#include "ops/sequences.h"

#include <inttypes.h>
#include <math.h>

/* Where the rows of scores are. */
typedef struct batch {
    pt_sequences steps;
    int64_t longest, classes;
    bool is_padded;
} batch;

static int64_t row_of(const batch *b, int64_t sequence, int64_t step) {
    return b->is_padded ? step * b->steps.count + sequence : b->steps.starts[sequence] + step;
}

static bool check_scores(pt_call *call, const warpctc_args *a) {
    int rank = a->logits_length ? 3 : 2;
    return pt_expect_rank(call, a->logits, rank, rank) &&
           pt_expect_count(call, a->logits_length, a->logits->shape.dims[1]);
}

static bool infer_ctc(pt_call *call, const warpctc_args *a) {
    if (!a->logits_length != !a->label_length)
        return pt_call_fail(call, "it takes both lengths or neither");
    if (!check_scores(call, a))
        return false;
    const pt_shape *scores = &a->logits->shape;
    int64_t classes = scores->dims[scores->rank - 1], count = a->logits_length ? scores->dims[1] : PT_UNKNOWN;
    if (a->blank < 0 || (classes >= 0 && a->blank >= classes))
        return pt_call_fail(call, "blank is %" PRId64 ", which is no class of %s", a->blank,
                            pt_shape_text(scores).text);
    a->loss->shape = PT_SHAPE(count, 1);
    a->slopes->shape = a->logits_length ? *scores : PT_SHAPE(PT_UNKNOWN, PT_UNKNOWN, classes);
    return !a->label_length || (pt_expect_shape(call, a->label, PT_SHAPE(count, PT_UNKNOWN)) &&
                                pt_expect_count(call, a->label_length, count));
}

static bool plan_batch(pt_call *call, const warpctc_args *a, batch *b) {
    if (!check_scores(call, a))
        return false;
    *b = (batch){.classes = a->logits->shape.dims[a->logits->shape.rank - 1], .is_padded = a->logits_length};
    if (b->is_padded ? !pt_sequences_from_lengths(call, a->logits_length, a->logits->shape.dims[0], &b->steps)
                     : !pt_flat_sequences(call, a->logits, &b->steps))
        return false;
    b->longest = b->is_padded ? a->logits->shape.dims[0] : pt_longest_sequence(b->steps);
    return true;
}

static double log_add(double x, double y) {
    return x == -INFINITY ? y : fmax(x, y) + log1p(exp(-fabs(x - y)));
}

/* One sequence. Its states are its labels with a blank around each. All else is in logarithms of probabilities. */
typedef struct lattice {
    const int64_t *labels;
    int64_t blank, steps, states, classes;
    double *emitted;            /* [steps, classes] */
    double *forward, *backward; /* [steps, states], each with the emission of its own step */
} lattice;

static int64_t class_of(const lattice *l, int64_t state) {
    return state % 2 ? l->labels[state / 2] : l->blank;
}

/* The backward sums are the forward ones of the reversed sequence. */
static void sum_paths(const lattice *l, double *sums, int64_t direction) {
    for (int64_t t = 0; t < l->steps; t++) {
        int64_t step = direction > 0 ? t : l->steps - 1 - t;
        for (int64_t s = 0; s < l->states; s++) {
            int64_t state = direction > 0 ? s : l->states - 1 - s;
            bool may_skip = s >= 2 && class_of(l, state) != class_of(l, state - 2 * direction);
            double sum = t || s > 1 ? -INFINITY : 0;
            for (int64_t back = 0; t && back <= PT_MIN(s, 1 + may_skip); back++)
                sum = log_add(sum, sums[(step - direction) * l->states + state - back * direction]);
            sums[step * l->states + state] = sum + l->emitted[step * l->classes + class_of(l, state)];
        }
    }
}

static void take_scores(const lattice *l, int64_t step, const double *scores) {
    double total = -INFINITY;
    for (int64_t c = 0; c < l->classes; c++)
        total = log_add(total, scores[c]);
    for (int64_t c = 0; c < l->classes; c++)
        l->emitted[step * l->classes + c] = scores[c] - total;
}

/* Gives the loss. The slopes of one step are `stride` after those of the one before. */
static double solve_lattice(const lattice *l, double *slopes, int64_t stride) {
    sum_paths(l, l->forward, 1);
    sum_paths(l, l->backward, -1);
    double total = log_add(l->backward[0], l->states > 1 ? l->backward[1] : -INFINITY);
    for (int64_t t = 0; t < l->steps; t++, slopes += stride) {
        const double *emitted = l->emitted + t * l->classes;
        for (int64_t c = 0; c < l->classes; c++)
            slopes[c] = exp(emitted[c]);
        for (int64_t s = 0, at = t * l->states; s < l->states; s++, at++)
            if (emitted[class_of(l, s)] != -INFINITY)
                slopes[class_of(l, s)] -= exp(l->forward[at] + l->backward[at] - emitted[class_of(l, s)] - total);
    }
    return -total;
}

/* How many steps the labels take at least, or -1 if one of them is no class. */
static int64_t steps_needed(const lattice *l) {
    int64_t needed = l->states / 2;
    for (int64_t i = 0; i < l->states / 2; i++) {
        if (l->labels[i] < 0 || l->labels[i] >= l->classes)
            return -1;
        needed += i && l->labels[i] == l->labels[i - 1];
    }
    return needed;
}

static bool find_labels(pt_call *call, const warpctc_args *a, const batch *b, pt_sequences *labels) {
    if (b->is_padded)
        return pt_sequences_from_lengths(call, a->label_length, a->label->shape.dims[1], labels);
    return pt_flat_sequences(call, a->label, labels) && pt_expect_count(call, a->label, pt_sequence_rows(*labels)) &&
           (labels->count == b->steps.count ||
            pt_call_fail(call, "Logits and Label differ in their number of sequences"));
}

static bool run_ctc(pt_call *call, const warpctc_args *a) {
    batch b;
    pt_sequences labels;
    if (!plan_batch(call, a, &b) || !find_labels(call, a, &b, &labels) ||
        !pt_call_allocate(call, a->loss, PT_SHAPE(b.steps.count, 1)) ||
        !pt_call_allocate(call, a->slopes, PT_SHAPE(b.longest, b.steps.count, b.classes)))
        return false;
    int64_t cells = pt_dim_mul(b.longest, 2 * PT_MIN(pt_longest_sequence(labels), b.longest) + 1);
    double *work = pt_call_workspace(call, 2 * cells + pt_dim_mul(b.longest, b.classes), sizeof *work);
    pt_tensor_zero(a->slopes);
    for (int64_t i = 0; work && i < b.steps.count; i++) {
        const int64_t *first =
            (const int64_t *)a->label->data + (b.is_padded ? i * a->label->shape.dims[1] : labels.starts[i]);
        lattice l = {first,
                     a->blank,
                     pt_sequence_length(b.steps, i),
                     2 * pt_sequence_length(labels, i) + 1,
                     b.classes,
                     work + 2 * cells,
                     work,
                     work + cells};
        int64_t needed = steps_needed(&l);
        if (needed < 0)
            return pt_call_fail(call, "sequence %" PRId64 " has a label outside [0, %" PRId64 ")", i, b.classes);
        for (int64_t t = 0; t < l.steps; t++)
            take_scores(&l, t, pt_doubles(a->logits) + row_of(&b, i, t) * b.classes);
        bool fits = l.steps && needed <= l.steps;
        pt_doubles(a->loss)[i] =
            fits ? solve_lattice(&l, pt_doubles(a->slopes) + i * b.classes, b.steps.count * b.classes) : 0;
    }
    return work;
}

static bool run_ctc_grad(pt_call *call, const warpctc_args *a) {
    batch b;
    if (!plan_batch(call, a, &b) || !pt_expect_count(call, a->loss_grad, b.steps.count) ||
        !pt_expect_shape(call, a->slopes, PT_SHAPE(b.longest, b.steps.count, b.classes)))
        return false;
    pt_tensor_zero(a->logits_grad);
    for (int64_t i = 0; a->logits_grad && i < b.steps.count; i++) {
        int64_t steps = pt_sequence_length(b.steps, i);
        double factor = pt_doubles(a->loss_grad)[i] / (a->norm_by_times ? (double)steps : 1);
        for (int64_t t = 0; t < steps; t++)
            for (int64_t c = 0; c < b.classes; c++)
                pt_doubles(a->logits_grad)[row_of(&b, i, t) * b.classes + c] =
                    factor * pt_doubles(a->slopes)[(t * b.steps.count + i) * b.classes + c];
    }
    return true;
}
