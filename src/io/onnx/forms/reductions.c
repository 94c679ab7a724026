/* Reductions, scans and sorting. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"
#include "io/onnx/forms/shared.h"

#include <math.h>

/* No axes mean all. */
static pt_ints reduced_axes(pt_export *e, pt_ints axes, bool takes_all, int rank) {
    return takes_all || !axes.count ? pt_onnx_axes(e->onnx, 0, rank) : pt_onnx_axis_set(e, axes, rank);
}

static pt_edge *reduced(pt_export *e, const reduce_args *a, pt_onnx_operator op, pt_edge *x) {
    return pt_onnx_reduce(op, x, reduced_axes(e, a->dim, a->reduce_all, x->shape.rank), a->keep_dim);
}

/* Paddle converts before it adds. */
bool pt_onnx_form_reduce_sum(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceSum, pt_onnx_take_as(e, a->x, a->out->dtype)));
}

bool pt_onnx_form_reduce_mean(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceMean, pt_onnx_take(e, a->x)));
}

bool pt_onnx_form_reduce_prod(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceProd, pt_onnx_take(e, a->x)));
}

bool pt_onnx_form_reduce_max(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceMax, pt_onnx_take(e, a->x)));
}

bool pt_onnx_form_reduce_min(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceMin, pt_onnx_take(e, a->x)));
}

bool pt_onnx_form_logsumexp(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, reduced(e, a, PT_ONNX_ReduceLogSumExp, pt_onnx_operand(e, a->x)));
}

/* By counting, which is also right over no elements. */
static pt_edge *any_of(pt_export *e, const reduce_args *a, pt_edge *truths) {
    return pt_onnx_cast(reduced(e, a, PT_ONNX_ReduceSum, pt_onnx_cast(truths, PT_INT64)), PT_BOOL);
}

bool pt_onnx_form_reduce_any(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, any_of(e, a, pt_onnx_take_as(e, a->x, PT_BOOL)));
}

bool pt_onnx_form_reduce_all(pt_export *e, const reduce_args *a) {
    return pt_onnx_give(e, a->out, NODE(Not, any_of(e, a, NODE(Not, pt_onnx_take_as(e, a->x, PT_BOOL)))));
}

static pt_edge *vector_length(pt_edge *x, double p, pt_ints axes, bool keep) {
    if (p == 2 && axes.count)
        return pt_onnx_reduce(PT_ONNX_ReduceL2, x, axes, keep);
    if (isinf(p))
        return pt_onnx_reduce(p > 0 ? PT_ONNX_ReduceMax : PT_ONNX_ReduceMin, NODE(Abs, x), axes, keep);
    pt_edge *terms = p == 0 ? pt_onnx_cast(pt_onnx_cast(x, PT_BOOL), x->dtype) : NODE(Abs, x);
    if (p == 0 || p == 1)
        return pt_onnx_reduce(PT_ONNX_ReduceSum, terms, axes, keep);
    pt_edge *sum = pt_onnx_reduce(PT_ONNX_ReduceSum, NODE(Pow, terms, pt_onnx_number(x, p)), axes, keep);
    return NODE(Pow, sum, pt_onnx_number(x, 1 / p));
}

bool pt_onnx_form_length(pt_export *e, const length_args *a) {
    pt_edge *x = a->y ? NODE(Sub, pt_onnx_take_wide(e, a->x), pt_onnx_take_wide(e, a->y)) : pt_onnx_take_wide(e, a->x);
    pt_ints axes = reduced_axes(e, a->has_axis ? PT_INTS(a->axis) : a->dim, a->reduce_all, x->shape.rank);
    pt_edge *length = vector_length(x, a->p, axes, a->keep_dim);
    return (length->shape.rank == a->out->shape.rank ? pt_onnx_give : pt_onnx_give_reshaped)(e, a->out, length);
}

/* A scalar counts as a vector. */
static pt_edge *take_lines(pt_export *e, const pt_tensor *input, bool flattens, int64_t stated, int *axis) {
    *axis = flattens ? 0 : pt_onnx_axis(e, stated, input->shape.rank);
    return flattens || !input->shape.rank ? pt_onnx_flat(pt_onnx_take(e, input)) : pt_onnx_take(e, input);
}

/* Takes back the axis that a scalar was given. */
static bool give_lines(pt_export *e, const pt_tensor *output, pt_edge *lines) {
    bool fits = !output || output->shape.rank < 0 || lines->shape.rank == output->shape.rank;
    return (fits ? pt_onnx_give : pt_onnx_give_reshaped)(e, output, lines);
}

bool pt_onnx_form_cumsum(pt_export *e, const scan_args *a) {
    int axis;
    pt_edge *x = take_lines(e, a->x, a->flatten, a->axis, &axis);
    pt_edge *sums = NODE_WITH(CumSum, (PT_INT("exclusive", a->exclusive), PT_INT("reverse", a->reverse)), x,
                              pt_onnx_integer(e->onnx, axis));
    return give_lines(e, a->out, pt_onnx_shaped(sums, x->shape));
}

bool pt_onnx_form_arg_extreme(pt_export *e, const scan_args *a) {
    int axis;
    pt_edge *x = take_lines(e, a->x, a->flatten, a->axis, &axis);
    return give_lines(e, a->out, pt_onnx_arg(a->largest ? PT_ONNX_ArgMax : PT_ONNX_ArgMin, x, axis, a->keepdims));
}

