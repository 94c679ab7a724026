/* The gradient of a permutation is its inverse, so most gradient ops here run the forward functions on Out@GRAD. */
#include "ops/permute.gen.h"

#include "ops/gradient.h"
#include "ops/moves.h"

static bool is_backward(const permuting_args *a) {
    return a->out_grad;
}

static const pt_tensor *source(const permuting_args *a) {
    return is_backward(a) ? a->out_grad : a->x;
}

static pt_tensor *target(const permuting_args *a) {
    return is_backward(a) ? a->x_grad : a->out;
}

static pt_selection *select_transpose(pt_call *call, const permuting_args *a, const pt_tensor *in, bool inverse) {
    int named[PT_MAX_RANK], order[PT_MAX_RANK], rank = in->shape.rank;
    if (a->axis.count != (size_t)rank) {
        (void)pt_call_fail(call, "axis has %zu items, but the input has rank %d", a->axis.count, rank);
        return NULL;
    }
    if (!pt_distinct_axes(call, named, a->axis, rank))
        return NULL;
    for (int axis = 0; axis < rank; axis++)
        order[inverse ? named[axis] : axis] = inverse ? axis : named[axis];
    pt_selection *selection = pt_select_all(call, &in->shape);
    pt_view_permute(&selection->view, order);
    for (int axis = 0; axis < rank; axis++)
        selection->shape.dims[axis] = in->shape.dims[order[axis]];
    return selection;
}

static bool infer_transpose(pt_call *call, const permuting_args *a) {
    return pt_infer_selection(a->out, select_transpose(call, a, a->x, false));
}

static bool run_transpose(pt_call *call, const permuting_args *a) {
    pt_selection *selection = select_transpose(call, a, source(a), is_backward(a));
    return selection && pt_expect_shape(call, target(a), selection->shape) && pt_run_selection(call, selection);
}

static pt_selection *select_flip(pt_call *call, const permuting_args *a) {
    int axes[PT_MAX_RANK];
    if (!pt_distinct_axes(call, axes, a->axis, a->x->shape.rank))
        return NULL;
    pt_selection *selection = pt_select_all(call, &a->x->shape);
    for (size_t i = 0; i < a->axis.count && a->x->shape.rank; i++)
        pt_select_range(selection, axes[i], a->x->shape.dims[axes[i]] - 1, a->x->shape.dims[axes[i]], -1);
    return selection;
}

static bool infer_flip(pt_call *call, const permuting_args *a) {
    return pt_infer_selection(a->out, select_flip(call, a));
}

static bool run_flip(pt_call *call, const permuting_args *a) {
    return pt_run_selection(call, select_flip(call, a));
}

static bool flip_gradient(pt_gradient *gradient, const permuting_args *a) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad) {
        pt_arg args[] = {PT_IN("X", pt_output_grad(gradient, "Out", 0)),
                         PT_OUT("Out", x_grad),
                         {PT_ARG_ATTR, *pt_op_attr(gradient->op, "axis")}};
        pt_build(gradient->builder, gradient->op->def, args, PT_COUNT(args));
    }
    return !gradient->builder->failed;
}

static bool infer_roll(pt_call *call, const permuting_args *a) {
    if (a->shifts.count != PT_MAX(a->axis.count, 1))
        return pt_call_fail(call, "there are %zu shifts for %zu axes", a->shifts.count, a->axis.count);
    for (size_t i = 0; i < a->axis.count; i++)
        if (!pt_axis(&(int){0}, a->axis.at[i], a->x->shape.rank, call->error))
            return false;
    pt_output_shape(a->out, a->x->shape);
    return true;
}

