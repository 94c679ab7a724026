/* What a record's `decompose` function works with. It takes the op's inputs, builds other ops, and gives the outputs:
 *
 *     pt_var *x = pt_take(r, a->x);
 *     return pt_give(r, a->out, pt_times(r, x, PT_APPLY(r, sigmoid, x)));
 *
 * In its arguments, tensors are only descriptions. It may build what nobody needs, since that is removed. It should not
 * rely on declared sizes other than those of features, since files often misstate the others. */
#ifndef PT_OPS_REWRITE_H
#define PT_OPS_REWRITE_H

#include "ops/builder.h"
#include "ops/call.h"

typedef struct pt_result {
    pt_var *output, *value;
} pt_result;

struct pt_rewrite {
    pt_builder builder;
    pt_call *call;
    pt_dtype dtype;      /* to compute in: the op's precision, or fp32 if that has 16 bits */
    const bool *is_read; /* by id, for the variables below `known_vars` */
    size_t known_vars;
    const char *declined; /* why the op stays; empty if it is as simple as it gets */
    PT_VEC(pt_result) results;
};

/* An input as it is declared, and widened to the type to compute in if it is floating. NULL for an empty slot. */
pt_var *pt_operand_var(const pt_rewrite *r, const pt_tensor *operand);
pt_var *pt_take(pt_rewrite *r, const pt_tensor *input);
/* The output, unless it is NULL, gets the value in its own type once the rule is done. Always true. */
bool pt_give(pt_rewrite *r, const pt_tensor *output, pt_var *value);
/* Whether any op of the program reads this output. */
bool pt_is_read(const pt_rewrite *r, const pt_tensor *output);
/* Leaves the op as it is. Always false. */
bool pt_decline(pt_rewrite *r, const char *reason);
#define PT_IS_PRIMITIVE ""

/* Arithmetic, with broadcasting. A NULL second operand leaves the first as it is, which suits optional slots. */

#define PT_APPLY(r, type, x) PT_BUILD(&(r)->builder, type, PT_IN("X", x))
#define PT_COMBINE(r, type, x, y) PT_BUILD(&(r)->builder, type, PT_IN("X", x), PT_IN("Y", y))

pt_var *pt_plus(pt_rewrite *r, pt_var *x, pt_var *y);
pt_var *pt_minus(pt_rewrite *r, pt_var *x, pt_var *y);
pt_var *pt_times(pt_rewrite *r, pt_var *x, pt_var *y);
pt_var *pt_over(pt_rewrite *r, pt_var *x, pt_var *y);
/* x * factor + term. In fp64 the constants keep more digits than an attribute has. */
pt_var *pt_affine(pt_rewrite *r, pt_var *x, double factor, double term);
pt_var *pt_where(pt_rewrite *r, pt_var *condition, pt_var *x, pt_var *y);
pt_var *pt_product_of(pt_rewrite *r, pt_var *x, bool transpose_x, pt_var *y, bool transpose_y);
pt_var *pt_as_type(pt_rewrite *r, pt_var *x, pt_dtype dtype);

/* Constants. */

pt_var *pt_constant(pt_rewrite *r, pt_dtype dtype, double value);
pt_var *pt_filled_like(pt_rewrite *r, pt_var *like, pt_dtype dtype, double value);
/* How many elements of `whole` there are to each of `part`, in the type to compute in. */
pt_var *pt_size_ratio(pt_rewrite *r, pt_var *whole, pt_var *part);
/* 0, 1, 2... along an axis, in the shape of `like`. */
pt_var *pt_positions_like(pt_rewrite *r, pt_var *like, int64_t axis);

/* Reductions, over a set of axes of which there is at least one. */

typedef struct pt_axes {
    int64_t at[PT_MAX_RANK];
    size_t count;
} pt_axes;

#define PT_AXIS(axis) ((pt_axes){{axis}, 1})
/* Those from `first` up to `end`, but for `except`. */
pt_axes pt_axes_between(int first, int end, int except);
pt_var *pt_sum_over(pt_rewrite *r, pt_var *x, pt_axes axes, bool keep);
/* Keeps the axes. */
pt_var *pt_mean_over(pt_rewrite *r, pt_var *x, pt_axes axes);

/* Shapes. A NULL operand gives NULL. */

/* 0 once building has failed. */
int pt_rank_of(const pt_var *x);
/* As for reshape2, 0 keeps a size and -1 takes the rest. */
pt_var *pt_reshaped(pt_rewrite *r, pt_var *x, pt_ints sizes);
pt_var *pt_reshaped_like(pt_rewrite *r, pt_var *x, pt_var *like);
pt_var *pt_with_axis(pt_rewrite *r, pt_var *x, int64_t axis);
/* Makes two axes of one. One of the sizes may be PT_UNKNOWN. */
pt_var *pt_split_axis(pt_rewrite *r, pt_var *x, int axis, int64_t outer, int64_t inner);
/* Makes one axis of those from `first` to `last`. */
pt_var *pt_merge_axes(pt_rewrite *r, pt_var *x, int first, int last);
pt_var *pt_transposed(pt_rewrite *r, pt_var *x, pt_ints order);
/* Equal parts of the last axis. */
void pt_split_last(pt_rewrite *r, pt_var *x, pt_var **parts, size_t count);
pt_var *pt_join_last(pt_rewrite *r, pt_var **parts, size_t count);

#endif
