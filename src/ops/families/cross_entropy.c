#include "ops/cross_entropy.gen.h"

#include "kernels/convert.h"
#include "kernels/real.h"
#include "kernels/softmax.h"
#include "ops/gradient.h"
#include "ops/rewrite.h"

#include <inttypes.h>

/* As in Paddle, the logarithm of a zero probability is large but finite. */
static double finite_log(double probability) {
    return probability == 0 ? -1e20 : log(probability);
}

/* Class numbers may lack the last axis, and then so does the loss. */
static bool loss_shape(pt_call *call, const class_loss_args *a, const pt_tensor *scores, pt_shape *shape) {
    int axis;
    if (!pt_expect_rank(call, scores, 1, PT_MAX_RANK) || !pt_axis(&axis, a->axis, scores->shape.rank, call->error))
        return false;
    if (a->soft_label != pt_dtype_is_float(a->label->dtype))
        return pt_call_fail(call, "Label is %s, but soft_label is %s", pt_dtype_name(a->label->dtype),
                            a->soft_label ? "true" : "false");
    *shape = scores->shape;
    shape->dims[axis] = 1;
    if (!a->soft_label && axis == shape->rank - 1 && a->label->shape.rank == axis)
        shape->rank--;
    return pt_expect_shape(call, a->label, a->soft_label ? scores->shape : *shape);
}

static bool infer_class_loss(pt_call *call, const class_loss_args *a) {
    pt_output_shape(a->softmax, a->x->shape);
    if (!loss_shape(call, a, a->x, &a->y->shape))
        return false;
    if (a->match_x) {
        a->match_x->shape = a->x->shape;
        a->match_x->shape.dims[a->x->shape.rank - 1] = 1;
    }
    return true;
}

/* What a gradient op has of the probabilities: all of them, or only their shape. */
static const pt_tensor *probabilities_of(const class_loss_args *a) {
    return a->softmax ? a->softmax : a->match_x ? a->x_grad : a->x;
}

static bool infer_class_loss_grad(pt_call *call, const class_loss_args *a) {
    pt_shape loss;
    if (a->match_x) {
        if (!pt_expect_rank(call, a->x_shape, 2, PT_MAX_RANK))
            return false;
        a->x_grad->shape = a->x_shape->shape;
        pt_shape_remove(&a->x_grad->shape, 0);
    }
    pt_output_shape(a->x_grad, probabilities_of(a)->shape);
    return loss_shape(call, a, probabilities_of(a), &loss) && pt_expect_count(call, a->y_grad, pt_shape_count(&loss)) &&
           pt_expect_count(call, a->match_x, pt_shape_count(&loss));
}

static bool check_labels(pt_call *call, const class_loss_args *a, pt_lanes lanes) {
    const int64_t *labels = a->label->data;
    for (int64_t lane = 0; !a->soft_label && lane < pt_lane_count(lanes); lane++)
        if (labels[lane] != a->ignore_index && (labels[lane] < 0 || labels[lane] >= lanes.length))
            return pt_call_fail(call, "Label holds %" PRId64 ", but there are %" PRId64 " classes", labels[lane],
                                lanes.length);
    return true;
}

/* The element that a lane's class number picks, or -1 if it is ignored. */
static int64_t labelled_element(const class_loss_args *a, pt_lanes lanes, int64_t lane) {
    int64_t label = ((const int64_t *)a->label->data)[lane];
    return label == a->ignore_index ? -1 : pt_lane_element(lanes, lane, label);
}

static double log_probability(const class_loss_args *a, const pt_tensor *scores, int64_t at) {
    double score = pt_real_get(scores->dtype, scores->data, at);
    return a->use_softmax ? score : finite_log(score);
}

static double lane_loss(const class_loss_args *a, const pt_tensor *scores, pt_lanes lanes, int64_t lane) {
    if (!a->soft_label) {
        int64_t at = labelled_element(a, lanes, lane);
        return at < 0 ? 0 : -log_probability(a, scores, at);
    }
    double loss = 0;
    for (int64_t i = 0; i < lanes.length; i++) {
        int64_t at = pt_lane_element(lanes, lane, i);
        double weight = pt_real_get(scores->dtype, a->label->data, at);
        loss -= weight == 0 ? 0 : weight * log_probability(a, scores, at);
    }
    return loss;
}

static bool run_class_loss(pt_call *call, const class_loss_args *a) {
    pt_lanes lanes = pt_lanes_along(&a->x->shape, (int)a->axis);
    if (!check_labels(call, a, lanes))
        return false;
    /* The logarithms borrow the place of the softmax until the loss is taken. */
    if (a->use_softmax)
        pt_softmax(call->dtype, lanes, true, a->x->data, a->softmax->data);
    for (int64_t lane = 0; lane < pt_lane_count(lanes); lane++) {
        pt_real_put(call->dtype, a->y->data, lane, lane_loss(a, a->use_softmax ? a->softmax : a->x, lanes, lane));
        if (a->match_x) {
            int64_t at = labelled_element(a, lanes, lane);
            pt_real_put(call->dtype, a->match_x->data, lane, at < 0 ? 0 : pt_real_get(call->dtype, a->x->data, at));
        }
    }
    if (a->use_softmax)
        pt_softmax(call->dtype, lanes, false, a->x->data, a->softmax->data);
    else if (a->softmax)
        pt_convert(call->dtype, a->softmax->data, call->dtype, a->x->data, pt_tensor_count(a->x));
    return true;
}

