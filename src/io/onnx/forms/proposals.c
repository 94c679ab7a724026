/* The regions that a two-stage detector proposes, and the ops that pass on which image each belongs to. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/detection.h"

#include <math.h>

/* [images, channels, rows, columns] as [images, anchors] or, with 4 numbers for each, [images, anchors, 4]. */
static pt_edge *by_anchor(pt_edge *map, pt_sizes numbers) {
    pt_sizes sizes = pt_onnx_joined(map->onnx, SIZES(pt_onnx_dim(map, 0), KNOWN(-1)), numbers);
    return pt_onnx_reshape(pt_onnx_transpose(map, PT_INTS(0, 2, 3, 1)), sizes);
}

static pt_edge *proposed_boxes(pt_export *e, const generate_proposals_args *a, pt_edge *anchors, pt_edge *info) {
    pt_edge *places = pt_onnx_expand(pt_onnx_unsqueeze(anchors, PT_INTS(2)), SIZES(KNOWN(4)));
    pt_edge *codes = pt_onnx_by_element(PT_ONNX_GatherElements,
                                        by_anchor(pt_onnx_take_wide(e, a->deltas), SIZES(KNOWN(4))), 1, places, NULL);
    pt_edge *variances = pt_onnx_gather(RESHAPE(pt_onnx_take_wide(e, a->variances), -1, 4), 0, anchors);
    pt_edge *priors = pt_onnx_gather(RESHAPE(pt_onnx_take_wide(e, a->anchors), -1, 4), 0, anchors);
    return pt_onnx_clipped(pt_onnx_shifted(priors, NODE(Mul, codes, variances), a->pixel_offset, log(1000.0 / 16)),
                           info, a->pixel_offset);
}

static pt_edge *is_large_enough(const generate_proposals_args *a, pt_edge *boxes, pt_edge *info) {
    enum { SCALE = 2 };
    pt_edge *side = pt_onnx_reduce(
        PT_ONNX_ReduceMin, NODE(Sub, pt_onnx_far_corners(boxes, 0), pt_onnx_near_corners(boxes)), PT_INTS(2), false);
    if (a->is_scaled)
        side = NODE(Div, side, pt_onnx_pick(info, 2, SCALE));
    return NODE(GreaterOrEqual, pt_onnx_affine(side, 1, a->pixel_offset), pt_onnx_number(side, fmax(a->min_size, 1)));
}

bool pt_onnx_form_generate_proposals(pt_export *e, const generate_proposals_args *a) {
    if (a->eta < 1 && a->nms_thresh > 0.5)
        return pt_onnx_decline(e, "its threshold adapts, which ONNX's cannot");
    pt_edge *all = by_anchor(pt_onnx_take_wide(e, a->scores), (pt_sizes){0});
    pt_edge *info = pt_onnx_unsqueeze(pt_onnx_take_as(e, a->images, all->dtype), PT_INTS(1));
    pt_size count = pt_onnx_dim(all, 1);
    pt_edges best = pt_onnx_top(
        all, 1, a->most_before > 0 ? pt_onnx_combine(e->onnx, PT_ONNX_Min, count, KNOWN(a->most_before)) : count, true);
    pt_edge *boxes = proposed_boxes(e, a, best.at[1], info), *is_large = is_large_enough(a, boxes, info);
    /* An image always has a row, if only one of zeros. */
    pt_edge *has_some =
        pt_onnx_cast(pt_onnx_reduce(PT_ONNX_ReduceSum, pt_onnx_cast(is_large, PT_INT64), PT_INTS(1), true), PT_BOOL);
    pt_edge *is_later = pt_onnx_cast(pt_onnx_range(e->onnx, pt_onnx_dim(boxes, 1), PT_INT64), PT_BOOL);
    pt_edge *is_real = NODE(Or, has_some, is_later);
    boxes = pt_onnx_unless(pt_onnx_unsqueeze(is_real, PT_INTS(2)), boxes, 0);
    pt_edge *scores = pt_onnx_unless(is_real, pt_onnx_unless(is_large, best.at[0], -INFINITY), 0);
    bool suppresses = a->nms_thresh > 0;
    pt_edge *kept = pt_onnx_suppress(boxes, pt_onnx_unsqueeze(scores, PT_INTS(1)), a->pixel_offset,
                                     suppresses && a->most_after > 0 ? a->most_after : -1,
                                     suppresses ? a->nms_thresh : 1, -INFINITY);
    pt_edge *places = pt_onnx_gather(kept, 1, pt_onnx_integers(e->onnx, PT_INTS(0, 2)));
    pt_owners owners = {pt_onnx_pick(kept, 1, 0), pt_onnx_dim(all, 0)};
    pt_onnx_give_rows(e, a->rpn_rois, NODE(GatherND, boxes, places), owners, a->rpn_rois_num);
    pt_onnx_give_rows(e, a->rpn_roi_probs, NODE(GatherND, pt_onnx_unsqueeze(scores, PT_INTS(2)), places), owners, NULL);
    return true;
}

