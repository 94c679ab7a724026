#include "ops/signal.gen.h"

#include "kernels/convert.h"
#include "kernels/fourier.h"
#include "kernels/parallel.h"
#include "ops/moves.h"

#include <inttypes.h>

/* Each transform, and each of their gradients, is the complex one between two changes of shape. */

enum { SCALES_BACKWARD, SCALES_FORWARD, SCALES_BOTH };

/* The whole of a signal or of its spectrum. */
typedef struct spectrum {
    pt_shape shape;
    int axes[PT_MAX_RANK], last;
    double complex *at;
} spectrum;

static bool plan_spectrum(pt_call *call, const fourier_args *a, const pt_tensor *tensor, spectrum *s) {
    *s = (spectrum){.shape = tensor->shape};
    if (!a->axes.count)
        return pt_call_fail(call, "axes is empty");
    if (!pt_expect_rank(call, tensor, 1, PT_MAX_RANK) || !pt_distinct_axes(call, s->axes, a->axes, s->shape.rank))
        return false;
    for (size_t i = 0; i < a->axes.count; i++)
        if (!s->shape.dims[s->axes[i]])
            return pt_call_fail(call, "axis %d has no elements to transform", s->axes[i]);
    s->last = s->axes[a->axes.count - 1];
    return true;
}

static pt_shape halved(const spectrum *s) {
    pt_shape shape = s->shape;
    shape.dims[s->last] = shape.dims[s->last] < 0 ? PT_UNKNOWN : shape.dims[s->last] / 2 + 1;
    return shape;
}

static bool infer_c2c(pt_call *call, const fourier_args *a) {
    a->out->shape = a->x->shape;
    return plan_spectrum(call, a, a->x, &(spectrum){0});
}

static bool infer_r2c(pt_call *call, const fourier_args *a) {
    spectrum s;
    if (!plan_spectrum(call, a, a->x, &s))
        return false;
    a->out->shape = a->onesided ? halved(&s) : s.shape;
    return true;
}

static bool infer_c2r(pt_call *call, const fourier_args *a) {
    spectrum s;
    if (!plan_spectrum(call, a, a->x, &s))
        return false;
    int64_t half = s.shape.dims[s.last], *size = &s.shape.dims[s.last];
    *size = a->last_dim_size ? a->last_dim_size : half < 0 ? PT_UNKNOWN : 2 * (half - 1);
    if (a->last_dim_size < 0 || *size == 0)
        return pt_call_fail(call, "it would give %" PRId64 " elements along axis %d", *size, s.last);
    a->out->shape = s.shape;
    return pt_expect_shape(call, a->x, halved(&s));
}

static bool infer_c2r_grad(pt_call *call, const fourier_args *a) {
    spectrum s;
    if (!plan_spectrum(call, a, a->out_grad, &s))
        return false;
    pt_output_shape(a->x_grad, halved(&s));
    return true;
}

typedef struct lines {
    pt_fourier plan;
    bool forward;
    int64_t stride;
    double complex *at, *work;
} lines;

static void transform_lines(void *context, int64_t first, int64_t end, int worker) {
    const lines *l = context;
    for (int64_t line = first; line < end; line++)
        pt_fourier_transform(&l->plan, l->forward,
                             l->at + line / l->stride * l->plan.length * l->stride + line % l->stride, l->stride,
                             l->work + worker * l->plan.padded);
}

static bool transform_axis(pt_call *call, const spectrum *s, int axis, bool forward) {
    enum { COST_OF_ONE = 20 };
    int64_t length = s->shape.dims[axis];
    double complex *tables = pt_call_workspace(call, pt_fourier_table_size(length), sizeof *tables);
    if (!tables)
        return false;
    lines l = {pt_fourier_plan(length, tables), forward, pt_shape_span(&s->shape, axis + 1, s->shape.rank),
               .at = s->at};
    l.work = pt_call_workspace(call, pt_dim_mul(l.plan.padded, pt_thread_count()), sizeof *l.work);
    if (l.work)
        pt_parallel_for(pt_shape_count(&s->shape) / length, l.plan.padded * COST_OF_ONE, transform_lines, &l);
    return l.work;
}

