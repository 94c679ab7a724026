/* Interpolation, and sampling at given points. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"
#include "ops/families/image.h"

#include <math.h>

enum { NEAREST, LINEAR, BILINEAR, TRILINEAR, BICUBIC };

typedef struct resizing {
    pt_edge *x; /* with its channels first */
    int axes;
    pt_sizes sizes;
    pt_edge *scales; /* an fp32 vector, if the sizes come from one */
    bool steps_by_scale;
} resizing;

static pt_edge *scales_of(pt_export *e, const interpolation_args *a, int axes) {
    if (a->size_tensor.count)
        return NULL;
    if (a->scale_tensor) {
        pt_edge *given = pt_onnx_take_flat(e, a->scale_tensor, PT_FP32);
        if (a->steps_by_scale && given->shape.dims[0] != 1)
            return pt_onnx_expand(given, SIZES(KNOWN(axes)));
        return pt_onnx_filled(pt_onnx_pick(given, 0, 0), SIZES(KNOWN(axes)));
    }
    if (a->steps_by_scale)
        return a->scales.count >= (size_t)axes
                   ? pt_onnx_reals(e->onnx, PT_FP32, (pt_floats){a->scales.at, (size_t)axes})
                   : NULL;
    return a->scale > 0 ? pt_onnx_filled(pt_onnx_scalar(e->onnx, PT_FP32, a->scale), SIZES(KNOWN(axes))) : NULL;
}

/* SizeTensor overrides OutSize, that the scale, and that the attributes. */
static pt_sizes sizes_of(pt_export *e, const interpolation_args *a, const resizing *r) {
    pt_sizes sizes = {0};
    PT_EACH(size, a->size_tensor)
        PT_PUSH(e->onnx->arena, &sizes, pt_onnx_item(pt_onnx_take(e, size)));
    if (sizes.count)
        return sizes;
    if (a->out_size)
        return pt_onnx_items(RESHAPE(pt_onnx_take(e, a->out_size), r->axes));
    if (!r->scales)
        return pt_onnx_known(e->onnx,
                             (pt_ints){(int64_t[]){a->out_d, a->out_h, a->out_w} + 3 - r->axes, (size_t)r->axes});
    pt_edge *before = pt_onnx_cast(pt_onnx_vector(e->onnx, pt_onnx_dims_between(r->x, 2, 2 + r->axes)), PT_FP32);
    /* Without the Floor, ONNX's shape inference takes the product for one of integers. */
    return pt_onnx_items(pt_onnx_cast(NODE(Floor, NODE(Mul, before, r->scales)), PT_INT64));
}

static bool has_whole_scales(const resizing *r) {
    enum { LARGEST_EXACT = 32 }; /* up to here, n * k times the float nearest 1 / k is never below n */
    bool is_whole = r->scales && r->scales->constant;
    for (int i = 0; is_whole && i < r->axes; i++) {
        double scale = pt_onnx_element(r->scales, i);
        is_whole = scale == floor(scale) && scale >= 1 && scale <= LARGEST_EXACT;
    }
    return is_whole;
}

/* How far apart in the input two neighbours of the output are, in fp32 as Paddle has it. */
static pt_edge *step_of(const interpolation_args *a, const resizing *r, int i) {
    pt_onnx *onnx = r->x->onnx;
    pt_edge *before = pt_onnx_value_of(onnx, pt_onnx_dim(r->x, 2 + i), PT_FP32);
    pt_edge *after = pt_onnx_value_of(onnx, r->sizes.at[i], PT_FP32), *one = pt_onnx_number(before, 1);
    if (a->align_corners)
        return NODE(Div, NODE(Sub, before, one), NODE(Max, NODE(Sub, after, one), one));
    if (!r->steps_by_scale)
        return NODE(Div, before, after);
    pt_edge *stays = NODE(Equal, before, after); /* if all sizes do, Paddle copies */
    for (int other = 0; other < r->axes; other++)
        stays = NODE(And, stays,
                     NODE(Equal, pt_onnx_value_of(onnx, pt_onnx_dim(r->x, 2 + other), PT_FP32),
                          pt_onnx_value_of(onnx, r->sizes.at[other], PT_FP32)));
    return NODE(Where, stays, one, NODE(Div, one, pt_onnx_pick(r->scales, 0, i)));
}

