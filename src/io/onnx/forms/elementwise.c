/* Copies, casts, and the arithmetic that takes more than a line. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"
#include "io/onnx/forms/shared.h"

#include <math.h>

pt_edge *pt_onnx_round_away(pt_edge *x) {
    pt_edge *size = NODE(Abs, x), *whole = NODE(Floor, size);
    pt_edge *rises = NODE(GreaterOrEqual, NODE(Sub, size, whole), pt_onnx_number(x, 0.5));
    return NODE(Mul, NODE(Sign, x), NODE(Add, whole, pt_onnx_cast(rises, x->dtype)));
}

pt_edge *pt_onnx_unless(pt_edge *condition, pt_edge *x, double value) {
    return NODE(Where, condition, x, pt_onnx_number(x, value));
}

bool pt_onnx_form_assign(pt_export *e, const assign_args *a) {
    return pt_onnx_give(e, a->out, pt_onnx_take(e, a->x));
}

bool pt_onnx_form_transfer(pt_export *e, const transfer_args *a) {
    return pt_onnx_give(e, a->out, pt_onnx_take(e, a->x));
}

/* ONNX cannot fail on purpose. */
bool pt_onnx_form_assert(pt_export *e, const assert_args *a) {
    return true;
}

bool pt_onnx_form_cast(pt_export *e, const cast_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x), *out = pt_onnx_cast(x, a->out->dtype);
    return pt_onnx_give(e, a->out, pt_onnx_is_list(x) ? pt_onnx_with_items(out, pt_onnx_items(x).at) : out);
}

/* Integers are scaled by the truncated numbers, as a constant of their type has them. */
bool pt_onnx_form_scale(pt_export *e, const scale_args *a) {
    pt_edge *x = pt_onnx_affine(pt_onnx_take(e, a->x), 1, a->bias_after_scale ? 0 : a->bias);
    double term = a->bias_after_scale ? a->bias : 0;
    if (pt_onnx_attrs_are_known(e))
        return pt_onnx_give(e, a->out, pt_onnx_affine(x, a->scale, term));
    return pt_onnx_give(e, a->out, pt_onnx_affine(NODE(Mul, x, pt_onnx_scalar_attr(e, "scale", 1, x->dtype)), 1, term));
}

bool pt_onnx_form_dropout(pt_export *e, const dropout_args *a) {
    enum { DOWNGRADE_IN_INFER };
    if (!a->is_test && a->dropout_prob != 0)
        return pt_onnx_decline(e, "it is in training mode");
    double factor = a->dropout_implementation == DOWNGRADE_IN_INFER ? 1 - a->dropout_prob : 1;
    return pt_onnx_give(e, a->out, pt_onnx_affine(pt_onnx_take(e, a->x), factor, 0));
}

bool pt_onnx_form_sum(pt_export *e, const sum_args *a) {
    pt_edge *total = NULL;
    PT_EACH(x, a->x) {
        if (x->kind != PT_VALUE_TENSOR)
            return pt_onnx_decline(e, "it adds arrays");
        if (pt_tensor_count(x) != 0 || (!total && x == a->x.at + a->x.count - 1))
            total = total ? NODE(Add, total, pt_onnx_take(e, x)) : pt_onnx_take(e, x);
    }
    return pt_onnx_give(e, a->out, total);
}

/* With the sign of the divisor, which ONNX has only for integers. */
static pt_edge *remainder_of(pt_edge *x, pt_edge *y) {
    if (!pt_dtype_is_float(x->dtype))
        return NODE(Mod, x, y);
    pt_edge *rest = NODE_WITH(Mod, (PT_INT("fmod", 1)), x, y);
    pt_edge *differs = NODE(Less, NODE(Mul, NODE(Sign, rest), y), pt_onnx_number(x, 0));
    return NODE(Where, differs, NODE(Add, rest, y), rest);
}

bool pt_onnx_form_remainder(pt_export *e, const binary_args *a) {
    pt_onnx_align(e, a->x, a->y, a->axis);
    return pt_onnx_give(e, a->out, remainder_of(pt_onnx_take(e, a->x), pt_onnx_take(e, a->y)));
}

bool pt_onnx_form_floor_divide(pt_export *e, const binary_args *a) {
    pt_onnx_align(e, a->x, a->y, a->axis);
    pt_edge *x = pt_onnx_take(e, a->x), *y = pt_onnx_take(e, a->y);
    if (pt_dtype_is_float(x->dtype))
        return pt_onnx_give(e, a->out, NODE(Floor, NODE(Div, x, y)));
    return pt_onnx_give(e, a->out, NODE(Div, NODE(Sub, x, remainder_of(x, y)), y));
}

bool pt_onnx_form_round(pt_export *e, const unary_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    return pt_onnx_give(e, a->out, pt_dtype_is_float(x->dtype) ? pt_onnx_round_away(x) : x);
}

/* Adding 1 rounds small numbers away. Dividing by what is left of them makes up for that. */
bool pt_onnx_form_log1p(pt_export *e, const unary_args *a) {
    pt_edge *x = pt_onnx_take_wide(e, a->x), *sum = pt_onnx_affine(x, 1, 1), *left = pt_onnx_affine(sum, 1, -1);
    pt_edge *corrected =
        NODE(Mul, NODE(Log, sum), pt_onnx_unless(NODE(Less, x, pt_onnx_number(x, 1)), NODE(Div, x, left), 1));
    return pt_onnx_give(e, a->out, NODE(Where, NODE(Equal, left, pt_onnx_number(x, 0)), x, corrected));
}