bool pt_onnx_form_ranking(pt_export *e, const ranking_args *a) {
    enum { FIRST, ALL, KTH };
    int axis;
    pt_edge *x = take_lines(e, a->x, false, a->axis, &axis);
    pt_sizes count = a->keeps == ALL ? SIZES(pt_onnx_dim(x, axis)) : pt_onnx_list_attr(e, "k", PT_INTS(a->k));
    if (count.count != 1)
        return pt_onnx_decline(e, "its k is not one number");
    pt_edges top = pt_onnx_top(x, axis, count.at[0], a->descending);
    const pt_tensor *outputs[] = {a->out, a->indices};
    for (size_t i = 0; i < PT_COUNT(outputs); i++) {
        pt_edge *last = pt_onnx_gather(
            top.at[i], axis, a->keepdim ? pt_onnx_integers(e->onnx, PT_INTS(-1)) : pt_onnx_integer(e->onnx, -1));
        give_lines(e, outputs[i], a->keeps == KTH ? last : top.at[i]);
    }
    return true;
}

/* A value's place is the number of elements before it. */
bool pt_onnx_form_searchsorted(pt_export *e, const searchsorted_args *a) {
    pt_edge *values = pt_onnx_take(e, a->values), *sequence = pt_onnx_take(e, a->sequence);
    pt_dtype common = values->dtype == sequence->dtype ? values->dtype : PT_FP64;
    int rank = values->shape.rank;
    if (sequence->shape.rank > 1)
        sequence = pt_onnx_unsqueeze(sequence, PT_INTS(sequence->shape.rank - 1));
    pt_edges pair =
        EDGES(pt_onnx_cast(sequence, common), pt_onnx_cast(pt_onnx_unsqueeze(values, PT_INTS(rank)), common));
    pt_edge *is_before =
        NODE(Not, pt_onnx_node_of(a->right ? PT_ONNX_Greater : PT_ONNX_GreaterOrEqual, NO_ATTRS, pair));
    return pt_onnx_give(e, a->out,
                        pt_onnx_reduce(PT_ONNX_ReduceSum, pt_onnx_cast(is_before, PT_INT64), PT_INTS(rank), false));
}

bool pt_onnx_form_softmax(pt_export *e, const softmax_args *a) {
    int axis;
    pt_edge *x = take_lines(e, a->x, false, a->axis, &axis);
    pt_onnx_operator op = a->logarithm ? PT_ONNX_LogSoftmax : PT_ONNX_Softmax;
    return give_lines(e, a->out, pt_onnx_node_of(op, ATTRS(PT_INT("axis", axis)), EDGES(x)));
}

static pt_edge *take_tolerance(pt_export *e, const pt_tensor *given, const char *text) {
    double value = 0;
    if (!given && !pt_parse_real(text, &value))
        pt_onnx_decline(e, "the tolerance \"%s\" is not a number", text);
    return given ? pt_onnx_as_scalar(pt_onnx_take_as(e, given, PT_FP64)) : pt_onnx_scalar(e->onnx, PT_FP64, value);
}

static pt_edge *are_close(pt_export *e, const logic_args *a) {
    pt_edge *x = pt_onnx_take_as(e, a->x, PT_FP64), *y = pt_onnx_take_as(e, a->y, PT_FP64);
    pt_edge *allowed = NODE(Add, take_tolerance(e, a->atol_tensor, a->atol),
                            NODE(Mul, take_tolerance(e, a->rtol_tensor, a->rtol), NODE(Abs, y)));
    pt_edge *is_near = NODE(And, NODE(LessOrEqual, NODE(Abs, NODE(Sub, x, y)), allowed), NODE(Not, NODE(IsInf, y)));
    pt_edge *is_close = NODE(Or, is_near, NODE(Equal, x, y));
    return a->equal_nan ? NODE(Or, is_close, NODE(And, NODE(IsNaN, x), NODE(IsNaN, y))) : is_close;
}

bool pt_onnx_form_isclose(pt_export *e, const logic_args *a) {
    return pt_onnx_give(e, a->out, are_close(e, a));
}

bool pt_onnx_form_allclose(pt_export *e, const logic_args *a) {
    pt_edge *misses = pt_onnx_reduce_all(PT_ONNX_ReduceSum, pt_onnx_cast(NODE(Not, are_close(e, a)), PT_INT64));
    return pt_onnx_give_reshaped(e, a->out, NODE(Not, pt_onnx_cast(misses, PT_BOOL)));
}

/* Each step multiplies by the products that end twice as far back as in the step before. */
bool pt_onnx_form_cumprod(pt_export *e, const scan_args *a) {
    int axis;
    pt_edge *x = take_lines(e, a->x, false, a->axis, &axis);
    int64_t length = x->shape.dims[axis];
    if (length < 0)
        return pt_onnx_decline(e, "the size of its axis has to be known");
    for (int64_t back = 1; back < length; back *= 2) {
        pt_edge *later = NODE(Mul, pt_onnx_slice(x, axis, KNOWN(back), KNOWN(length)),
                              pt_onnx_slice(x, axis, KNOWN(0), KNOWN(-back)));
        x = pt_onnx_concat(EDGES(pt_onnx_slice(x, axis, KNOWN(0), KNOWN(back)), later), axis);
    }
    return give_lines(e, a->out, x);
}
