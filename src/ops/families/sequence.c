#include "ops/sequence.gen.h"

#include "ops/gradient.h"
#include "ops/sequences.h"

#include <inttypes.h>

/* Expanding and slicing */

typedef struct row_range {
    int64_t first, count;
} row_range;

/* The result is these ranges of X, one after another. */
typedef struct row_plan {
    PT_VEC(row_range) ranges;
    int64_t rows;
    bool ranges_are_sequences;
} row_plan;

static void take_rows(pt_call *call, row_plan *plan, int64_t first, int64_t count, int64_t times) {
    for (int64_t i = 0; i < times; i++)
        PT_PUSH(call->scratch, &plan->ranges, (row_range){first, count});
    plan->rows = pt_dim_add(plan->rows, pt_dim_mul(count, times));
}

static bool plan_repeats(pt_call *call, const pt_tensor *x, const pt_sequences *own, pt_sequences repeats,
                         row_plan *plan) {
    int64_t count = own ? own->count : x->shape.dims[0];
    if (count != repeats.count)
        return pt_call_fail(call, "X has %" PRId64 " %s, but Y has %" PRId64 " sequences", count,
                            own ? "sequences" : "rows", repeats.count);
    for (int64_t s = 0; s < count; s++)
        take_rows(call, plan, own ? own->starts[s] : s, own ? pt_sequence_length(*own, s) : 1,
                  pt_sequence_length(repeats, s));
    plan->ranges_are_sequences = own != NULL;
    return true;
}

static bool plan_expand(pt_call *call, const sequence_rows_args *a, row_plan *plan) {
    int64_t levels = (int64_t)pt_tensor_lod_levels(a->y), level = a->ref_level == -1 ? levels - 1 : a->ref_level;
    pt_sequences own;
    if (level < 0 || level >= levels)
        return pt_call_fail(call, "ref_level is %" PRId64 ", but Y's LoD has %" PRId64 " levels", a->ref_level, levels);
    return (!a->x->nesting || pt_flat_sequences(call, a->x, &own)) &&
           plan_repeats(call, a->x, a->x->nesting ? &own : NULL, pt_sequences_of(pt_tensor_lod(a->y, (size_t)level)),
                        plan);
}

static bool plan_expand_as(pt_call *call, const sequence_rows_args *a, row_plan *plan) {
    pt_sequences repeats;
    return pt_flat_sequences(call, a->y, &repeats) && plan_repeats(call, a->x, NULL, repeats, plan);
}

static bool plan_slice(pt_call *call, const sequence_rows_args *a, row_plan *plan) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->x, &sequences) || !pt_expect_count(call, a->offset, sequences.count) ||
        !pt_expect_count(call, a->length, sequences.count))
        return false;
    const int64_t *offset = a->offset->data, *length = a->length->data;
    for (int64_t s = 0; s < sequences.count; s++) {
        int64_t available = pt_sequence_length(sequences, s);
        if (offset[s] < 0 || length[s] < 0 || length[s] > available - offset[s])
            return pt_call_fail(call, "sequence %" PRId64 " has %" PRId64 " rows, so not %" PRId64 " from row %" PRId64,
                                s, available, length[s], offset[s]);
        take_rows(call, plan, sequences.starts[s] + offset[s], length[s], 1);
    }
    plan->ranges_are_sequences = true;
    return true;
}

static bool plan_rows(pt_call *call, const sequence_rows_args *a, row_plan *plan) {
    static bool (*const planners[])(pt_call *, const sequence_rows_args *, row_plan *) = {plan_expand, plan_expand_as,
                                                                                          plan_slice};
    *plan = (row_plan){0};
    return planners[a->plan](call, a, plan);
}

static bool infer_rows(pt_call *call, const sequence_rows_args *a) {
    a->out->shape = pt_with_rows(a->x->shape, PT_UNKNOWN);
    return pt_expect_rank(call, a->x, 1, PT_MAX_RANK);
}

static bool run_rows(pt_call *call, const sequence_rows_args *a) {
    row_plan plan;
    if (!plan_rows(call, a, &plan) || !pt_call_allocate(call, a->out, pt_with_rows(a->x->shape, plan.rows)))
        return false;
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, plan.ranges.count + 1);
    for (size_t i = 0; i < plan.ranges.count; i++) {
        row_range range = plan.ranges.at[i];
        pt_copy_rows(a->out, starts[i], a->x, range.first, range.count, pt_row_width(a->x));
        starts[i + 1] = starts[i] + range.count;
    }
    return !plan.ranges_are_sequences ||
           pt_output_sequences(call, a->out, (pt_sequences){starts, (int64_t)plan.ranges.count});
}

