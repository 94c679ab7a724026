#include "ops/rescale.gen.h"

#include "kernels/axis.h"
#include "ops/normalization.h"

#include <inttypes.h>

enum { NCHW, NHWC };

/* For this op alone, Paddle takes AnyLayout to mean that the channels come last. */
static int affine_axis(const affine_channel_args *a) {
    return a->data_layout == NCHW ? 1 : a->x->shape.rank - 1;
}

static bool check_affine(pt_call *call, const affine_channel_args *a) {
    return pt_expect_rank(call, a->x, 2, PT_MAX_RANK) &&
           pt_expect_count(call, a->scale, a->x->shape.dims[affine_axis(a)]) &&
           pt_expect_count(call, a->bias, a->x->shape.dims[affine_axis(a)]);
}

static bool infer_affine(pt_call *call, const affine_channel_args *a) {
    a->out->shape = a->x->shape;
    return check_affine(call, a);
}

static bool infer_affine_grad(pt_call *call, const affine_channel_args *a) {
    pt_output_shape(a->bias_grad, a->scale->shape);
    return check_affine(call, a) && pt_expect_shape(call, a->out_grad, a->x->shape);
}

/* It is a batch norm whose statistics are those of a standard distribution. */
static bool as_norm(pt_call *call, const affine_channel_args *a, pt_norm *norm) {
    *norm = (pt_norm){.view = pt_norm_by_channel(&a->x->shape, affine_axis(a)), .frozen = true, .x = a->x->data};
    if (!pt_norm_prepare(call, norm, a->scale, a->bias))
        return false;
    for (int64_t c = 0; c < norm->view.groups; c++) {
        norm->mean[c] = 0;
        norm->inverse_sd[c] = 1;
    }
    return true;
}

static bool run_affine(pt_call *call, const affine_channel_args *a) {
    pt_norm norm;
    if (!as_norm(call, a, &norm))
        return false;
    pt_norm_apply(&norm, a->out->data);
    return true;
}

static bool run_affine_grad(pt_call *call, const affine_channel_args *a) {
    pt_norm norm;
    return as_norm(call, a, &norm) &&
           pt_norm_differentiate(call, &norm, a->out_grad->data, pt_data_of(a->x_grad), a->scale_grad, a->bias_grad);
}

static bool infer_unit_length(pt_call *call, const norm_args *a) {
    int axis;
    if (!pt_axis(&axis, a->axis, a->x->shape.rank, call->error))
        return false;
    pt_shape lengths = a->out->shape = a->x->shape;
    lengths.dims[axis] = 1;
    pt_output_shape(a->norm, lengths);
    return true;
}

static double lane_dot(pt_lanes lanes, int64_t lane, const pt_tensor *a, const pt_tensor *b) {
    double sum = 0;
    for (int64_t i = 0, at = pt_lane_element(lanes, lane, 0); i < lanes.length; i++, at += lanes.inner)
        sum += pt_doubles(a)[at] * pt_doubles(b)[at];
    return sum;
}

static bool run_unit_length(pt_call *call, const norm_args *a) {
    pt_lanes lanes = pt_lanes_along(&a->x->shape, (int)a->axis);
    for (int64_t lane = 0; lane < pt_lane_count(lanes); lane++) {
        double length = sqrt(lane_dot(lanes, lane, a->x, a->x) + a->epsilon);
        for (int64_t i = 0, at = pt_lane_element(lanes, lane, 0); i < lanes.length; i++, at += lanes.inner)
            pt_doubles(a->out)[at] = pt_doubles(a->x)[at] / length;
        if (a->norm)
            pt_doubles(a->norm)[lane] = length;
    }
    return true;
}

