/* Non-maximum suppression. The detections of all images are rows of one list, ordered by image. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/detection.h"

#include <math.h>

enum { IMAGE, LABEL, BOX, ROW_NUMBERS = 6 };

/* A vector, or the rows, of each. */
typedef struct detections {
    pt_owners owners;
    pt_edge *labels, *scores, *boxes, *indices;
} detections;

/* `choice` is a vector of bools, or of positions. */
static void choose(detections *d, pt_edge *choice) {
    pt_edge **all[] = {&d->owners.of_rows, &d->labels, &d->scores, &d->boxes, &d->indices};
    for (size_t i = 0; i < PT_COUNT(all); i++)
        *all[i] = choice->dtype == PT_BOOL ? pt_onnx_compress(*all[i], choice) : pt_onnx_gather(*all[i], 0, choice);
}

static pt_edge *elements_at(pt_edge *x, pt_edge *coordinates) {
    return pt_onnx_shaped(NODE(GatherND, x, coordinates), PT_SHAPE(PT_UNKNOWN));
}

/* Leaves out the background, whose labels run along that axis. */
static pt_edge *of_objects(const suppression_args *a, pt_edge *scores, int axis) {
    if (a->background_label < 0)
        return scores;
    pt_edge *labels = pt_onnx_range(scores->onnx, pt_onnx_dim(scores, axis), PT_INT64);
    pt_edge *is_object = NODE(Not, NODE(Equal, labels, pt_onnx_integer(scores->onnx, a->background_label)));
    return pt_onnx_unless(pt_onnx_along(is_object, axis, scores->shape.rank), scores, -INFINITY);
}

/* Leaves out all but the best nms_top_k along the last of three axes. */
static pt_edge *of_candidates(const suppression_args *a, pt_edge *scores) {
    pt_size count = pt_onnx_dim(scores, 2);
    if (a->nms_top_k < 0 || (!count.vector && count.known <= a->nms_top_k))
        return scores;
    pt_edges best =
        pt_onnx_top(scores, 2, pt_onnx_combine(scores->onnx, PT_ONNX_Min, count, KNOWN(a->nms_top_k)), true);
    pt_edge *none = pt_onnx_filled(pt_onnx_number(scores, -INFINITY), pt_onnx_dims(scores));
    return pt_onnx_by_element(PT_ONNX_ScatterElements, none, 2, best.at[1], best.at[0]);
}

static pt_edge *suppressed(const suppression_args *a, pt_edge *boxes, pt_edge *scores) {
    return pt_onnx_suppress(boxes, of_candidates(a, scores), !a->normalized, a->keep_top_k, a->nms_threshold,
                            a->score_threshold);
}

/* From rows of (image, label, box) into boxes that all classes share. */
static detections of_shared_boxes(pt_edge *boxes, pt_edge *kept, pt_edge *scores) {
    pt_edge *images = pt_onnx_pick(kept, 1, IMAGE);
    pt_edge *firsts = NODE(Mul, images, pt_onnx_value_of(boxes->onnx, pt_onnx_dim(boxes, 1), PT_INT64));
    pt_edge *indices = NODE(Add, firsts, pt_onnx_pick(kept, 1, BOX));
    return (detections){{images, pt_onnx_dim(boxes, 0)},
                        pt_onnx_pick(kept, 1, LABEL),
                        scores,
                        pt_onnx_gather(RESHAPE(boxes, -1, 4), 0, indices),
                        indices};
}

