/* Positions are worked out in fp32, as in Paddle: rounding decides which element is the nearest. */
#include "ops/interpolation.gen.h"

#include "kernels/convert.h"
#include "kernels/resample.h"
#include "ops/families/image.h"

#include <inttypes.h>

enum { NEAREST, LINEAR, BILINEAR, TRILINEAR, BICUBIC };

static const struct {
    int least_axes, most_axes, taps;
} methods[] = {
    [NEAREST] = {2, 3, 1}, [LINEAR] = {1, 1, 2}, [BILINEAR] = {2, 2, 2}, [TRILINEAR] = {3, 3, 2}, [BICUBIC] = {2, 2, 4},
};

typedef struct resize_plan {
    pt_image image;
    pt_resampling resampling;
    float scales[PT_PLANE_AXES]; /* 0 where none is given */
} resize_plan;

static bool has_scale(const interpolation_args *a, int axes) {
    return !a->size_tensor.count && (a->scale_tensor || a->scale > 0 || a->scales.count >= (size_t)axes);
}

static float scale_of(const interpolation_args *a, int axis, int axes) {
    const pt_tensor *given = a->scale_tensor;
    if (!given)
        return (float)(a->steps_by_scale ? a->scales.at[axis] : a->scale);
    return (float)pt_load_double(given->dtype, given->data,
                                 a->steps_by_scale && pt_tensor_count(given) == axes ? axis : 0);
}

/* SizeTensor overrides OutSize, that the scale, and that the attributes. */
static bool size_axis(pt_call *call, const interpolation_args *a, int index, resize_plan *plan) {
    int axes = plan->image.axes, own = index - (PT_PLANE_AXES - axes);
    pt_window_axis *axis = &plan->resampling.window.axes[index];
    const pt_tensor *sizes = a->size_tensor.count ? &a->size_tensor.at[own] : a->out_size;
    bool scaled = has_scale(a, axes);
    axis->positions = PT_UNKNOWN;
    if (!call->running && (sizes || (scaled && (a->scale_tensor || axis->elements < 0))))
        return true;
    axis->positions = (int64_t[]){a->out_d, a->out_h, a->out_w}[index];
    if (scaled) {
        float scale = plan->scales[index] = scale_of(a, own, axes), size = (float)axis->elements * scale;
        if (!(scale > 0 && size < 0x1p31F))
            return pt_call_fail(call, "cannot scale %" PRId64 " elements by %g", axis->elements, scale);
        axis->positions = (int64_t)size;
    }
    if (sizes)
        axis->positions = pt_load_integer(sizes->dtype, sizes->data, a->size_tensor.count ? 0 : own);
    if (axis->positions < 1 || axis->positions > INT32_MAX || axis->elements == 0)
        return pt_call_fail(call, "cannot resize %" PRId64 " elements to %" PRId64, axis->elements, axis->positions);
    return true;
}

static bool check_size_operands(pt_call *call, const interpolation_args *a, int axes) {
    if (a->size_tensor.count && a->size_tensor.count != (size_t)axes)
        return pt_call_fail(call, "SizeTensor has %zu variables, but should have %d", a->size_tensor.count, axes);
    PT_EACH(size, a->size_tensor)
        if (!pt_expect_count(call, size, 1) || size->kind != PT_VALUE_TENSOR)
            return size->kind == PT_VALUE_TENSOR ? false : pt_call_fail(call, "SizeTensor has a gap");
    bool one_scale = a->scale_tensor && pt_tensor_count(a->scale_tensor) == 1;
    return pt_expect_count(call, a->out_size, axes) && (one_scale || pt_expect_count(call, a->scale_tensor, axes));
}

static bool plan_resize(pt_call *call, const interpolation_args *a, resize_plan *plan) {
    int axes = a->x->shape.rank - 2;
    *plan = (resize_plan){.resampling.dtype = call->dtype};
    if (!pt_expect_rank(call, a->x, methods[a->interp_method].least_axes + 2,
                        methods[a->interp_method].most_axes + 2) ||
        !pt_image_of(call, a->x, axes, a->data_layout, &plan->image) || !check_size_operands(call, a, axes))
        return false;
    for (int index = 0; index < PT_PLANE_AXES; index++) {
        bool resized = index >= PT_PLANE_AXES - axes;
        plan->resampling.window.axes[index] = (pt_window_axis){plan->image.sizes[index], .positions = 1,
                                                               .taps = resized ? methods[a->interp_method].taps : 1};
        if (resized && !size_axis(call, a, index, plan))
            return false;
    }
    return true;
}

