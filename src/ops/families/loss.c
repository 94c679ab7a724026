#include "ops/loss.gen.h"

#include "kernels/axis.h"

#include <inttypes.h>

enum { REDUCE_NONE, REDUCE_SUM, REDUCE_MEAN, REDUCE_BATCH_MEAN };
enum { SIGMOID, BCE, LOG, HINGE, KLDIV };

static const pt_shape scalar = {0};

/* One element's loss, and its derivative by the element. */
typedef struct term {
    double loss, slope;
} term;

static bool is_ignored(const pair_loss_args *a, double label) {
    return a->formula == SIGMOID && trunc(label) == (double)a->ignore_index;
}

/* Paddle 2.6 weights the term that does not depend on the label. */
static term sigmoid_term(double x, double label, double weight) {
    double tail = exp(-fabs(x));
    return (term){fmax(x, 0) - x * label + weight * log1p(tail),
                  (x > 0) - label + weight * (x > 0 ? -tail : tail) / (1 + tail)};
}

static double bounded_log(double x) {
    double logarithm = log(x);
    return logarithm < -100 ? -100 : logarithm;
}

static term term_at(const pair_loss_args *a, int64_t i) {
    double x = pt_doubles(a->x)[i], label = pt_doubles(a->label)[i];
    if (is_ignored(a, label))
        return (term){0};
    switch (a->formula) {
    case SIGMOID: return sigmoid_term(x, label, a->pos_weight ? pt_doubles(a->pos_weight)[i] : 1);
    case BCE:
        return (term){(label - 1) * bounded_log(1 - x) - label * bounded_log(x),
                      (x - label) / fmax((1 - x) * x, 1e-12)};
    case LOG:
        return (term){(label - 1) * log(1 - x + a->epsilon) - label * log(x + a->epsilon),
                      (1 - label) / (1 - x + a->epsilon) - label / (x + a->epsilon)};
    case HINGE: return x * (2 * label - 1) >= 1 ? (term){0} : (term){1 - x * (2 * label - 1), 1 - 2 * label};
    default: return label <= 0 ? (term){0} : (term){label * (log(label) - x), -label};
    }
}

static double divisor(const pair_loss_args *a) {
    int64_t count = pt_tensor_count(a->x), counted = 0;
    if (a->reduction == REDUCE_MEAN)
        return (double)count;
    if (a->reduction == REDUCE_BATCH_MEAN)
        return a->x->shape.rank && a->x->shape.dims[0] ? (double)a->x->shape.dims[0] : 1;
    for (int64_t i = 0; a->normalize && i < count; i++)
        counted += pt_doubles(a->label)[i] != (double)a->ignore_index;
    return counted ? (double)counted : 1;
}

static bool infer_pair_loss(pt_call *call, const pair_loss_args *a) {
    a->out->shape = a->reduction == REDUCE_NONE ? a->x->shape : scalar;
    return pt_expect_shape(call, a->label, a->x->shape) && pt_expect_shape(call, a->pos_weight, a->x->shape);
}

static bool run_pair_loss(pt_call *call, const pair_loss_args *a) {
    double by = divisor(a), sum = 0;
    for (int64_t i = 0; i < pt_tensor_count(a->x); i++) {
        if (a->reduction == REDUCE_NONE)
            pt_doubles(a->out)[i] = term_at(a, i).loss / by;
        else
            sum += term_at(a, i).loss;
    }
    if (a->reduction != REDUCE_NONE)
        *pt_doubles(a->out) = sum / by;
    return true;
}

static bool run_pair_loss_grad(pt_call *call, const pair_loss_args *a) {
    double by = divisor(a);
    for (int64_t i = 0; a->x_grad && i < pt_tensor_count(a->x); i++)
        pt_doubles(a->x_grad)[i] =
            term_at(a, i).slope / by * pt_doubles(a->out_grad)[a->reduction == REDUCE_NONE ? i : 0];
    return true;
}

static bool infer_huber(pt_call *call, const huber_loss_args *a) {
    a->out->shape = a->x->shape;
    a->residual->shape = a->x->shape;
    return pt_expect_shape(call, a->y, a->x->shape);
}

static bool infer_huber_grad(pt_call *call, const huber_loss_args *a) {
    return pt_expect_shape(call, a->out_grad, a->residual->shape);
}

static bool run_huber(pt_call *call, const huber_loss_args *a) {
    for (int64_t i = 0; i < pt_tensor_count(a->x); i++) {
        double residual = pt_doubles(a->y)[i] - pt_doubles(a->x)[i], size = fabs(residual);
        pt_doubles(a->out)[i] = size <= a->delta ? size * size / 2 : a->delta * (size - a->delta / 2);
        pt_doubles(a->residual)[i] = residual;
    }
    return true;
}

static bool run_huber_grad(pt_call *call, const huber_loss_args *a) {
    for (int64_t i = 0; i < pt_tensor_count(a->residual); i++) {
        double residual = pt_doubles(a->residual)[i];
        double grad =
            (fabs(residual) > a->delta ? copysign(a->delta, residual) : residual) * pt_doubles(a->out_grad)[i];
        if (a->x_grad)
            pt_doubles(a->x_grad)[i] = -grad;
        if (a->y_grad)
            pt_doubles(a->y_grad)[i] = grad;
    }
    return true;
}

