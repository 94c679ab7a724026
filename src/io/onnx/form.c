#include "io/onnx/form.h"

#include "base/text.h"
#include "io/onnx/translate.h"
#include "ops/formulas.h"

#include <stdlib.h>

static int compare_types(const void *def, const void *form) {
    return strcmp(((const pt_op_def *)def)->type, ((const pt_onnx_form *)form)->def->type);
}

const pt_onnx_form *pt_onnx_form_of(const pt_op_def *def) {
    return def ? bsearch(def, pt_onnx_forms, pt_onnx_form_count, sizeof *pt_onnx_forms, compare_types) : NULL;
}

/* The values of a call's operands stand in one array. */
static size_t position_of(pt_operands operands, const pt_tensor *value) {
    return (size_t)(value - operands.at[0].value);
}

pt_edge *pt_onnx_take(pt_export *e, const pt_tensor *input) {
    return input ? e->inputs[position_of(e->call.inputs, input)] : NULL;
}

pt_edges pt_onnx_take_all(pt_export *e, pt_tensors inputs) {
    pt_edges edges = {0};
    PT_EACH(input, inputs)
        PT_PUSH(e->onnx->arena, &edges, pt_onnx_take(e, input));
    return edges;
}

pt_edge *pt_onnx_take_as(pt_export *e, const pt_tensor *input, pt_dtype dtype) {
    return input ? pt_onnx_cast(pt_onnx_take(e, input), dtype) : NULL;
}

pt_edge *pt_onnx_take_flat(pt_export *e, const pt_tensor *input, pt_dtype dtype) {
    return input ? pt_onnx_flat(pt_onnx_take_as(e, input, dtype)) : NULL;
}

pt_dtype pt_onnx_precision(const pt_export *e) {
    pt_dtype result = e->call.outputs.count ? e->call.outputs.at[0].value->dtype : PT_NO_DTYPE;
    return pt_dtype_is_float(result) && !pt_dtype_is_float(e->call.dtype) ? result : e->call.dtype;
}

pt_edge *pt_onnx_operand(pt_export *e, const pt_tensor *input) {
    bool computes = input && e->call.inputs.at[position_of(e->call.inputs, input)].slot->role == PT_SLOT_COMPUTE;
    return computes && input->dtype == e->call.dtype ? pt_onnx_take_as(e, input, pt_onnx_precision(e))
                                                     : pt_onnx_take(e, input);
}

pt_edge *pt_onnx_take_wide(pt_export *e, const pt_tensor *input) {
    return input ? pt_onnx_widened(pt_onnx_operand(e, input)) : NULL;
}

void pt_onnx_align(pt_export *e, const pt_tensor *x, const pt_tensor *y, int64_t axis) {
    pt_broadcast shapes;
    if (!pt_broadcast_at(&e->call, &shapes, &x->shape, &y->shape, axis)) {
        pt_onnx_decline(e, "%s", e->call.error->message);
        return;
    }
    bool is_first = x->shape.rank < y->shape.rank;
    pt_edge **shorter = &e->inputs[position_of(e->call.inputs, is_first ? x : y)];
    int rank = (*shorter)->shape.rank, wanted = (is_first ? shapes.x : shapes.y).rank;
    *shorter = wanted < rank ? pt_onnx_squeeze(*shorter, pt_onnx_axes(e->onnx, wanted, rank))
                             : pt_onnx_unsqueeze(*shorter, pt_onnx_axes(e->onnx, rank, wanted));
}

/* The inputs of the first slot that stands for the attribute, or else its own variables. */
static pt_edges sources_of(pt_export *e, const char *name) {
    pt_edges sources = {0};
    const pt_slot_def *slot = NULL;
    for (size_t i = 0; i < e->call.inputs.count; i++) {
        const pt_operand *input = &e->call.inputs.at[i];
        const char *attr = input->slot ? input->slot->overridden : input->attr;
        if (attr && pt_equal(attr, name) && (!sources.count || input->slot == slot)) {
            slot = input->slot;
            PT_PUSH(e->onnx->arena, &sources, e->inputs[i]);
        }
    }
    return sources;
}

pt_sizes pt_onnx_list_attr(pt_export *e, const char *name, pt_ints stated) {
    pt_edges sources = sources_of(e, name);
    pt_sizes list = sources.count ? (pt_sizes){0} : pt_onnx_known(e->onnx, stated);
    PT_EACH(source, sources)
        list = pt_onnx_joined(e->onnx, list, sources.count > 1 ? SIZES(pt_onnx_item(*source)) : pt_onnx_items(*source));
    return list;
}

pt_edge *pt_onnx_scalar_attr(pt_export *e, const char *name, double stated, pt_dtype dtype) {
    pt_edges sources = sources_of(e, name);
    return sources.count ? pt_onnx_cast(pt_onnx_as_scalar(sources.at[0]), dtype)
                         : pt_onnx_scalar(e->onnx, dtype, stated);
}

bool pt_onnx_attrs_are_known(const pt_export *e) {
    PT_EACH(input, e->call.inputs)
        if ((!input->slot || input->slot->overridden) && !input->value->data)
            return false;
    return true;
}

pt_shape pt_onnx_declared_rank(const pt_export *e) {
    return pt_onnx_rank_of(e->call.outputs.at[0].var);
}

bool pt_onnx_needs_rank(const pt_export *e, const pt_tensor *output) {
    return e->translation->vars[e->call.outputs.at[position_of(e->call.outputs, output)].var->id].needs_rank;
}

int pt_onnx_axis(pt_export *e, int64_t axis, int rank) {
    int result = 0;
    if (!pt_axis(&result, axis, rank, e->call.error))
        pt_onnx_decline(e, "%s", e->call.error->message);
    return result;
}

pt_ints pt_onnx_axis_set(pt_export *e, pt_ints axes, int rank) {
    bool is_named[PT_MAX_RANK] = {0};
    PT_EACH(axis, axes)
        is_named[pt_onnx_axis(e, *axis, rank)] = true;
    PT_VEC(int64_t) set = {0};
    for (int axis = 0; axis < rank; axis++)
        if (is_named[axis])
            PT_PUSH(e->onnx->arena, &set, axis);
    return (pt_ints){set.at, set.count};
}

bool pt_onnx_give(pt_export *e, const pt_tensor *output, pt_edge *value) {
    if (!output)
        return true;
    size_t position = position_of(e->call.outputs, output);
    bool is_tied = e->call.outputs.at[position].slot->flags & PT_SLOT_TIED;
    e->outputs[position] = is_tied ? value : pt_onnx_shaped(pt_onnx_cast(value, output->dtype), output->shape);
    return true;
}

bool pt_onnx_give_reshaped(pt_export *e, const pt_tensor *output, pt_edge *value) {
    if (!output)
        return true;
    pt_sizes sizes = pt_onnx_known(e->onnx, (pt_ints){output->shape.dims, (size_t)PT_MAX(output->shape.rank, 0)});
    int open = 0;
    PT_EACH(size, sizes)
        open += size->known < 0;
    if (output->shape.rank < 0 || open > 1)
        return pt_onnx_decline(e, "the shape of its result, %s, has to be known", pt_shape_text(&output->shape).text);
    return pt_onnx_give(e, output, pt_onnx_reshape(value, sizes));
}

pt_owners pt_onnx_owners_of(pt_export *e, const pt_tensor *input) {
    return e->translation->vars[e->call.inputs.at[position_of(e->call.inputs, input)].var->id].owners;
}

void pt_onnx_give_owners(pt_export *e, const pt_tensor *output, pt_owners owners) {
    if (output)
        e->owners[position_of(e->call.outputs, output)] = owners;
}
