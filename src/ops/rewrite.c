#include "ops/rewrite.h"

pt_var *pt_operand_var(const pt_rewrite *r, const pt_tensor *operand) {
    const pt_operands sides[] = {r->call->inputs, r->call->outputs};
    for (size_t i = 0; i < PT_COUNT(sides); i++)
        PT_EACH(each, sides[i])
            if (each->value == operand)
                return each->var;
    return NULL;
}

pt_var *pt_take(pt_rewrite *r, const pt_tensor *input) {
    pt_var *var = pt_operand_var(r, input);
    return var && pt_dtype_is_float(var->dtype) ? pt_as_type(r, var, r->dtype) : var;
}

bool pt_give(pt_rewrite *r, const pt_tensor *output, pt_var *value) {
    if (output && value)
        PT_PUSH(r->call->scratch, &r->results, (pt_result){pt_operand_var(r, output), value});
    return true;
}

bool pt_is_read(const pt_rewrite *r, const pt_tensor *output) {
    const pt_var *var = pt_operand_var(r, output);
    return var && var->id < r->known_vars && r->is_read[var->id];
}

bool pt_decline(pt_rewrite *r, const char *reason) {
    r->declined = reason;
    return false;
}

pt_var *pt_plus(pt_rewrite *r, pt_var *x, pt_var *y) {
    return y ? PT_COMBINE(r, elementwise_add, x, y) : x;
}

pt_var *pt_minus(pt_rewrite *r, pt_var *x, pt_var *y) {
    return y ? PT_COMBINE(r, elementwise_sub, x, y) : x;
}

pt_var *pt_times(pt_rewrite *r, pt_var *x, pt_var *y) {
    return y ? PT_COMBINE(r, elementwise_mul, x, y) : x;
}

pt_var *pt_over(pt_rewrite *r, pt_var *x, pt_var *y) {
    return y ? PT_COMBINE(r, elementwise_div, x, y) : x;
}

static pt_var *scaled(pt_rewrite *r, pt_var *x, float factor, float term) {
    return PT_BUILD(&r->builder, scale, PT_IN("X", x), PT_FLOAT("scale", factor), PT_FLOAT("bias", term));
}

static bool fits_an_attribute(pt_dtype dtype, double value) {
    return dtype != PT_FP64 || (float)value == value;
}

pt_var *pt_constant(pt_rewrite *r, pt_dtype dtype, double value) {
    pt_var *rounded = PT_BUILD(&r->builder, fill_constant, PT_INT("dtype", dtype), PT_FLOAT("value", (float)value));
    return fits_an_attribute(dtype, value) ? rounded : scaled(r, rounded, 1, (float)(value - (float)value));
}

pt_var *pt_affine(pt_rewrite *r, pt_var *x, double factor, double term) {
    if (factor == 1 && term == 0)
        return x;
    if (fits_an_attribute(r->dtype, factor) && fits_an_attribute(r->dtype, term))
        return scaled(r, x, (float)factor, (float)term);
    pt_var *product = pt_times(r, x, pt_constant(r, r->dtype, factor));
    return term == 0 ? product : pt_plus(r, product, pt_constant(r, r->dtype, term));
}

pt_var *pt_where(pt_rewrite *r, pt_var *condition, pt_var *x, pt_var *y) {
    return PT_BUILD(&r->builder, where, PT_IN("Condition", condition), PT_IN("X", x), PT_IN("Y", y));
}

pt_var *pt_product_of(pt_rewrite *r, pt_var *x, bool transpose_x, pt_var *y, bool transpose_y) {
    return PT_BUILD(&r->builder, matmul_v2, PT_IN("X", x), PT_IN("Y", y), PT_INT("trans_x", transpose_x),
                    PT_INT("trans_y", transpose_y));
}

pt_var *pt_as_type(pt_rewrite *r, pt_var *x, pt_dtype dtype) {
    if (!x || x->dtype == dtype)
        return x;
    return PT_BUILD(&r->builder, cast, PT_IN("X", x), PT_INT("in_dtype", x->dtype), PT_INT("out_dtype", dtype));
}

pt_var *pt_filled_like(pt_rewrite *r, pt_var *like, pt_dtype dtype, double value) {
    return PT_BUILD(&r->builder, fill_any_like, PT_IN("X", like), PT_INT("dtype", dtype), PT_FLOAT("value", value));
}

static pt_var *size_of(pt_rewrite *r, pt_var *x) {
    return pt_as_type(r, PT_BUILD(&r->builder, size, PT_IN("Input", x)), r->dtype);
}