/* Keys' cubic with the usual -0.75, at a distance of at most 1, or else of at most 2. */
static pt_edge *cubic_weight(pt_edge *distance, bool is_near) {
    const double k = -0.75;
    pt_edge *sum = is_near ? pt_onnx_affine(distance, k + 2, -(k + 3)) : pt_onnx_affine(distance, k, -5 * k);
    sum = pt_onnx_affine(NODE(Mul, sum, distance), 1, is_near ? 0 : 8 * k);
    return pt_onnx_affine(NODE(Mul, sum, distance), 1, is_near ? 1 : -4 * k);
}

static pt_edge *read_at(pt_edge *x, int axis, pt_edge *places) {
    pt_edge *last = pt_onnx_affine(pt_onnx_value_of(x->onnx, pt_onnx_dim(x, axis), PT_INT64), 1, -1);
    return pt_onnx_gather(x, axis, NODE(Min, NODE(Max, pt_onnx_cast(places, PT_INT64), pt_onnx_number(last, 0)), last));
}

/* One axis, tap by tap, as Paddle does it. */
static pt_edge *resample(const interpolation_args *a, const resizing *r, pt_edge *x, int i) {
    bool is_cubic = a->interp_method == BICUBIC;
    pt_edge *at = pt_onnx_range(x->onnx, r->sizes.at[i], PT_FP32), *step = step_of(a, r, i);
    if (a->interp_method == NEAREST)
        return read_at(x, 2 + i, pt_onnx_affine(NODE(Mul, at, step), 1, a->align_corners ? 0.5 : 0));
    double centre = !a->align_corners && (is_cubic || a->align_mode == 0) ? 0.5 : 0;
    pt_edge *one = pt_onnx_number(at, 1),
            *is_long = NODE(Less, one, pt_onnx_value_of(x->onnx, r->sizes.at[i], PT_FP32));
    pt_edge *source =
        pt_onnx_affine(NODE(Mul, pt_onnx_affine(at, 1, centre), pt_onnx_unless(is_long, step, 0)), 1, -centre);
    source = is_cubic ? source : NODE(Max, source, pt_onnx_number(at, 0));
    pt_edge *below = NODE(Floor, source), *past = NODE(Sub, source, below), *sum = NULL;
    for (int tap = -is_cubic; tap <= 1 + is_cubic; tap++) {
        pt_edge *distance = tap <= 0 ? pt_onnx_affine(past, 1, -tap) : pt_onnx_affine(past, -1, tap);
        pt_edge *weight = is_cubic ? cubic_weight(distance, tap == 0 || tap == 1) : NODE(Sub, one, distance);
        pt_edge *term = NODE(Mul, read_at(x, 2 + i, pt_onnx_affine(below, 1, tap)),
                             pt_onnx_along(pt_onnx_cast(weight, x->dtype), 2 + i, x->shape.rank));
        sum = sum ? NODE(Add, sum, term) : term;
    }
    return sum;
}

/* Known sizes are scales too, where they divide. */
static pt_edge *ratios_of(const resizing *r) {
    double ratios[PT_PLANE_AXES];
    for (int i = 0; i < r->axes; i++) {
        int64_t before = r->x->shape.dims[2 + i], after = pt_size_dim(r->sizes.at[i]);
        if (before <= 0 || after < 0 || after % before)
            return NULL;
        ratios[i] = (double)after / (double)before;
    }
    return pt_onnx_reals(r->x->onnx, PT_FP32, (pt_floats){ratios, (size_t)r->axes});
}

static pt_edge *resized(const interpolation_args *a, const resizing *r, bool by_scales) {
    pt_onnx *onnx = r->x->onnx;
    bool is_cubic = a->interp_method == BICUBIC, is_nearest = a->interp_method == NEAREST;
    const char *alignment = a->align_corners                                  ? "align_corners"
                            : !is_nearest && (is_cubic || a->align_mode == 0) ? "pytorch_half_pixel"
                                                                              : "asymmetric";
    pt_edge *scales =
        by_scales ? pt_onnx_concat(EDGES(pt_onnx_reals(onnx, PT_FP32, PT_REALS(1, 1)), r->scales), 0) : NULL;
    pt_sizes sizes = pt_onnx_joined(onnx, pt_onnx_dims_between(r->x, 0, 2), r->sizes);
    pt_edge *out =
        NODE_WITH(Resize,
                  (PT_STRING("mode", is_nearest ? "nearest"
                                     : is_cubic ? "cubic"
                                                : "linear"),
                   PT_STRING("coordinate_transformation_mode", alignment), PT_STRING("nearest_mode", "floor")),
                  r->x, NULL, scales, by_scales ? NULL : pt_onnx_vector(onnx, sizes));
    return pt_onnx_shaped(out, pt_onnx_shape_from(onnx, sizes));
}

