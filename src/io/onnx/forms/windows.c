/* Convolution and pooling. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"
#include "io/onnx/forms/shared.h"
#include "ops/families/image.h"

/* A sliding window as ONNX's attributes have it. */
typedef struct window {
    pt_image image;
    pt_window_axis *axes; /* the `count` that there are */
    size_t count;
    int64_t taps[PT_PLANE_AXES], strides[PT_PLANE_AXES], dilations[PT_PLANE_AXES], pads[2 * PT_PLANE_AXES];
    bool pads_itself; /* SAME padding of a free size */
    pt_window whole;
} window;

static bool place_window(pt_export *e, const pt_tensor *x, const char *layout, const pt_sliding *sliding, window *w) {
    *w = (window){.count = (size_t)x->shape.rank - 2};
    if (!pt_image_of(&e->call, x, (int)w->count, layout, &w->image) ||
        !pt_window_over(&e->call, &w->image, sliding, &w->whole))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    w->axes = w->whole.axes + PT_PLANE_AXES - w->count;
    for (size_t i = 0; i < w->count; i++) {
        const pt_window_axis *axis = &w->axes[i];
        if (axis->taps < 0)
            return pt_onnx_decline(e, "the size of its window has to be known");
        w->taps[i] = axis->taps;
        w->strides[i] = axis->stride;
        w->dilations[i] = axis->dilation;
        w->pads[i] = axis->padding;
        w->pads[w->count + i] = axis->padding_after;
        w->pads_itself |= sliding->rule == PT_PADDING_SAME && axis->elements < 0 && axis->stride > 1;
    }
    return true;
}

/* The attributes that place the window, and then `more`. */
static pt_onnx_attrs placing_attrs(pt_arena *arena, const window *w, pt_onnx_attrs more) {
    pt_onnx_attrs placing = ATTRS(PT_INT_LIST("kernel_shape", ((pt_ints){w->taps, w->count})),
                                  PT_INT_LIST("strides", ((pt_ints){w->strides, w->count})),
                                  PT_INT_LIST("pads", ((pt_ints){w->pads, 2 * w->count})));
    static const char *const same[] = {"SAME_UPPER"};
    pt_arg *attrs = PT_ARRAY(arena, pt_arg, placing.count + more.count);
    for (size_t i = 0; i < placing.count + more.count; i++)
        attrs[i] = i < placing.count ? placing.at[i] : more.at[i - placing.count];
    if (w->pads_itself)
        attrs[placing.count - 1] = (pt_arg)PT_ARG(PT_ARG_ATTR, "auto_pad", PT_ATTR_STRING, 1, strings, same);
    return (pt_onnx_attrs){attrs, placing.count + more.count};
}

static pt_edge *slide(pt_onnx_operator op, const window *w, pt_onnx_attrs more, pt_edges operands) {
    return pt_onnx_node_of(op, placing_attrs(operands.at[0]->onnx->arena, w, more), operands);
}

/* The inferred shape of an image, with its channels first. */
static pt_shape planes_shape(const pt_tensor *image, bool channels_last) {
    pt_shape shape = image->shape;
    for (int axis = 1; channels_last && axis < shape.rank; axis++)
        shape.dims[axis] = image->shape.dims[axis == 1 ? shape.rank - 1 : axis - 1];
    return shape;
}

static pt_edge *activated(pt_export *e, const convolution_args *a, pt_edge *x) {
    const char *activation = a->fuse_relu && !*a->fuse_activation ? "relu" : a->fuse_activation;
    if (pt_equal(activation, "relu"))
        return NODE(Relu, x);
    if (pt_equal(activation, "relu6"))
        return NODE(Clip, x, pt_onnx_number(x, 0), pt_onnx_number(x, 6));
    if (pt_equal(activation, "leaky_relu"))
        return NODE_WITH(LeakyRelu, (PT_FLOAT("alpha", a->fuse_alpha)), x);
    if (*activation)
        pt_onnx_decline(e, "fuse_activation is \"%s\"", activation);
    return x;
}

