/* softmax(q k' / sqrt(depth) + mask) v, over [batch, heads, steps, depth]. */
#include "passes/fuse/patterns.h"

#include <math.h>
#include <strings.h>

enum { RANK = 4, HEAD_AXIS = 1 };
enum { BATCH = -4, HEADS, STEPS, LAST }; /* the axes from the end, which a mask of any rank shares */

/* Sees through a multiplication by a constant, which goes into the gain. */
static pt_var *unscaled(pt_match *m, pt_var *var, pt_found *found) {
    double factor, term;
    pt_var *x = pt_match_affine(m, var, &factor, &term);
    found->gain *= term == 0 ? factor : NAN;
    return x;
}

static bool are_scores(pt_match *m, pt_var *scores, pt_found *found) {
    found->gain = 1;
    const pt_op *product = pt_match_op(m, unscaled(m, pt_match_filter(m, scores, found), found), PT_DEF(matmul_v2));
    if (!product || pt_match_number(product, "trans_x") != 0)
        return false;
    found->x = unscaled(m, pt_op_input(product, "X"), found);
    found->keys = pt_op_input(product, "Y");
    if (pt_match_number(product, "trans_y") == 0)
        found->keys = pt_match_transpose(m, found->keys, PT_INTS(0, 1, 3, 2));
    return found->x && found->keys;
}

static bool are_masked_scores(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->mask = pair[1];
    return are_scores(m, pair[0], found);
}

static pt_var *before_idle_dropout(pt_match *m, pt_var *var) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(dropout));
    const pt_attr *mode = op ? pt_op_attr(op, "dropout_implementation") : NULL;
    bool is_idle = mode && mode->type == PT_ATTR_STRING && mode->count == 1 &&
                   strcasecmp(mode->strings[0], "upscale_in_train") == 0 && pt_match_number(op, "is_test") == 1;
    return op ? pt_match_x_if(m, op, is_idle) : var;
}

/* The heads of which each is repeated for a group of query heads. */
static pt_var *shared_heads(pt_match *m, const pt_var *var) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(flatten_contiguous_range));
    pt_var *groups = pt_match_x_if(m, op,
                                   op && pt_match_number(op, "start_axis") == HEAD_AXIS &&
                                       pt_match_number(op, "stop_axis") == HEAD_AXIS + 1);
    op = groups && groups->dims.count == RANK + 1 ? pt_match_op(m, groups, PT_DEF(tile)) : NULL;
    pt_var *single = pt_match_x_if(
        m, op, op && pt_match_list(op, "repeat_times", PT_INTS(1, 1, groups->dims.at[HEAD_AXIS + 1], 1, 1)));
    op = pt_match_op(m, single, PT_DEF(unsqueeze2));
    return pt_match_x_if(m, op, op && pt_match_number(op, "axes") == HEAD_AXIS + 1);
}

static void take_shared_heads(pt_match *m, const pt_var *result, pt_found *found) {
    size_t mark = m->count;
    pt_var *keys = shared_heads(m, found->keys), *values = shared_heads(m, found->values);
    if (keys && values && keys->dims.count == RANK && pt_same_dims(keys, values) && pt_match_is_closed(m, result)) {
        found->keys = keys;
        found->values = values;
    } else {
        m->count = mark;
    }
}

/* The op broadcasts nothing but the mask. */
static bool shapes_fit(const pt_found *found, const pt_var *logits, const pt_var *result) {
    const int64_t *q = found->x->dims.at, *k = found->keys->dims.at;
    if (found->x->dims.count != RANK || found->keys->dims.count != RANK || logits->dims.count != RANK)
        return false;
    return pt_same_dims(found->keys, found->values) && pt_same_dims(found->x, result) && q[0] == k[0] &&
           q[HEAD_AXIS] == k[HEAD_AXIS] && logits->dims.at[RANK - 1] == k[2] &&
           pt_is_near(found->gain, 1 / sqrt((double)q[RANK - 1]));
}

static bool covers(pt_match *m, const pt_var *var, const pt_var *other, int axis) {
    return !other || pt_size_covers(pt_size_at(m->sizes, var, axis), pt_size_at(m->sizes, other, axis));
}

static bool heads_match(pt_match *m, const pt_found *f) {
    return covers(m, f->x, f->keys, HEADS) && covers(m, f->keys, f->values, HEADS) &&
           covers(m, f->values, f->x, HEADS) && covers(m, f->x, f->mask, HEADS) && covers(m, f->x, f->filter, HEADS);
}