/* With a box for each class, the classes are ONNX's batch and the images its classes. */
static detections detect_own_boxes(pt_export *e, const suppression_args *a, pt_edge *boxes, pt_edge *scores) {
    pt_owners owners = pt_onnx_take_owners(e, a->boxes, a->counts);
    pt_edge *is_of = pt_onnx_transpose(pt_onnx_one_hot(owners.of_rows, owners.count), PT_INTS(1, 0));
    pt_edge *by_class = pt_onnx_unsqueeze(pt_onnx_transpose(of_objects(a, scores, 1), PT_INTS(1, 0)), PT_INTS(1));
    pt_edge *kept =
        suppressed(a, pt_onnx_transpose(boxes, PT_INTS(1, 0, 2)), pt_onnx_unless(is_of, by_class, -INFINITY));
    pt_edge *labels = pt_onnx_pick(kept, 1, 0), *images = pt_onnx_pick(kept, 1, 1), *rows = pt_onnx_pick(kept, 1, BOX);
    pt_edge *classes = pt_onnx_value_of(e->onnx, pt_onnx_dim(scores, 1), PT_INT64);
    pt_edge *indices = NODE(Add, NODE(Mul, rows, classes), labels);
    detections d = {{images, owners.count},
                    labels,
                    pt_onnx_gather(pt_onnx_flat(scores), 0, indices),
                    pt_onnx_gather(RESHAPE(boxes, -1, 4), 0, indices),
                    indices};
    pt_edge *groups = NODE(Add, NODE(Mul, images, classes), labels);
    choose(&d,
           pt_onnx_sorting(
               NODE(Add, NODE(Mul, groups, pt_onnx_value_of(e->onnx, pt_onnx_dim(scores, 0), PT_INT64)), rows), false));
    return d;
}

/* Matrix NMS: a score falls with the box's overlap of a better one, but less if that one is itself overlapped. */
static pt_edge *decay_factors(const suppression_args *a, pt_edge *boxes) {
    pt_edge *ranks = pt_onnx_range(boxes->onnx, pt_onnx_dim(boxes, 2), PT_INT64);
    pt_edge *is_better = NODE(Less, pt_onnx_along(ranks, 0, 2), ranks);
    pt_edge *overlaps = pt_onnx_overlaps(pt_onnx_unsqueeze(boxes, PT_INTS(3)), pt_onnx_unsqueeze(boxes, PT_INTS(2)),
                                         !a->normalized, 1e-30);
    overlaps = pt_onnx_unless(is_better, overlaps, 0);
    pt_edge *own = pt_onnx_unsqueeze(pt_onnx_reduce(PT_ONNX_ReduceMax, overlaps, PT_INTS(2), false), PT_INTS(3));
    pt_edge *factors = a->use_gaussian
                           ? NODE(Exp, pt_onnx_affine(NODE(Sub, NODE(Mul, own, own), NODE(Mul, overlaps, overlaps)),
                                                      a->gaussian_sigma, 0))
                           : NODE(Div, pt_onnx_affine(overlaps, -1, 1), pt_onnx_affine(own, -1, 1));
    pt_edge *lowers = NODE(And, is_better, NODE(Less, factors, pt_onnx_number(factors, 1)));
    return pt_onnx_reduce(PT_ONNX_ReduceMin, pt_onnx_unless(lowers, factors, 1), PT_INTS(2), false);
}

/* The matrices are only as large as the class with most candidates needs. */
static detections detect_by_decay(pt_export *e, const suppression_args *a, pt_edge *boxes, pt_edge *scores) {
    scores = of_objects(a, scores, 1);
    pt_edge *least = pt_onnx_number(scores, a->score_threshold);
    pt_edge *counts =
        pt_onnx_reduce(PT_ONNX_ReduceSum, pt_onnx_cast(NODE(Greater, scores, least), PT_INT64), PT_INTS(2), false);
    pt_size count =
        pt_onnx_combine(e->onnx, PT_ONNX_Max, pt_onnx_item(pt_onnx_reduce_all(PT_ONNX_ReduceMax, counts)), KNOWN(1));
    if (a->nms_top_k >= 0)
        count = pt_onnx_combine(e->onnx, PT_ONNX_Min, count, KNOWN(a->nms_top_k));
    pt_edges best = pt_onnx_top(scores, 2, count, true);
    pt_edge *chosen = NODE_WITH(GatherND, (PT_INT("batch_dims", 1)), boxes, pt_onnx_unsqueeze(best.at[1], PT_INTS(3)));
    pt_onnx_shaped(chosen, PT_SHAPE(PT_UNKNOWN, PT_UNKNOWN, PT_UNKNOWN, 4));
    pt_edge *decayed = NODE(Mul, best.at[0], decay_factors(a, chosen));
    pt_edge *stays =
        NODE(And, NODE(Greater, best.at[0], least), NODE(Greater, decayed, pt_onnx_number(scores, a->post_threshold)));
    pt_edge *places = pt_onnx_transpose(pt_onnx_shaped(NODE(NonZero, stays), PT_SHAPE(3, PT_UNKNOWN)), PT_INTS(1, 0));
    pt_edge *kept =
        pt_onnx_concat(EDGES(pt_onnx_near_corners(places), pt_onnx_along(elements_at(best.at[1], places), 0, 2)), 1);
    detections d = of_shared_boxes(boxes, kept, elements_at(decayed, places));
    choose(&d, pt_onnx_sorting(d.scores, true));
    choose(&d, pt_onnx_sorting(d.owners.of_rows, false));
    return d;
}

