#include "ops/pooling.gen.h"

#include "base/text.h"
#include "kernels/pooling.h"
#include "ops/families/image.h"
#include "ops/rewrite.h"

#include <inttypes.h>

static bool place_window(pt_call *call, const pooling_args *a, const pt_image *image, pt_window *window) {
    int unused = PT_PLANE_AXES - image->axes;
    if (!a->global_pooling && !pt_expect_per_axis(call, "ksize", a->ksize, image->axes, 1))
        return false;
    if (!a->global_pooling && !a->adaptive) {
        pt_sliding sliding = {a->ksize, a->strides, a->paddings, .rule = (pt_padding_rule)a->padding_algorithm};
        return pt_window_over(call, image, &sliding, window) && pt_window_count_positions(call, window, a->ceil_mode);
    }
    for (int axis = 0; axis < PT_PLANE_AXES; axis++) {
        /* Global pooling replaces ksize by the image's size, even where ksize is the size of the result. */
        int64_t ksize = a->global_pooling || axis < unused ? image->sizes[axis] : a->ksize.at[axis - unused];
        window->axes[axis] = (pt_window_axis){image->sizes[axis], .positions = a->adaptive ? ksize : 1};
    }
    return true;
}

static bool plan_pooling(pt_call *call, const pooling_args *a, pt_image *image, pt_pooling *pooling) {
    *pooling = (pt_pooling){call->dtype,
                            .maximum = a->sums_powers ? a->norm_type == INFINITY : pt_equal(a->pooling_type, "max")};
    if (a->sums_powers && a->norm_type == 0)
        return pt_call_fail(call, "norm_type is 0");
    if (!a->sums_powers && !pooling->maximum && !pt_equal(a->pooling_type, "avg"))
        return pt_call_fail(call, "pooling_type is \"%s\", but should be max or avg", a->pooling_type);
    if (!pt_image_of(call, a->x, (int)a->axes, a->data_format, image))
        return false;
    pooling->planes = pt_dim_mul(image->batch, image->channels);
    return place_window(call, a, image, &pooling->window);
}

static bool infer_pooling(pt_call *call, const pooling_args *a) {
    pt_image image;
    pt_pooling pooling;
    if (!plan_pooling(call, a, &image, &pooling))
        return false;
    a->out->shape = pt_window_shape(&pooling.window, image);
    pt_output_shape(a->mask, a->out->shape);
    return true;
}

static pt_pool_span span_at(const pooling_args *a, const pt_window_axis *axis, int64_t position) {
    if (a->adaptive || a->global_pooling) {
        int64_t first = position * axis->elements / axis->positions;
        int64_t end = ((position + 1) * axis->elements + axis->positions - 1) / axis->positions;
        return (pt_pool_span){first, end, end - first};
    }
    /* Paddle counts as much padding after the image as there is before it. */
    int64_t first = position * axis->stride - axis->padding;
    int64_t end = PT_MIN(first + axis->taps, axis->elements + axis->padding);
    pt_pool_span span = {PT_MAX(first, 0), PT_MIN(end, axis->elements), end - first};
    if (a->sums_powers)
        span.divisor = 1;
    else if (a->exclusive)
        span.divisor = span.end - span.first;
    return span;
}

static bool prepare(pt_call *call, const pooling_args *a, pt_image *image, pt_pooling *pooling) {
    if (!plan_pooling(call, a, image, pooling))
        return false;
    for (int index = 0; index < PT_PLANE_AXES; index++) {
        const pt_window_axis *axis = &pooling->window.axes[index];
        pt_pool_span *spans = pt_call_workspace(call, axis->positions, sizeof *spans);
        if (!spans)
            return false;
        for (int64_t position = 0; position < axis->positions; position++)
            spans[position] = span_at(a, axis, position);
        pooling->spans[index] = spans;
    }
    return true;
}

