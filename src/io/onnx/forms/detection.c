#include "io/onnx/forms/detection.h"

#include <math.h>

pt_edge *pt_onnx_near_corners(pt_edge *boxes) {
    return pt_onnx_slice(boxes, boxes->shape.rank - 1, KNOWN(0), KNOWN(2));
}

pt_edge *pt_onnx_far_corners(pt_edge *boxes, double pixel) {
    return pt_onnx_affine(pt_onnx_slice(boxes, boxes->shape.rank - 1, KNOWN(2), KNOWN(4)), 1, pixel);
}

pt_edge *pt_onnx_boxes_of(pt_edge *near, pt_edge *far) {
    return pt_onnx_concat(EDGES(near, far), near->shape.rank - 1);
}

static pt_edge *area_between(pt_edge *near, pt_edge *far) {
    pt_edge *sides = NODE(Relu, NODE(Sub, far, near));
    return NODE(Mul, pt_onnx_pick(sides, sides->shape.rank - 1, 0), pt_onnx_pick(sides, sides->shape.rank - 1, 1));
}

pt_edge *pt_onnx_areas(pt_edge *boxes, double pixel) {
    return area_between(pt_onnx_near_corners(boxes), pt_onnx_far_corners(boxes, pixel));
}

pt_edge *pt_onnx_overlaps(pt_edge *first, pt_edge *second, double pixel, double epsilon) {
    pt_edge *common = area_between(NODE(Max, pt_onnx_near_corners(first), pt_onnx_near_corners(second)),
                                   NODE(Min, pt_onnx_far_corners(first, pixel), pt_onnx_far_corners(second, pixel)));
    pt_edge *both = NODE(Add, pt_onnx_areas(first, pixel), pt_onnx_areas(second, pixel));
    return NODE(Div, common, pt_onnx_affine(NODE(Sub, both, common), 1, epsilon));
}

pt_edge *pt_onnx_shifted(pt_edge *boxes, pt_edge *offsets, double pixel, double most_growth) {
    pt_edge *near = pt_onnx_near_corners(boxes), *sides = NODE(Sub, pt_onnx_far_corners(boxes, pixel), near);
    pt_edge *centres =
        NODE(Add, NODE(Add, near, pt_onnx_affine(sides, 0.5, 0)), NODE(Mul, pt_onnx_near_corners(offsets), sides));
    pt_edge *growth = pt_onnx_far_corners(offsets, 0);
    if (!isinf(most_growth))
        growth = NODE(Min, growth, pt_onnx_number(growth, most_growth));
    pt_edge *halves = NODE(Mul, NODE(Exp, growth), pt_onnx_affine(sides, 0.5, 0));
    return pt_onnx_boxes_of(NODE(Sub, centres, halves), pt_onnx_affine(NODE(Add, centres, halves), 1, -pixel));
}

pt_edge *pt_onnx_clipped(pt_edge *boxes, pt_edge *sizes, double pixel) {
    pt_edge *limits = pt_onnx_gather(sizes, sizes->shape.rank - 1, pt_onnx_integers(boxes->onnx, PT_INTS(1, 0, 1, 0)));
    return NODE(Relu, NODE(Min, boxes, pt_onnx_affine(limits, 1, -pixel)));
}

pt_owners pt_onnx_take_owners(pt_export *e, const pt_tensor *rows, const pt_tensor *counts) {
    if (counts) {
        pt_edge *each = pt_onnx_take_flat(e, counts, PT_INT64);
        return (pt_owners){pt_onnx_repeated_positions(each), pt_onnx_dim(each, 0)};
    }
    pt_owners known = pt_onnx_owners_of(e, rows);
    if (known.of_rows)
        return known;
    if (pt_operand_of(&e->call, rows)->var->lod_level > 0)
        pt_onnx_decline(e, "it needs the offsets of ragged rows, which ONNX lacks");
    return (pt_owners){pt_onnx_filled(pt_onnx_integer(e->onnx, 0), SIZES(pt_onnx_dim(pt_onnx_take(e, rows), 0))),
                       KNOWN(1)};
}

static pt_edge *memberships(pt_owners owners) {
    return pt_onnx_cast(pt_onnx_one_hot(owners.of_rows, owners.count), PT_INT64);
}

void pt_onnx_give_rows(pt_export *e, const pt_tensor *output, pt_edge *rows, pt_owners owners,
                       const pt_tensor *counts) {
    pt_onnx_give(e, output, rows);
    pt_onnx_give_owners(e, output, owners);
    pt_onnx_give(e, counts, pt_onnx_reduce(PT_ONNX_ReduceSum, memberships(owners), PT_INTS(0), false));
}

pt_edge *pt_onnx_sorting(pt_edge *keys, bool descending) {
    return pt_onnx_top(keys, 0, pt_onnx_dim(keys, 0), descending).at[1];
}

pt_edge *pt_onnx_best_of_images(pt_edge *scores, pt_owners owners, int64_t most) {
    pt_edge *order = pt_onnx_sorting(scores, true);
    pt_edge *is_of = memberships((pt_owners){pt_onnx_gather(owners.of_rows, 0, order), owners.count});
    pt_edge *places =
        pt_onnx_reduce(PT_ONNX_ReduceSum, NODE(Mul, pt_onnx_running_sum(is_of, 0), is_of), PT_INTS(1), false);
    places = pt_onnx_by_element(PT_ONNX_ScatterElements, places, 0, order, places);
    return NODE(LessOrEqual, places, pt_onnx_integer(scores->onnx, most));
}

/* ONNX would turn a box that is inside out the right way round, and Paddle takes it to be empty. */
pt_edge *pt_onnx_suppress(pt_edge *boxes, pt_edge *scores, double pixel, int64_t most, double overlap,
                          double least_score) {
    pt_onnx *onnx = boxes->onnx;
    pt_edge *near = pt_onnx_near_corners(pt_onnx_cast(boxes, PT_FP32));
    pt_edge *far = NODE(Max, pt_onnx_far_corners(pt_onnx_cast(boxes, PT_FP32), pixel), near);
    pt_edge *limit = pt_onnx_vector(onnx, SIZES(most < 0 ? pt_onnx_dim(boxes, 1) : KNOWN(most)));
    pt_edge *kept = NODE(NonMaxSuppression, pt_onnx_boxes_of(near, far), pt_onnx_cast(scores, PT_FP32), limit,
                         pt_onnx_reals(onnx, PT_FP32, PT_REALS(fmin(fmax(overlap, 0), 1))),
                         pt_onnx_reals(onnx, PT_FP32, PT_REALS(least_score)));
    return pt_onnx_shaped(kept, PT_SHAPE(PT_UNKNOWN, 3));
}