static void stretch_unless_covered(pt_match *m, pt_found *found, pt_stretch stretch) {
    const pt_var *operands[] = {found->x, found->keys, found->values};
    if (covers(m, operands[stretch.operand], stretch.like, stretch.axis))
        return;
    for (const pt_stretch *old = found->stretches; old < found->stretches + found->stretch_count; old++)
        if (old->operand == stretch.operand && old->axis == stretch.axis &&
            covers(m, old->like, stretch.like, stretch.axis))
            return;
    found->stretches[found->stretch_count++] = stretch;
}

/* The products and the mask broadcast what the op does not. A model's mask is an input of its own, so nothing proves
 * its batch to be that of the tokens, and the first layer's operands are brought to the size of both. */
static void find_stretches(pt_match *m, pt_found *found) {
    pt_var *const all[] = {found->x, found->keys, found->values, found->mask, found->filter};
    for (int operand = PT_QUERIES; operand <= PT_VALUES; operand++)
        for (size_t i = 0; i < PT_COUNT(all); i++)
            stretch_unless_covered(m, found, (pt_stretch){operand, BATCH, all[i]});
    stretch_unless_covered(m, found, (pt_stretch){PT_QUERIES, STEPS, found->mask});
    stretch_unless_covered(m, found, (pt_stretch){PT_QUERIES, STEPS, found->filter});
    /* The second product takes as many keys as values, but a mask may have made them of one. */
    if (found->mask || found->filter)
        stretch_unless_covered(m, found, (pt_stretch){PT_KEYS, STEPS, found->values});
}

static bool find_attention(pt_match *m, pt_var *result, pt_found *found) {
    const pt_op *mixing = pt_match_op(m, result, PT_DEF(matmul_v2));
    if (!mixing || pt_match_number(mixing, "trans_x") != 0 || pt_match_number(mixing, "trans_y") != 0)
        return false;
    found->values = pt_op_input(mixing, "Y");
    const pt_op *softmax = pt_match_op(m, before_idle_dropout(m, pt_op_input(mixing, "X")), PT_DEF(softmax));
    double axis = softmax ? pt_match_number(softmax, "axis") : NAN;
    pt_var *logits = pt_match_x_if(m, softmax, axis == -1 || axis == RANK - 1);
    if (!pt_match_either_way(m, logits, PT_DEF(elementwise_add), are_masked_scores, found)) {
        found->mask = NULL;
        if (!are_scores(m, logits, found))
            return false;
    }
    if (!found->values || !shapes_fit(found, logits, result) || !heads_match(m, found))
        return false;
    take_shared_heads(m, result, found);
    find_stretches(m, found);
    found->has_heads_first = true;
    return true;
}

/* An operand is measured with its steps first, so that its other form need not be computed. */
static pt_var *zeros_along(pt_fusing *f, const pt_found *o, const pt_stretch *s) {
    bool is_mask = s->like == o->mask || s->like == o->filter;
    pt_var *like = is_mask ? s->like : pt_steps_first(f, o, s->like);
    int64_t axis = s->axis == STEPS;
    return PT_BUILD(&f->builder, fill_constant_batch_size_like, PT_IN("Input", like), PT_INT("dtype", o->x->dtype),
                    PT_INT_LIST("shape", PT_INTS(1, 1, 1, 1)), PT_INT("output_dim_idx", axis),
                    PT_INT("input_dim_idx", is_mask ? (int64_t)like->dims.count + s->axis : axis));
}

/* Adding zeros broadcasts by the very rule that the expression followed. */
static pt_var *stretched(pt_fusing *f, const pt_found *o, int operand, pt_var *var) {
    pt_builder *b = &f->builder;
    pt_var *all = NULL;
    for (const pt_stretch *s = o->stretches; s < o->stretches + o->stretch_count; s++) {
        if ((int)s->operand != operand)
            continue;
        pt_var *zeros = zeros_along(f, o, s);
        all = all ? PT_BUILD(b, elementwise_add, PT_IN("X", all), PT_IN("Y", zeros)) : zeros;
    }
    pt_var *swapped = pt_steps_first(f, o, var);
    return all ? PT_BUILD(b, elementwise_add, PT_IN("X", swapped), PT_IN("Y", all)) : swapped;
}

static void build_attention(pt_fusing *f, const pt_found *o, pt_var *result) {
    pt_var *q = pt_without_hidden_rows(f, o, stretched(f, o, PT_QUERIES, o->x));
    pt_var *k = stretched(f, o, PT_KEYS, o->keys);
    pt_var *v = stretched(f, o, PT_VALUES, o->values);
    pt_var *mask = pt_whole_mask(f, o);
    pt_var *out = pt_steps_first_result(f, o, result);
    PT_BUILD(&f->builder, flash_attn, PT_IN("q", q), PT_IN("k", k), PT_IN("v", v), PT_IN("attn_mask", mask),
             PT_OUT("out", out));
    pt_give_heads_first(f, out, result);
}

const pt_pattern pt_attention_pattern = {"flash_attn", find_attention, build_attention};