static bool run_pooling(pt_call *call, const pooling_args *a) {
    pt_image image;
    pt_pooling pooling;
    bool is_pixels;
    if (!prepare(call, a, &image, &pooling) || !pt_find_pixels(call, a->x, image.channels_last, &is_pixels))
        return false;
    if (is_pixels && call->dtype == PT_FP32) {
        pt_pool_pixels(&pooling, image.channels, a->x->data, a->out->data);
        if (!image.channels_last)
            pt_tensor_mark_pixels(a->out);
        return true;
    }
    const void *x = pt_planes_of(call, a->x, image.channels_last);
    double *lines = pt_line_workspace(call, pooling.window.axes[PT_WIDTH].elements);
    if (!x || !lines)
        return false;
    pt_pool_planes(&pooling, x, a->out->data, lines);
    if (a->mask)
        pt_pool_winners(&pooling, x, a->mask->data);
    return pt_restore_layout(call, a->out, image.channels_last);
}

static bool run_pooling_grad(pt_call *call, const pooling_args *a) {
    pt_image image;
    pt_pooling pooling;
    if (!a->x_grad)
        return true;
    if (!prepare(call, a, &image, &pooling))
        return false;
    const void *x = pt_planes_of(call, a->x, image.channels_last);
    const void *out_grad = pt_planes_of(call, a->out_grad, image.channels_last);
    if (!x || !out_grad)
        return false;
    pt_pool_gradient(&pooling, x, out_grad, a->x_grad->data);
    return pt_restore_layout(call, a->x_grad, image.channels_last);
}

/* A tensor like `x` that holds `factor` times its powers. `factor` may be NULL. */
static bool raise_to(pt_call *call, pt_tensor *powers, const pt_tensor *x, double exponent, const pt_tensor *factor) {
    *powers =
        (pt_tensor){x->kind, x->dtype, x->shape, .data = pt_call_workspace(call, pt_tensor_count(x), sizeof(double))};
    for (int64_t i = 0, count = powers->data ? pt_tensor_count(x) : 0; i < count; i++)
        pt_doubles(powers)[i] = pow(pt_doubles(x)[i], exponent) * (factor ? pt_doubles(factor)[i] : 1);
    return powers->data;
}

static bool run_norm_pooling(pt_call *call, const pooling_args *a) {
    pooling_args sums = *a;
    sums.x = &(pt_tensor){0};
    if (a->norm_type == INFINITY)
        return run_pooling(call, a);
    if (!raise_to(call, sums.x, a->x, a->norm_type, NULL) || !run_pooling(call, &sums))
        return false;
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count; i++)
        pt_doubles(a->out)[i] = pow(pt_doubles(a->out)[i], 1 / a->norm_type);
    return true;
}

/* The slope is (x / y)^(p - 1). */
static bool run_norm_pooling_grad(pt_call *call, const pooling_args *a) {
    pooling_args sums = *a;
    sums.out_grad = &(pt_tensor){0};
    if (a->norm_type == INFINITY || !a->x_grad)
        return run_pooling_grad(call, a);
    if (!raise_to(call, sums.out_grad, a->out, 1 - a->norm_type, a->out_grad) || !run_pooling_grad(call, &sums))
        return false;
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_doubles(a->x_grad)[i] *= pow(pt_doubles(a->x)[i], a->norm_type - 1);
    return true;
}

static pt_var *power_of(pt_rewrite *r, pt_var *x, double exponent) {
    return PT_COMBINE(r, elementwise_pow, x, pt_constant(r, r->dtype, exponent));
}

/* A mean divides by less where its window juts out, so the zeros are added first. */
static bool decompose_norm_pooling(pt_rewrite *r, const pooling_args *a) {
    static const char *const rules[] = {"EXPLICIT", "SAME", "VALID"};
    pt_image image;
    pt_pooling pooling;
    if (a->norm_type == INFINITY)
        return pt_give(r, a->out,
                       PT_BUILD(&r->builder, pool2d, PT_IN("X", pt_take(r, a->x)), PT_STRING("pooling_type", "max"),
                                PT_INT_LIST("ksize", a->ksize), PT_INT_LIST("strides", a->strides),
                                PT_INT_LIST("paddings", a->paddings), PT_INT("ceil_mode", a->ceil_mode),
                                PT_STRING("data_format", a->data_format),
                                PT_STRING("padding_algorithm", rules[a->padding_algorithm])));
    if (a->padding_algorithm == PT_PADDING_SAME || !plan_pooling(r->call, a, &image, &pooling))
        return pt_decline(r, "its padding depends on the size of the image");
    int64_t sides[8] = {0}, *side = sides + (image.channels_last ? 2 : 4);
    for (const pt_window_axis *axis = &pooling.window.axes[PT_HEIGHT]; axis <= &pooling.window.axes[PT_WIDTH]; axis++) {
        *side++ = axis->padding;
        *side++ = axis->padding_after + (a->ceil_mode ? axis->stride - 1 : 0);
    }
    pt_var *padded = PT_BUILD(&r->builder, pad, PT_IN("X", power_of(r, pt_take(r, a->x), a->norm_type)),
                              PT_INT_LIST("paddings", ((pt_ints){sides, PT_COUNT(sides)})));
    pt_var *means = PT_BUILD(&r->builder, pool2d, PT_IN("X", padded), PT_STRING("pooling_type", "avg"),
                             PT_INT_LIST("ksize", a->ksize), PT_INT_LIST("strides", a->strides),
                             PT_STRING("data_format", a->data_format));
    pt_var *sums = pt_affine(r, means, (double)pt_window_taps(&pooling.window), 0);
    return pt_give(r, a->out, power_of(r, sums, 1 / a->norm_type));
}