static bool run_roll(pt_call *call, const permuting_args *a) {
    pt_shape shape = a->axis.count && a->x->shape.rank ? a->x->shape : PT_SHAPE(pt_tensor_count(a->x));
    if (pt_shape_count(&shape) == 0)
        return true;
    int64_t shift[PT_MAX_RANK] = {0}, position[PT_MAX_RANK] = {0};
    int end = 0; /* the axes from here on move as whole rows */
    for (size_t i = 0; i < a->shifts.count; i++) {
        int axis = a->axis.count ? (int)(a->axis.at[i] + shape.rank) % shape.rank : 0;
        shift[axis] = (shift[axis] + a->shifts.at[i] % shape.dims[axis]) % shape.dims[axis];
        end = PT_MAX(end, axis + 1);
    }
    pt_picks picks;
    if (!pt_picks_init(call, &picks, &shape, 0, end, pt_shape_span(&shape, 0, end)))
        return false;
    shape.rank = end;
    for (int64_t i = 0; i < picks.count; i++, pt_next_position(position, &shape)) {
        int64_t row = 0;
        for (int axis = 0; axis < end; axis++)
            row = row * shape.dims[axis] + (position[axis] - shift[axis] + shape.dims[axis]) % shape.dims[axis];
        picks.index[i] = row;
    }
    return pt_run_picks(call, &picks);
}

typedef struct image {
    int64_t batch, channels, height, width;
} image;

static bool read_image(pt_call *call, const permuting_args *a, image *result) {
    const int64_t *dims = source(a)->shape.dims;
    *result =
        a->channels_last ? (image){dims[0], dims[3], dims[1], dims[2]} : (image){dims[0], dims[1], dims[2], dims[3]};
    return pt_expect_rank(call, source(a), 4, 4);
}

static pt_shape image_shape(const permuting_args *a, image of) {
    return a->channels_last ? PT_SHAPE(of.batch, of.height, of.width, of.channels)
                            : PT_SHAPE(of.batch, of.channels, of.height, of.width);
}

static bool divide(pt_call *call, int64_t *size, int64_t parts, const char *what) {
    if (parts <= 0 || (*size > 0 && *size % parts))
        return pt_call_fail(call, "the %s, %lld, cannot be divided by %lld", what, (long long)*size, (long long)parts);
    if (*size > 0)
        *size /= parts;
    return true;
}

/* The source seen as `split`, with its axes then put in `order`. */
static pt_selection *select_regrouped(pt_call *call, pt_shape split, const int *order, pt_shape result) {
    pt_selection *selection = pt_select_all(call, &split);
    pt_view_permute(&selection->view, order);
    selection->shape = result;
    return selection;
}

static pt_selection *select_into_space(pt_call *call, const permuting_args *a, image in) {
    int64_t r = a->factor, c = in.channels;
    if (!divide(call, &c, pt_dim_mul(r, r), "number of channels"))
        return NULL;
    pt_shape result = image_shape(a, (image){in.batch, c, pt_dim_mul(in.height, r), pt_dim_mul(in.width, r)});
    if (a->channels_last)
        return select_regrouped(call, PT_SHAPE(in.batch, in.height, in.width, c, r, r), (int[]){0, 1, 4, 2, 5, 3},
                                result);
    return select_regrouped(call, PT_SHAPE(in.batch, c, r, r, in.height, in.width), (int[]){0, 1, 4, 2, 5, 3}, result);
}

static pt_selection *select_into_channels(pt_call *call, const permuting_args *a, image in) {
    int64_t r = a->factor, h = in.height, w = in.width;
    if (!divide(call, &h, r, "height") || !divide(call, &w, r, "width"))
        return NULL;
    pt_shape result = image_shape(a, (image){in.batch, pt_dim_mul(in.channels, pt_dim_mul(r, r)), h, w});
    if (a->channels_last)
        return select_regrouped(call, PT_SHAPE(in.batch, h, r, w, r, in.channels), (int[]){0, 1, 3, 5, 2, 4}, result);
    return select_regrouped(call, PT_SHAPE(in.batch, in.channels, h, r, w, r), (int[]){0, 1, 3, 5, 2, 4}, result);
}

