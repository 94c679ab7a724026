/* The last two groups of io/onnx/tensors.h: nodes that only move elements. */
#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"
#include "kernels/strided.h"

static bool same_shape(const pt_shape *a, const pt_shape *b) {
    return pt_shape_is_known(a) && pt_shape_is_known(b) && pt_shapes_agree(a, b);
}

/* What stands for `x` in another shape without a node, or NULL. */
static pt_edge *without_node(pt_edge *x, const pt_shape *shape) {
    if (same_shape(&x->shape, shape))
        return x;
    if (pt_onnx_is_small(x) && pt_shape_is_known(shape) && pt_shape_count(shape) == pt_shape_count(&x->shape))
        return pt_onnx_constant(x->onnx, x->dtype, *shape, x->dtype, x->constant->source);
    bool is_view = pt_onnx_comes_from(x, PT_ONNX_Reshape) || pt_onnx_comes_from(x, PT_ONNX_Squeeze) ||
                   pt_onnx_comes_from(x, PT_ONNX_Unsqueeze);
    return is_view && same_shape(&x->node->inputs.at[0]->shape, shape) ? x->node->inputs.at[0] : NULL;
}

static pt_edge *view(pt_onnx_operator op, pt_onnx_attrs attrs, pt_edge *x, pt_edge *how, pt_shape shape) {
    pt_edge *same = without_node(x, &shape);
    if (same)
        return same;
    pt_edge *result = pt_onnx_shaped(pt_onnx_node_of(op, attrs, EDGES(x, how)), shape);
    bool keeps_items = pt_onnx_is_list(x) && pt_shape_count(&x->shape) == pt_shape_count(&shape);
    return keeps_items ? pt_onnx_with_items(result, pt_onnx_items(x).at) : result;
}

/* Works out the size that is left open, if all else is known. */
static pt_shape reshaped(const pt_edge *x, pt_sizes sizes) {
    pt_shape shape = pt_onnx_shape_from(x->onnx, sizes), rest = x->shape;
    int open = -1;
    int64_t placed = 1;
    for (int axis = 0; axis < shape.rank && sizes.count; axis++) {
        if (pt_onnx_is_dim(sizes.at[axis], x, (int)sizes.at[axis].element) && rest.dims[sizes.at[axis].element] < 0)
            rest.dims[sizes.at[axis].element] = 1;
        else if (shape.dims[axis] < 0 && open < 0)
            open = axis;
        else
            placed = pt_dim_mul(placed, shape.dims[axis]);
    }
    if (open >= 0 && placed > 0 && pt_shape_is_known(&rest))
        shape.dims[open] = pt_shape_count(&rest) / placed;
    return shape;
}

/* If all sizes but one stay, so does that one. */
static bool changes_nothing(const pt_edge *x, pt_sizes sizes, const pt_shape *shape) {
    int unsure = 0;
    for (int axis = 0; axis < shape->rank && shape->rank == x->shape.rank; axis++) {
        if (shape->dims[axis] != x->shape.dims[axis])
            return false;
        unsure += shape->dims[axis] < 0 && !pt_onnx_is_dim(sizes.at[axis], x, axis);
    }
    return shape->rank == x->shape.rank && unsure <= 1;
}

/* To ONNX a 0 copies the size of the same axis and a -1 takes the rest, so most shapes can be constants. */
pt_edge *pt_onnx_reshape(pt_edge *x, pt_sizes sizes) {
    pt_shape shape = reshaped(x, sizes);
    if (changes_nothing(x, sizes, &shape))
        return x;
    pt_size spelled[PT_MAX_RANK];
    size_t positive = 0;
    bool has_zero = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        has_zero |= shape.dims[axis] == 0;
        positive += shape.dims[axis] > 0;
    }
    size_t count = PT_MIN(sizes.count, (size_t)PT_MAX(shape.rank, 0));
    for (size_t axis = 0; axis < count; axis++) {
        if (shape.dims[axis] >= 0)
            spelled[axis] = KNOWN(shape.dims[axis]);
        else if (!has_zero && positive + 1 == count)
            spelled[axis] = KNOWN(-1);
        else
            spelled[axis] = !has_zero && pt_onnx_is_dim(sizes.at[axis], x, (int)axis) ? KNOWN(0) : sizes.at[axis];
    }
    pt_edge *how = pt_onnx_vector(x->onnx, (pt_sizes){spelled, .count = count});
    if (has_zero && !without_node(x, &shape))
        return pt_onnx_since(14, view(PT_ONNX_Reshape, ATTRS(PT_INT("allowzero", 1)), x, how, shape));
    return view(PT_ONNX_Reshape, NO_ATTRS, x, how, shape);
}

