#include "ops/families/image.h"

#include "base/text.h"
#include "kernels/parallel.h"
#include "kernels/pixels.h"

#include <inttypes.h>
#include <strings.h>

static const struct layout {
    const char *name;
    bool channels_last;
} layouts[] = {
    {"NCHW", false}, {"AnyLayout", false}, {"NCDHW", false}, {"NCW", false},
    {"NHWC", true},  {"NDHWC", true},      {"NWC", true},
};

bool pt_image_of(pt_call *call, const pt_tensor *tensor, int axes, const char *layout, pt_image *image) {
    const struct layout *known = layouts;
    while (known < layouts + PT_COUNT(layouts) && strcasecmp(known->name, layout) != 0)
        known++;
    if (known == layouts + PT_COUNT(layouts))
        return pt_call_fail(call, "\"%s\" is not a layout such as NCHW or NHWC", layout);
    if (!pt_expect_rank(call, tensor, axes + 2, axes + 2))
        return false;
    const int64_t *dims = tensor->shape.dims;
    bool last = known->channels_last;
    *image = (pt_image){axes, last, dims[0], dims[last ? axes + 1 : 1], {1, 1, 1}};
    for (int axis = 0; axis < axes; axis++)
        image->sizes[PT_PLANE_AXES - axes + axis] = dims[axis + (last ? 1 : 2)];
    return true;
}

pt_shape pt_image_shape(const pt_image *image) {
    pt_shape shape = {image->axes + 2, {image->batch}};
    shape.dims[image->channels_last ? image->axes + 1 : 1] = image->channels;
    for (int axis = 0; axis < image->axes; axis++)
        shape.dims[axis + (image->channels_last ? 1 : 2)] = image->sizes[PT_PLANE_AXES - image->axes + axis];
    return shape;
}

pt_shape pt_window_shape(const pt_window *window, pt_image image) {
    for (int axis = 0; axis < PT_PLANE_AXES; axis++)
        image.sizes[axis] = window->axes[axis].positions;
    return pt_image_shape(&image);
}

bool pt_find_pixels(pt_call *call, pt_tensor *input, bool channels_last, bool *is_pixels) {
    *is_pixels = channels_last || input->is_pixels;
    return !channels_last || pt_tensor_to_planes(input, call->pool, call->error);
}

void *pt_planes_of(pt_call *call, pt_tensor *input, bool channels_last) {
    if (!pt_tensor_to_planes(input, call->pool, call->error))
        return NULL;
    if (!channels_last)
        return input->data;
    pt_shape shape = pt_planes_shape(input->shape);
    void *planes = pt_call_workspace(call, pt_tensor_count(input), pt_dtype_size(input->dtype));
    if (planes)
        pt_pixels_to_planes(pt_dtype_size(input->dtype), planes, input->data, &shape);
    return planes;
}

bool pt_restore_layout(pt_call *call, pt_tensor *output, bool channels_last) {
    if (!channels_last)
        return true;
    pt_shape shape = pt_planes_shape(output->shape);
    void *planes = pt_call_workspace(call, pt_tensor_count(output), pt_dtype_size(output->dtype));
    if (!planes)
        return false;
    memcpy(planes, output->data, pt_tensor_bytes(output));
    pt_planes_to_pixels(pt_dtype_size(output->dtype), output->data, planes, &shape);
    return true;
}

double *pt_line_workspace(pt_call *call, int64_t length) {
    return pt_call_workspace(call, pt_dim_mul(length, pt_thread_count()), sizeof(double));
}

bool pt_expect_per_axis(pt_call *call, const char *name, pt_ints values, int axes, int64_t least) {
    if (values.count != (size_t)axes)
        return pt_call_fail(call, "%s has %zu numbers, but should have %d", name, values.count, axes);
    PT_EACH(value, values)
        if (*value < least || *value > INT32_MAX)
            return pt_call_fail(call, "%s has %" PRId64 ", but should be from %" PRId64 " to %d", name, *value, least,
                                INT32_MAX);
    return true;
}

/* So that the positions are the elements over the stride, rounded up. Paddle drops the dilation here. */
static void pad_to_same(pt_window_axis *axis) {
    int64_t positions = (axis->elements + axis->stride - 1) / axis->stride;
    int64_t padding = PT_MAX((positions - 1) * axis->stride + axis->taps - axis->elements, 0);
    axis->padding = padding / 2;
    axis->padding_after = padding - padding / 2;
    axis->dilation = 1;
}

bool pt_window_over(pt_call *call, const pt_image *image, const pt_sliding *sliding, pt_window *window) {
    int axes = image->axes, unused = PT_PLANE_AXES - axes;
    int sides = sliding->paddings.count == 2 * (size_t)axes ? 2 : 1;
    bool is_explicit = sliding->rule == PT_PADDING_EXPLICIT;
    if (!pt_expect_per_axis(call, "strides", sliding->strides, axes, 1) ||
        (is_explicit && !pt_expect_per_axis(call, "paddings", sliding->paddings, sides * axes, 0)) ||
        (sliding->dilations.count && !pt_expect_per_axis(call, "dilations", sliding->dilations, axes, 1)))
        return false;
    for (int index = 0; index < PT_PLANE_AXES; index++) {
        pt_window_axis *axis = &window->axes[index];
        *axis = (pt_window_axis){image->sizes[index], .positions = 1, .taps = 1, .stride = 1, .dilation = 1};
        int64_t own = index - unused;
        if (own < 0)
            continue;
        axis->taps = sliding->taps.at[own];
        axis->stride = sliding->strides.at[own];
        axis->dilation = sliding->dilations.count ? sliding->dilations.at[own] : 1;
        if (axis->taps == 0)
            return pt_call_fail(call, "the window is empty");
        if (is_explicit) {
            axis->padding = sliding->paddings.at[sides * own];
            axis->padding_after = sliding->paddings.at[sides * own + sides - 1];
        } else if (sliding->rule == PT_PADDING_SAME) {
            pad_to_same(axis);
        }
    }
    return true;
}

int64_t pt_window_extent(const pt_window_axis *axis) {
    return axis->taps < 0 ? PT_UNKNOWN : pt_dim_add(pt_dim_mul(axis->taps - 1, axis->dilation), 1);
}

bool pt_window_count_positions(pt_call *call, pt_window *window, bool round_up) {
    for (pt_window_axis *axis = window->axes; axis < window->axes + PT_PLANE_AXES; axis++) {
        int64_t padded = axis->elements + axis->padding + axis->padding_after, extent = pt_window_extent(axis);
        axis->positions = PT_UNKNOWN;
        if (axis->elements < 0 || extent < 0)
            continue;
        /* Rounding towards zero admits a window that is too large by less than a stride, as Paddle does. */
        axis->positions = (padded - extent + (round_up ? axis->stride - 1 : 0)) / axis->stride + 1;
        if (axis->positions < 1)
            return pt_call_fail(call, "a window of %" PRId64 " does not fit in %" PRId64 " elements, padding included",
                                extent, padded);
    }
    return true;
}