/* A gradient op applies the adjoint: the other direction, with the same factor. */
static bool transform(pt_call *call, const fourier_args *a, const spectrum *s) {
    int64_t count = pt_shape_count(&s->shape);
    double points = 1;
    for (size_t i = 0; count && i < a->axes.count; i++) {
        points *= (double)s->shape.dims[s->axes[i]];
        if (!transform_axis(call, s, s->axes[i], a->forward == !call->def->forward))
            return false;
    }
    double divisor = a->normalization == SCALES_BOTH                      ? sqrt(points)
                     : a->forward == (a->normalization == SCALES_FORWARD) ? points
                                                                          : 1;
    for (int64_t i = 0; i < count; i++)
        s->at[i] /= divisor;
    return true;
}

static bool allocate_spectrum(pt_call *call, const fourier_args *a, const pt_tensor *like, spectrum *s) {
    return plan_spectrum(call, a, like, s) && (s->at = pt_call_workspace(call, pt_tensor_count(like), sizeof *s->at));
}

static pt_view leading_part(const spectrum *s, const pt_tensor *part) {
    pt_view view = pt_view_of(&s->shape);
    pt_view_narrow(&view, s->last, 0, part->shape.dims[s->last], 1);
    return view;
}

/* Transforms all of `in`, and keeps as much as `out` holds. */
static bool analyse(pt_call *call, const fourier_args *a, const pt_tensor *in, pt_tensor *out, spectrum *s) {
    if (!allocate_spectrum(call, a, in, s))
        return false;
    pt_convert(PT_COMPLEX128, s->at, in->dtype, in->data, pt_tensor_count(in));
    if (!transform(call, a, s))
        return false;
    pt_view kept = leading_part(s, out);
    pt_view_read(sizeof *s->at, out->data, s->at, &kept);
    return true;
}

/* In a real signal's spectrum, each frequency but 0 and the highest also stands for its opposite. */
static void count_opposites(const spectrum *s, double complex *elements, const pt_shape *shape) {
    int64_t stride = pt_shape_span(shape, s->last + 1, shape->rank);
    for (int64_t i = 0, count = pt_shape_count(shape); i < count; i++) {
        int64_t frequency = i / stride % shape->dims[s->last];
        if (frequency && 2 * frequency != s->shape.dims[s->last])
            elements[i] *= 2;
    }
}

/* Pads `in` with zeros to the shape of `out`, which gets the real parts of its transform. */
static bool synthesise(pt_call *call, const fourier_args *a, const pt_tensor *in, bool mirrors, pt_tensor *out) {
    spectrum s;
    if (!allocate_spectrum(call, a, out, &s))
        return false;
    pt_view given = leading_part(&s, in);
    memset(s.at, 0, (size_t)pt_tensor_count(out) * sizeof *s.at);
    pt_view_write(sizeof *s.at, s.at, &given, in->data);
    if (mirrors)
        count_opposites(&s, s.at, &s.shape);
    if (!transform(call, a, &s))
        return false;
    pt_convert(PT_FP64, out->data, PT_COMPLEX128, s.at, pt_tensor_count(out));
    return true;
}

static bool run_transform(pt_call *call, const fourier_args *a) {
    return analyse(call, a, a->x, a->out, &(spectrum){0});
}

static bool run_c2c_grad(pt_call *call, const fourier_args *a) {
    return !a->x_grad || analyse(call, a, a->out_grad, a->x_grad, &(spectrum){0});
}

static bool run_r2c_grad(pt_call *call, const fourier_args *a) {
    if (a->out_grad->shape.rank != a->x->shape.rank)
        return pt_expect_rank(call, a->out_grad, a->x->shape.rank, a->x->shape.rank);
    return !a->x_grad || synthesise(call, a, a->out_grad, false, a->x_grad);
}

static bool run_c2r(pt_call *call, const fourier_args *a) {
    return synthesise(call, a, a->x, true, a->out);
}