pt_edge *pt_onnx_replace_axes(pt_edge *x, int first, int end, pt_sizes sizes) {
    pt_sizes front = pt_onnx_joined(x->onnx, pt_onnx_dims_between(x, 0, first), sizes);
    return pt_onnx_reshape(x, pt_onnx_joined(x->onnx, front, pt_onnx_dims_between(x, end, x->shape.rank)));
}

pt_edge *pt_onnx_merge_axes(pt_edge *x, int first, int end) {
    return pt_onnx_replace_axes(x, first, end, SIZES(pt_onnx_span(x, first, end)));
}

pt_edge *pt_onnx_as_matrix(pt_edge *x, int split) {
    return pt_onnx_reshape(x, SIZES(pt_onnx_span(x, 0, split), pt_onnx_span(x, split, x->shape.rank)));
}

pt_edge *pt_onnx_flat(pt_edge *x) {
    return x->shape.rank ? RESHAPE(x, -1) : pt_onnx_unsqueeze(x, PT_INTS(0));
}

pt_edge *pt_onnx_as_scalar(pt_edge *x) {
    if (x->shape.rank >= 0)
        return pt_onnx_squeeze(x, pt_onnx_axes(x->onnx, 0, x->shape.rank));
    return pt_onnx_reshape(x, (pt_sizes){0});
}

pt_edge *pt_onnx_unsqueeze(pt_edge *x, pt_ints axes) {
    pt_shape shape = x->shape;
    pt_error error;
    PT_EACH(axis, axes)
        if (shape.rank >= 0 && (*axis > shape.rank || !pt_shape_insert(&shape, (int)*axis, 1, &error)))
            pt_onnx_refuse(x->onnx, "a tensor of shape %s cannot take another axis", pt_shape_text(&shape).text);
    return axes.count ? view(PT_ONNX_Unsqueeze, NO_ATTRS, x, pt_onnx_integers(x->onnx, axes), shape) : x;
}

pt_edge *pt_onnx_squeeze(pt_edge *x, pt_ints axes) {
    pt_shape shape = x->shape;
    for (size_t i = axes.count; i-- > 0 && shape.rank >= 0;) {
        if (axes.at[i] < shape.rank && pt_dims_agree(shape.dims[axes.at[i]], 1))
            pt_shape_remove(&shape, (int)axes.at[i]);
        else
            pt_onnx_refuse(x->onnx, "axis %d of %s is not of size 1", (int)axes.at[i], pt_shape_text(&x->shape).text);
    }
    return axes.count ? view(PT_ONNX_Squeeze, NO_ATTRS, x, pt_onnx_integers(x->onnx, axes), shape) : x;
}

pt_edge *pt_onnx_along(pt_edge *vector, int axis, int rank) {
    return pt_onnx_unsqueeze(pt_onnx_flat(vector), pt_onnx_axes(vector->onnx, 1, rank - axis));
}

/* The elements of a small constant or of a list that a view shows, or NULL if `x` is neither. */
static pt_edge *select_known(pt_edge *x, pt_edge *result, const pt_view *selection) {
    size_t count = (size_t)pt_view_count(selection), size = x->constant ? pt_dtype_size(x->dtype) : sizeof(pt_size);
    if (x->onnx->is_refused || !(pt_onnx_is_small(x) || pt_onnx_is_list(x)) || !count)
        return result;
    void *chosen = pt_allocate(x->onnx->arena, count, size);
    pt_view_read(size, chosen, x->constant ? x->constant->source : pt_onnx_items(x).at, selection);
    return x->constant ? pt_onnx_constant(x->onnx, x->dtype, result->shape, x->dtype, chosen)
                       : pt_onnx_with_items(result, chosen);
}

pt_edge *pt_onnx_transpose(pt_edge *x, pt_ints order) {
    pt_shape shape = x->shape;
    int axes[PT_MAX_RANK];
    bool moves = false;
    if (shape.rank != (int)order.count) {
        pt_onnx_refuse(x->onnx, "a tensor of shape %s has not %zu axes", pt_shape_text(&shape).text, order.count);
        return x;
    }
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = x->shape.dims[axes[axis] = (int)order.at[axis]];
        moves |= axes[axis] != axis;
    }
    if (!moves)
        return x;
    if (pt_onnx_comes_from(x, PT_ONNX_Transpose)) {
        int64_t both[PT_MAX_RANK];
        for (int axis = 0; axis < shape.rank; axis++)
            both[axis] = x->node->attrs.at[0].item.ints[axes[axis]];
        return pt_onnx_shaped(pt_onnx_transpose(x->node->inputs.at[0], (pt_ints){both, order.count}), shape);
    }
    pt_edge *result = pt_onnx_shaped(NODE_WITH(Transpose, (PT_INT_LIST("perm", order)), x), shape);
    if (!pt_onnx_is_small(x))
        return result;
    pt_view selection = pt_view_of(&x->shape);
    pt_view_permute(&selection, axes);
    return select_known(x, result, &selection);
}

