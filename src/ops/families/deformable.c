/* Each image is sampled into a matrix of patches, [channels, taps, positions], which the filter then multiplies. */
#include "ops/deformable.gen.h"

#include "kernels/gemm.h"
#include "kernels/sample.h"
#include "ops/families/image.h"

#include <inttypes.h>

typedef deformable_conv_v1_args deformable_args;

typedef struct deformation {
    pt_image image;
    pt_window window;
    int64_t taps, positions, elements;
    int64_t features, depth; /* of one group's product */
    double *patches;
} deformation;

static bool plan(pt_call *call, const deformable_args *a, deformation *d) {
    if (!pt_image_of(call, a->input, 2, "NCHW", &d->image) || !pt_expect_rank(call, a->filter, 4, 4))
        return false;
    const int64_t *filter = a->filter->shape.dims;
    if (a->groups < 1 || a->deformable_groups < 1 || PT_MAX(filter[0], 0) % a->groups ||
        PT_MAX(d->image.channels, 0) % a->deformable_groups ||
        !pt_dims_agree(d->image.channels, pt_dim_mul(filter[1], a->groups)))
        return pt_call_fail(call, "%" PRId64 " channels and the filter %s do not suit groups and deformable_groups",
                            d->image.channels, pt_shape_text(&a->filter->shape).text);
    pt_sliding sliding = {{filter + 2, 2}, a->strides, a->paddings, a->dilations, PT_PADDING_EXPLICIT};
    if (!pt_window_over(call, &d->image, &sliding, &d->window) || !pt_window_count_positions(call, &d->window, false))
        return false;
    d->taps = pt_window_taps(&d->window);
    d->positions = pt_window_positions(&d->window);
    d->elements = pt_window_elements(&d->window);
    d->features = filter[0] / a->groups;
    d->depth = pt_dim_mul(filter[1], d->taps);
    return true;
}

static pt_shape with_channels(const deformation *d, int64_t channels) {
    pt_image image = d->image;
    image.channels = channels;
    return pt_window_shape(&d->window, image);
}

static bool infer_deformable(pt_call *call, const deformable_args *a) {
    deformation d;
    if (!plan(call, a, &d))
        return false;
    int64_t moved = pt_dim_mul(a->deformable_groups, d.taps);
    a->output->shape = with_channels(&d, a->filter->shape.dims[0]);
    return pt_expect_shape(call, a->offset, with_channels(&d, pt_dim_mul(2, moved))) &&
           pt_expect_shape(call, a->mask, with_channels(&d, moved));
}

static bool prepare(pt_call *call, const deformable_args *a, deformation *d) {
    if (!plan(call, a, d))
        return false;
    d->patches = pt_call_workspace(call, pt_dim_mul(a->groups * d->depth, d->positions), sizeof(double));
    return d->patches;
}

/* One tap at one position, for the channels of one deformable group. */
typedef struct moved_tap {
    pt_sample sample;
    double scale;
    int64_t mask, offset; /* its places in Mask and Offset */
} moved_tap;

typedef void tap_function(const deformable_args *a, const deformation *d, const moved_tap *tap, int64_t plane,
                          double *patch);

static double coordinate(const pt_window_axis *axis, int64_t position, int64_t tap) {
    return (double)(position * axis->stride + tap * axis->dilation - axis->padding);
}

static void for_each_tap(const deformable_args *a, const deformation *d, int64_t image, tap_function *visit) {
    const pt_window_axis *height = &d->window.axes[PT_HEIGHT], *width = &d->window.axes[PT_WIDTH];
    const double *offsets = a->offset->data;
    int64_t per_group = d->taps * d->positions, channels = d->image.channels / a->deformable_groups;
    for (int64_t at = 0; at < a->deformable_groups * per_group; at++) {
        int64_t position = at % d->positions, tap = at / d->positions % d->taps, first = at / per_group * channels;
        moved_tap moved = {.mask = image * a->deformable_groups * per_group + at};
        moved.offset = 2 * moved.mask - position;
        moved.scale = a->mask ? pt_doubles(a->mask)[moved.mask] : 1;
        double y = coordinate(height, position / width->positions, tap / width->taps) + offsets[moved.offset];
        double x =
            coordinate(width, position % width->positions, tap % width->taps) + offsets[moved.offset + d->positions];
        pt_sample_locate(&moved.sample, d->image.sizes, (double[]){0, y, x});
        for (int64_t channel = first; channel < first + channels; channel++)
            visit(a, d, &moved, (image * d->image.channels + channel) * d->elements,
                  d->patches + channel * per_group + at % per_group);
    }
}