/* Rounding decides which element is the nearest, and each runtime rounds in its own way unless the ratio is whole.
 * Paddle takes a single cubic sample from outside the image, and ONNX Runtime has no cubic with the channels last. */
static bool suits_resize(const interpolation_args *a, const resizing *r, bool channels_last) {
    if ((a->out_size && r->steps_by_scale) || r->x->dtype == PT_FP64)
        return false;
    if (a->interp_method == NEAREST)
        return has_whole_scales(r) && !a->align_corners;
    bool suits = true;
    for (int i = 0; a->interp_method == BICUBIC && i < r->axes; i++)
        suits &= !channels_last && (a->align_corners || pt_size_dim(r->sizes.at[i]) > 1 ||
                                    (r->scales && r->scales->constant && pt_onnx_element(r->scales, i) >= 2));
    return suits;
}

bool pt_onnx_form_interpolation(pt_export *e, const interpolation_args *a) {
    pt_image image;
    resizing r = {.axes = a->x->shape.rank - 2};
    if (!pt_image_of(&e->call, a->x, r.axes, a->data_layout, &image))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    r.x = pt_onnx_channels_first(pt_onnx_take(e, a->x), image.channels_last);
    r.scales = scales_of(e, a, r.axes);
    r.sizes = sizes_of(e, a, &r);
    r.steps_by_scale = r.scales && a->steps_by_scale && !a->align_corners;
    if (e->onnx->is_refused)
        return false;
    if (!r.scales || (a->out_size && !r.steps_by_scale))
        r.scales = ratios_of(&r);
    pt_edge *out = r.x;
    if (suits_resize(a, &r, image.channels_last))
        out = resized(a, &r, r.steps_by_scale || (has_whole_scales(&r) && !a->align_corners));
    else
        for (int i = r.axes; i-- > 0;)
            out = resample(a, &r, out, i);
    return pt_onnx_give(e, a->out, pt_onnx_channels_back(out, image.channels_last));
}

bool pt_onnx_form_grid_sampler(pt_export *e, const grid_sampler_args *a) {
    enum { BLENDS, PICKS, ANY_RANK = 20 };
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    const char *mode = a->mode == PICKS ? "nearest" : e->onnx->opset >= ANY_RANK ? "linear" : "bilinear";
    pt_edge *out = NODE_WITH(GridSample,
                             (PT_STRING("mode", mode), PT_STRING("padding_mode", paddings[a->padding_mode]),
                              PT_INT("align_corners", a->align_corners)),
                             pt_onnx_take(e, a->x), pt_onnx_take(e, a->grid));
    return pt_onnx_give(e, a->output, pt_onnx_since(a->x->shape.rank > 4 ? ANY_RANK : 0, out));
}

/* Each coordinate of the grid adds its share of a column of Theta to the last column. */
bool pt_onnx_form_affine_grid(pt_export *e, const affine_grid_args *a) {
    pt_sizes sizes = pt_onnx_list_attr(e, "output_shape", a->output_shape);
    int axes = (int)PT_MIN(sizes.count, PT_MAX_RANK) - 2;
    if ((axes != 2 && axes != 3) || a->theta->shape.rank != 3)
        return pt_onnx_decline(e, "its output_shape does not match Theta");
    pt_edge *theta = pt_onnx_unsqueeze(pt_onnx_take_wide(e, a->theta), pt_onnx_axes(e->onnx, 1, 1 + axes));
    pt_edge *grid = pt_onnx_pick(theta, axes + 2, axes);
    for (int own = 0; own < axes; own++) {
        pt_size size = sizes.at[axes + 1 - own];
        pt_edge *count = pt_onnx_value_of(e->onnx, size, theta->dtype), *last = pt_onnx_affine(count, 1, -1);
        pt_edge *centred = NODE(Sub, pt_onnx_affine(pt_onnx_range(e->onnx, size, theta->dtype), 2, 0), last);
        pt_edge *at = NODE(Div, centred, a->align_corners ? NODE(Max, last, pt_onnx_number(last, 1)) : count);
        grid = NODE(Add, grid, NODE(Mul, pt_onnx_along(at, axes - own, axes + 2), pt_onnx_pick(theta, axes + 2, own)));
    }
    return pt_onnx_give(e, a->output, grid);
}
