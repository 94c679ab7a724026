#include "ops/rotary.gen.h"

#include "kernels/real.h"
#include "ops/rewrite.h"

#include <inttypes.h>

typedef fused_rotary_position_embedding_args rotary_args;

enum { OPERANDS = 3 };

/* q, k and v and where each goes, or the gradients in the other direction. Any but the first source may be NULL. */
typedef struct flow {
    const pt_tensor *from[OPERANDS];
    pt_tensor *to[OPERANDS];
    bool backward;
} flow;

static flow forward_flow(const rotary_args *a) {
    return (flow){{a->q, a->k, a->v}, {a->out_q, a->out_k, a->out_v}, false};
}

static flow backward_flow(const rotary_args *a) {
    return (flow){{a->out_q_grad, a->out_k_grad, a->out_v_grad}, {a->q_grad, a->k_grad, a->v_grad}, true};
}

/* The tables are [positions, depth] or [1, positions, 1, depth]. */
static int64_t table_rows(const pt_tensor *table) {
    return table->shape.dims[table->shape.rank == 4];
}

static bool check_tables(pt_call *call, const rotary_args *a, const pt_shape *q) {
    if (!a->sin != !a->cos)
        return pt_call_fail(call, "sin and cos come together");
    if (!pt_expect_shape(call, a->position_ids, PT_SHAPE(q->dims[a->time_major], q->dims[!a->time_major])))
        return false;
    if (!a->sin)
        return true;
    pt_shape shape =
        a->sin->shape.rank == 4 ? PT_SHAPE(1, PT_UNKNOWN, 1, q->dims[3]) : PT_SHAPE(PT_UNKNOWN, q->dims[3]);
    return pt_expect_shape(call, a->sin, shape) && pt_expect_shape(call, a->cos, a->sin->shape);
}

static bool infer_flow(pt_call *call, const rotary_args *a, flow f) {
    const pt_shape *q = &f.from[0]->shape;
    if (!pt_expect_rank(call, f.from[0], 4, 4))
        return false;
    if (q->dims[3] > 0 && q->dims[3] % 2)
        return pt_call_fail(call, "a depth of %" PRId64 " does not divide into pairs", q->dims[3]);
    for (int i = 0; i < OPERANDS; i++) {
        if (!pt_expect_shape(call, f.from[i], PT_SHAPE(q->dims[0], q->dims[1], PT_UNKNOWN, q->dims[3])))
            return false;
        if (f.from[i])
            pt_output_shape(f.to[i], f.from[i]->shape);
    }
    return check_tables(call, a, q);
}

static bool infer_rotary(pt_call *call, const rotary_args *a) {
    return infer_flow(call, a, forward_flow(a));
}

static bool infer_rotary_grad(pt_call *call, const rotary_args *a) {
    return infer_flow(call, a, backward_flow(a));
}

/* A token is an index into the first two axes. */
static bool find_position(pt_call *call, const rotary_args *a, const pt_shape *shape, int64_t token,
                          int64_t *position) {
    int64_t index[2] = {token / shape->dims[1], token % shape->dims[1]};
    int64_t sample = index[a->time_major], step = index[!a->time_major];
    const int64_t *ids = pt_data_of(a->position_ids);
    *position = ids ? ids[sample * shape->dims[!a->time_major] + step] : step;
    return !a->sin || (*position >= 0 && *position < table_rows(a->sin)) ||
           pt_call_fail(call, "position %" PRId64 " is outside the %" PRId64 " rows of sin and cos", *position,
                        table_rows(a->sin));
}

typedef struct turn {
    double cosine, sine;
} turn;

/* As in Paddle, without tables neighbours share a frequency, whichever features are paired. */
static turn turn_at(const rotary_args *a, int64_t depth, int64_t position, int64_t feature) {
    if (a->sin)
        return (turn){pt_real_get(a->cos->dtype, a->cos->data, position * depth + feature),
                      pt_real_get(a->sin->dtype, a->sin->data, position * depth + feature)};
    double angle = (double)position * pow(a->rotary_emb_base, (double)(feature % 2 - feature) / (double)depth);
    return (turn){cos(angle), sin(angle)};
}

static void rotate_token(const rotary_args *a, const flow *f, int operand, int64_t token, int64_t position) {
    const pt_tensor *from = f->from[operand];
    int64_t heads = from->shape.dims[2], depth = from->shape.dims[3], apart = a->use_neox_rotary_style ? 1 : depth / 2;
    for (int64_t pair = 0; pair < depth / 2; pair++) {
        int64_t feature = a->use_neox_rotary_style ? 2 * pair : pair;
        turn first = turn_at(a, depth, position, feature), second = turn_at(a, depth, position, feature + apart);
        /* The gradient is the transposed matrix. */
        double upper = f->backward ? second.sine : -first.sine, lower = f->backward ? -first.sine : second.sine;
        for (int64_t head = 0, at = token * heads * depth + feature; head < heads; head++, at += depth) {
            double x = pt_real_get(from->dtype, from->data, at), y = pt_real_get(from->dtype, from->data, at + apart);
            pt_real_put(from->dtype, f->to[operand]->data, at, first.cosine * x + upper * y);
            pt_real_put(from->dtype, f->to[operand]->data, at + apart, lower * x + second.cosine * y);
        }
    }
}

