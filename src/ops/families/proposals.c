#include "ops/proposals.gen.h"

#include "base/vec.h"
#include "ops/families/detection.h"

#include <inttypes.h>

typedef PT_VEC(pt_detection) detections;

/* The columns of ImInfo and ImShape. */
enum { HEIGHT, WIDTH, SCALE };

static bool infer_generate_proposals(pt_call *call, const generate_proposals_args *a) {
    if (!pt_expect_rank(call, a->scores, 4, 4) ||
        !pt_expect_shape(call, a->images, PT_SHAPE(a->scores->shape.dims[0], PT_UNKNOWN)))
        return false;
    int64_t columns = a->images->shape.dims[1];
    if (columns >= 0 && columns <= (a->is_scaled ? SCALE : WIDTH))
        return pt_call_fail(call, "each image has %" PRId64 " numbers, which is too few", columns);
    pt_shape deltas = a->scores->shape;
    deltas.dims[1] = pt_dim_mul(deltas.dims[1], PT_BOX_NUMBERS);
    a->rpn_rois->shape = PT_SHAPE(PT_UNKNOWN, PT_BOX_NUMBERS);
    a->rpn_roi_probs->shape = PT_SHAPE(PT_UNKNOWN, 1);
    pt_output_shape(a->rpn_rois_num, PT_SHAPE(deltas.dims[0]));
    return pt_expect_shape(call, a->deltas, deltas) &&
           pt_expect_count(call, a->anchors, pt_shape_span(&deltas, 1, 4)) &&
           pt_expect_count(call, a->variances, pt_shape_span(&deltas, 1, 4));
}

/* Anchors go by cell first, but scores and deltas by channel. */
static int64_t channel_major(const generate_proposals_args *a, int64_t image, int64_t anchor, int64_t numbers) {
    int64_t per_cell = a->scores->shape.dims[1], cells = pt_shape_span(&a->scores->shape, 2, 4);
    return (image * per_cell + anchor % per_cell) * numbers * cells + anchor / per_cell;
}

static pt_box proposed_box(const generate_proposals_args *a, int64_t image, int64_t anchor) {
    const double *delta = pt_doubles(a->deltas) + channel_major(a, image, anchor, PT_BOX_NUMBERS);
    const double *variances = pt_doubles(a->variances) + PT_BOX_NUMBERS * anchor;
    int64_t cells = pt_shape_span(&a->scores->shape, 2, 4);
    pt_box code = {delta[0], delta[cells], delta[2 * cells], delta[3 * cells]};
    pt_centred_box offsets = pt_box_offsets(code, variances, log(1000.0 / 16));
    return pt_box_shifted(pt_box_at(a->anchors, anchor), offsets, a->pixel_offset);
}

static bool is_large_enough(const generate_proposals_args *a, pt_box box, const double *image) {
    double scale = a->is_scaled ? image[SCALE] : 1;
    return fmin(box.right - box.left, box.bottom - box.top) / scale + a->pixel_offset >= fmax(a->min_size, 1);
}

/* Leaves the image's proposals in `own`, which has room for all anchors and at least one, and returns their number. */
static size_t propose(const generate_proposals_args *a, int64_t image, pt_detection *own) {
    const double *info = pt_doubles(a->images) + image * a->images->shape.dims[1];
    int64_t anchors = pt_shape_span(&a->scores->shape, 1, 4);
    for (int64_t anchor = 0; anchor < anchors; anchor++)
        own[anchor] =
            (pt_detection){.score = pt_doubles(a->scores)[channel_major(a, image, anchor, 1)], .index = anchor};
    size_t best = pt_detections_best(own, (size_t)anchors, a->most_before > 0 ? a->most_before : -1), kept = 0;
    for (size_t next = 0; next < best; next++) {
        own[next].box = pt_box_clipped(proposed_box(a, image, own[next].index), info[WIDTH] - a->pixel_offset,
                                       info[HEIGHT] - a->pixel_offset);
        if (is_large_enough(a, own[next].box, info))
            own[kept++] = own[next];
    }
    if (!kept) /* an image always has a row */
        own[kept++] = (pt_detection){0};
    if (a->nms_thresh <= 0)
        return kept;
    kept = pt_detections_suppress(own, kept, (pt_suppression){a->nms_thresh, a->eta, .pixel = a->pixel_offset});
    return a->most_after > 0 ? PT_MIN(kept, (size_t)a->most_after) : kept;
}

static bool write_boxes(pt_call *call, const pt_detection *found, pt_ints offsets, pt_tensor *boxes,
                        pt_tensor *counts) {
    if (!pt_allocate_rows(call, boxes, offsets, PT_BOX_NUMBERS))
        return false;
    for (int64_t row = 0; row < boxes->shape.dims[0]; row++)
        pt_put_box(boxes, row, found[row].box);
    return pt_write_counts(call, counts, offsets);
}