/* An output size that is asked for lies within one stride of the least. If that is free, the most is made and cut. */
static pt_edge *convolve_back(pt_export *e, const convolution_args *a, const window *w, pt_edges operands) {
    int64_t extra[PT_PLANE_AXES];
    pt_shape shape = planes_shape(a->output, w->image.channels_last);
    if (w->pads_itself)
        pt_onnx_decline(e, "its SAME padding depends on a free size");
    for (size_t i = 0; i < w->count; i++) {
        const pt_window_axis *axis = &w->axes[i];
        int64_t least =
            (axis->elements - 1) * axis->stride + pt_window_extent(axis) - axis->padding - axis->padding_after;
        extra[i] = a->output_size.count      ? (axis->elements < 0 ? axis->stride - 1 : a->output_size.at[i] - least)
                   : a->output_padding.count ? a->output_padding.at[i]
                                             : 0;
        shape.dims[2 + i] = axis->elements < 0 ? PT_UNKNOWN : shape.dims[2 + i];
    }
    pt_edge *out = slide(PT_ONNX_ConvTranspose, w,
                         ATTRS(PT_INT_LIST("dilations", ((pt_ints){w->dilations, w->count})),
                               PT_INT("group", a->groups), PT_INT_LIST("output_padding", ((pt_ints){extra, w->count}))),
                         operands);
    pt_onnx_shaped(out, shape);
    for (size_t i = 0; i < a->output_size.count; i++)
        out = pt_onnx_slice(out, 2 + (int)i, KNOWN(0), KNOWN(a->output_size.at[i]));
    return out;
}

/* Paddle admits a last position at which the window juts out. More padding gives ONNX as many. */
static void pad_for_positions(window *w, const pt_shape *out) {
    for (size_t i = 0; i < w->count; i++) {
        const pt_window_axis *axis = &w->axes[i];
        int64_t reach = (out->dims[2 + i] - 1) * axis->stride + pt_window_extent(axis);
        if (axis->elements >= 0)
            w->pads[w->count + i] = PT_MAX(axis->padding_after, reach - axis->elements - axis->padding);
    }
}

bool pt_onnx_form_convolution(pt_export *e, const convolution_args *a) {
    window w;
    pt_sliding sliding = {{a->filter->shape.dims + 2, (size_t)a->axes},
                          a->strides,
                          a->paddings,
                          a->dilations,
                          (pt_padding_rule)a->padding_algorithm};
    if (!place_window(e, a->input, a->data_format, &sliding, &w))
        return false;
    pt_edges operands = EDGES(pt_onnx_channels_first(pt_onnx_take(e, a->input), w.image.channels_last),
                              pt_onnx_take(e, a->filter), pt_onnx_take_flat(e, a->bias, a->input->dtype));
    pt_shape shape = planes_shape(a->output, w.image.channels_last);
    if (!a->transposed)
        pad_for_positions(&w, &shape);
    pt_edge *out =
        a->transposed
            ? convolve_back(e, a, &w, operands)
            : slide(PT_ONNX_Conv, &w,
                    ATTRS(PT_INT_LIST("dilations", ((pt_ints){w.dilations, w.count})), PT_INT("group", a->groups)),
                    operands);
    return pt_onnx_give(e, a->output,
                        pt_onnx_channels_back(activated(e, a, pt_onnx_shaped(out, shape)), w.image.channels_last));
}

bool pt_onnx_form_deformable(pt_export *e, const deformable_conv_v1_args *a) {
    window w;
    pt_sliding sliding = {{a->filter->shape.dims + 2, 2}, a->strides, a->paddings, a->dilations, PT_PADDING_EXPLICIT};
    if (!place_window(e, a->input, "NCHW", &sliding, &w))
        return false;
    pt_edges operands = EDGES(pt_onnx_take(e, a->input), pt_onnx_take(e, a->filter), pt_onnx_take(e, a->offset), NULL,
                              pt_onnx_take(e, a->mask));
    return pt_onnx_give(e, a->output,
                        slide(PT_ONNX_DeformConv, &w,
                              ATTRS(PT_INT_LIST("dilations", a->dilations), PT_INT("group", a->groups),
                                    PT_INT("offset_group", a->deformable_groups)),
                              operands));
}

