#include "ops/patches.gen.h"

#include "ops/families/image.h"

/* Here the paddings are top, left, bottom, right. */
static bool patch_window(pt_call *call, const patches_args *a, const pt_tensor *tensor, pt_window *window) {
    pt_image image;
    if (!pt_image_of(call, tensor, 2, "NCHW", &image) ||
        !pt_expect_per_axis(call, "kernel_sizes", a->kernel_sizes, 2, 1) ||
        !pt_expect_per_axis(call, "paddings", a->paddings, 4, 0))
        return false;
    const int64_t *sides = a->paddings.at;
    pt_sliding sliding = {a->kernel_sizes, a->strides, PT_INTS(sides[0], sides[2], sides[1], sides[3]), a->dilations,
                          PT_PADDING_EXPLICIT};
    return pt_window_over(call, &image, &sliding, window) && pt_window_count_positions(call, window, false);
}

static pt_shape columns_shape(const pt_tensor *image, const pt_window *window) {
    return PT_SHAPE(image->shape.dims[0], pt_dim_mul(image->shape.dims[1], pt_window_taps(window)),
                    pt_window_positions(window));
}

static bool infer_unfold(pt_call *call, const patches_args *a) {
    pt_window window;
    if (!patch_window(call, a, a->x, &window))
        return false;
    a->y->shape = columns_shape(a->x, &window);
    return true;
}

static bool infer_fold(pt_call *call, const patches_args *a) {
    if (!pt_expect_rank(call, a->x, 3, 3) || !pt_expect_per_axis(call, "output_sizes", a->output_sizes, 2, 1))
        return false;
    pt_window window;
    a->y->shape = PT_SHAPE(a->x->shape.dims[0], PT_UNKNOWN, a->output_sizes.at[0], a->output_sizes.at[1]);
    if (!patch_window(call, a, a->y, &window))
        return false;
    if (a->x->shape.dims[1] >= 0)
        a->y->shape.dims[1] = a->x->shape.dims[1] / pt_window_taps(&window);
    return pt_expect_shape(call, a->x, columns_shape(a->y, &window));
}

static bool move_patches(pt_call *call, const patches_args *a, pt_tensor *image, pt_tensor *columns, bool gathers) {
    pt_window window;
    if (!image || !columns)
        return true;
    if (!patch_window(call, a, image, &window))
        return false;
    pt_patches patches = {
        call->dtype, &window, pt_shape_span(&image->shape, 0, 2), 0, pt_window_lines(&window), .matrix = columns->data};
    if (gathers) {
        pt_patches_gather(&patches, image->data);
    } else {
        pt_tensor_zero(image);
        pt_patches_scatter(&patches, image->data);
    }
    return true;
}

static bool run_unfold(pt_call *call, const patches_args *a) {
    return move_patches(call, a, a->x, a->y, true);
}

static bool run_unfold_grad(pt_call *call, const patches_args *a) {
    return move_patches(call, a, a->x_grad, a->y_grad, false);
}

static bool run_fold(pt_call *call, const patches_args *a) {
    return move_patches(call, a, a->y, a->x, false);
}

static bool run_fold_grad(pt_call *call, const patches_args *a) {
    return move_patches(call, a, a->y_grad, a->x_grad, true);
}