static int64_t plane_size(const pt_tensor *tensor) {
    return pt_shape_span(&tensor->shape, 2, tensor->shape.rank);
}

/* Turns indices within planes into indices within the whole of `large`. Those below 0 stay, if `least` allows them. */
static const int64_t *locate(pt_call *call, const pt_tensor *indices, const pt_tensor *large, int64_t least) {
    const int64_t *within = indices->data;
    int64_t count = pt_tensor_count(indices), pooled = plane_size(indices), size = plane_size(large);
    int64_t *places = pt_call_workspace(call, count, sizeof *places);
    for (int64_t at = 0; places && at < count; at++) {
        if (within[at] < least || within[at] >= size) {
            pt_error_set(call->error, PT_FAILED, "index %" PRId64 " is outside a plane of %" PRId64 " elements",
                         within[at], size);
            return NULL;
        }
        places[at] = within[at] < 0 ? within[at] : at / pooled * size + within[at];
    }
    return places;
}

static bool run_indexed_pooling_grad(pt_call *call, const pooling_args *a) {
    if (!a->x_grad)
        return true;
    const int64_t *places = locate(call, a->mask, a->x_grad, -1);
    pt_tensor_zero(a->x_grad);
    for (int64_t at = 0, count = pt_tensor_count(a->mask); places && at < count; at++)
        if (places[at] >= 0)
            ((double *)a->x_grad->data)[places[at]] += ((const double *)a->out_grad->data)[at];
    return places;
}

static bool infer_unpool(pt_call *call, const unpool_args *a) {
    pt_image image;
    int axes = (int)a->axes;
    if (!pt_image_of(call, a->x, axes, "NCHW", &image) || !pt_expect_shape(call, a->indices, a->x->shape) ||
        !pt_expect_per_axis(call, "ksize", a->ksize, axes, 1) ||
        !pt_expect_per_axis(call, "strides", a->strides, axes, 1) ||
        !pt_expect_per_axis(call, "paddings", a->paddings, axes, 0) ||
        !pt_expect_per_axis(call, "output_size", a->output_size, axes, 0))
        return false;
    a->out->shape = a->x->shape;
    for (int axis = 0; axis < axes; axis++) {
        int64_t *size = &a->out->shape.dims[axis + 2];
        if (a->output_size.at[axis])
            *size = a->output_size.at[axis];
        else if (*size > 0) /* old files have no output_size */
            *size =
                PT_MAX(pt_dim_mul(*size - 1, a->strides.at[axis]) + a->ksize.at[axis] - 2 * a->paddings.at[axis], 0);
    }
    return true;
}

static bool run_unpool(pt_call *call, const unpool_args *a) {
    const int64_t *places = locate(call, a->indices, a->out, 0);
    pt_tensor_zero(a->out);
    for (int64_t at = 0, count = pt_tensor_count(a->x); places && at < count; at++)
        ((double *)a->out->data)[places[at]] = ((const double *)a->x->data)[at];
    return places;
}

static bool run_unpool_grad(pt_call *call, const unpool_args *a) {
    const int64_t *places = locate(call, a->indices, a->out_grad, 0);
    for (int64_t at = 0, count = pt_tensor_count(a->x); places && a->x_grad && at < count; at++)
        ((double *)a->x_grad->data)[at] = ((const double *)a->out_grad->data)[places[at]];
    return places;
}