pt_var *pt_size_ratio(pt_rewrite *r, pt_var *whole, pt_var *part) {
    pt_var *dividend = size_of(r, whole);
    return pt_over(r, dividend, size_of(r, part));
}

/* Not by an exclusive cumsum, which goes wrong once Paddle's executor runs it in place. */
pt_var *pt_positions_like(pt_rewrite *r, pt_var *like, int64_t axis) {
    pt_var *ones = pt_filled_like(r, like, PT_INT64, 1);
    return scaled(r, PT_BUILD(&r->builder, cumsum, PT_IN("X", ones), PT_INT("axis", axis)), 1, -1);
}

pt_axes pt_axes_between(int first, int end, int except) {
    pt_axes axes = {0};
    for (int axis = first; axis < end; axis++)
        if (axis != except)
            axes.at[axes.count++] = axis;
    return axes;
}

pt_var *pt_sum_over(pt_rewrite *r, pt_var *x, pt_axes axes, bool keep) {
    return PT_BUILD(&r->builder, reduce_sum, PT_IN("X", x), PT_INT_LIST("dim", axes), PT_INT("keep_dim", keep));
}

pt_var *pt_mean_over(pt_rewrite *r, pt_var *x, pt_axes axes) {
    return PT_BUILD(&r->builder, reduce_mean, PT_IN("X", x), PT_INT_LIST("dim", axes), PT_INT("keep_dim", true));
}

int pt_rank_of(const pt_var *x) {
    return x ? (int)x->dims.count : 0;
}

pt_var *pt_reshaped(pt_rewrite *r, pt_var *x, pt_ints sizes) {
    return x ? PT_BUILD(&r->builder, reshape2, PT_IN("X", x), PT_INT_LIST("shape", sizes)) : NULL;
}

pt_var *pt_reshaped_like(pt_rewrite *r, pt_var *x, pt_var *like) {
    if (!x || !like)
        return NULL;
    if (pt_rank_of(like) <= 1)
        return pt_reshaped(r, x, (pt_ints){(const int64_t[]){-1}, like->dims.count});
    pt_var *sizes = PT_BUILD(&r->builder, shape, PT_IN("Input", like));
    pt_var *result = PT_BUILD(&r->builder, reshape2, PT_IN("X", x), PT_IN("Shape", sizes));
    pt_shape shape = pt_var_shape(like);
    if (result)
        pt_var_set_shape(result, &shape);
    return result;
}

pt_var *pt_with_axis(pt_rewrite *r, pt_var *x, int64_t axis) {
    return x ? PT_BUILD(&r->builder, unsqueeze2, PT_IN("X", x), PT_INT_LIST("axes", PT_INTS(axis))) : NULL;
}

pt_var *pt_split_axis(pt_rewrite *r, pt_var *x, int axis, int64_t outer, int64_t inner) {
    pt_var *widened = pt_with_axis(r, x, axis);
    if (!widened)
        return NULL;
    int64_t sizes[PT_MAX_RANK] = {0};
    sizes[axis] = outer;
    sizes[axis + 1] = inner;
    return pt_reshaped(r, widened, (pt_ints){sizes, widened->dims.count});
}

pt_var *pt_merge_axes(pt_rewrite *r, pt_var *x, int first, int last) {
    if (!x || first == last)
        return x;
    return PT_BUILD(&r->builder, flatten_contiguous_range, PT_IN("X", x), PT_INT("start_axis", first),
                    PT_INT("stop_axis", last));
}

pt_var *pt_transposed(pt_rewrite *r, pt_var *x, pt_ints order) {
    return x ? PT_BUILD(&r->builder, transpose2, PT_IN("X", x), PT_INT_LIST("axis", order)) : NULL;
}

void pt_split_last(pt_rewrite *r, pt_var *x, pt_var **parts, size_t count) {
    bool built = PT_BUILD(&r->builder, split, PT_IN("X", x), PT_NEW_OUTS("Out", count), PT_INT("num", (int64_t)count),
                          PT_INT("axis", pt_rank_of(x) - 1));
    for (size_t i = 0; i < count; i++)
        parts[i] = built ? pt_slots_find(&r->builder.last->outputs, "Out")->at[i] : NULL;
}

pt_var *pt_join_last(pt_rewrite *r, pt_var **parts, size_t count) {
    return PT_BUILD(&r->builder, concat, PT_INS("X", parts, count), PT_INT("axis", pt_rank_of(parts[0]) - 1));
}