bool pt_onnx_form_logit(pt_export *e, const unary_args *a) {
    pt_edge *p = pt_onnx_take_wide(e, a->x);
    if (a->eps != 0)
        p = NODE(Clip, p, pt_onnx_number(p, a->eps), pt_onnx_number(p, 1 - a->eps));
    return pt_onnx_give(e, a->out, NODE(Log, NODE(Div, p, pt_onnx_affine(p, -1, 1))));
}

/* A bound that the program leaves open is the largest float, which no integer type holds. */
static pt_edge *bound(pt_export *e, const char *name, double stated, pt_dtype dtype) {
    double most = dtype == PT_INT64 ? 0x1p63 - 0x1p10 : INT32_MAX;
    return pt_onnx_scalar_attr(e, name, pt_dtype_is_float(dtype) ? stated : fmax(-most, fmin(stated, most)), dtype);
}

bool pt_onnx_form_clip(pt_export *e, const unary_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    return pt_onnx_give(e, a->out, NODE(Clip, x, bound(e, "min", a->min, x->dtype), bound(e, "max", a->max, x->dtype)));
}

/* Before opset 20, in the words that runtimes know it by. The two kinds share no node, which would break ONNX Runtime's
 * fusion of them. */
bool pt_onnx_form_gelu(pt_export *e, const activation_args *a) {
    pt_edge *x = pt_onnx_operand(e, a->x);
    if (e->onnx->opset >= 20)
        return pt_onnx_give(e, a->out,
                            NODE_WITH(Gelu, (PT_STRING("approximate", a->approximate ? "tanh" : "none")), x));
    if (!a->approximate) {
        pt_edge *gate = pt_onnx_affine(NODE(Erf, NODE(Div, x, pt_onnx_number(x, M_SQRT2))), 1, 1);
        return pt_onnx_give(e, a->out, pt_onnx_affine(NODE(Mul, x, gate), 0.5, 0));
    }
    pt_edge *cubic = pt_onnx_affine(NODE(Pow, x, pt_onnx_number(x, 3)), 0.044715, 0);
    pt_edge *gate = NODE(Tanh, pt_onnx_affine(NODE(Add, x, cubic), M_2_SQRTPI * M_SQRT1_2, 0));
    return pt_onnx_give(e, a->out, NODE(Mul, pt_onnx_affine(x, 0.5, 0), pt_onnx_affine(gate, 1, 1)));
}

bool pt_onnx_form_hard_swish(pt_export *e, const activation_args *a) {
    pt_edge *x = pt_onnx_operand(e, a->x);
    if (e->onnx->opset >= 14)
        return pt_onnx_give(e, a->out, NODE(HardSwish, x));
    return pt_onnx_give(e, a->out, NODE(Mul, x, NODE_WITH(HardSigmoid, (PT_FLOAT("alpha", 1.0 / 6)), x)));
}

bool pt_onnx_form_prelu(pt_export *e, const prelu_args *a) {
    enum { ALL, CHANNEL, ELEMENT };
    pt_edge *x = pt_onnx_take(e, a->x), *slope = pt_onnx_take_flat(e, a->alpha, x->dtype);
    int rank = x->shape.rank;
    if (a->mode == ELEMENT && rank > 1)
        slope = pt_onnx_reshape(slope, pt_onnx_dims_between(x, 1, rank));
    else if (a->mode == CHANNEL && rank > 1 && pt_starts_with(a->data_format, "NC"))
        slope = pt_onnx_along(slope, 1, rank);
    return pt_onnx_give(e, a->out, NODE(PRelu, x, rank ? slope : pt_onnx_as_scalar(slope)));
}

bool pt_onnx_form_rrelu(pt_export *e, const rrelu_args *a) {
    if (!a->is_test)
        return pt_onnx_decline(e, "it is in training mode");
    pt_edge *x = pt_onnx_take(e, a->x);
    return pt_onnx_give(e, a->out, NODE_WITH(LeakyRelu, (PT_FLOAT("alpha", (a->lower + a->upper) / 2)), x));
}

bool pt_onnx_form_maxout(pt_export *e, const maxout_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    int axis = pt_onnx_axis(e, a->axis, x->shape.rank);
    pt_size groups = pt_onnx_combine(e->onnx, PT_ONNX_Div, pt_onnx_dim(x, axis), KNOWN(a->groups));
    x = pt_onnx_replace_axes(x, axis, axis + 1, SIZES(groups, KNOWN(a->groups)));
    return pt_onnx_give(e, a->out, pt_onnx_reduce(PT_ONNX_ReduceMax, x, PT_INTS(axis + 1), false));
}

static bool give_bits(pt_export *e, const logic_args *a, pt_onnx_operator on_bools, pt_onnx_operator on_integers) {
    pt_edges operands = EDGES(pt_onnx_take(e, a->x), pt_onnx_take(e, a->y));
    return pt_onnx_give(e, a->out,
                        pt_onnx_node_of(a->x->dtype == PT_BOOL ? on_bools : on_integers, NO_ATTRS, operands));
}

bool pt_onnx_form_bitwise_and(pt_export *e, const logic_args *a) {
    return give_bits(e, a, PT_ONNX_And, PT_ONNX_BitwiseAnd);
}

bool pt_onnx_form_bitwise_or(pt_export *e, const logic_args *a) {
    return give_bits(e, a, PT_ONNX_Or, PT_ONNX_BitwiseOr);
}

bool pt_onnx_form_bitwise_xor(pt_export *e, const logic_args *a) {
    return give_bits(e, a, PT_ONNX_Xor, PT_ONNX_BitwiseXor);
}

bool pt_onnx_form_bitwise_not(pt_export *e, const logic_args *a) {
    return give_bits(e, a, PT_ONNX_Not, PT_ONNX_BitwiseNot);
}