static bool check_nll(pt_call *call, const nll_loss_args *a) {
    if (!pt_expect_rank(call, a->x, 2, PT_MAX_RANK))
        return false;
    pt_shape lanes = a->x->shape;
    pt_shape_remove(&lanes, 1);
    return pt_expect_count(call, a->label, pt_shape_count(&lanes)) &&
           pt_expect_count(call, a->weight, a->x->shape.dims[1]);
}

static bool infer_nll(pt_call *call, const nll_loss_args *a) {
    if (!check_nll(call, a))
        return false;
    a->out->shape = a->reduction == REDUCE_NONE ? a->x->shape : scalar;
    if (a->reduction == REDUCE_NONE)
        pt_shape_remove(&a->out->shape, 1);
    pt_output_shape(a->total_weight, scalar);
    return true;
}

/* The element that a lane's label picks (-1 if it is ignored), and the weight of its class. */
static bool pick(pt_call *call, const nll_loss_args *a, int64_t lane, int64_t *at, double *weight) {
    pt_lanes lanes = pt_lanes_along(&a->x->shape, 1);
    int64_t label = ((const int64_t *)a->label->data)[lane];
    *at = -1;
    *weight = 0;
    if (label == a->ignore_index)
        return true;
    if (label < 0 || label >= lanes.length)
        return pt_call_fail(call, "Label holds %" PRId64 ", but there are %" PRId64 " classes", label, lanes.length);
    *at = pt_lane_element(lanes, lane, label);
    *weight = a->weight ? pt_doubles(a->weight)[label] : 1;
    return true;
}

static bool run_nll(pt_call *call, const nll_loss_args *a) {
    double sum = 0, total_weight = 0, weight;
    for (int64_t lane = 0, at; lane < pt_tensor_count(a->label); lane++) {
        if (!pick(call, a, lane, &at, &weight))
            return false;
        double loss = at < 0 ? 0 : -pt_doubles(a->x)[at] * weight;
        if (a->reduction == REDUCE_NONE) {
            pt_doubles(a->out)[lane] = loss;
        } else {
            sum += loss;
            total_weight += weight;
        }
    }
    if (a->reduction != REDUCE_NONE)
        *pt_doubles(a->out) = a->reduction == REDUCE_MEAN && total_weight != 0 ? sum / total_weight : sum;
    *pt_doubles(a->total_weight) = total_weight;
    return true;
}

static bool run_nll_grad(pt_call *call, const nll_loss_args *a) {
    double total_weight = *pt_doubles(a->total_weight), weight;
    double by = a->reduction == REDUCE_MEAN && total_weight != 0 ? total_weight : 1;
    pt_tensor_zero(a->x_grad);
    for (int64_t lane = 0, at; a->x_grad && lane < pt_tensor_count(a->label); lane++) {
        if (!pick(call, a, lane, &at, &weight))
            return false;
        if (at >= 0)
            pt_doubles(a->x_grad)[at] = -weight / by * pt_doubles(a->out_grad)[a->reduction == REDUCE_NONE ? lane : 0];
    }
    return true;
}

static bool infer_label_smooth(pt_call *call, const label_smooth_args *a) {
    a->out->shape = a->x->shape;
    return pt_expect_rank(call, a->x, 1, PT_MAX_RANK) &&
           pt_expect_count(call, a->prior_dist, a->x->shape.dims[a->x->shape.rank - 1]);
}

static bool run_label_smooth(pt_call *call, const label_smooth_args *a) {
    int64_t classes = a->x->shape.dims[a->x->shape.rank - 1];
    for (int64_t i = 0; i < pt_tensor_count(a->x); i++) {
        double prior = a->prior_dist ? pt_doubles(a->prior_dist)[i % classes] : 1 / (double)classes;
        pt_doubles(a->out)[i] = (1 - a->epsilon) * pt_doubles(a->x)[i] + a->epsilon * prior;
    }
    return true;
}

static bool run_label_smooth_grad(pt_call *call, const label_smooth_args *a) {
    for (int64_t i = 0; a->x_grad && i < pt_tensor_count(a->x_grad); i++)
        pt_doubles(a->x_grad)[i] = (1 - a->epsilon) * pt_doubles(a->out_grad)[i];
    return true;
}

static bool infer_accuracy(pt_call *call, const accuracy_args *a) {
    a->accuracy->shape = a->correct->shape = a->total->shape = scalar;
    return pt_expect_rank(call, a->indices, 2, 2) && pt_expect_count(call, a->label, a->indices->shape.dims[0]);
}

static bool run_accuracy(pt_call *call, const accuracy_args *a) {
    const int64_t *indices = a->indices->data, *labels = a->label->data;
    int64_t rows = a->indices->shape.dims[0], k = a->indices->shape.dims[1], correct = 0;
    for (int64_t row = 0; row < rows; row++) {
        bool found = false;
        for (int64_t i = 0; i < k; i++)
            found |= indices[row * k + i] == labels[row];
        correct += found;
    }
    *(float *)a->accuracy->data = rows ? (float)correct / (float)rows : 0;
    *(int32_t *)a->correct->data = (int32_t)correct;
    *(int32_t *)a->total->data = (int32_t)rows;
    return true;
}