static bool infer_interpolation(pt_call *call, const interpolation_args *a) {
    resize_plan plan;
    if (!plan_resize(call, a, &plan))
        return false;
    a->out->shape = pt_window_shape(&plan.resampling.window, plan.image);
    return true;
}

/* How far apart in the input two neighbours of the output are. */
static float step_of(const interpolation_args *a, const pt_window_axis *axis, float scale) {
    if (axis->positions == 1)
        return 0;
    if (a->align_corners)
        return (float)(axis->elements - 1) / (float)(axis->positions - 1);
    return a->steps_by_scale && scale > 0 ? (float)(1.0 / scale) : (float)axis->elements / (float)axis->positions;
}

/* Keys' cubic with the usual -0.75. */
static double cubic_weight(double distance) {
    const double k = -0.75;
    return distance <= 1 ? ((k + 2) * distance - (k + 3)) * distance * distance + 1
                         : k * (((distance - 5) * distance + 8) * distance - 4);
}

static void place_taps(const interpolation_args *a, const pt_window_axis *axis, float step, int64_t position,
                       pt_resample_tap *taps) {
    bool cubic = axis->taps == 4, centred = !a->align_corners && axis->taps > 1 && (cubic || a->align_mode == 0);
    float source = centred ? step * ((float)position + 0.5F) - 0.5F : step * (float)position;
    source = axis->taps == 1 && a->align_corners ? roundf(source) : source;
    source = cubic ? source : PT_MAX(source, 0);
    double below = floorf(source), first = cubic ? below - 1 : below;
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        double element = first + (double)tap, distance = fabs(source - element);
        taps[tap].element = (int64_t)fmin(fmax(element, 0), (double)(axis->elements - 1));
        taps[tap].weight = cubic ? cubic_weight(distance) : axis->taps == 1 ? 1 : 1 - distance;
    }
}

static bool prepare(pt_call *call, const interpolation_args *a, bool is_pixels, resize_plan *plan) {
    pt_resampling *r = &plan->resampling;
    r->images = is_pixels ? plan->image.batch : plan->image.batch * plan->image.channels;
    r->channels = is_pixels ? plan->image.channels : 1;
    bool unchanged = true; /* then Paddle copies, whatever the scale */
    for (int index = 0; index < PT_PLANE_AXES; index++)
        unchanged &= r->window.axes[index].elements == r->window.axes[index].positions;
    for (int index = 0; index < PT_PLANE_AXES; index++) {
        pt_window_axis *axis = &r->window.axes[index];
        axis->taps = unchanged ? 1 : axis->taps;
        float step = unchanged ? 1 : step_of(a, axis, plan->scales[index]);
        pt_resample_tap *taps = pt_call_workspace(call, axis->positions * axis->taps, sizeof *taps);
        if (!taps)
            return false;
        for (int64_t position = 0; position < axis->positions; position++)
            place_taps(a, axis, step, position, taps + position * axis->taps);
        r->taps[index] = taps;
    }
    r->lines = pt_line_workspace(call, r->window.axes[PT_WIDTH].elements * r->channels);
    return r->lines;
}

static bool resize(pt_call *call, const interpolation_args *a, pt_tensor *from, pt_tensor *to,
                   void (*kernel)(const pt_resampling *, const void *, void *)) {
    resize_plan plan;
    bool is_pixels;
    if (!plan_resize(call, a, &plan) || !pt_find_pixels(call, from, plan.image.channels_last, &is_pixels) ||
        !prepare(call, a, is_pixels, &plan))
        return false;
    kernel(&plan.resampling, from->data, to->data);
    if (from->is_pixels)
        pt_tensor_mark_pixels(to);
    return true;
}

static bool run_interpolation(pt_call *call, const interpolation_args *a) {
    return resize(call, a, a->x, a->out, pt_resample);
}

static bool run_interpolation_grad(pt_call *call, const interpolation_args *a) {
    return !a->x_grad || resize(call, a, a->out_grad, a->x_grad, pt_resample_gradient);
}