static bool run_c2r_grad(pt_call *call, const fourier_args *a) {
    spectrum s;
    if (!a->x_grad)
        return true;
    if (!analyse(call, a, a->out_grad, a->x_grad, &s))
        return false;
    count_opposites(&s, a->x_grad->data, &a->x_grad->shape);
    return true;
}

/* Frames */

static bool check_framing(pt_call *call, const framing_args *a, int least_rank) {
    if (a->hop_length < 1)
        return pt_call_fail(call, "hop_length is %" PRId64 ", but should be positive", a->hop_length);
    if (a->axis != 0 && a->axis != -1)
        return pt_call_fail(call, "axis is %" PRId64 ", but should be 0 or -1", a->axis);
    return pt_expect_rank(call, a->x, least_rank, PT_MAX_RANK - 1);
}

static pt_selection *select_frames(pt_call *call, const framing_args *a, const pt_shape *signal, int64_t length) {
    int axis = a->axis ? signal->rank - 1 : 0;
    int64_t samples = signal->dims[axis];
    if (length < 1 || (samples >= 0 && length > samples)) {
        pt_error_set(call->error, PT_FAILED, "frames of %" PRId64 " do not fit the shape %s", length,
                     pt_shape_text(signal).text);
        return NULL;
    }
    pt_selection *frames = pt_select_all(call, signal);
    pt_view *view = &frames->view;
    struct pt_view_axis within = {length, view->axes[axis].stride};
    struct pt_view_axis across = {samples < 0 ? PT_UNKNOWN : 1 + (samples - length) / a->hop_length,
                                  PT_MIN(a->hop_length, PT_MAX(samples, 0)) * within.stride};
    memmove(&view->axes[axis + 1], &view->axes[axis], (size_t)(view->rank++ - axis) * sizeof within);
    view->axes[axis] = a->axis ? within : across;
    view->axes[axis + 1] = a->axis ? across : within;
    for (frames->shape.rank = 0; frames->shape.rank < view->rank; frames->shape.rank++)
        frames->shape.dims[frames->shape.rank] = view->axes[frames->shape.rank].size;
    return frames;
}

static bool infer_frame(pt_call *call, const framing_args *a) {
    return check_framing(call, a, 1) &&
           pt_infer_selection(a->out, select_frames(call, a, &a->x->shape, a->frame_length));
}

static bool add_frames(const pt_selection *selection, const pt_tensor *frames, pt_tensor *signal) {
    pt_tensor_zero(signal);
    if (selection && signal)
        pt_view_add(signal->data, &selection->view, frames->data);
    return selection;
}

static bool run_frame(pt_call *call, const framing_args *a) {
    const pt_selection *frames = select_frames(call, a, &a->x->shape, a->frame_length);
    return a->out_grad ? add_frames(frames, a->out_grad, a->x_grad) : pt_run_selection(call, frames);
}

static int64_t frame_length_of(const framing_args *a) {
    return a->x->shape.dims[a->axis ? a->x->shape.rank - 2 : 1];
}

static bool infer_overlap(pt_call *call, const framing_args *a) {
    if (!check_framing(call, a, 2))
        return false;
    int rank = a->x->shape.rank;
    int64_t count = a->x->shape.dims[a->axis ? rank - 1 : 0];
    if (!count || !frame_length_of(a))
        return pt_call_fail(call, "the shape %s has no frames", pt_shape_text(&a->x->shape).text);
    a->out->shape = a->x->shape;
    pt_shape_remove(&a->out->shape, a->axis ? rank - 1 : 0);
    a->out->shape.dims[a->axis ? rank - 2 : 0] = pt_dim_add(pt_dim_mul(count - 1, a->hop_length), frame_length_of(a));
    return true;
}

static bool run_overlap(pt_call *call, const framing_args *a) {
    return add_frames(select_frames(call, a, &a->out->shape, frame_length_of(a)), a->x, a->out);
}

static bool run_overlap_grad(pt_call *call, const framing_args *a) {
    return pt_expect_rank(call, a->out_grad, 1, PT_MAX_RANK) &&
           pt_run_selection(call, select_frames(call, a, &a->out_grad->shape, frame_length_of(a)));
}
