#include "io/onnx/sizes.h"

#include "io/onnx/constants.h"
#include "io/onnx/tensors.h"
#include "kernels/convert.h"

enum { LONGEST_LIST = 256 };

pt_sizes pt_onnx_known(pt_onnx *onnx, pt_ints values) {
    pt_sizes sizes = {0};
    PT_EACH(value, values)
        PT_PUSH(onnx->arena, &sizes, KNOWN(*value));
    return sizes;
}

pt_shape pt_onnx_shape_from(pt_onnx *onnx, pt_sizes sizes) {
    if (sizes.count > PT_MAX_RANK) {
        pt_onnx_refuse(onnx, "it needs a tensor of %zu axes", sizes.count);
        return PT_ONNX_NO_RANK;
    }
    pt_shape shape = {.rank = (int)sizes.count};
    for (size_t i = 0; i < sizes.count; i++)
        shape.dims[i] = pt_size_dim(sizes.at[i]);
    return shape;
}

pt_size pt_onnx_dim(pt_edge *x, int axis) {
    if (axis < 0 || axis >= x->shape.rank) {
        pt_onnx_refuse(x->onnx, "a tensor of shape %s has no axis %d", pt_shape_text(&x->shape).text, axis);
        return KNOWN(1);
    }
    if (x->shape.dims[axis] >= 0)
        return KNOWN(x->shape.dims[axis]);
    return (pt_size){.vector = pt_onnx_shaped(NODE(Shape, x), PT_SHAPE(x->shape.rank)), .element = axis};
}

pt_sizes pt_onnx_dims_between(pt_edge *x, int first, int end) {
    pt_sizes sizes = {0};
    for (int axis = first; axis < end; axis++)
        PT_PUSH(x->onnx->arena, &sizes, pt_onnx_dim(x, axis));
    return sizes;
}

pt_sizes pt_onnx_dims(pt_edge *x) {
    return pt_onnx_dims_between(x, 0, x->shape.rank);
}

pt_size pt_onnx_span(pt_edge *x, int first, int end) {
    int64_t known = 1;
    pt_size rest = KNOWN(1);
    for (int axis = first; axis < end; axis++) {
        pt_size size = pt_onnx_dim(x, axis);
        if (size.vector)
            rest = pt_onnx_combine(x->onnx, PT_ONNX_Mul, rest, size);
        else
            known = pt_dim_mul(known, size.known);
    }
    return pt_onnx_combine(x->onnx, PT_ONNX_Mul, rest, KNOWN(known));
}

bool pt_onnx_is_dim(pt_size size, const pt_edge *x, int axis) {
    return size.vector && size.element == axis && pt_onnx_comes_from(size.vector, PT_ONNX_Shape) &&
           size.vector->node->inputs.at[0] == x;
}

pt_size pt_onnx_combine(pt_onnx *onnx, pt_onnx_operator op, pt_size a, pt_size b) {
    bool adds = op == PT_ONNX_Add || op == PT_ONNX_Sub, multiplies = op == PT_ONNX_Mul || op == PT_ONNX_Div;
    if ((adds || multiplies) && pt_size_is(b, multiplies))
        return a;
    if ((op == PT_ONNX_Add || op == PT_ONNX_Mul) && pt_size_is(a, multiplies))
        return b;
    return pt_onnx_item(
        pt_onnx_node_of(op, NO_ATTRS, EDGES(pt_onnx_vector(onnx, SIZES(a)), pt_onnx_vector(onnx, SIZES(b)))));
}

pt_size pt_onnx_unless_negative(pt_onnx *onnx, pt_size size, pt_size otherwise) {
    if (!size.vector || pt_onnx_comes_from(size.vector, PT_ONNX_Shape))
        return size.vector || size.known >= 0 ? size : otherwise;
    pt_edge *stated = pt_onnx_vector(onnx, SIZES(size));
    return pt_onnx_item(
        NODE(Where, NODE(Less, stated, pt_onnx_integer(onnx, 0)), pt_onnx_vector(onnx, SIZES(otherwise)), stated));
}

pt_sizes pt_onnx_joined(pt_onnx *onnx, pt_sizes first, pt_sizes second) {
    pt_sizes both = {0};
    PT_EACH(size, first)
        PT_PUSH(onnx->arena, &both, *size);
    PT_EACH(size, second)
        PT_PUSH(onnx->arena, &both, *size);
    return both;
}

