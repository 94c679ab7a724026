/* Ops that give a copy of a tensor with some elements changed. ONNX Runtime combines updates in no 16-bit type. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"

/* `how` is NULL to replace elements. */
static pt_edge *scattered(pt_onnx_operator op, pt_edges operands, int axis, const char *how) {
    const pt_arg all[] = {PT_INT("axis", axis), PT_STRING("reduction", how)};
    bool has_axis = op == PT_ONNX_ScatterElements, compares = how && (pt_equal(how, "max") || pt_equal(how, "min"));
    pt_edge *x = how ? pt_onnx_widened(operands.at[0]) : operands.at[0];
    pt_edges typed = EDGES(x, pt_onnx_cast(operands.at[1], PT_INT64), pt_onnx_cast(operands.at[2], x->dtype));
    pt_edge *result = pt_onnx_node_of(op, (pt_onnx_attrs){all + !has_axis, has_axis + (how != NULL)}, typed);
    return pt_onnx_since(compares ? 18 : how ? 16 : 0, pt_onnx_shaped(result, x->shape));
}

bool pt_onnx_form_scatter_nd_add(pt_export *e, const scattering_args *a) {
    pt_edges operands = EDGES(pt_onnx_take(e, a->x), pt_onnx_take(e, a->index), pt_onnx_take(e, a->updates));
    return pt_onnx_give(e, a->out, scattered(PT_ONNX_ScatterND, operands, 0, "add"));
}

/* By element, since ONNX Runtime's threads race over rows that ScatterND names twice. */
bool pt_onnx_form_scatter_rows(pt_export *e, const scattering_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x), *updates = pt_onnx_take(e, a->updates);
    int axis = pt_onnx_axis(e, a->axis, x->shape.rank);
    if (updates->shape.rank < x->shape.rank)
        updates = pt_onnx_unsqueeze(updates, PT_INTS(axis));
    pt_edge *places =
        pt_onnx_expand(pt_onnx_along(pt_onnx_take(e, a->index), axis, x->shape.rank), pt_onnx_dims(updates));
    if (a->replaces && !a->overwrite) {
        pt_edge *zeros = pt_onnx_filled(pt_onnx_number(x, 0), pt_onnx_dims(updates));
        x = scattered(PT_ONNX_ScatterElements, EDGES(x, places, zeros), axis, NULL);
    }
    return pt_onnx_give(
        e, a->out, scattered(PT_ONNX_ScatterElements, EDGES(x, places, updates), axis, a->overwrite ? NULL : "add"));
}

bool pt_onnx_form_put_along_axis(pt_export *e, const put_along_axis_args *a) {
    enum { ASSIGN, ADD, MEAN, AMAX, AMIN };
    static const char *const reductions[] = {NULL, "add", NULL, "max", "min", "mul", "mul"};
    if (a->reduce == MEAN || (a->reduce != ASSIGN && !a->include_self))
        return pt_onnx_decline(e, "ONNX takes no mean here, and always counts the old value in");
    pt_edge *index = pt_onnx_take(e, a->index), *value = pt_onnx_take(e, a->value);
    for (int axis = 0; axis < index->shape.rank; axis++)
        value = pt_onnx_slice(value, axis, KNOWN(0), pt_onnx_dim(index, axis));
    int axis = pt_onnx_axis(e, a->axis, index->shape.rank);
    return pt_onnx_give(e, a->result,
                        scattered(PT_ONNX_ScatterElements, EDGES(pt_onnx_take(e, a->input), index, value), axis,
                                  reductions[a->reduce]));
}

/* A mask stands for the coordinates of what it selects. */
static pt_edges coordinates_of(pt_export *e, pt_tensors indices) {
    pt_edges coordinates = {0};
    PT_EACH(index, indices) {
        pt_edge *given = pt_onnx_take(e, index);
        if (index->dtype != PT_BOOL) {
            PT_PUSH(e->onnx->arena, &coordinates, pt_onnx_cast(given, PT_INT64));
            continue;
        }
        pt_edge *found = pt_onnx_shaped(NODE(NonZero, given), PT_SHAPE(PT_MAX(index->shape.rank, 1), PT_UNKNOWN));
        for (int axis = 0; axis < index->shape.rank; axis++)
            PT_PUSH(e->onnx->arena, &coordinates, pt_onnx_pick(found, 0, axis));
    }
    return coordinates;
}

bool pt_onnx_form_index_put(pt_export *e, const index_put_args *a) {
    pt_edges coordinates = coordinates_of(e, a->indices);
    if (!coordinates.count)
        return pt_onnx_decline(e, "its mask is a scalar");
    pt_edge *x = pt_onnx_take(e, a->x), *widest = coordinates.at[0];
    PT_EACH(each, coordinates)
        widest = pt_onnx_expand(widest, pt_onnx_dims(*each));
    PT_EACH(each, coordinates)
        *each = pt_onnx_expand(*each, pt_onnx_dims(widest));
    pt_sizes sizes =
        pt_onnx_joined(e->onnx, pt_onnx_dims(widest), pt_onnx_dims_between(x, (int)coordinates.count, x->shape.rank));
    pt_edge *value = pt_onnx_take(e, a->value);
    value = pt_onnx_squeeze(value, pt_onnx_axes(e->onnx, 0, value->shape.rank - (int)sizes.count));
    pt_edges operands = EDGES(x, pt_onnx_stack(coordinates, widest->shape.rank), pt_onnx_expand(value, sizes));
    return pt_onnx_give(e, a->out, scattered(PT_ONNX_ScatterND, operands, 0, a->accumulate ? "add" : NULL));
}