/* Windows of unequal sizes along one axis: means are a product with a matrix, and maxima those of gathered elements. */
static pt_edge *pool_unevenly(pt_edge *x, int axis, int64_t count, bool takes_largest) {
    pt_onnx *onnx = x->onnx;
    pt_size size = pt_onnx_dim(x, axis);
    pt_edge *length = pt_onnx_value_of(onnx, size, PT_INT64), *parts = pt_onnx_integer(onnx, count);
    pt_edge *start = NODE(Mul, pt_onnx_range(onnx, KNOWN(count), PT_INT64), length);
    pt_edge *first = NODE(Div, start, parts), *last = NODE(Div, pt_onnx_affine(NODE(Add, start, length), 1, -1), parts);
    if (takes_largest) {
        pt_size widest =
            pt_onnx_combine(onnx, PT_ONNX_Add, pt_onnx_combine(onnx, PT_ONNX_Div, size, KNOWN(count)), KNOWN(2));
        pt_edge *places = NODE(Add, pt_onnx_along(first, 0, 2), pt_onnx_range(onnx, widest, PT_INT64));
        pt_edge *windows = pt_onnx_gather(x, axis, NODE(Min, places, pt_onnx_along(last, 0, 2)));
        return pt_onnx_reduce(PT_ONNX_ReduceMax, windows, PT_INTS(axis + 1), false);
    }
    pt_edge *at = pt_onnx_along(pt_onnx_range(onnx, size, PT_INT64), 0, 2);
    pt_edge *is_in = NODE(And, NODE(Not, NODE(Less, at, first)), NODE(Not, NODE(Less, last, at)));
    pt_edge *shares =
        NODE(Div, pt_onnx_cast(is_in, x->dtype), pt_onnx_cast(pt_onnx_affine(NODE(Sub, last, first), 1, 1), x->dtype));
    pt_edge *lines = pt_onnx_move_axis(x, axis, x->shape.rank - 1);
    return pt_onnx_move_axis(pt_onnx_matmul(lines, shares), x->shape.rank - 1, axis);
}

static pt_edge *pool_adaptively(pt_edge *x, const pt_shape *out, bool takes_largest) {
    window w = {.count = (size_t)x->shape.rank - 2};
    bool is_global = true, is_even = true, shrinks = false;
    for (size_t i = 0; i < w.count; i++) {
        int64_t size = x->shape.dims[2 + i], count = out->dims[2 + i];
        is_global &= count == 1;
        is_even &= size > 0 && count > 0 && size % count == 0;
        shrinks |= size != count || (size < 0 && count > 0);
        w.taps[i] = w.strides[i] = is_even ? size / count : 0;
    }
    if (!shrinks)
        return x;
    if (is_global)
        return takes_largest ? NODE(GlobalMaxPool, x) : NODE(GlobalAveragePool, x);
    if (is_even)
        return slide(takes_largest ? PT_ONNX_MaxPool : PT_ONNX_AveragePool, &w, NO_ATTRS, EDGES(x));
    for (int axis = x->shape.rank - 1; axis >= 2; axis--)
        if (out->dims[axis] != x->shape.dims[axis])
            x = pool_unevenly(x, axis, out->dims[axis], takes_largest);
    return x;
}

/* In an inclusive mean Paddle counts as much padding after the image as before it, and no more. Those zeros become part
 * of the image. */
static pt_edge *with_counted_zeros(pt_export *e, pt_edge *x, window *w) {
    pt_size margins[2 * (2 + PT_PLANE_AXES)] = {0};
    if (w->pads_itself)
        pt_onnx_decline(e, "the padding that its mean counts depends on a free size");
    for (size_t i = 0; i < w->count; i++) {
        int64_t *after = &w->pads[w->count + i], counted = PT_MIN(w->pads[i], *after);
        margins[2 + i] = KNOWN(w->pads[i]);
        margins[4 + w->count + i] = KNOWN(counted);
        *after -= counted;
        w->pads[i] = 0;
    }
    return pt_onnx_pad(x, (pt_sizes){margins, .count = 2 * (2 + w->count)}, "constant", NULL);
}