static bool run_generate_proposals(pt_call *call, const generate_proposals_args *a) {
    int64_t images = a->scores->shape.dims[0], *at = PT_ARRAY(call->scratch, int64_t, images + 1);
    pt_detection *found = pt_call_workspace(call, pt_tensor_count(a->scores) + images, sizeof *found);
    if (!found)
        return false;
    for (int64_t image = 0; image < images; image++)
        at[image + 1] = at[image] + (int64_t)propose(a, image, found + at[image]);
    pt_ints offsets = {at, (size_t)images + 1};
    if (!pt_allocate_rows(call, a->rpn_roi_probs, offsets, 1))
        return false;
    for (int64_t row = 0; row < at[images]; row++)
        pt_doubles(a->rpn_roi_probs)[row] = found[row].score;
    return write_boxes(call, found, offsets, a->rpn_rois, a->rpn_rois_num);
}

static bool infer_distribute(pt_call *call, const distribute_fpn_proposals_args *a) {
    if (a->max_level < a->min_level || (size_t)(a->max_level - a->min_level) + 1 != a->levels.count ||
        (a->level_counts.count && a->level_counts.count != a->levels.count))
        return pt_call_fail(call, "the outputs are not one for each level from %" PRId64 " to %" PRId64, a->min_level,
                            a->max_level);
    PT_EACH(level, a->levels)
        level->shape = PT_SHAPE(PT_UNKNOWN, PT_BOX_NUMBERS);
    PT_EACH(counts, a->level_counts)
        counts->shape = PT_SHAPE(PT_UNKNOWN);
    a->restore_index->shape = PT_SHAPE(a->fpn_rois->shape.dims[0], 1);
    return pt_expect_boxes(call, a->fpn_rois);
}

/* Counted from min_level. */
static size_t level_of(const distribute_fpn_proposals_args *a, pt_box box) {
    double side = sqrt(pt_box_area(box, a->pixel_offset));
    double level = floor(log2(side / (double)a->refer_scale + 1e-6) + (double)a->refer_level) - (double)a->min_level;
    return (size_t)fmin(fmax(level, 0), (double)a->levels.count - 1);
}

static bool run_distribute(pt_call *call, const distribute_fpn_proposals_args *a) {
    pt_ints rows;
    if (!pt_image_offsets(call, a->fpn_rois, a->rois_num, &rows))
        return false;
    pt_detection *own = PT_ARRAY(call->scratch, pt_detection, a->fpn_rois->shape.dims[0]);
    int64_t *offsets = PT_ARRAY(call->scratch, int64_t, rows.count), *restore = a->restore_index->data, placed = 0;
    for (size_t level = 0; level < a->levels.count; level++) {
        int64_t count = 0;
        for (size_t image = 0; image + 1 < rows.count; image++) {
            for (int64_t row = rows.at[image]; row < rows.at[image + 1]; row++)
                if (level_of(a, pt_box_at(a->fpn_rois, row)) == level) {
                    own[count++].box = pt_box_at(a->fpn_rois, row);
                    restore[row] = placed++;
                }
            offsets[image + 1] = count;
        }
        if (!write_boxes(call, own, (pt_ints){offsets, rows.count}, &a->levels.at[level],
                         a->level_counts.count ? &a->level_counts.at[level] : NULL))
            return false;
    }
    return true;
}

static bool infer_collect(pt_call *call, const collect_fpn_proposals_args *a) {
    if (a->level_scores.count != a->levels.count || (a->level_counts.count && a->level_counts.count != a->levels.count))
        return pt_call_fail(call, "the inputs differ in their numbers of levels");
    for (size_t level = 0; level < a->levels.count; level++)
        if (!pt_expect_boxes(call, &a->levels.at[level]) ||
            !pt_expect_shape(call, &a->level_scores.at[level], PT_SHAPE(a->levels.at[level].shape.dims[0], 1)))
            return false;
    a->fpn_rois->shape = PT_SHAPE(PT_UNKNOWN, PT_BOX_NUMBERS);
    pt_output_shape(a->rois_num, PT_SHAPE(PT_UNKNOWN));
    return true;
}

static bool run_collect(pt_call *call, const collect_fpn_proposals_args *a) {
    detections all = {.at = PT_NEW(call->scratch, pt_detection), .capacity = 1}; /* labelled by image */
    size_t images = 0;
    for (size_t level = 0; level < a->levels.count; level++) {
        pt_ints rows;
        const pt_tensor *boxes = &a->levels.at[level], *scores = &a->level_scores.at[level];
        if (!pt_image_offsets(call, scores->nesting ? scores : boxes,
                              a->level_counts.count ? &a->level_counts.at[level] : NULL, &rows))
            return false;
        images = PT_MAX(images, rows.count - 1);
        for (size_t image = 0; image + 1 < rows.count; image++)
            for (int64_t row = rows.at[image]; row < rows.at[image + 1]; row++)
                PT_PUSH(
                    call->scratch, &all,
                    (pt_detection){pt_box_at(boxes, row), pt_doubles(scores)[row], (int64_t)image, (int64_t)all.count});
    }
    all.count = pt_detections_best(all.at, all.count, a->most);
    pt_detections_sort(all.at, all.count, PT_BY_LABEL_AND_SCORE);
    int64_t *offsets = PT_ARRAY(call->scratch, int64_t, images + 1);
    PT_EACH(kept, all)
        offsets[kept->label + 1]++;
    for (size_t image = 0; image < images; image++)
        offsets[image + 1] += offsets[image];
    return write_boxes(call, all.at, (pt_ints){offsets, images + 1}, a->fpn_rois, a->rois_num);
}
