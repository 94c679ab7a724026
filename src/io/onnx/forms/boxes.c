/* Anchors, the decoders of boxes, and pooling over them. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/detection.h"

#include <math.h>

/* The width and the height of an image, as floats. */
static pt_edge *extent_of(pt_edge *image, pt_dtype dtype) {
    return pt_onnx_cast(pt_onnx_vector(image->onnx, SIZES(pt_onnx_dim(image, 3), pt_onnx_dim(image, 2))), dtype);
}

/* The column and the row of each cell of a feature map: [rows, columns, 2]. */
static pt_edge *cells_of(pt_edge *map, pt_dtype dtype) {
    pt_onnx *onnx = map->onnx;
    pt_edge *rows = pt_onnx_along(pt_onnx_range(onnx, pt_onnx_dim(map, 2), dtype), 0, 3);
    pt_edge *columns = pt_onnx_along(pt_onnx_range(onnx, pt_onnx_dim(map, 3), dtype), 1, 3);
    return NODE(Add, NODE(Mul, columns, pt_onnx_reals(onnx, dtype, PT_REALS(1, 0))),
                NODE(Mul, rows, pt_onnx_reals(onnx, dtype, PT_REALS(0, 1))));
}

/* What the op's own kernel lays around the origin, for one cell of that size in an image of one unit. */
static pt_edge *pattern_of(pt_export *e, const anchors_args *a) {
    anchors_args single = *a;
    pt_tensor cell = {.shape = PT_SHAPE(1, 1, 1, 1)},
              boxes = {.dtype = PT_FP64, .shape = PT_SHAPE(a->boxes->shape.dims[2], 4)};
    pt_tensor variances = boxes;
    boxes.data = PT_ARRAY(e->call.scratch, double, pt_tensor_count(&boxes));
    variances.data = PT_ARRAY(e->call.scratch, double, pt_tensor_count(&boxes));
    single.input = single.image = &cell;
    single.boxes = &boxes;
    single.box_variances = &variances;
    single.clip = false;
    single.offset = a->stride.count ? a->offset : 0;
    pt_call call = e->call;
    call.args = &single;
    if (!call.def->kernels[PT_KEY_DENSE].run(&call))
        pt_onnx_decline(e, "%s", call.error->message);
    return pt_onnx_constant(e->onnx, pt_onnx_take_wide(e, a->input)->dtype, boxes.shape, PT_FP64, boxes.data);
}

static pt_edge *twice(pt_edge *pairs) {
    return pt_onnx_boxes_of(pairs, pairs);
}

static bool give_anchors(pt_export *e, const anchors_args *a, pt_edge *boxes) {
    if (a->clip)
        boxes = NODE(Clip, boxes, pt_onnx_number(boxes, 0), pt_onnx_number(boxes, 1));
    if (a->flatten_to_2d)
        boxes = RESHAPE(boxes, -1, 4);
    return pt_onnx_give(e, a->boxes, boxes) &&
           pt_onnx_give(e, a->box_variances,
                        pt_onnx_expand(pt_onnx_reals(e->onnx, boxes->dtype, a->variances), pt_onnx_dims(boxes)));
}

static pt_edge *step_of(pt_export *e, const anchors_args *a, pt_dtype dtype) {
    if (a->step_w != 0 && a->step_h != 0)
        return pt_onnx_reals(e->onnx, dtype, PT_REALS(a->step_w, a->step_h));
    return NODE(Div, extent_of(pt_onnx_take(e, a->image), dtype), extent_of(pt_onnx_take(e, a->input), dtype));
}

/* In units of the image. */
static pt_edge *laid_out(pt_export *e, const anchors_args *a, pt_edge *pattern) {
    pt_edge *cells = pt_onnx_affine(cells_of(pt_onnx_take(e, a->input), pattern->dtype), 1, a->offset);
    pt_edge *centres = pt_onnx_unsqueeze(twice(NODE(Mul, cells, step_of(e, a, pattern->dtype))), PT_INTS(2));
    return NODE(Div, NODE(Add, centres, pattern), twice(extent_of(pt_onnx_take(e, a->image), pattern->dtype)));
}

bool pt_onnx_form_prior_box(pt_export *e, const anchors_args *a) {
    return give_anchors(e, a, laid_out(e, a, pattern_of(e, a)));
}