bool pt_onnx_form_distribute(pt_export *e, const distribute_fpn_proposals_args *a) {
    pt_edge *boxes = pt_onnx_take_wide(e, a->fpn_rois);
    pt_owners owners = pt_onnx_take_owners(e, a->fpn_rois, a->rois_num);
    pt_edge *share =
        pt_onnx_affine(NODE(Sqrt, pt_onnx_areas(boxes, a->pixel_offset)), 1 / (double)a->refer_scale, 1e-6);
    pt_edge *levels = pt_onnx_filled(pt_onnx_integer(e->onnx, 0), SIZES(pt_onnx_dim(boxes, 0)));
    for (int64_t level = a->min_level + 1; level <= a->max_level; level++) { /* a logarithm would blur the edges */
        pt_edge *reaches = NODE(GreaterOrEqual, share, pt_onnx_number(share, exp2((double)(level - a->refer_level))));
        levels = NODE(Add, levels, pt_onnx_cast(reaches, PT_INT64));
    }
    for (size_t level = 0; level < a->levels.count; level++) {
        pt_edge *is_here = NODE(Equal, levels, pt_onnx_integer(e->onnx, (int64_t)level));
        pt_onnx_give_rows(e, &a->levels.at[level], pt_onnx_compress(boxes, is_here),
                          (pt_owners){pt_onnx_compress(owners.of_rows, is_here), owners.count},
                          a->level_counts.count ? &a->level_counts.at[level] : NULL);
    }
    return pt_onnx_give(e, a->restore_index,
                        pt_onnx_along(pt_onnx_sorting(pt_onnx_sorting(levels, false), false), 0, 2));
}

bool pt_onnx_form_collect(pt_export *e, const collect_fpn_proposals_args *a) {
    pt_edges images = {0};
    pt_owners owners = {0};
    for (size_t level = 0; level < a->levels.count; level++) {
        owners =
            pt_onnx_take_owners(e, &a->levels.at[level], a->level_counts.count ? &a->level_counts.at[level] : NULL);
        PT_PUSH(e->call.scratch, &images, owners.of_rows);
    }
    pt_edge *best =
        pt_onnx_sorting(pt_onnx_squeeze(pt_onnx_concat(pt_onnx_take_all(e, a->level_scores), 0), PT_INTS(1)), true);
    best = pt_onnx_slice(best, 0, KNOWN(0), KNOWN(a->most < 0 ? INT64_MAX : a->most));
    pt_edge *all = pt_onnx_concat(images, 0);
    best = pt_onnx_gather(best, 0, pt_onnx_sorting(pt_onnx_gather(all, 0, best), false));
    owners.of_rows = pt_onnx_gather(all, 0, best);
    pt_onnx_give_rows(e, a->fpn_rois, pt_onnx_gather(pt_onnx_concat(pt_onnx_take_all(e, a->levels), 0), 0, best),
                      owners, a->rois_num);
    return true;
}

bool pt_onnx_form_lod_reset(pt_export *e, const sequence_view_args *a) {
    pt_owners owners = a->y ? pt_onnx_owners_of(e, a->y) : (pt_owners){0};
    if (!owners.of_rows || a->append)
        return pt_onnx_decline(e, "its result is ragged, which ONNX lacks");
    pt_onnx_give_owners(e, a->out, owners);
    return pt_onnx_give(e, a->out, pt_onnx_take(e, a->x));
}

/* Only a row for each image, repeated for that image's regions. */
bool pt_onnx_form_sequence_expand(pt_export *e, const sequence_rows_args *a) {
    pt_owners owners = pt_onnx_owners_of(e, a->y);
    if (!owners.of_rows || pt_onnx_owners_of(e, a->x).of_rows)
        return pt_onnx_decline(e, "its operands are ragged, which ONNX lacks");
    pt_onnx_give_owners(e, a->out, owners);
    return pt_onnx_give(e, a->out, pt_onnx_gather(pt_onnx_take(e, a->x), 0, owners.of_rows));
}