static bool run_rows_grad(pt_call *call, const sequence_rows_args *a) {
    row_plan plan;
    if (!plan_rows(call, a, &plan) || !pt_expect_shape(call, a->out_grad, pt_with_rows(a->x->shape, plan.rows)))
        return false;
    const double *from = a->out_grad->data;
    int64_t width = pt_row_width(a->x);
    pt_tensor_zero(a->x_grad);
    PT_EACH(range, plan.ranges)
        for (int64_t i = 0; a->x_grad && i < range->count * width; i++)
            pt_doubles(a->x_grad)[range->first * width + i] += *from++;
    return true;
}

/* Reversing and joining */

static bool run_reverse(pt_call *call, const sequence_reverse_args *a) {
    pt_sequences sequences;
    if (!pt_flat_sequences(call, a->x, &sequences))
        return false;
    for (int64_t s = 0; s < sequences.count; s++)
        for (int64_t t = 0; t < pt_sequence_length(sequences, s); t++)
            pt_copy_rows(a->y, sequences.starts[s] + t, a->x, sequences.starts[s + 1] - 1 - t, 1, pt_row_width(a->x));
    return true;
}

static bool reverse_back(pt_gradient *gradient, const sequence_reverse_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        PT_BUILD(gradient->builder, sequence_reverse, PT_IN("X", pt_output_grad(gradient, "Y", 0)),
                 PT_OUT("Y", x_grad));
    return !gradient->builder->failed;
}

static bool joined_shape(pt_call *call, pt_tensors parts, pt_shape *shape) {
    *shape = pt_with_rows(parts.at[0].shape, 0);
    PT_EACH(part, parts) {
        if (!pt_expect_rank(call, part, 1, PT_MAX_RANK) ||
            !pt_expect_shape(call, part, pt_with_rows(*shape, PT_UNKNOWN)))
            return false;
        shape->dims[0] = pt_dim_add(shape->dims[0], part->shape.dims[0]);
    }
    return true;
}

static bool infer_concat(pt_call *call, const sequence_concat_args *a) {
    return joined_shape(call, a->x, &a->out->shape);
}

static bool infer_concat_grad(pt_call *call, const sequence_concat_args *a) {
    return a->x_grad.count <= a->x.count || pt_call_fail(call, "there are more gradients than inputs");
}

/* The sequences of each part, and in `joined` those of the result. */
static pt_sequences *sequences_to_join(pt_call *call, pt_tensors parts, pt_sequences *joined) {
    pt_sequences *each = PT_ARRAY(call->scratch, pt_sequences, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        if (!pt_flat_sequences(call, &parts.at[i], &each[i]))
            return NULL;
        if (each[i].count != each[0].count) {
            pt_error_set(call->error, PT_FAILED, "its inputs have %" PRId64 " and %" PRId64 " sequences", each[0].count,
                         each[i].count);
            return NULL;
        }
    }
    int64_t *starts = PT_ARRAY(call->scratch, int64_t, each[0].count + 1);
    for (int64_t s = 0; s <= each[0].count; s++)
        for (size_t i = 0; i < parts.count; i++)
            starts[s] += each[i].starts[s];
    *joined = (pt_sequences){starts, each[0].count};
    return each;
}

static bool run_concat(pt_call *call, const sequence_concat_args *a) {
    pt_sequences joined, *each = sequences_to_join(call, a->x, &joined);
    for (int64_t s = 0, row = 0; each && s < joined.count; s++)
        for (size_t i = 0; i < a->x.count; row += pt_sequence_length(each[i++], s))
            pt_copy_rows(a->out, row, &a->x.at[i], each[i].starts[s], pt_sequence_length(each[i], s),
                         pt_row_width(a->out));
    return each && pt_output_sequences(call, a->out, joined);
}

static bool run_concat_grad(pt_call *call, const sequence_concat_args *a) {
    pt_sequences joined, *each = sequences_to_join(call, a->x, &joined);
    for (int64_t s = 0, row = 0; each && s < joined.count; s++)
        for (size_t i = 0; i < a->x.count; row += pt_sequence_length(each[i++], s))
            if (i < a->x_grad.count && a->x_grad.at[i].data)
                pt_copy_rows(&a->x_grad.at[i], each[i].starts[s], a->out_grad, row, pt_sequence_length(each[i], s),
                             pt_row_width(a->out_grad));
    return each != NULL;
}