static bool is_short(const pt_edge *edge) {
    return !edge->is_sequence && pt_shape_is_known(&edge->shape) && pt_shape_count(&edge->shape) <= LONGEST_LIST;
}

bool pt_onnx_is_list(const pt_edge *edge) {
    return (edge->dtype == PT_INT32 || edge->dtype == PT_INT64) && is_short(edge);
}

pt_sizes pt_onnx_items(pt_edge *list) {
    pt_sizes items = {0};
    if (!is_short(list))
        pt_onnx_refuse(list->onnx, "it takes a list of numbers from a tensor of shape %s",
                       pt_shape_text(&list->shape).text);
    for (int64_t i = 0; is_short(list) && i < pt_shape_count(&list->shape); i++)
        PT_PUSH(list->onnx->arena, &items,
                list->constant ? KNOWN(pt_load_integer(list->dtype, list->constant->source, i))
                : list->items  ? list->items[i]
                               : (pt_size){.vector = list, .element = i});
    return items;
}

pt_size pt_onnx_item(pt_edge *list) {
    pt_sizes items = pt_onnx_items(pt_shape_is_known(&list->shape) ? list : pt_onnx_as_scalar(list));
    if (items.count != 1)
        pt_onnx_refuse(list->onnx, "it takes one number from a tensor of %zu", items.count);
    return items.count ? items.at[0] : KNOWN(1);
}

/* NULL unless all are known. */
static pt_edge *constant_of(pt_onnx *onnx, const pt_size *items, pt_dtype dtype, pt_shape shape) {
    int64_t count = pt_shape_count(&shape), *values = PT_ARRAY(onnx->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        if (items[i].vector)
            return NULL;
        values[i] = items[i].known;
    }
    return pt_onnx_constant(onnx, dtype, shape, PT_INT64, values);
}

pt_edge *pt_onnx_with_items(pt_edge *list, const pt_size *items) {
    if (list->onnx->is_refused || !pt_onnx_is_list(list))
        return list;
    pt_edge *constant = constant_of(list->onnx, items, list->dtype, list->shape);
    if (!constant && !list->items && !list->constant)
        list->items = pt_duplicate(list->onnx->arena, items, (size_t)pt_shape_count(&list->shape), sizeof *items);
    return constant ? constant : list;
}

/* Items that are all known, or all from one vector. */
static pt_edge *run_of(pt_onnx *onnx, const pt_size *items, size_t count) {
    pt_shape shape = PT_SHAPE((int64_t)count);
    if (!count || !items->vector)
        return constant_of(onnx, items, PT_INT64, shape);
    pt_edge *vector = pt_onnx_cast(pt_onnx_flat(items->vector), PT_INT64);
    int64_t *elements = PT_ARRAY(onnx->arena, int64_t, count);
    bool is_whole = vector->shape.dims[0] == (int64_t)count;
    for (size_t i = 0; i < count; i++)
        is_whole &= (elements[i] = items[i].element) == (int64_t)i;
    if (is_whole)
        return vector;
    return pt_onnx_shaped(NODE(Gather, vector, pt_onnx_integers(onnx, (pt_ints){elements, count})), shape);
}

pt_edge *pt_onnx_vector(pt_onnx *onnx, pt_sizes sizes) {
    pt_edges runs = {0};
    for (size_t first = 0, end = 0; first < sizes.count; first = end) {
        while (end < sizes.count && sizes.at[end].vector == sizes.at[first].vector)
            end++;
        PT_PUSH(onnx->arena, &runs, run_of(onnx, sizes.at + first, end - first));
    }
    if (runs.count <= 1)
        return runs.count ? runs.at[0] : run_of(onnx, NULL, 0);
    return pt_onnx_concat(runs, 0);
}

pt_edge *pt_onnx_value_of(pt_onnx *onnx, pt_size size, pt_dtype dtype) {
    if (!size.vector)
        return pt_onnx_constant(onnx, dtype, (pt_shape){0}, PT_INT64, &size.known);
    pt_edge *whole = pt_shape_count(&size.vector->shape) == 1
                         ? pt_onnx_as_scalar(size.vector)
                         : pt_onnx_pick(pt_onnx_flat(size.vector), 0, size.element);
    return pt_onnx_cast(pt_onnx_cast(whole, PT_INT64), dtype);
}
