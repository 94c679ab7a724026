/* Scores are [images, classes, boxes] with boxes that all classes share, or else [boxes, classes] with a box for each
 * score. The index of a detection is that of its box. */
#include "ops/nms.gen.h"

#include "base/vec.h"
#include "ops/families/detection.h"

enum { LABEL, SCORE, BOX, ROW_NUMBERS = BOX + PT_BOX_NUMBERS };

typedef PT_VEC(pt_detection) detections;

static bool shares_boxes(const suppression_args *a) {
    return a->scores->shape.rank == 3;
}

static bool infer_suppression(pt_call *call, const suppression_args *a) {
    const int64_t *scores = a->scores->shape.dims;
    if (!pt_expect_rank(call, a->scores, a->decays ? 3 : 2, 3))
        return false;
    a->out->shape = PT_SHAPE(PT_UNKNOWN, a->index ? ROW_NUMBERS : PT_UNKNOWN);
    pt_output_shape(a->index, PT_SHAPE(PT_UNKNOWN, 1));
    pt_output_shape(a->kept_counts, PT_SHAPE(PT_UNKNOWN));
    return pt_expect_shape(call, a->boxes, PT_SHAPE(scores[0], scores[shares_boxes(a) ? 2 : 1], PT_BOX_NUMBERS));
}

/* Matrix NMS: a score falls with the box's overlap of a better one, but less if that one is itself overlapped. */
static size_t decay(pt_call *call, const suppression_args *a, pt_detection *sorted, size_t count) {
    double *overlapped = PT_ARRAY(call->scratch, double, count);
    for (size_t next = 0; next < count; next++) {
        double factor = 1;
        for (size_t better = 0; better < next; better++) {
            double overlap = pt_box_overlap(sorted[next].box, sorted[better].box, !a->normalized),
                   own = overlapped[better];
            overlapped[next] = fmax(overlapped[next], overlap);
            factor = fmin(factor, a->use_gaussian ? exp((own * own - overlap * overlap) * a->gaussian_sigma)
                                                  : (1 - overlap) / (1 - own));
        }
        sorted[next].score *= factor;
    }
    size_t kept = 0;
    for (size_t next = 0; next < count; next++)
        if (sorted[next].score > a->post_threshold)
            sorted[kept++] = sorted[next];
    return kept;
}

static void detect_class(pt_call *call, const suppression_args *a, pt_ints rows, int64_t image, int64_t label,
                         detections *found) {
    int64_t classes = a->scores->shape.dims[1], first = rows.at[image], count = rows.at[image + 1] - first;
    size_t start = found->count;
    for (int64_t row = first; row < first + count; row++) {
        int64_t index = shares_boxes(a) ? row : row * classes + label;
        double score = pt_doubles(a->scores)[shares_boxes(a) ? first * classes + label * count + row - first : index];
        if (score > a->score_threshold)
            PT_PUSH(call->scratch, found, (pt_detection){pt_box_at(a->boxes, index), score, label, index});
    }
    pt_detection *own = found->at + start;
    size_t best = pt_detections_best(own, found->count - start, a->nms_top_k);
    pt_suppression rule = {a->nms_threshold, a->nms_eta, .pixel = !a->normalized};
    found->count = start + (a->decays ? decay(call, a, own, best) : pt_detections_suppress(own, best, rule));
}

static void detect_image(pt_call *call, const suppression_args *a, pt_ints rows, int64_t image, detections *found) {
    size_t start = found->count;
    for (int64_t label = 0; rows.at[image] < rows.at[image + 1] && label < a->scores->shape.dims[1]; label++)
        if (label != a->background_label)
            detect_class(call, a, rows, image, label, found);
    size_t kept = pt_detections_best(found->at + start, found->count - start, a->keep_top_k);
    if (!a->decays)
        pt_detections_sort(found->at + start, kept, shares_boxes(a) ? PT_BY_LABEL_AND_SCORE : PT_BY_LABEL);
    found->count = start + kept;
}

static bool rows_of_images(pt_call *call, const suppression_args *a, pt_ints *rows) {
    if (!shares_boxes(a))
        return pt_image_offsets(call, a->boxes, a->counts, rows);
    int64_t images = a->boxes->shape.dims[0], *at = PT_ARRAY(call->scratch, int64_t, images + 1);
    for (int64_t image = 0; image <= images; image++)
        at[image] = image * a->boxes->shape.dims[1];
    *rows = (pt_ints){at, (size_t)images + 1};
    return true;
}

static bool write_detections(pt_call *call, const suppression_args *a, detections found, pt_ints offsets) {
    if (!found.count && !a->index) {
        if (!pt_allocate_rows(call, a->out, PT_INTS(0, 1), 1))
            return false;
        *(double *)a->out->data = -1;
        return true;
    }
    if (!pt_allocate_rows(call, a->out, offsets, ROW_NUMBERS) || !pt_allocate_rows(call, a->index, offsets, 1))
        return false;
    for (size_t index = 0; index < found.count; index++) {
        double *row = pt_doubles(a->out) + index * ROW_NUMBERS;
        row[LABEL] = (double)found.at[index].label;
        row[SCORE] = found.at[index].score;
        memcpy(row + BOX, &found.at[index].box, sizeof(pt_box));
        if (a->index)
            ((int64_t *)a->index->data)[index] = found.at[index].index;
    }
    return pt_write_counts(call, a->kept_counts, offsets);
}

static bool run_suppression(pt_call *call, const suppression_args *a) {
    pt_ints rows;
    if (!rows_of_images(call, a, &rows))
        return false;
    detections found = {0};
    PT_RESERVE(call->scratch, &found, 1);
    int64_t *offsets = PT_ARRAY(call->scratch, int64_t, rows.count);
    for (size_t image = 0; image + 1 < rows.count; image++) {
        detect_image(call, a, rows, (int64_t)image, &found);
        offsets[image + 1] = (int64_t)found.count;
    }
    return write_detections(call, a, found, (pt_ints){offsets, rows.count});
}

static bool infer_nms(pt_call *call, const nms_args *a) {
    a->kept->shape = PT_SHAPE(PT_UNKNOWN);
    return pt_expect_boxes(call, a->boxes);
}

static bool run_nms(pt_call *call, const nms_args *a) {
    int64_t count = a->boxes->shape.dims[0];
    pt_detection *all = PT_ARRAY(call->scratch, pt_detection, count);
    for (int64_t index = 0; index < count; index++)
        all[index] = (pt_detection){pt_box_at(a->boxes, index), .index = index};
    pt_suppression rule = {a->iou_threshold, .eta = 1, .spares_empty_pairs = true};
    int64_t kept = (int64_t)pt_detections_suppress(all, (size_t)count, rule);
    if (!pt_call_allocate(call, a->kept, PT_SHAPE(kept)))
        return false;
    for (int64_t index = 0; index < kept; index++)
        ((int64_t *)a->kept->data)[index] = all[index].index;
    return true;
}