static bool run_flow(pt_call *call, const rotary_args *a, flow f) {
    for (int i = 0; i < OPERANDS; i++) {
        if (f.to[i] && !f.from[i] && f.backward)
            return pt_call_fail(call, "a gradient is wanted where none comes in");
        if (!f.to[i] || !f.from[i])
            continue;
        const pt_shape *shape = &f.from[i]->shape;
        if (!f.to[i]->data && !pt_call_allocate(call, f.to[i], *shape))
            return false;
        for (int64_t token = 0, position; token < pt_shape_span(shape, 0, 2); token++) {
            if (!find_position(call, a, shape, token, &position))
                return false;
            rotate_token(a, &f, i, token, position);
        }
    }
    return true;
}

static bool run_rotary(pt_call *call, const rotary_args *a) {
    return run_flow(call, a, forward_flow(a));
}

static bool run_rotary_grad(pt_call *call, const rotary_args *a) {
    return run_flow(call, a, backward_flow(a));
}

static pt_var *in_pairs(pt_rewrite *r, const rotary_args *a, pt_var *x, int64_t depth) {
    bool neighbours = a->use_neox_rotary_style;
    return pt_split_axis(r, x, 3, neighbours ? depth / 2 : 2, neighbours ? 2 : depth / 2);
}

static int pair_axis(const rotary_args *a) {
    return a->use_neox_rotary_style ? 4 : 3;
}

static pt_var *partners(pt_rewrite *r, const rotary_args *a, pt_var *pairs) {
    return PT_BUILD(&r->builder, flip, PT_IN("X", pairs), PT_INT_LIST("axis", PT_INTS(pair_axis(a))));
}

static pt_var *first_along(pt_rewrite *r, pt_var *x, pt_ints axes) {
    pt_ints starts = {(const int64_t[]){0, 0, 0}, axes.count}, ends = {(const int64_t[]){1, 1, 1}, axes.count};
    return PT_BUILD(&r->builder, slice, PT_IN("Input", x), PT_INT_LIST("axes", axes), PT_INT_LIST("starts", starts),
                    PT_INT_LIST("ends", ends));
}

/* Each token's position, as [batch, steps, 1, 1] in the order of q's axes. */
static pt_var *positions_of(pt_rewrite *r, const rotary_args *a, pt_var *q) {
    if (!a->position_ids)
        return pt_positions_like(r, first_along(r, q, PT_INTS(2, 3)), !a->time_major);
    pt_var *ids = pt_reshaped(r, pt_take(r, a->position_ids), PT_INTS(0, 0, 1, 1));
    return a->time_major ? pt_transposed(r, ids, PT_INTS(1, 0, 2, 3)) : ids;
}

static pt_var *look_up(pt_rewrite *r, const pt_tensor *table, pt_var *positions, int64_t depth) {
    pt_var *rows = pt_reshaped(r, pt_take(r, table), PT_INTS(-1, depth));
    return PT_BUILD(&r->builder, gather_nd, PT_IN("X", rows), PT_IN("Index", positions));
}

static pt_var *angles_of(pt_rewrite *r, const rotary_args *a, pt_var *q, pt_var *positions, int64_t depth) {
    pt_var *features = pt_as_type(r, pt_positions_like(r, first_along(r, q, PT_INTS(0, 1, 2)), 3), r->dtype);
    pt_var *pairs = PT_APPLY(r, floor, pt_affine(r, features, 0.5, 0));
    pt_var *frequencies = PT_APPLY(r, exp, pt_affine(r, pairs, -2 * log(a->rotary_emb_base) / (double)depth, 0));
    return pt_times(r, pt_as_type(r, positions, r->dtype), frequencies);
}

static bool decompose_flow(pt_rewrite *r, const rotary_args *a, flow f) {
    int64_t depth = f.from[0]->shape.dims[3];
    if (depth <= 0)
        return pt_decline(r, "its depth is not known");
    pt_var *q = pt_operand_var(r, f.from[0]), *positions = positions_of(r, a, q);
    pt_var *angles = a->sin ? NULL : angles_of(r, a, q, positions, depth);
    pt_var *cosines = in_pairs(r, a, a->sin ? look_up(r, a->cos, positions, depth) : PT_APPLY(r, cos, angles), depth);
    pt_var *sines = in_pairs(r, a, a->sin ? look_up(r, a->sin, positions, depth) : PT_APPLY(r, sin, angles), depth);
    /* The first of each pair subtracts its partner, and the second adds it. */
    sines = pt_times(r, sines, pt_affine(r, pt_as_type(r, pt_positions_like(r, sines, pair_axis(a)), r->dtype), 2, -1));
    if (f.backward)
        sines = partners(r, a, sines);
    for (int i = 0; i < OPERANDS; i++) {
        if (!f.from[i])
            continue;
        pt_var *pairs = in_pairs(r, a, pt_take(r, f.from[i]), depth), *straight = pt_times(r, pairs, cosines);
        pt_give(r, f.to[i], pt_merge_axes(r, pt_plus(r, straight, pt_times(r, partners(r, a, pairs), sines)), 3, 4));
    }
    return true;
}

static bool decompose_rotary(pt_rewrite *r, const rotary_args *a) {
    return decompose_flow(r, a, forward_flow(a));
}

static bool decompose_rotary_grad(pt_rewrite *r, const rotary_args *a) {
    return decompose_flow(r, a, backward_flow(a));
}
