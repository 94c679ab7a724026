#include "ops/boxes.gen.h"

#include "kernels/vector_math.h"
#include "ops/families/detection.h"

enum { ENCODE, DECODE };

static bool infer_box_coder(pt_call *call, const box_coder_args *a) {
    if (!pt_expect_boxes(call, a->prior_box) || !pt_expect_shape(call, a->prior_box_var, a->prior_box->shape))
        return false;
    if ((a->variance.count && a->variance.count != PT_BOX_NUMBERS) || (a->axis != 0 && a->axis != 1))
        return pt_call_fail(call, "variance should have no numbers or 4, and axis should be 0 or 1");
    int64_t priors = a->prior_box->shape.dims[0];
    if (a->code_type == ENCODE) {
        a->output_box->shape = PT_SHAPE(a->target_box->shape.dims[0], priors, PT_BOX_NUMBERS);
        return pt_expect_boxes(call, a->target_box);
    }
    a->output_box->shape = a->target_box->shape;
    return pt_expect_shape(call, a->target_box,
                           PT_SHAPE(a->axis ? priors : PT_UNKNOWN, a->axis ? PT_UNKNOWN : priors, PT_BOX_NUMBERS));
}

static const double *variances_of(const box_coder_args *a, int64_t prior) {
    static const double ones[] = {1, 1, 1, 1};
    if (a->prior_box_var)
        return pt_doubles(a->prior_box_var) + PT_BOX_NUMBERS * prior;
    return a->variance.count ? a->variance.at : ones;
}

/* Paddle adds the pixel to the target's size but not to its centre. */
static pt_box encoded(pt_box target, pt_box prior, const double *variances, double pixel) {
    pt_centred_box to = pt_box_centred(target, 0), from = pt_box_centred(prior, pixel);
    return (pt_box){(to.x - from.x) / from.width / variances[0], (to.y - from.y) / from.height / variances[1],
                    log(fabs((to.width + pixel) / from.width)) / variances[2],
                    log(fabs((to.height + pixel) / from.height)) / variances[3]};
}

static pt_box decoded(pt_box code, pt_box prior, const double *variances, double pixel) {
    return pt_box_shifted(prior, pt_box_offsets(code, variances, INFINITY), pixel);
}

static bool run_box_coder(pt_call *call, const box_coder_args *a) {
    bool decodes = a->code_type == DECODE, prior_by_row = decodes && a->axis == 1;
    int64_t columns = a->output_box->shape.dims[1];
    for (int64_t index = 0; index < a->output_box->shape.dims[0] * columns; index++) {
        int64_t prior = prior_by_row ? index / columns : index % columns;
        pt_box target = pt_box_at(a->target_box, decodes ? index : index / columns);
        pt_put_box(a->output_box, index,
                   (decodes ? decoded : encoded)(target, pt_box_at(a->prior_box, prior), variances_of(a, prior),
                                                 !a->box_normalized));
    }
    if (prior_by_row)
        pt_tensor_share_nesting(a->output_box, a->prior_box);
    return true;
}

static bool infer_decode_and_assign(pt_call *call, const box_decoder_and_assign_args *a) {
    int64_t rows = a->prior_box->shape.dims[0];
    a->decode_box->shape = a->target_box->shape;
    a->output_assign_box->shape = a->prior_box->shape;
    return pt_expect_boxes(call, a->prior_box) && pt_expect_count(call, a->prior_box_var, PT_BOX_NUMBERS) &&
           pt_expect_shape(call, a->box_score, PT_SHAPE(rows, PT_UNKNOWN)) &&
           pt_expect_shape(call, a->target_box,
                           PT_SHAPE(rows, pt_dim_mul(a->box_score->shape.dims[1], PT_BOX_NUMBERS)));
}

static bool run_decode_and_assign(pt_call *call, const box_decoder_and_assign_args *a) {
    int64_t classes = a->box_score->shape.dims[1];
    for (int64_t row = 0; row < a->prior_box->shape.dims[0]; row++) {
        pt_box prior = pt_box_at(a->prior_box, row), best = prior;
        double best_score = -1;
        for (int64_t index = row * classes; index < (row + 1) * classes; index++) {
            pt_centred_box offsets =
                pt_box_offsets(pt_box_at(a->target_box, index), a->prior_box_var->data, a->box_clip);
            pt_box box = pt_box_shifted(prior, offsets, 1);
            pt_put_box(a->decode_box, index, box);
            double score = pt_doubles(a->box_score)[index];
            if (index > row * classes && score > best_score) {
                best = box;
                best_score = score;
            }
        }
        pt_put_box(a->output_assign_box, row, best);
    }
    return true;
}

static bool infer_polygon_box_transform(pt_call *call, const polygon_box_transform_args *a) {
    a->output->shape = a->input->shape;
    return pt_expect_rank(call, a->input, 4, 4) &&
           (a->input->shape.dims[1] % 2 != 1 || pt_call_fail(call, "the channels are not pairs of x and y"));
}