static pt_edge *pool_by_window(pt_export *e, const pooling_args *a, pt_edge *x, const pt_shape *out,
                               bool takes_largest) {
    window w;
    pt_sliding sliding = {a->ksize, a->strides, a->paddings, .rule = (pt_padding_rule)a->padding_algorithm};
    if (!place_window(e, a->x, a->data_format, &sliding, &w))
        return x;
    pad_for_positions(&w, out);
    bool is_even = !w.pads_itself, counts_zeros = !takes_largest && !a->exclusive;
    for (size_t i = 0; i < w.count; i++) {
        /* Rounding up is a stride less one of padding more, and runtimes disagree over ceil_mode. */
        if (a->ceil_mode && w.axes[i].elements < 0)
            w.pads[w.count + i] += w.strides[i] - 1;
        is_even &= w.pads[i] == w.pads[w.count + i] && w.pads[i] < w.taps[i];
    }
    if (counts_zeros && !is_even)
        x = with_counted_zeros(e, x, &w);
    for (size_t i = 0; i < w.count; i++) {
        if (w.pads[i] >= w.taps[i] || (w.axes[i].elements >= 0 && w.pads[w.count + i] >= w.taps[i]))
            pt_onnx_decline(e, "a window lies wholly in the padding");
        w.pads[w.count + i] = PT_MIN(w.pads[w.count + i], w.taps[i] - 1);
    }
    if (a->mask) { /* ONNX counts positions through the whole batch, and Paddle within a plane */
        pt_edge *places =
            pt_onnx_apply(PT_ONNX_MaxPool, placing_attrs(e->onnx->arena, &w, NO_ATTRS), EDGES(x), 2).at[1];
        pt_onnx_give(e, a->mask,
                     NODE(Mod, places, pt_onnx_value_of(e->onnx, pt_onnx_span(x, 2, x->shape.rank), PT_INT64)));
    }
    return takes_largest
               ? slide(PT_ONNX_MaxPool, &w, NO_ATTRS, EDGES(x))
               : slide(PT_ONNX_AveragePool, &w, ATTRS(PT_INT("count_include_pad", counts_zeros && is_even)), EDGES(x));
}

bool pt_onnx_form_pooling(pt_export *e, const pooling_args *a) {
    pt_image image;
    if (!pt_image_of(&e->call, a->x, (int)a->axes, a->data_format, &image))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    pt_edge *x = pt_onnx_channels_first(pt_onnx_take(e, a->x), image.channels_last);
    pt_shape shape = planes_shape(a->out, image.channels_last);
    bool takes_largest = pt_equal(a->pooling_type, "max");
    x = a->adaptive || a->global_pooling ? pool_adaptively(x, &shape, takes_largest)
                                         : pool_by_window(e, a, x, &shape, takes_largest);
    return pt_onnx_give(e, a->out, pt_onnx_channels_back(pt_onnx_shaped(x, shape), image.channels_last));
}

/* Where each tap is at each position, along one axis of a padded image. */
static pt_edge *places_of(pt_edge *x, int axis, const pt_window_axis *along) {
    pt_onnx *onnx = x->onnx;
    pt_size room =
        pt_onnx_combine(onnx, PT_ONNX_Sub, pt_onnx_dim(x, axis), KNOWN(pt_window_extent(along) - along->stride));
    pt_edge *positions = pt_onnx_range(onnx, pt_onnx_combine(onnx, PT_ONNX_Div, room, KNOWN(along->stride)), PT_INT64);
    pt_edge *taps = pt_onnx_affine(pt_onnx_range(onnx, KNOWN(along->taps), PT_INT64), (double)along->dilation, 0);
    return NODE(Add, pt_onnx_along(taps, 0, 2), pt_onnx_affine(positions, (double)along->stride, 0));
}

bool pt_onnx_form_unfold(pt_export *e, const patches_args *a) {
    const int64_t *pads = a->paddings.at, last = (int64_t)a->paddings.count - 2;
    pt_edge *x = pt_onnx_pad(pt_onnx_take(e, a->x),
                             pt_onnx_known(e->onnx, PT_INTS(0, 0, pads[0], pads[1], 0, 0, pads[last], pads[last + 1])),
                             "constant", NULL);
    for (int i = 1; i >= 0; i--) {
        pt_window_axis along = {
            .taps = a->kernel_sizes.at[i], .stride = a->strides.at[i], .dilation = a->dilations.at[i]};
        x = pt_onnx_gather(x, 2 + i, places_of(x, 2 + i, &along));
    }
    x = pt_onnx_transpose(x, PT_INTS(0, 1, 2, 4, 3, 5));
    return pt_onnx_give(e, a->y,
                        pt_onnx_reshape(x, SIZES(pt_onnx_dim(x, 0), pt_onnx_span(x, 1, 4), pt_onnx_span(x, 4, 6))));
}