pt_edge *pt_onnx_move_axis(pt_edge *x, int from, int to) {
    int64_t order[PT_MAX_RANK];
    for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += axis != to && next == from;
        order[axis] = axis == to ? from : next++;
    }
    return pt_onnx_transpose(x, (pt_ints){order, (size_t)PT_MAX(x->shape.rank, 0)});
}

pt_edge *pt_onnx_expand(pt_edge *x, pt_sizes sizes) {
    pt_shape shape = pt_onnx_shape_from(x->onnx, sizes);
    pt_sizes spelled = pt_onnx_joined(x->onnx, sizes, (pt_sizes){0});
    pt_error error;
    bool grows = shape.rank > x->shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) {
        int own = axis + x->shape.rank - shape.rank;
        if (own >= 0 && (pt_onnx_is_dim(sizes.at[axis], x, own) || x->shape.dims[own] > 1 ||
                         (x->shape.dims[own] == 0 && shape.dims[axis] == 0)))
            spelled.at[axis] = KNOWN(1);
        grows |= !pt_size_is(spelled.at[axis], 1);
    }
    if (shape.rank < 0 || x->shape.rank < 0 || !pt_shape_broadcast(&shape, &shape, &x->shape, &error))
        pt_onnx_refuse(x->onnx, "a tensor of shape %s cannot be expanded so", pt_shape_text(&x->shape).text);
    return grows ? pt_onnx_shaped(NODE(Expand, x, pt_onnx_vector(x->onnx, spelled)), shape) : x;
}

static pt_shape joined_shape(pt_edges parts, int axis) {
    pt_shape shape = parts.at[0]->shape;
    for (size_t i = 1; i < parts.count; i++) {
        const pt_shape *part = &parts.at[i]->shape;
        if (part->rank != shape.rank || axis >= shape.rank)
            return PT_ONNX_NO_RANK;
        for (int each = 0; each < shape.rank; each++)
            shape.dims[each] = each == axis ? pt_dim_add(shape.dims[each], part->dims[each])
                                            : PT_MAX(shape.dims[each], part->dims[each]);
    }
    return shape;
}

pt_edge *pt_onnx_concat(pt_edges parts, int axis) {
    pt_onnx *onnx = parts.at[0]->onnx;
    if (parts.count == 1)
        return parts.at[0];
    pt_edge *whole =
        pt_onnx_shaped(pt_onnx_node_of(PT_ONNX_Concat, ATTRS(PT_INT("axis", axis)), parts), joined_shape(parts, axis));
    if (!pt_onnx_is_list(whole) || whole->shape.rank != 1)
        return whole;
    pt_sizes items = {0};
    PT_EACH(part, parts)
        items = pt_onnx_joined(onnx, items, pt_onnx_items(*part));
    return pt_onnx_with_items(whole, items.at);
}

pt_edge *pt_onnx_stack(pt_edges parts, int axis) {
    pt_edges layers = {0};
    for (size_t i = 0; i == 0 || i < parts.count; i++)
        PT_PUSH(parts.at[0]->onnx->arena, &layers, pt_onnx_unsqueeze(parts.at[i], PT_INTS(axis)));
    return pt_onnx_concat(layers, axis);
}

static int64_t placed_bound(int64_t bound, int64_t size, int64_t least, int64_t most) {
    return PT_MAX(least, PT_MIN(bound < 0 ? bound + size : bound, most));
}

/* Narrows one axis as a Slice does. False if that is not known yet. */
static bool narrow(pt_shape *shape, pt_view *selection, int axis, pt_size start, pt_size end, pt_size step) {
    int64_t size = shape->dims[axis], back = step.known < 0;
    shape->dims[axis] = PT_UNKNOWN;
    if (size < 0 || start.vector || end.vector || step.vector || !step.known)
        return false;
    int64_t first = placed_bound(start.known, size, 0, size - back);
    int64_t last = placed_bound(end.known, size, -back, size - back);
    int64_t stride = PT_MAX(-size - 1, PT_MIN(step.known, size + 1));
    shape->dims[axis] =
        size ? PT_MAX(back ? pt_divide_up(first - last, -stride) : pt_divide_up(last - first, stride), 0) : 0;
    if (selection)
        pt_view_narrow(selection, axis, first, shape->dims[axis], stride);
    return true;
}