static bool run_polygon_box_transform(pt_call *call, const polygon_box_transform_args *a) {
    int64_t height = a->input->shape.dims[2], width = a->input->shape.dims[3];
    for (int64_t at = 0, count = pt_tensor_count(a->input); at < count; at++) {
        int64_t cell = at / width / height % 2 ? at / width % height : at % width;
        pt_doubles(a->output)[at] = 4 * (double)cell - pt_doubles(a->input)[at];
    }
    return true;
}

static bool infer_box_clip(pt_call *call, const box_clip_args *a) {
    if (!pt_expect_rank(call, a->input, 2, PT_MAX_RANK))
        return false;
    pt_shape boxes = a->output->shape = a->input->shape;
    boxes.dims[boxes.rank - 1] = PT_BOX_NUMBERS;
    return pt_expect_shape(call, a->input, boxes) && pt_expect_shape(call, a->im_info, PT_SHAPE(PT_UNKNOWN, 3));
}

static bool run_box_clip(pt_call *call, const box_clip_args *a) {
    pt_ints offsets;
    if (!pt_image_offsets(call, a->input, NULL, &offsets) ||
        !pt_expect_shape(call, a->im_info, PT_SHAPE((int64_t)offsets.count - 1, 3)))
        return false;
    int64_t per_row = pt_shape_span(&a->input->shape, 1, a->input->shape.rank - 1);
    for (size_t image = 0; image + 1 < offsets.count; image++) {
        const double *info = pt_doubles(a->im_info) + 3 * image;
        double bottom = round(info[0] / info[2]) - 1, right = round(info[1] / info[2]) - 1;
        for (int64_t index = offsets.at[image] * per_row; index < offsets.at[image + 1] * per_row; index++)
            pt_put_box(a->output, index, pt_box_clipped(pt_box_at(a->input, index), right, bottom));
    }
    return true;
}

static bool infer_iou_similarity(pt_call *call, const iou_similarity_args *a) {
    a->out->shape = PT_SHAPE(a->x->shape.dims[0], a->y->shape.dims[0]);
    return pt_expect_boxes(call, a->x) && pt_expect_boxes(call, a->y);
}

/* Unlike in suppression, boxes less than a pixel apart overlap, and two empty boxes give 0. */
static double similarity(pt_box a, pt_box b, double pixel) {
    pt_box both = {fmax(a.left, b.left), fmax(a.top, b.top), fmin(a.right, b.right) + pixel,
                   fmin(a.bottom, b.bottom) + pixel};
    pt_centred_box first = pt_box_centred(a, pixel), second = pt_box_centred(b, pixel);
    double common = pt_box_area(both, 0);
    return common / (first.width * first.height + second.width * second.height - common + 1e-10);
}

static bool run_iou_similarity(pt_call *call, const iou_similarity_args *a) {
    int64_t columns = a->y->shape.dims[0];
    for (int64_t index = 0; index < a->x->shape.dims[0] * columns; index++)
        pt_doubles(a->out)[index] =
            similarity(pt_box_at(a->x, index / columns), pt_box_at(a->y, index % columns), !a->box_normalized);
    return true;
}

enum { BIPARTITE, PER_PREDICTION };

static bool infer_bipartite_match(pt_call *call, const bipartite_match_args *a) {
    pt_ints rows = {0};
    if (!pt_expect_rank(call, a->similarities, 2, 2) ||
        (call->running && !pt_image_offsets(call, a->similarities, NULL, &rows)))
        return false;
    a->matches->shape = a->matched->shape =
        PT_SHAPE(call->running ? (int64_t)rows.count - 1 : PT_UNKNOWN, a->similarities->shape.dims[1]);
    return true;
}

static void match_image(pt_call *call, const bipartite_match_args *a, int64_t image, int64_t first, int64_t rows) {
    const double least = 1e-6;
    int64_t columns = a->matches->shape.dims[1], *matches = (int64_t *)a->matches->data + image * columns;
    double *matched = pt_doubles(a->matched) + image * columns;
    pt_detection *pairs = PT_ARRAY(call->scratch, pt_detection, rows * columns); /* labelled by column */
    bool *taken = PT_ARRAY(call->scratch, bool, rows);
    for (int64_t at = 0; at < rows * columns; at++)
        pairs[at] =
            (pt_detection){.score = pt_doubles(a->similarities)[first * columns + at], at % columns, at / columns};
    pt_detections_sort(pairs, (size_t)(rows * columns), PT_BY_SCORE);
    for (int64_t column = 0; column < columns; column++)
        matches[column] = -1;
    /* The second round gives each column that is left its best row, taken or not. */
    for (int round = BIPARTITE; round <= a->match_type; round++)
        for (const pt_detection *pair = pairs; pair < pairs + rows * columns && pair->score >= least; pair++)
            if (matches[pair->label] < 0 &&
                (round == BIPARTITE ? !taken[pair->index] : pair->score >= a->dist_threshold)) {
                matches[pair->label] = pair->index;
                matched[pair->label] = pair->score;
                taken[pair->index] = true;
            }
}

