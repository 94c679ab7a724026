#include "ops/formulas.h"

#include "kernels/chain.h"
#include "kernels/convert.h"

pt_array pt_array_of(const pt_tensor *tensor) {
    return tensor ? (pt_array){tensor->dtype, tensor->shape, tensor->data} : (pt_array){0};
}

pt_array pt_array_as(const pt_tensor *tensor, pt_shape shape) {
    return tensor ? (pt_array){tensor->dtype, shape, tensor->data} : (pt_array){0};
}

bool pt_call_array(pt_call *call, pt_array *array, pt_shape shape) {
    return pt_call_typed_array(call, array, call->dtype, shape);
}

bool pt_call_typed_array(pt_call *call, pt_array *array, pt_dtype dtype, pt_shape shape) {
    *array = (pt_array){dtype, shape, pt_call_workspace(call, pt_shape_count(&shape), pt_dtype_size(dtype))};
    return array->data != NULL;
}

bool pt_call_converted(pt_call *call, pt_array *array, pt_array source, pt_dtype dtype) {
    *array = source;
    if (!source.data || source.dtype == dtype)
        return true;
    if (!pt_dtype_is_real(source.dtype))
        return pt_call_fail(call, "cannot compute with %s", pt_dtype_name(source.dtype));
    if (!pt_call_typed_array(call, array, dtype, source.shape))
        return false;
    pt_convert(dtype, array->data, source.dtype, source.data, pt_shape_count(&source.shape));
    return true;
}

bool pt_map_tensors(const pt_formula *formula, pt_tensor *out, const pt_tensor *x, const pt_tensor *y,
                    const pt_tensor *z, const void *args) {
    pt_array result = pt_array_of(out);
    if (result.data)
        pt_apply(formula, &result, PT_XYZ(pt_array_of(x), pt_array_of(y), pt_array_of(z)), args);
    return true;
}

bool pt_call_map(pt_call *call, const pt_formula *formula, pt_tensor *out, const pt_array in[PT_MAP_INPUTS],
                 const void *args) {
    pt_array result = pt_array_of(out);
    if (call->stage)
        *call->stage = (pt_stage){formula, result, {in[0], in[1], in[2]}, .constants = args};
    else if (result.data)
        pt_apply(formula, &result, in, args);
    return true;
}

bool pt_call_recipe(pt_call *call, pt_recipe recipe) {
    if (call->stage)
        call->stage->recipe = recipe;
    return true;
}

bool pt_call_fold(pt_call *call, pt_fold_kind kind, pt_array out, pt_array in) {
    if (!out.data)
        return true;
    int64_t elements = pt_fold_workspace(&out.shape, &in.shape);
    void *workspace = elements ? pt_call_workspace(call, elements, pt_dtype_size(in.dtype)) : NULL;
    if (elements && !workspace)
        return false;
    pt_fold(kind, &out, &in, workspace);
    return true;
}

bool pt_call_map_sum(pt_call *call, const pt_formula *formula, pt_array out, pt_shape shape,
                     const pt_array in[PT_MAP_INPUTS], const void *args) {
    if (!out.data)
        return true;
    pt_array terms = {out.dtype, shape, out.data};
    bool sums = pt_shape_count(&shape) != pt_shape_count(&out.shape);
    if (sums && !pt_call_array(call, &terms, shape))
        return false;
    pt_apply(formula, &terms, in, args);
    return !sums || pt_call_fold(call, PT_FOLD_SUM, out, terms);
}

bool pt_broadcast_at(pt_call *call, pt_broadcast *result, const pt_shape *x, const pt_shape *y, int64_t axis) {
    result->x = *x;
    result->y = *y;
    if (axis != -1 && x->rank != y->rank) {
        pt_shape *shorter = x->rank < y->rank ? &result->x : &result->y;
        int rank = PT_MAX(x->rank, y->rank);
        int64_t start = axis < 0 ? axis + 1 + rank - shorter->rank : axis;
        while (shorter->rank > 0 && start > rank - shorter->rank && shorter->dims[shorter->rank - 1] == 1)
            shorter->rank--;
        if (start < 0 || start > rank - shorter->rank)
            return pt_call_fail(call, "axis %lld does not align the shapes %s and %s", (long long)axis,
                                pt_shape_text(x).text, pt_shape_text(y).text);
        while (start + shorter->rank < rank)
            shorter->dims[shorter->rank++] = 1;
    }
    return pt_shape_broadcast(&result->out, &result->x, &result->y, call->error);
}

bool pt_reduce_over(pt_call *call, pt_reduction *result, const pt_shape *shape, pt_ints axes, bool keep) {
    unsigned reduced = axes.count ? 0 : ~0U;
    for (size_t i = 0; i < axes.count; i++) {
        int axis;
        if (!pt_axis(&axis, axes.at[i], shape->rank, call->error))
            return false;
        reduced |= 1U << axis;
    }
    *result = (pt_reduction){.kept = *shape, .length = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (reduced >> axis & 1) {
            result->length = pt_dim_mul(result->length, shape->dims[axis]);
            result->kept.dims[axis] = 1;
        }
        if (keep || !(reduced >> axis & 1))
            result->out.dims[result->out.rank++] = result->kept.dims[axis];
    }
    return true;
}