static void read_tap(const deformable_args *a, const deformation *d, const moved_tap *tap, int64_t plane,
                     double *patch) {
    *patch = tap->scale * pt_sample_read(&tap->sample, pt_doubles(a->input) + plane);
}

static double *response_of(const deformable_args *a, const deformation *d, const pt_tensor *output, int64_t image,
                           int64_t group) {
    return pt_doubles(output) + (image * a->groups + group) * d->features * d->positions;
}

static bool run_deformable(pt_call *call, const deformable_args *a) {
    deformation d;
    if (!prepare(call, a, &d))
        return false;
    pt_shape groups = PT_SHAPE(a->groups);
    for (int64_t image = 0; image < d.image.batch; image++) {
        for_each_tap(a, &d, image, read_tap);
        pt_gemm_batched(&(pt_product){PT_FP64, d.features, d.positions, d.depth, .a.data = a->filter->data,
                                      .b.data = d.patches, .out = response_of(a, &d, a->output, image, 0), .alpha = 1},
                        &(pt_batches){groups, groups, groups});
    }
    return true;
}

/* Takes the gradient of the patch entry, and leaves the entry itself for the filter's gradient. */
static void spread_tap(const deformable_args *a, const deformation *d, const moved_tap *tap, int64_t plane,
                       double *patch) {
    const double *input = pt_doubles(a->input) + plane;
    double gradient = *patch * tap->scale, value = pt_sample_read(&tap->sample, input);
    if (a->input_grad)
        pt_sample_spread(&tap->sample, pt_doubles(a->input_grad) + plane, gradient);
    if (a->offset_grad) {
        double *offset = pt_doubles(a->offset_grad) + tap->offset;
        offset[0] += gradient * pt_sample_slope(&tap->sample, input, PT_HEIGHT);
        offset[d->positions] += gradient * pt_sample_slope(&tap->sample, input, PT_WIDTH);
    }
    if (a->mask && a->mask_grad)
        pt_doubles(a->mask_grad)[tap->mask] += *patch * value;
    *patch = tap->scale * value;
}

static bool run_deformable_grad(pt_call *call, const deformable_args *a) {
    deformation d;
    if (!prepare(call, a, &d))
        return false;
    pt_tensor *gradients[] = {a->input_grad, a->filter_grad, a->offset_grad, a->mask_grad};
    for (size_t index = 0; index < PT_COUNT(gradients); index++)
        pt_tensor_zero(gradients[index]);
    pt_shape groups = PT_SHAPE(a->groups);
    for (int64_t image = 0; image < d.image.batch; image++) {
        pt_matrix filter = {a->filter->data, .transposed = true};
        pt_gemm_batched(&(pt_product){PT_FP64, d.depth, d.positions, d.features, .a = filter,
                                      .b.data = response_of(a, &d, a->output_grad, image, 0), .out = d.patches,
                                      .alpha = 1},
                        &(pt_batches){groups, groups, groups});
        for_each_tap(a, &d, image, spread_tap);
        for (int64_t group = 0; a->filter_grad && group < a->groups; group++) {
            pt_matrix response = {.data = response_of(a, &d, a->output_grad, image, group)};
            pt_matrix patches = {d.patches + group * d.depth * d.positions, .transposed = true};
            double *filter_grad = pt_doubles(a->filter_grad) + group * d.features * d.depth;
            pt_gemm(&(pt_product){PT_FP64, d.features, d.depth, d.positions, .a = response, .b = patches,
                                  .out = filter_grad, .alpha = 1, .beta = 1});
        }
    }
    return true;
}
