#include "kernels/boxes.h"

#include <math.h>
#include <stdlib.h>

pt_centred_box pt_box_centred(pt_box box, double pixel) {
    double width = box.right - box.left + pixel, height = box.bottom - box.top + pixel;
    return (pt_centred_box){box.left + width / 2, box.top + height / 2, width, height};
}

pt_box pt_box_corners(pt_centred_box box, double pixel) {
    return (pt_box){box.x - box.width / 2, box.y - box.height / 2, box.x + box.width / 2 - pixel,
                    box.y + box.height / 2 - pixel};
}

/* Unlike fmin(), this keeps a NaN. */
static double at_most(double value, double limit) {
    return value > limit ? limit : value;
}

pt_centred_box pt_box_offsets(pt_box code, const double variances[4], double most_growth) {
    return (pt_centred_box){code.left * variances[0], code.top * variances[1],
                            at_most(code.right * variances[2], most_growth),
                            at_most(code.bottom * variances[3], most_growth)};
}

pt_box pt_box_shifted(pt_box box, pt_centred_box offsets, double pixel) {
    pt_centred_box from = pt_box_centred(box, pixel);
    return pt_box_corners((pt_centred_box){from.x + offsets.x * from.width, from.y + offsets.y * from.height,
                                           exp(offsets.width) * from.width, exp(offsets.height) * from.height},
                          pixel);
}

static double clipped(double value, double limit) {
    value = at_most(value, limit);
    return value < 0 ? 0 : value;
}

pt_box pt_box_clipped(pt_box box, double right, double bottom) {
    return (pt_box){clipped(box.left, right), clipped(box.top, bottom), clipped(box.right, right),
                    clipped(box.bottom, bottom)};
}

double pt_box_area(pt_box box, double pixel) {
    return box.right < box.left || box.bottom < box.top
               ? 0
               : (box.right - box.left + pixel) * (box.bottom - box.top + pixel);
}

double pt_box_overlap(pt_box a, pt_box b, double pixel) {
    if (b.left > a.right || b.right < a.left || b.top > a.bottom || b.bottom < a.top)
        return 0;
    double common = (fmin(a.right, b.right) - fmax(a.left, b.left) + pixel) *
                    (fmin(a.bottom, b.bottom) - fmax(a.top, b.top) + pixel);
    return common / (pt_box_area(a, pixel) + pt_box_area(b, pixel) - common);
}

static int compare(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

static int by_label(const void *first, const void *second) {
    const pt_detection *a = first, *b = second;
    return a->label != b->label ? compare(a->label, b->label) : compare(a->index, b->index);
}

static int by_score(const void *first, const void *second) {
    double a = ((const pt_detection *)first)->score, b = ((const pt_detection *)second)->score;
    int order = isnan(a) || isnan(b) ? compare(a != a, b != b) : (a < b) - (a > b);
    return order ? order : by_label(first, second);
}

static int by_label_and_score(const void *first, const void *second) {
    const pt_detection *a = first, *b = second;
    return a->label != b->label ? compare(a->label, b->label) : by_score(first, second);
}

void pt_detections_sort(pt_detection *detections, size_t count, pt_detection_order order) {
    if (count)
        qsort(detections, count, sizeof *detections,
              order == PT_BY_SCORE   ? by_score
              : order == PT_BY_LABEL ? by_label
                                     : by_label_and_score);
}

size_t pt_detections_best(pt_detection *detections, size_t count, int64_t limit) {
    pt_detections_sort(detections, count, PT_BY_SCORE);
    return limit >= 0 && (size_t)limit < count ? (size_t)limit : count;
}

static bool suppresses(const pt_suppression *rule, pt_box kept, pt_box next) {
    double overlap = pt_box_overlap(next, kept, rule->pixel);
    return isnan(overlap) ? !rule->spares_empty_pairs : overlap > rule->threshold;
}

size_t pt_detections_suppress(pt_detection *detections, size_t count, pt_suppression rule) {
    size_t kept = 0;
    for (size_t next = 0; next < count; next++) {
        size_t other = 0;
        while (other < kept && !suppresses(&rule, detections[other].box, detections[next].box))
            other++;
        if (other < kept)
            continue;
        detections[kept++] = detections[next];
        if (rule.eta < 1 && rule.threshold > 0.5)
            rule.threshold *= rule.eta;
    }
    return kept;
}