static bool run_unit_length_grad(pt_call *call, const norm_args *a) {
    pt_lanes lanes = pt_lanes_along(&a->x->shape, (int)a->axis);
    for (int64_t lane = 0; a->x_grad && lane < pt_lane_count(lanes); lane++) {
        double square = lane_dot(lanes, lane, a->x, a->x) + a->epsilon;
        double along = lane_dot(lanes, lane, a->x, a->out_grad) / square;
        for (int64_t i = 0, at = pt_lane_element(lanes, lane, 0); i < lanes.length; i++, at += lanes.inner)
            pt_doubles(a->x_grad)[at] = (pt_doubles(a->out_grad)[at] - pt_doubles(a->x)[at] * along) / sqrt(square);
    }
    return true;
}

static bool infer_lrn(pt_call *call, const lrn_args *a) {
    if (a->n < 1 || a->n % 2 == 0)
        return pt_call_fail(call, "n is %" PRId64 ", but must be odd and positive", a->n);
    a->out->shape = a->x->shape;
    pt_output_shape(a->mid_out, a->x->shape);
    return pt_expect_rank(call, a->x, 4, 4);
}

/* The elements in the channels around one: from `first` up to `end`, `step` apart. */
typedef struct window {
    int64_t first, end, step;
} window;

static window window_around(const lrn_args *a, int64_t at) {
    pt_lanes lanes = pt_lanes_along(&a->x->shape, a->data_format == NHWC ? 3 : 1);
    int64_t channel = at / lanes.inner % lanes.length, reach = a->n / 2;
    return (window){at - PT_MIN(reach, channel) * lanes.inner,
                    at + PT_MIN(reach + 1, lanes.length - channel) * lanes.inner, lanes.inner};
}

static double response(const lrn_args *a, window around) {
    double sum = 0;
    for (int64_t i = around.first; i < around.end; i += around.step)
        sum += pt_doubles(a->x)[i] * pt_doubles(a->x)[i];
    return a->k + a->alpha * sum;
}

static bool run_lrn(pt_call *call, const lrn_args *a) {
    for (int64_t at = 0, count = pt_tensor_count(a->x); at < count; at++) {
        double base = response(a, window_around(a, at));
        pt_doubles(a->out)[at] = pt_doubles(a->x)[at] * pow(base, -a->beta);
        if (a->mid_out)
            pt_doubles(a->mid_out)[at] = base;
    }
    return true;
}

static bool run_lrn_grad(pt_call *call, const lrn_args *a) {
    pt_tensor_zero(a->x_grad);
    for (int64_t at = 0, count = pt_tensor_count(a->x); a->x_grad && at < count; at++) {
        window around = window_around(a, at);
        double base = response(a, around), direct = pt_doubles(a->out_grad)[at] * pow(base, -a->beta);
        pt_doubles(a->x_grad)[at] += direct;
        for (int64_t i = around.first; i < around.end; i += around.step)
            pt_doubles(a->x_grad)[i] -=
                2 * a->alpha * a->beta * direct * pt_doubles(a->x)[at] / base * pt_doubles(a->x)[i];
    }
    return true;
}

static bool check_data_norm(pt_call *call, const data_norm_args *a) {
    if (!pt_expect_rank(call, a->x, 2, 2))
        return false;
    int64_t columns = a->x->shape.dims[1];
    if (a->enable_scale_and_shift && !(a->scale_w && a->bias))
        return pt_call_fail(call, "enable_scale_and_shift needs scale_w and bias");
    if (a->slot_dim > 0 && columns > 0 && columns % a->slot_dim)
        return pt_call_fail(call, "slot_dim %" PRId64 " does not divide %" PRId64 " columns", a->slot_dim, columns);
    const pt_tensor *by_column[] = {a->batch_size, a->batch_sum, a->batch_square_sum, a->scale_w, a->bias};
    for (size_t i = 0; i < PT_COUNT(by_column); i++)
        if (!pt_expect_count(call, by_column[i], columns))
            return false;
    return true;
}

static bool infer_data_norm(pt_call *call, const data_norm_args *a) {
    a->y->shape = a->x->shape;
    a->means->shape = a->scales->shape = PT_SHAPE(a->x->shape.dims[1]);
    return check_data_norm(call, a);
}

