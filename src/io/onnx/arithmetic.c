/* The first two groups of io/onnx/tensors.h. */
#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"

#include <math.h>

/* A larger constant is made at run time, so that the file stays small. */
enum { MOST_SPELLED_OUT = 1 << 10 };

static bool holds_all_of(pt_dtype wide, pt_dtype narrow) {
    bool is_wider = pt_dtype_size(wide) > pt_dtype_size(narrow);
    if (narrow == PT_BOOL || (pt_dtype_is_integer(narrow) && pt_dtype_is_integer(wide)))
        return narrow == PT_BOOL || is_wider;
    return is_wider && pt_dtype_is_float(wide);
}

pt_edge *pt_onnx_cast(pt_edge *x, pt_dtype dtype) {
    if (x->dtype == dtype)
        return x;
    if (!pt_dtype_is_real(dtype) || x->is_sequence) {
        pt_onnx_refuse(x->onnx, "it needs a cast of %s to %s", x->is_sequence ? "an array" : "a tensor",
                       pt_dtype_name(dtype));
        return x;
    }
    bool grows = pt_dtype_size(dtype) > pt_dtype_size(x->dtype);
    if (pt_onnx_is_small(x) && (!grows || pt_shape_count(&x->shape) <= MOST_SPELLED_OUT))
        return pt_onnx_constant(x->onnx, dtype, x->shape, x->dtype, x->constant->source);
    if (pt_onnx_comes_from(x, PT_ONNX_Cast) && holds_all_of(x->dtype, x->node->inputs.at[0]->dtype))
        return pt_onnx_shaped(pt_onnx_cast(x->node->inputs.at[0], dtype), x->shape);
    return pt_onnx_convert(PT_ONNX_Cast, ATTRS(PT_INT("to", pt_onnx_element_type(dtype))), EDGES(x), dtype);
}

pt_edge *pt_onnx_widened(pt_edge *x) {
    return pt_dtype_is_low(x->dtype) ? pt_onnx_cast(x, PT_FP32) : x;
}

static bool is_normal_in(pt_dtype dtype, double value) {
    pt_float_limits limits = pt_dtype_limits(dtype);
    return value == 0 || (fabs(value) >= limits.least_normal && fabs(value) <= limits.largest);
}

pt_edge *pt_onnx_affine(pt_edge *x, double factor, double term) {
    pt_dtype dtype = x->dtype;
    if (pt_dtype_is_low(dtype) && !(is_normal_in(dtype, factor) && is_normal_in(dtype, term)))
        x = pt_onnx_widened(x);
    if (factor != 1)
        x = NODE(Mul, x, pt_onnx_number(x, factor));
    if (term != 0)
        x = NODE(Add, x, pt_onnx_number(x, term));
    return pt_onnx_cast(x, dtype);
}

/* ONNX Runtime crashes on loading a MatMul that reads, through a Cast, a Transpose that moves the first axis among the
 * last two. It adds such a Cast itself for fp16. A Reshape that keeps every size hides the pattern, and costs nothing.
 */
static pt_edge *shielded(pt_edge *x) {
    const pt_edge *source = x;
    while (pt_onnx_comes_from(source, PT_ONNX_Cast))
        source = source->node->inputs.at[0];
    int rank = x->shape.rank;
    if (rank < 3 || !pt_onnx_comes_from(source, PT_ONNX_Transpose) || (source == x && !pt_dtype_is_low(x->dtype)))
        return x;
    const int64_t *order = source->node->attrs.at[0].item.ints, copies[PT_MAX_RANK] = {0};
    if (order[rank - 1] && order[rank - 2])
        return x;
    return pt_onnx_shaped(NODE(Reshape, x, pt_onnx_integers(x->onnx, (pt_ints){copies, (size_t)rank})), x->shape);
}

pt_edge *pt_onnx_matmul(pt_edge *x, pt_edge *y) {
    pt_edge *product = NODE(MatMul, shielded(x), shielded(y));
    pt_shape shape = x->shape, right = y->shape;
    pt_error ignored;
    if (shape.rank < 2 || right.rank < 2)
        return product;
    shape.dims[shape.rank - 1] = right.dims[right.rank - 2] = 1;
    return pt_onnx_shaped(product, pt_shape_broadcast(&shape, &shape, &right, &ignored) ? shape : PT_ONNX_NO_RANK);
}

static pt_shape reduced_shape(pt_shape shape, pt_ints axes, bool keep) {
    for (size_t i = axes.count; i-- > 0 && shape.rank > axes.at[i];) {
        shape.dims[axes.at[i]] = 1;
        if (!keep)
            pt_shape_remove(&shape, (int)axes.at[i]);
    }
    return shape;
}

