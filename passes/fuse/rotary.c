/* x * cos + partners(x) * sin, where the first of each pair gets its partner negated. */
#include "passes/fuse/patterns.h"

enum { DEPTH_AXIS = 3 };

static bool is_axis(const pt_op *op, const char *name, int axis) {
    return pt_match_number(op, name) == -1 || pt_match_number(op, name) == axis;
}

static bool has_depth(const pt_var *part, int64_t depth) {
    return part->dims.count == DEPTH_AXIS + 1 && part->dims.at[DEPTH_AXIS] == depth;
}

/* Whether `part` is half of x's features, from `start` in steps of `step`. */
static bool is_slice_of(pt_match *m, const pt_var *part, const pt_var *x, int64_t start, int64_t step) {
    int64_t half = x->dims.at[DEPTH_AXIS] / 2;
    const pt_op *op = pt_match_op(m, part, step == 1 ? PT_DEF(slice) : PT_DEF(strided_slice));
    return op && pt_op_input(op, "Input") == x && is_axis(op, "axes", DEPTH_AXIS) &&
           pt_match_number(op, "starts") == (double)start &&
           pt_match_number(op, "ends") > (double)(start + step * (half - 1)) &&
           (step == 1 || pt_match_number(op, "strides") == (double)step) && has_depth(part, half);
}

static bool are_halves_of(pt_match *m, const pt_var *first, const pt_var *second, const pt_var *x) {
    int64_t half = x->dims.at[DEPTH_AXIS] / 2;
    const pt_op *split = pt_match_op(m, first, PT_DEF(split));
    if (!split)
        return is_slice_of(m, first, x, 0, 1) && is_slice_of(m, second, x, half, 1);
    const pt_slot *parts = pt_slots_find(&split->outputs, "Out");
    return pt_op_input(split, "X") == x && is_axis(split, "axis", DEPTH_AXIS) && parts && parts->count == 2 &&
           parts->at[0] == first && parts->at[1] == second && has_depth(first, half);
}

/* Sees [-second, first] in a join along the last axis. */
static bool joins_turned(pt_match *m, const pt_op *join, int axis, pt_var **first, pt_var **second) {
    const pt_slot *parts = join ? pt_slots_find(&join->inputs, "X") : NULL;
    double factor, term;
    if (!parts || parts->count != 2 || !is_axis(join, "axis", axis))
        return false;
    *first = parts->at[1];
    *second = pt_match_affine(m, parts->at[0], &factor, &term);
    return factor == -1 && term == 0;
}

/* What has its last two of five axes merged. */
static pt_var *unmerged(pt_match *m, const pt_var *var, int64_t depth) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(flatten_contiguous_range));
    if (op)
        return pt_match_x_if(
            m, op, pt_match_number(op, "start_axis") == DEPTH_AXIS || pt_match_number(op, "start_axis") == -2);
    op = pt_match_op(m, var, PT_DEF(reshape2));
    return pt_match_x_if(m, op, op && pt_match_list(op, "shape", PT_INTS(0, 0, 0, depth)));
}

static bool are_partners_of(pt_match *m, const pt_var *partners, pt_found *found) {
    pt_var *x = found->x, *first, *second;
    const pt_op *concat = pt_match_op(m, partners, PT_DEF(concat));
    found->pairs_neighbours = !concat;
    if (concat)
        return joins_turned(m, concat, DEPTH_AXIS, &first, &second) && are_halves_of(m, first, second, x);
    const pt_op *stack = pt_match_op(m, unmerged(m, partners, x->dims.at[DEPTH_AXIS]), PT_DEF(stack));
    return joins_turned(m, stack, DEPTH_AXIS + 1, &first, &second) && is_slice_of(m, first, x, 0, 2) &&
           is_slice_of(m, second, x, 1, 2);
}

/* A row for each step, the same for all samples and heads. */
static bool is_table_for(const pt_var *table, const pt_var *x, bool has_heads_first) {
    const int64_t *dims = table->dims.at;
    int steps = has_heads_first ? 2 : 1;
    if (table->dims.count == 2)
        return has_heads_first && dims[0] == x->dims.at[steps] && dims[1] == x->dims.at[DEPTH_AXIS];
    return has_depth(table, x->dims.at[DEPTH_AXIS]) && dims[0] == 1 && dims[3 - steps] == 1 &&
           dims[steps] == x->dims.at[steps];
}

static bool crossed_term(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->sin = pair[1];
    return pt_same_dims(pair[0], found->x) && pt_same_dims(found->sin, found->cos) &&
           are_partners_of(m, pair[0], found);
}

/* `found->y` is the other term. */
static bool straight_term(pt_match *m, pt_var *const pair[2], pt_found *found) {
    pt_var *x = found->x = pair[0];
    found->cos = pair[1];
    if (x->dims.count != DEPTH_AXIS + 1 || x->dims.at[DEPTH_AXIS] <= 0 || x->dims.at[DEPTH_AXIS] % 2)
        return false;
    found->has_heads_first = !is_table_for(found->cos, x, false);
    return is_table_for(found->cos, x, found->has_heads_first) &&
           pt_match_either_way(m, found->y, PT_DEF(elementwise_mul), crossed_term, found);
}

static bool both_terms(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->y = pair[1];
    return pt_match_either_way(m, pair[0], PT_DEF(elementwise_mul), straight_term, found);
}

static bool has_row_for_each_step(pt_match *m, const pt_var *table, const pt_found *found) {
    int steps = found->has_heads_first ? -2 : -3;
    return pt_sizes_match(pt_size_at(m->sizes, table, steps), pt_size_at(m->sizes, found->x, steps));
}

static bool find_rotary(pt_match *m, pt_var *result, pt_found *found) {
    return pt_match_either_way(m, result, PT_DEF(elementwise_add), both_terms, found) &&
           pt_same_dims(result, found->x) && has_row_for_each_step(m, found->cos, found) &&
           has_row_for_each_step(m, found->sin, found);
}

static void build_rotary(pt_fusing *f, const pt_found *o, pt_var *result) {
    pt_var *x = pt_steps_first(f, o, o->x);
    pt_var *sines = pt_steps_first(f, o, o->sin);
    pt_var *cosines = pt_steps_first(f, o, o->cos);
    pt_var *out = pt_steps_first_result(f, o, result);
    PT_BUILD(&f->builder, fused_rotary_position_embedding, PT_IN("q", x), PT_IN("sin", sines), PT_IN("cos", cosines),
             PT_OUT("out_q", out), PT_INT("use_neox_rotary_style", o->pairs_neighbours));
    pt_give_heads_first(f, out, result);
}

const pt_pattern pt_rotary_pattern = {"fused_rotary_position_embedding", find_rotary, build_rotary};