static bool infer_data_norm_grad(pt_call *call, const data_norm_args *a) {
    int64_t columns = a->x->shape.dims[1];
    pt_output_shape(a->batch_size_grad, PT_SHAPE(columns));
    pt_output_shape(a->batch_sum_grad, PT_SHAPE(columns));
    pt_output_shape(a->batch_square_sum_grad, PT_SHAPE(columns));
    pt_output_shape(a->scale_w_grad, PT_SHAPE(columns));
    pt_output_shape(a->bias_grad, PT_SHAPE(columns));
    return check_data_norm(call, a) && pt_expect_shape(call, a->y_grad, a->x->shape) &&
           pt_expect_count(call, a->means, columns) && pt_expect_count(call, a->scales, columns);
}

/* A slot's first column counts how often it was shown, and one that never was is left out. */
static bool is_shown(const data_norm_args *a, int64_t at) {
    return a->slot_dim <= 0 || !(fabs(pt_doubles(a->x)[at - at % a->slot_dim]) < 1e-7);
}

static bool run_data_norm(pt_call *call, const data_norm_args *a) {
    int64_t columns = a->x->shape.dims[1];
    for (int64_t c = 0; c < columns; c++) {
        pt_doubles(a->means)[c] = pt_doubles(a->batch_sum)[c] / pt_doubles(a->batch_size)[c];
        pt_doubles(a->scales)[c] = sqrt(pt_doubles(a->batch_size)[c] / pt_doubles(a->batch_square_sum)[c]);
    }
    for (int64_t at = 0, count = pt_tensor_count(a->x); at < count; at++) {
        int64_t c = at % columns;
        double y = (pt_doubles(a->x)[at] - pt_doubles(a->means)[c]) * pt_doubles(a->scales)[c];
        if (a->enable_scale_and_shift)
            y = y * pt_doubles(a->scale_w)[c] + pt_doubles(a->bias)[c];
        pt_doubles(a->y)[at] = is_shown(a, at) ? y : 0;
    }
    return true;
}

static void put(pt_tensor *wanted, int64_t at, double value) {
    if (wanted)
        pt_doubles(wanted)[at] = value;
}

static void data_norm_column_grad(const data_norm_args *a, int64_t c) {
    double scale = pt_doubles(a->scales)[c], gain = a->enable_scale_and_shift ? pt_doubles(a->scale_w)[c] : 1;
    double size = 0, sum = 0, squares = 0, gain_grad = 0, bias_grad = 0;
    for (int64_t at = c, count = pt_tensor_count(a->x); at < count; at += a->x->shape.dims[1]) {
        double centred = pt_doubles(a->x)[at] - pt_doubles(a->means)[c], grad = pt_doubles(a->y_grad)[at];
        /* Without the scale and shift, Paddle lets the gradient through slots that were left out. */
        put(a->x_grad, at, is_shown(a, at) || !a->enable_scale_and_shift ? grad * scale * gain : 0);
        if (!is_shown(a, at))
            continue;
        size++;
        sum += pt_doubles(a->x)[at];
        squares += centred * centred;
        gain_grad += grad * centred * scale;
        bias_grad += grad;
    }
    double by = a->slot_dim > 0 && size > 0 ? size : 1;
    put(a->batch_size_grad, c, size / by);
    put(a->batch_sum_grad, c, sum / by);
    put(a->batch_square_sum_grad, c, squares / by + size * a->epsilon);
    put(a->scale_w_grad, c, a->enable_scale_and_shift ? gain_grad : 0);
    put(a->bias_grad, c, a->enable_scale_and_shift ? bias_grad : 0);
}

static bool run_data_norm_grad(pt_call *call, const data_norm_args *a) {
    for (int64_t c = 0; c < a->x->shape.dims[1]; c++)
        data_norm_column_grad(a, c);
    return true;
}