static bool run_bipartite_match(pt_call *call, const bipartite_match_args *a) {
    pt_ints rows;
    if (!pt_image_offsets(call, a->similarities, NULL, &rows))
        return false;
    pt_tensor_zero(a->matched);
    for (size_t image = 0; image + 1 < rows.count; image++)
        match_image(call, a, (int64_t)image, rows.at[image], rows.at[image + 1] - rows.at[image]);
    return true;
}

/* The channels of each anchor. With iou_aware, one more for each anchor comes before all of these. */
enum { YOLO_X, YOLO_Y, YOLO_WIDTH, YOLO_HEIGHT, YOLO_OBJECT, YOLO_CLASSES };

static bool infer_yolo_box(pt_call *call, const yolo_box_args *a) {
    int64_t anchors = (int64_t)a->anchors.count / 2;
    if (!anchors || a->anchors.count % 2 || a->class_num < 1 || a->class_num > INT32_MAX)
        return pt_call_fail(call, "anchors should be one or more pairs, and class_num should be positive");
    int64_t channels = pt_dim_mul(anchors, YOLO_CLASSES + a->class_num + a->iou_aware), batch = a->x->shape.dims[0];
    if (!pt_expect_shape(call, a->x, PT_SHAPE(PT_UNKNOWN, channels, PT_UNKNOWN, PT_UNKNOWN)) ||
        !pt_expect_shape(call, a->img_size, PT_SHAPE(batch, 2)))
        return false;
    int64_t boxes = pt_dim_mul(anchors, pt_shape_span(&a->x->shape, 2, 4));
    a->boxes->shape = PT_SHAPE(batch, boxes, PT_BOX_NUMBERS);
    a->scores->shape = PT_SHAPE(batch, boxes, a->class_num);
    return true;
}

/* `head` is the first of the channels of this anchor in this cell. */
static pt_box yolo_corners(const yolo_box_args *a, const double *head, int64_t image, int64_t anchor, int64_t cell) {
    int64_t rows = a->x->shape.dims[2], columns = a->x->shape.dims[3], cells = rows * columns, row = cell / columns;
    const int64_t *size = (const int64_t *)a->img_size->data + 2 * image, *prior = a->anchors.at + 2 * anchor;
    double cell_width = (double)size[1] / (double)columns, cell_height = (double)size[0] / (double)rows;
    pt_centred_box centred = {
        ((double)(cell % columns) + 0.5 + (pt_sigmoid(head[YOLO_X * cells]) - 0.5) * a->scale_x_y) * cell_width,
        ((double)row + 0.5 + (pt_sigmoid(head[YOLO_Y * cells]) - 0.5) * a->scale_x_y) * cell_height,
        exp(head[YOLO_WIDTH * cells]) * (double)prior[0] / (double)a->downsample_ratio * cell_width,
        exp(head[YOLO_HEIGHT * cells]) * (double)prior[1] / (double)a->downsample_ratio * cell_height};
    pt_box box = pt_box_corners(centred, 0);
    if (!a->clip_bbox)
        return box;
    return (pt_box){fmax(box.left, 0), fmax(box.top, 0), fmin(box.right, (double)size[1] - 1),
                    fmin(box.bottom, (double)size[0] - 1)};
}

static bool run_yolo_box(pt_call *call, const yolo_box_args *a) {
    int64_t anchors = (int64_t)a->anchors.count / 2, cells = pt_shape_span(&a->x->shape, 2, 4);
    pt_tensor_zero(a->boxes);
    pt_tensor_zero(a->scores);
    for (int64_t index = 0; index < a->x->shape.dims[0] * anchors * cells; index++) {
        int64_t cell = index % cells, anchor = index / cells % anchors, image = index / cells / anchors;
        const double *channels = pt_doubles(a->x) + image * a->x->shape.dims[1] * cells + cell;
        const double *head = channels + (anchors * a->iou_aware + anchor * (YOLO_CLASSES + a->class_num)) * cells;
        double confidence = pt_sigmoid(head[YOLO_OBJECT * cells]);
        if (a->iou_aware)
            confidence = pow(confidence, 1 - a->iou_aware_factor) *
                         pow(pt_sigmoid(channels[anchor * cells]), a->iou_aware_factor);
        if (confidence < a->conf_thresh)
            continue;
        pt_put_box(a->boxes, index, yolo_corners(a, head, image, anchor, cell));
        for (int64_t label = 0; label < a->class_num; label++)
            pt_doubles(a->scores)[index * a->class_num + label] =
                confidence * pt_sigmoid(head[(YOLO_CLASSES + label) * cells]);
    }
    return true;
}