/* The first multiclass_nms gives a single -1 when it finds nothing. */
static pt_edge *or_minus_one(pt_edge *rows) {
    pt_onnx *onnx = rows->onnx;
    pt_size found = pt_onnx_combine(onnx, PT_ONNX_Min, pt_onnx_dim(rows, 0), KNOWN(1));
    pt_size width =
        pt_onnx_combine(onnx, PT_ONNX_Add, pt_onnx_combine(onnx, PT_ONNX_Mul, found, KNOWN(ROW_NUMBERS - 1)), KNOWN(1));
    pt_edge *padded =
        pt_onnx_concat(EDGES(rows, pt_onnx_filled(pt_onnx_number(rows, -1), SIZES(KNOWN(1), KNOWN(ROW_NUMBERS)))), 0);
    return pt_onnx_slice_axes(padded, PT_INTS(0, 1), SIZES(KNOWN(0), KNOWN(0)),
                              SIZES(pt_onnx_combine(onnx, PT_ONNX_Max, pt_onnx_dim(rows, 0), KNOWN(1)), width),
                              (pt_sizes){0});
}

bool pt_onnx_form_suppression(pt_export *e, const suppression_args *a) {
    if (!a->decays && a->nms_eta < 1 && a->nms_threshold > 0.5)
        return pt_onnx_decline(e, "its threshold adapts, which ONNX's cannot");
    pt_edge *boxes = pt_onnx_take_wide(e, a->boxes), *scores = pt_onnx_take_wide(e, a->scores);
    detections d;
    if (a->decays) {
        d = detect_by_decay(e, a, boxes, scores);
    } else if (scores->shape.rank == 3) {
        pt_edge *kept = suppressed(a, boxes, of_objects(a, scores, 1));
        d = of_shared_boxes(boxes, kept, elements_at(scores, kept));
    } else {
        d = detect_own_boxes(e, a, boxes, scores);
    }
    if (a->keep_top_k >= 0)
        choose(&d, pt_onnx_best_of_images(d.scores, d.owners, a->keep_top_k));
    pt_edge *rows = pt_onnx_concat(
        EDGES(pt_onnx_along(pt_onnx_cast(d.labels, boxes->dtype), 0, 2), pt_onnx_along(d.scores, 0, 2), d.boxes), 1);
    if (!a->index)
        return pt_onnx_give(e, a->out, or_minus_one(rows));
    pt_onnx_give_rows(e, a->out, rows, d.owners, a->kept_counts);
    return pt_onnx_give(e, a->index, pt_onnx_along(d.indices, 0, 2));
}

/* The boxes come best first. */
bool pt_onnx_form_nms(pt_export *e, const nms_args *a) {
    pt_edge *boxes = pt_onnx_take(e, a->boxes);
    pt_edge *scores = NODE(Neg, pt_onnx_range(e->onnx, pt_onnx_dim(boxes, 0), PT_FP32));
    pt_edge *kept = pt_onnx_suppress(pt_onnx_unsqueeze(boxes, PT_INTS(0)), pt_onnx_unsqueeze(scores, PT_INTS(0, 1)), 0,
                                     -1, a->iou_threshold, -INFINITY);
    return pt_onnx_give(e, a->kept, pt_onnx_pick(kept, 1, BOX));
}