bool pt_onnx_form_anchor_generator(pt_export *e, const anchors_args *a) {
    pt_edge *pattern = pattern_of(e, a), *cells = cells_of(pt_onnx_take(e, a->input), pattern->dtype);
    pt_edge *corners = twice(NODE(Mul, cells, pt_onnx_reals(e->onnx, pattern->dtype, a->stride)));
    return give_anchors(e, a, NODE(Add, pt_onnx_unsqueeze(corners, PT_INTS(2)), pattern));
}

/* The places within a cell are whole pixels apart. */
bool pt_onnx_form_density_prior_box(pt_export *e, const anchors_args *a) {
    enum { MOST_IN_A_CELL = 1 << 12 };
    pt_dtype dtype = pt_onnx_take_wide(e, a->input)->dtype;
    PT_VEC(double) corners = {0}, places = {0}, densities = {0};
    for (size_t i = 0; i < a->fixed_sizes.count; i++) {
        int64_t density = a->densities.at[i];
        for (int64_t at = 0; at < pt_dim_mul((int64_t)a->fixed_ratios.count, density * density); at++) {
            if (densities.count == MOST_IN_A_CELL)
                return pt_onnx_decline(e, "it has more than %d boxes in a cell", MOST_IN_A_CELL);
            double root = sqrt(a->fixed_ratios.at[at / density / density]), half = a->fixed_sizes.at[i] / 2;
            for (int number = 0; number < 4; number++) {
                PT_PUSH(e->call.scratch, &corners, (number < 2 ? -half : half) * (number % 2 ? 1 / root : root));
                PT_PUSH(e->call.scratch, &places, (double)((number % 2 ? at / density : at) % density) + 0.5);
            }
            PT_PUSH(e->call.scratch, &densities, (double)density);
        }
    }
    pt_shape shape = PT_SHAPE((int64_t)densities.count, 4);
    pt_edge *side = NODE(Floor, pt_onnx_reduce_all(PT_ONNX_ReduceMean, step_of(e, a, dtype)));
    pt_edge *shifts = NODE(
        Floor, NODE(Div, side, pt_onnx_constant(e->onnx, dtype, PT_SHAPE(shape.dims[0], 1), PT_FP64, densities.at)));
    pt_edge *centres = NODE(Sub, NODE(Mul, pt_onnx_constant(e->onnx, dtype, shape, PT_FP64, places.at), shifts),
                            pt_onnx_affine(side, 0.5, 0));
    pt_edge *boxes = laid_out(e, a, NODE(Add, centres, pt_onnx_constant(e->onnx, dtype, shape, PT_FP64, corners.at)));
    return give_anchors(e, a,
                        pt_onnx_boxes_of(NODE(Relu, pt_onnx_near_corners(boxes)),
                                         NODE(Min, pt_onnx_far_corners(boxes, 0), pt_onnx_number(boxes, 1))));
}

/* Paddle adds the pixel to the target's size but not to its centre. */
static pt_edge *encoded(pt_edge *targets, pt_edge *priors, double pixel) {
    pt_edge *near = pt_onnx_near_corners(priors), *sides = NODE(Sub, pt_onnx_far_corners(priors, pixel), near);
    pt_edge *centres =
        pt_onnx_affine(NODE(Add, pt_onnx_near_corners(targets), pt_onnx_far_corners(targets, 0)), 0.5, 0);
    pt_edge *moves = NODE(Div, NODE(Sub, centres, NODE(Add, near, pt_onnx_affine(sides, 0.5, 0))), sides);
    pt_edge *ratios = NODE(Div, NODE(Sub, pt_onnx_far_corners(targets, pixel), pt_onnx_near_corners(targets)), sides);
    return pt_onnx_boxes_of(moves, NODE(Log, NODE(Abs, ratios)));
}