static pt_selection *select_pixel_shuffle(pt_call *call, const permuting_args *a) {
    image in;
    if (!read_image(call, a, &in))
        return NULL;
    return a->unshuffles == is_backward(a) ? select_into_space(call, a, in) : select_into_channels(call, a, in);
}

static bool infer_pixel_shuffle(pt_call *call, const permuting_args *a) {
    return pt_infer_selection(target(a), select_pixel_shuffle(call, a));
}

static bool run_pixel_shuffle(pt_call *call, const permuting_args *a) {
    return pt_run_selection(call, select_pixel_shuffle(call, a));
}

static pt_selection *select_channel_shuffle(pt_call *call, const permuting_args *a) {
    image in;
    if (!read_image(call, a, &in) || !divide(call, &in.channels, a->factor, "number of channels"))
        return NULL;
    const pt_shape *shape = &source(a)->shape;
    int axis = a->channels_last ? 3 : 1;
    int64_t groups = is_backward(a) ? in.channels : a->factor, members = is_backward(a) ? a->factor : in.channels;
    pt_shape split = PT_SHAPE(pt_shape_span(shape, 0, axis), groups, members, pt_shape_span(shape, axis + 1, 4));
    return select_regrouped(call, split, (int[]){0, 2, 1, 3}, *shape);
}

static bool infer_channel_shuffle(pt_call *call, const permuting_args *a) {
    return pt_infer_selection(target(a), select_channel_shuffle(call, a));
}

static bool run_channel_shuffle(pt_call *call, const permuting_args *a) {
    return pt_run_selection(call, select_channel_shuffle(call, a));
}

static bool infer_temporal_shift(pt_call *call, const permuting_args *a) {
    image in;
    if (!(a->shift_ratio >= 0 && a->shift_ratio <= 0.5))
        return pt_call_fail(call, "shift_ratio is %g, but must be from 0 to 0.5", a->shift_ratio);
    pt_output_shape(target(a), source(a)->shape);
    return read_image(call, a, &in) && divide(call, &in.batch, a->seg_num, "number of frames");
}

/* Copies the channels [first, end) of each frame from the frame that is `ahead` of it in its segment. */
static void shift_channels(const permuting_args *a, void *buffer, int64_t first, int64_t end, int64_t ahead) {
    const pt_tensor *in = source(a);
    const int64_t *dims = in->shape.dims;
    pt_view from = pt_view_of(&PT_SHAPE(dims[0] / a->seg_num, a->seg_num, dims[1], dims[2], dims[3]));
    pt_view_narrow(&from, a->channels_last ? 4 : 2, first, end - first, 1);
    pt_view to = from;
    pt_view_narrow(&from, 1, ahead > 0, a->seg_num - (ahead != 0), 1);
    pt_view_narrow(&to, 1, ahead < 0, a->seg_num - (ahead != 0), 1);
    pt_view_read(pt_dtype_size(in->dtype), buffer, in->data, &from);
    pt_view_write(pt_dtype_size(in->dtype), target(a)->data, &to, buffer);
}

static bool run_temporal_shift(pt_call *call, const permuting_args *a) {
    void *buffer = pt_call_workspace(call, pt_tensor_count(source(a)), pt_dtype_size(source(a)->dtype));
    if (!buffer || !target(a))
        return buffer;
    int64_t channels = source(a)->shape.dims[a->channels_last ? 3 : 1], ahead = is_backward(a) ? 1 : -1;
    float shifted = (float)channels * (float)a->shift_ratio; /* Paddle rounds this product to fp32 */
    int64_t first = (int64_t)shifted, second = PT_MIN((int64_t)(2 * shifted), channels);
    pt_tensor_zero(target(a));
    shift_channels(a, buffer, 0, first, ahead);
    shift_channels(a, buffer, first, second, -ahead);
    shift_channels(a, buffer, second, channels, 0);
    return true;
}