pt_edge *pt_onnx_slice_axes(pt_edge *x, pt_ints axes, pt_sizes starts, pt_sizes ends, pt_sizes steps) {
    pt_onnx *onnx = x->onnx;
    pt_shape shape = x->shape;
    bool is_known = pt_onnx_is_small(x) || pt_onnx_is_list(x), strides = false, cuts = false;
    pt_view selection = is_known ? pt_view_of(&shape) : (pt_view){0};
    for (size_t i = 0; i < axes.count && axes.at[i] < shape.rank; i++) {
        int axis = (int)axes.at[i];
        pt_size step = steps.count ? steps.at[i] : KNOWN(1);
        is_known &= narrow(&shape, is_known ? &selection : NULL, axis, starts.at[i], ends.at[i], step);
        strides |= !pt_size_is(step, 1);
        cuts |= shape.dims[axis] >= 0
                    ? shape.dims[axis] != x->shape.dims[axis]
                    : !pt_size_is(starts.at[i], 0) || ends.at[i].vector || ends.at[i].known < INT32_MAX;
    }
    if (!cuts && !strides && shape.rank >= 0)
        return x;
    pt_edge *result = NODE(Slice, x, pt_onnx_vector(onnx, starts), pt_onnx_vector(onnx, ends),
                           pt_onnx_integers(onnx, axes), strides ? pt_onnx_vector(onnx, steps) : NULL);
    pt_onnx_shaped(result, shape);
    return is_known ? select_known(x, result, &selection) : result;
}

pt_edge *pt_onnx_slice(pt_edge *x, int axis, pt_size start, pt_size end) {
    return pt_onnx_slice_axes(x, PT_INTS(axis), SIZES(start), SIZES(end), (pt_sizes){0});
}

pt_edge *pt_onnx_reversed(pt_edge *x, int axis) {
    return pt_onnx_slice_axes(x, PT_INTS(axis), SIZES(KNOWN(-1)), SIZES(KNOWN(-PT_MAX_ELEMENTS - 1)), SIZES(KNOWN(-1)));
}

pt_edge *pt_onnx_gather(pt_edge *x, int axis, pt_edge *indices) {
    pt_shape shape = indices->shape.rank < 0 || axis >= x->shape.rank ? PT_ONNX_NO_RANK : x->shape;
    pt_error error;
    if (shape.rank > 0)
        pt_shape_remove(&shape, axis);
    for (int each = 0; shape.rank >= 0 && each < indices->shape.rank; each++)
        if (!pt_shape_insert(&shape, axis + each, indices->shape.dims[each], &error))
            pt_onnx_refuse(x->onnx, "%s", error.message);
    if (indices->dtype != PT_INT32)
        indices = pt_onnx_cast(indices, PT_INT64);
    pt_edge *result = pt_onnx_shaped(NODE_WITH(Gather, (PT_INT("axis", axis)), x, indices), shape);
    if (!indices->constant || pt_shape_count(&indices->shape) != 1 || !pt_shape_is_known(&x->shape) || shape.rank < 0)
        return result;
    int64_t index = pt_onnx_item(indices).known, size = x->shape.dims[axis];
    if (index < -size || index >= size)
        return result;
    pt_view selection = pt_view_of(&x->shape);
    pt_view_narrow(&selection, axis, index < 0 ? index + size : index, 1, 1);
    return select_known(x, result, &selection);
}

pt_edge *pt_onnx_pick(pt_edge *x, int axis, int64_t index) {
    return pt_onnx_gather(x, axis, pt_onnx_integer(x->onnx, index));
}

pt_edge *pt_onnx_by_element(pt_onnx_operator op, pt_edge *x, int axis, pt_edge *indices, pt_edge *updates) {
    pt_edge *result =
        pt_onnx_node_of(op, ATTRS(PT_INT("axis", axis)), EDGES(x, pt_onnx_cast(indices, PT_INT64), updates));
    return pt_onnx_shaped(result, updates ? x->shape : indices->shape);
}

pt_edge *pt_onnx_compress(pt_edge *x, pt_edge *wanted) {
    pt_shape shape = x->shape;
    shape.dims[0] = PT_UNKNOWN;
    return pt_onnx_shaped(NODE_WITH(Compress, (PT_INT("axis", 0)), x, wanted), shape);
}