bool pt_onnx_form_box_coder(pt_export *e, const box_coder_args *a) {
    enum { ENCODE, DECODE };
    bool by_row = a->code_type == DECODE && a->axis == 1;
    pt_ints added = by_row ? PT_INTS(1) : (pt_ints){0};
    pt_edge *priors = pt_onnx_unsqueeze(pt_onnx_take_wide(e, a->prior_box), added),
            *targets = pt_onnx_take_wide(e, a->target_box);
    pt_edge *variances = a->prior_box_var    ? pt_onnx_unsqueeze(pt_onnx_take_wide(e, a->prior_box_var), added)
                         : a->variance.count ? pt_onnx_reals(e->onnx, priors->dtype, a->variance)
                                             : NULL;
    if (by_row)
        pt_onnx_give_owners(e, a->output_box, pt_onnx_owners_of(e, a->prior_box));
    if (a->code_type == DECODE)
        return pt_onnx_give(
            e, a->output_box,
            pt_onnx_shifted(priors, variances ? NODE(Mul, targets, variances) : targets, !a->box_normalized, INFINITY));
    pt_edge *codes = encoded(pt_onnx_unsqueeze(targets, PT_INTS(1)), priors, !a->box_normalized);
    return pt_onnx_give(e, a->output_box, variances ? NODE(Div, codes, variances) : codes);
}

/* Each row takes the box of its best class other than the first, or keeps its prior if there is none. */
bool pt_onnx_form_decode_and_assign(pt_export *e, const box_decoder_and_assign_args *a) {
    pt_edge *priors = pt_onnx_unsqueeze(pt_onnx_take_wide(e, a->prior_box), PT_INTS(1)),
            *scores = pt_onnx_take_wide(e, a->box_score);
    pt_edge *codes =
        pt_onnx_replace_axes(pt_onnx_take_wide(e, a->target_box), 1, 2, SIZES(pt_onnx_dim(scores, 1), KNOWN(4)));
    pt_edge *boxes =
        pt_onnx_shifted(priors, NODE(Mul, codes, pt_onnx_take_flat(e, a->prior_box_var, codes->dtype)), 1, a->box_clip);
    pt_edge *is_object = pt_onnx_cast(pt_onnx_range(e->onnx, pt_onnx_dim(scores, 1), PT_INT64), PT_BOOL);
    pt_edge *best = pt_onnx_arg(PT_ONNX_ArgMax, pt_onnx_unless(is_object, scores, -1), 1, true);
    pt_edge *choices = NODE(Where, pt_onnx_along(is_object, 0, 2), boxes, priors);
    pt_edge *places = pt_onnx_expand(pt_onnx_unsqueeze(best, PT_INTS(2)), SIZES(KNOWN(4)));
    return pt_onnx_give(e, a->decode_box, pt_onnx_merge_axes(boxes, 1, 3)) &&
           pt_onnx_give(
               e, a->output_assign_box,
               pt_onnx_squeeze(pt_onnx_by_element(PT_ONNX_GatherElements, choices, 1, places, NULL), PT_INTS(1)));
}

bool pt_onnx_form_box_clip(pt_export *e, const box_clip_args *a) {
    pt_edge *boxes = pt_onnx_take_wide(e, a->input), *info = pt_onnx_take_as(e, a->im_info, boxes->dtype);
    pt_edge *sizes =
        pt_onnx_round_away(NODE(Div, pt_onnx_near_corners(info), pt_onnx_slice(info, 1, KNOWN(2), KNOWN(3))));
    sizes = pt_onnx_gather(sizes, 0, pt_onnx_take_owners(e, a->input, NULL).of_rows);
    return pt_onnx_give(
        e, a->output,
        pt_onnx_clipped(boxes, pt_onnx_unsqueeze(sizes, pt_onnx_axes(e->onnx, 1, boxes->shape.rank - 1)), 1));
}

bool pt_onnx_form_iou_similarity(pt_export *e, const iou_similarity_args *a) {
    pt_edge *rows = pt_onnx_unsqueeze(pt_onnx_take_wide(e, a->x), PT_INTS(1));
    return pt_onnx_give(e, a->out, pt_onnx_overlaps(rows, pt_onnx_take_wide(e, a->y), !a->box_normalized, 1e-10));
}

