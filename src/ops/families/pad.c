#include "ops/pad.gen.h"

#include "ops/moves.h"

enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR };

typedef struct margins {
    int first, end; /* the axes that are padded */
    int64_t before[PT_MAX_RANK], after[PT_MAX_RANK];
} margins;

static bool read_margins(pt_call *call, const padding_args *a, const pt_tensor *tensor, margins *m) {
    int rank = tensor->shape.rank, padded = a->spatial_rank ? (int)a->spatial_rank : rank;
    if (a->spatial_rank && !pt_expect_rank(call, tensor, padded + 2, padded + 2))
        return false;
    if (a->paddings.count != 2 * (size_t)padded)
        return pt_call_fail(call, "paddings has %zu items, not %d", a->paddings.count, 2 * padded);
    *m = (margins){.first = rank - padded - (int)a->channels_last, .end = rank - (int)a->channels_last};
    const int64_t *pair = a->paddings.at;
    for (int i = 0; i < padded; i++, pair += 2) {
        int axis = a->lists_last_first ? m->end - 1 - i : m->first + i;
        if (PT_MIN(pair[0], pair[1]) < -PT_MAX_ELEMENTS || PT_MAX(pair[0], pair[1]) > PT_MAX_ELEMENTS)
            return pt_call_fail(call, "the padding of axis %d is too large", axis);
        m->before[axis] = pair[0];
        m->after[axis] = pair[1];
    }
    return true;
}

/* Adds the margins to the shape, or with a sign of -1 takes them away. */
static bool add_margins(pt_call *call, const margins *m, int64_t sign, pt_shape *shape) {
    for (int axis = m->first; axis < m->end; axis++)
        if (shape->dims[axis] != PT_UNKNOWN && (shape->dims[axis] += sign * (m->before[axis] + m->after[axis])) < 0)
            return pt_call_fail(call, "the padding leaves axis %d a negative size", axis);
    return true;
}

static bool infer_pad(pt_call *call, const padding_args *a) {
    margins m;
    pt_shape shape = a->x->shape;
    if (!read_margins(call, a, a->x, &m))
        return false;
    for (int axis = m.first; axis < m.end && a->mode != CONSTANT; axis++) {
        int64_t needed = a->mode == REFLECT ? PT_MAX(PT_MAX(m.before[axis], m.after[axis]), 0) + 1 : 1;
        if (shape.dims[axis] != PT_UNKNOWN && shape.dims[axis] < needed)
            return pt_call_fail(call, "axis %d of %s is too short for this padding", axis, pt_shape_text(&shape).text);
    }
    if (!add_margins(call, &m, 1, &shape))
        return false;
    pt_output_shape(a->out, shape);
    return pt_expect_shape(call, a->out_grad, shape);
}

static bool infer_pad_grad(pt_call *call, const padding_args *a) {
    margins m;
    pt_shape shape = a->out_grad->shape;
    if (!read_margins(call, a, a->out_grad, &m) || !add_margins(call, &m, -1, &shape))
        return false;
    pt_output_shape(a->x_grad, shape);
    return true;
}

/* The position within an axis that stands for `at`, which may lie outside it. */
static int64_t source_position(int64_t mode, int64_t at, int64_t size) {
    if (at >= 0 && at < size)
        return at;
    switch (mode) {
    case REFLECT: return at < 0 ? -at : 2 * (size - 1) - at;
    case REPLICATE: return at < 0 ? 0 : size - 1;
    case CIRCULAR: return (at % size + size) % size;
    default: return PT_NO_ROW;
    }
}

/* Refines the picks axis by axis, in place and so from the back. */
static void pick_sources(const padding_args *a, const margins *m, const pt_shape *in, const pt_shape *out,
                         int64_t *index) {
    int64_t count = 1;
    index[0] = 0;
    for (int axis = m->first; axis < m->end; count *= out->dims[axis++])
        for (int64_t i = count; i-- > 0;)
            for (int64_t row = index[i], at = out->dims[axis]; at-- > 0;) {
                int64_t from = source_position(a->mode, at - m->before[axis], in->dims[axis]);
                index[i * out->dims[axis] + at] =
                    row == PT_NO_ROW || from == PT_NO_ROW ? PT_NO_ROW : row * in->dims[axis] + from;
            }
}

static bool run_pad(pt_call *call, const padding_args *a) {
    const pt_tensor *in = a->out ? a->x : a->x_grad, *out = a->out ? a->out : a->out_grad;
    margins m;
    pt_picks picks;
    if (!in)
        return true;
    if (!read_margins(call, a, in, &m))
        return false;
    while (m.first < m.end && !m.before[m.first] && !m.after[m.first])
        m.first++;
    while (m.first < m.end && !m.before[m.end - 1] && !m.after[m.end - 1])
        m.end--;
    if (!pt_picks_init(call, &picks, &in->shape, m.first, m.end, pt_shape_span(&out->shape, m.first, m.end)))
        return false;
    if (picks.count)
        pick_sources(a, &m, &in->shape, &out->shape, picks.index);
    if (!a->out)
        return pt_run_picks(call, &picks);
    if (a->mode == CONSTANT)
        pt_fill_tensor(a->out, a->value);
    pt_gather(pt_dtype_size(in->dtype), out->data, in->data, &picks);
    return true;
}