pt_edge *pt_onnx_reduce(pt_onnx_operator op, pt_edge *x, pt_ints axes, bool keep) {
    if (!axes.count)
        return x;
    pt_shape shape = reduced_shape(x->shape, axes, keep);
    if (op == PT_ONNX_ReduceSum || x->onnx->opset >= 18)
        return pt_onnx_shaped(
            pt_onnx_node_of(op, ATTRS(PT_INT("keepdims", keep)), EDGES(x, pt_onnx_integers(x->onnx, axes))), shape);
    return pt_onnx_shaped(pt_onnx_node_of(op, ATTRS(PT_INT_LIST("axes", axes), PT_INT("keepdims", keep)), EDGES(x)),
                          shape);
}

pt_edge *pt_onnx_reduce_all(pt_onnx_operator op, pt_edge *x) {
    return pt_onnx_reduce(op, x, pt_onnx_axes(x->onnx, 0, x->shape.rank), false);
}

pt_edge *pt_onnx_arg(pt_onnx_operator op, pt_edge *x, int axis, bool keep) {
    return pt_onnx_shaped(pt_onnx_node_of(op, ATTRS(PT_INT("axis", axis), PT_INT("keepdims", keep)), EDGES(x)),
                          reduced_shape(x->shape, PT_INTS(axis), keep));
}

pt_edges pt_onnx_top(pt_edge *x, int axis, pt_size count, bool largest) {
    pt_edges top = pt_onnx_apply(PT_ONNX_TopK, ATTRS(PT_INT("axis", axis), PT_INT("largest", largest)),
                                 EDGES(x, pt_onnx_vector(x->onnx, SIZES(count))), 2);
    pt_shape shape = x->shape;
    shape.dims[axis] = pt_size_dim(count);
    PT_EACH(each, top)
        pt_onnx_shaped(*each, shape);
    return top;
}

pt_edge *pt_onnx_running_sum(pt_edge *x, int axis) {
    return pt_onnx_shaped(NODE(CumSum, x, pt_onnx_integer(x->onnx, axis)), x->shape);
}

static pt_edge *spelled_out(pt_edge *value, pt_shape shape) {
    size_t size = pt_dtype_size(value->dtype), count = (size_t)pt_shape_count(&shape);
    char *elements = pt_allocate(value->onnx->arena, count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(elements + i * size, value->constant->source, size);
    return pt_onnx_constant(value->onnx, value->dtype, shape, value->dtype, elements);
}

pt_edge *pt_onnx_filled(pt_edge *value, pt_sizes sizes) {
    pt_onnx *onnx = value->onnx;
    pt_shape shape = pt_onnx_shape_from(onnx, sizes);
    value = pt_onnx_as_scalar(value);
    if (value->constant && pt_shape_is_known(&shape) && pt_shape_count(&shape) <= MOST_SPELLED_OUT)
        return spelled_out(value, shape);
    if (!value->constant || value->dtype == PT_BF16)
        return pt_onnx_expand(value, sizes);
    pt_onnx_node *node = pt_onnx_node_new(onnx, PT_ONNX_ConstantOfShape, NO_ATTRS, EDGES(pt_onnx_vector(onnx, sizes)));
    node->filling = pt_onnx_flat(value);
    pt_onnx_append(onnx, node);
    return pt_onnx_add_output(node, onnx->graph, pt_onnx_edge_new(onnx, value->dtype, shape));
}

pt_ints pt_onnx_axes(pt_onnx *onnx, int first, int end) {
    int64_t *axes = PT_ARRAY(onnx->arena, int64_t, PT_MAX(end - first, 0));
    for (int axis = first; axis < end; axis++)
        axes[axis - first] = axis;
    return (pt_ints){axes, (size_t)PT_MAX(end - first, 0)};
}

pt_edge *pt_onnx_range(pt_onnx *onnx, pt_size count, pt_dtype dtype) {
    if (!count.vector && count.known <= MOST_SPELLED_OUT)
        return pt_onnx_cast(pt_onnx_integers(onnx, pt_onnx_axes(onnx, 0, (int)PT_MAX(count.known, 0))), dtype);
    pt_edge *end = pt_onnx_value_of(onnx, count, PT_INT64);
    pt_edge *range = NODE(Range, pt_onnx_integer(onnx, 0), end, pt_onnx_integer(onnx, 1));
    return pt_onnx_cast(pt_onnx_shaped(range, PT_SHAPE(pt_size_dim(count))), dtype);
}