/* `heads` is [images, anchors, rows, columns, numbers], and `map` has the same rows and columns. */
static pt_edge *yolo_corners(pt_export *e, const yolo_box_args *a, pt_edge *map, pt_edge *heads) {
    pt_dtype dtype = map->dtype;
    pt_edge *image = pt_onnx_unsqueeze(pt_onnx_reversed(pt_onnx_take_as(e, a->img_size, dtype), 1), PT_INTS(1, 2, 3));
    pt_edge *cell = NODE(Div, image, extent_of(map, dtype));
    pt_edge *within =
        pt_onnx_affine(NODE(Sigmoid, pt_onnx_near_corners(heads)), a->scale_x_y, 0.5 - 0.5 * a->scale_x_y);
    pt_edge *centres = NODE(Mul, NODE(Add, within, cells_of(map, dtype)), cell);
    pt_edge *priors =
        pt_onnx_constant(e->onnx, dtype, PT_SHAPE((int64_t)a->anchors.count / 2, 1, 1, 2), PT_INT64, a->anchors.at);
    pt_edge *halves = NODE(Mul,
                           NODE(Mul, NODE(Exp, pt_onnx_far_corners(heads, 0)),
                                pt_onnx_affine(priors, 0.5 / (double)a->downsample_ratio, 0)),
                           cell);
    pt_edge *near = NODE(Sub, centres, halves), *far = NODE(Add, centres, halves);
    return a->clip_bbox ? pt_onnx_boxes_of(NODE(Relu, near), NODE(Min, far, pt_onnx_affine(image, 1, -1)))
                        : pt_onnx_boxes_of(near, far);
}

bool pt_onnx_form_yolo_box(pt_export *e, const yolo_box_args *a) {
    enum { OBJECT = 4, CLASSES };
    int64_t anchors = (int64_t)a->anchors.count / 2;
    pt_edge *x = pt_onnx_take_wide(e, a->x),
            *heads = pt_onnx_slice(x, 1, KNOWN(anchors * a->iou_aware), KNOWN(INT64_MAX));
    heads = pt_onnx_move_axis(pt_onnx_replace_axes(heads, 1, 2, SIZES(KNOWN(anchors), KNOWN(CLASSES + a->class_num))),
                              2, 4);
    pt_edge *confidence = NODE(Sigmoid, pt_onnx_slice(heads, 4, KNOWN(OBJECT), KNOWN(CLASSES)));
    if (a->iou_aware) {
        pt_edge *fit = NODE(Sigmoid, pt_onnx_unsqueeze(pt_onnx_slice(x, 1, KNOWN(0), KNOWN(anchors)), PT_INTS(4)));
        confidence = NODE(Mul, NODE(Pow, confidence, pt_onnx_number(x, 1 - a->iou_aware_factor)),
                          NODE(Pow, fit, pt_onnx_number(x, a->iou_aware_factor)));
    }
    pt_edge *counts = NODE(GreaterOrEqual, confidence, pt_onnx_number(x, a->conf_thresh));
    pt_edge *classes = NODE(Sigmoid, pt_onnx_slice(heads, 4, KNOWN(CLASSES), KNOWN(INT64_MAX)));
    return pt_onnx_give(e, a->boxes,
                        pt_onnx_merge_axes(pt_onnx_unless(counts, yolo_corners(e, a, x, heads), 0), 1, 4)) &&
           pt_onnx_give(e, a->scores,
                        pt_onnx_merge_axes(NODE(Mul, pt_onnx_unless(counts, confidence, 0), classes), 1, 4));
}

/* Before opset 16 regions were never shifted by half a pixel, and no attribute said so. */
bool pt_onnx_form_roi_align(pt_export *e, const roi_args *a) {
    enum { HAS_ALIGNMENT = 16 };
    pt_owners owners = pt_onnx_take_owners(e, a->rois, a->rois_num);
    const pt_arg attrs[] = {
        PT_INT("output_height", a->pooled_height), PT_INT("output_width", a->pooled_width),
        PT_INT("sampling_ratio", PT_MAX(a->sampling_ratio, 0)), PT_FLOAT("spatial_scale", a->spatial_scale),
        PT_STRING("coordinate_transformation_mode", a->aligned ? "half_pixel" : "output_half_pixel")};
    pt_edge *x = pt_onnx_take_wide(e, a->x);
    pt_edge *out =
        pt_onnx_node_of(PT_ONNX_RoiAlign, (pt_onnx_attrs){attrs, PT_COUNT(attrs) - (e->onnx->opset < HAS_ALIGNMENT)},
                        EDGES(x, pt_onnx_take_as(e, a->rois, x->dtype), owners.of_rows));
    pt_onnx_give_owners(e, a->out, owners);
    return pt_onnx_give(e, a->out, pt_onnx_since(a->aligned ? HAS_ALIGNMENT : 0, out));
}