/* As in Paddle, a soft label is taken to sum to one. */
static void lane_gradient(const class_loss_args *a, pt_dtype dtype, pt_lanes lanes, int64_t lane) {
    int64_t labelled = a->soft_label ? 0 : labelled_element(a, lanes, lane);
    double loss_grad = pt_real_get(dtype, a->y_grad->data, lane);
    for (int64_t i = 0, at = pt_lane_element(lanes, lane, 0); i < lanes.length; i++, at += lanes.inner) {
        double weight = a->soft_label ? pt_real_get(dtype, a->label->data, at) : at == labelled;
        double probability =
            a->match_x ? pt_real_get(dtype, a->match_x->data, lane) : pt_real_get(dtype, probabilities_of(a)->data, at);
        double slope = a->use_softmax ? probability - weight : weight == 0 ? 0 : -weight / probability;
        pt_real_put(dtype, a->x_grad->data, at, labelled < 0 ? 0 : slope * loss_grad);
    }
}

static bool run_class_loss_grad(pt_call *call, const class_loss_args *a) {
    pt_lanes lanes = pt_lanes_along(&probabilities_of(a)->shape, (int)a->axis);
    if (!check_labels(call, a, lanes))
        return false;
    for (int64_t lane = 0; a->x_grad && lane < pt_lane_count(lanes); lane++)
        lane_gradient(a, call->dtype, lanes, lane);
    return true;
}

static bool cross_entropy2_gradient(pt_gradient *gradient, const class_loss_args *a) {
    const pt_op *op = gradient->op;
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        PT_BUILD(gradient->builder, cross_entropy_grad2, PT_IN("Y@GRAD", pt_output_grad(gradient, "Y", 0)),
                 PT_IN("Label", pt_op_input(op, "Label")), PT_IN("MatchX", pt_op_output(op, "MatchX")),
                 PT_IN("XShape", pt_op_output(op, "XShape")), PT_OUT("X@GRAD", x_grad),
                 PT_INT("ignore_index", a->ignore_index));
    return !gradient->builder->failed;
}

/* Class numbers, or anything shaped like them, with the axis of the classes. */
static pt_var *by_lane(pt_rewrite *r, const class_loss_args *a, pt_var *x) {
    return pt_rank_of(x) < probabilities_of(a)->shape.rank ? pt_with_axis(r, x, -1) : x;
}

static pt_var *class_numbers(pt_rewrite *r, const class_loss_args *a) {
    return by_lane(r, a, pt_as_type(r, pt_take(r, a->label), PT_INT64));
}

static pt_var *unless_ignored(pt_rewrite *r, const class_loss_args *a, pt_var *labels, pt_var *x) {
    pt_var *counts = PT_COMBINE(r, not_equal, labels, pt_constant(r, PT_INT64, (double)a->ignore_index));
    return x ? pt_where(r, counts, x, pt_filled_like(r, x, x->dtype, 0)) : NULL;
}

static bool decompose_with_softmax(pt_rewrite *r, const class_loss_args *a) {
    if (!a->use_softmax)
        return pt_decline(r, "it has no softmax");
    pt_var *logs = PT_BUILD(&r->builder, log_softmax, PT_IN("X", pt_take(r, a->x)), PT_INT("axis", a->axis));
    pt_give(r, a->softmax, PT_APPLY(r, exp, logs));
    if (a->soft_label) {
        pt_var *weights = pt_take(r, a->label), *zeros = pt_filled_like(r, logs, r->dtype, 0);
        pt_var *weighed = pt_where(r, PT_COMBINE(r, equal, weights, zeros), zeros, logs);
        return pt_give(r, a->y,
                       pt_affine(r, pt_sum_over(r, pt_times(r, weighed, weights), PT_AXIS(a->axis), true), -1, 0));
    }
    pt_var *labels = class_numbers(r, a);
    pt_var *picked = PT_BUILD(&r->builder, take_along_axis, PT_IN("Input", logs),
                              PT_IN("Index", unless_ignored(r, a, labels, labels)),
                              PT_INT("Axis", a->axis < 0 ? a->axis + a->x->shape.rank : a->axis));
    pt_var *loss = unless_ignored(r, a, labels, pt_affine(r, picked, -1, 0));
    return pt_give(r, a->y, a->y->shape.rank < a->x->shape.rank ? pt_sum_over(r, loss, PT_AXIS(-1), false) : loss);
}

static bool decompose_with_softmax_grad(pt_rewrite *r, const class_loss_args *a) {
    if (!a->use_softmax)
        return pt_decline(r, "it has no softmax");
    pt_var *softmax = pt_take(r, a->softmax), *grad = by_lane(r, a, pt_take(r, a->y_grad));
    pt_var *target = a->soft_label ? pt_take(r, a->label) : class_numbers(r, a);
    if (!a->soft_label) {
        grad = unless_ignored(r, a, target, grad);
        target = pt_as_type(r, PT_COMBINE(r, equal, pt_positions_like(r, softmax, a->axis), target), r->dtype);
    }
    return pt_give(r, a->x_grad, pt_times(r, pt_minus(r, softmax, target), grad));
}
