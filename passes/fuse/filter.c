/* where(filter, scores, fill), which hides some scores from a softmax just as an added mask does. */
#include "passes/fuse/patterns.h"

#include <math.h>

/* Adding a score to this leaves it as it is, so even a row that is hidden whole gives what it gave. */
static const double highest_fill = -1e30;

static bool is_zeros_like(pt_match *m, const pt_var *zeros, const pt_var *like) {
    return pt_match_filling(m, zeros, PT_DEF(fill_any_like)) == 0 &&
           pt_op_input(m->items[m->count - 1]->op, "X") == like;
}

/* Paddle's Python broadcasts the operands by adding to each the sum of zeros in all their shapes. */
static bool undo_broadcast(pt_match *m, pt_var **filter, pt_var *choices[2]) {
    const pt_op_def *add = PT_DEF(elementwise_add), *cast = PT_DEF(cast);
    pt_var *c[2], *x[2], *y[2], *all[2], *both[2];
    if (!pt_match_binary(m, pt_match_unary(m, *filter, cast), add, false, c) ||
        !pt_match_binary(m, choices[0], add, false, x) || !pt_match_binary(m, choices[1], add, false, y) ||
        x[1] != c[1] || y[1] != c[1] || !pt_match_binary(m, c[1], add, false, all) ||
        !pt_match_binary(m, all[0], add, false, both))
        return false;
    pt_var *narrow = pt_match_unary(m, c[0], cast);
    if (!narrow || !is_zeros_like(m, both[0], x[0]) || !is_zeros_like(m, both[1], y[0]) ||
        !is_zeros_like(m, pt_match_unary(m, all[1], cast), narrow))
        return false;
    *filter = narrow;
    choices[0] = x[0];
    choices[1] = y[0];
    return true;
}

/* The one value in the variable, or NaN. A constant that other ops may share is looked at and not taken. */
static double fill_for(pt_match *m, const pt_var *var, const pt_var *scores) {
    size_t mark = m->count;
    double value = pt_match_filling(m, var, PT_DEF(fill_any_like));
    if (m->count > mark && pt_op_input(m->items[mark]->op, "X") == scores)
        return value;
    m->count = mark;
    value = pt_match_filling(m, var, PT_DEF(fill_constant));
    m->count = mark;
    pt_shape shape = pt_var_shape(var);
    return pt_shape_count(&shape) == 1 || pt_same_dims(var, scores) ? value : NAN;
}

pt_var *pt_match_filter(pt_match *m, pt_var *var, pt_found *found) {
    found->filter = NULL;
    const pt_op *op = pt_match_op(m, var, PT_DEF(where));
    if (!op)
        return var;
    pt_var *filter = pt_op_input(op, "Condition"), *choices[] = {pt_op_input(op, "X"), pt_op_input(op, "Y")};
    size_t mark = m->count;
    if (!undo_broadcast(m, &filter, choices))
        m->count = mark;
    for (int i = 0; i < 2 && filter && filter->dtype == PT_BOOL && filter->dims.count <= 4 && choices[0] && choices[1];
         i++) {
        mark = m->count;
        found->fill = fill_for(m, choices[i], choices[!i]);
        if (found->fill <= highest_fill) {
            found->filter = filter;
            found->fills_where_true = i == 0;
            return choices[!i];
        }
        m->count = mark;
    }
    return NULL;
}

static pt_var *filled_like(pt_builder *builder, pt_var *like, pt_dtype dtype, double value) {
    return PT_BUILD(builder, fill_any_like, PT_IN("X", like), PT_FLOAT("value", value), PT_INT("dtype", dtype));
}

pt_var *pt_whole_mask(pt_fusing *fusing, const pt_found *found) {
    if (!found->filter)
        return found->mask;
    pt_builder *b = &fusing->builder;
    pt_var *if_true = filled_like(b, found->filter, found->x->dtype, found->fills_where_true ? found->fill : 0);
    pt_var *if_false = filled_like(b, found->filter, found->x->dtype, found->fills_where_true ? 0 : found->fill);
    pt_var *mask = PT_BUILD(b, where, PT_IN("Condition", found->filter), PT_IN("X", if_true), PT_IN("Y", if_false));
    return found->mask ? PT_BUILD(b, elementwise_add, PT_IN("X", mask), PT_IN("Y", found->mask)) : mask;
}

/* Such a row weighs all keys alike, and `where` passes it no gradient. An added mask would, unless its query is zero.
 */
pt_var *pt_without_hidden_rows(pt_fusing *fusing, const pt_found *found, pt_var *queries) {
    if (!found->filter)
        return queries;
    pt_builder *b = &fusing->builder;
    pt_var *shown = found->fills_where_true ? PT_BUILD(b, logical_not, PT_IN("X", found->filter)) : found->filter;
    pt_ints lacking = {(const int64_t[]){0, 1, 2, 3}, 4 - found->filter->dims.count};
    if (lacking.count)
        shown = PT_BUILD(b, unsqueeze2, PT_IN("X", shown), PT_INT_LIST("axes", lacking));
    shown = PT_BUILD(b, reduce_any, PT_IN("X", shown), PT_INT_LIST("dim", PT_INTS(3)), PT_INT("keep_dim", true));
    shown = PT_BUILD(b, cast, PT_IN("X", shown), PT_INT("in_dtype", PT_BOOL), PT_INT("out_dtype", found->x->dtype));
    shown = PT_BUILD(b, transpose2, PT_IN("X", shown), PT_INT_LIST("axis", PT_INTS(0, 2, 1, 3)));
    return PT_BUILD(b, elementwise_mul, PT_IN("X", queries), PT_IN("Y", shown));
}
