/* Boxes and their suppression. `pixel` is 1 where coordinates count pixels, both ends included, and otherwise 0. */
#ifndef PT_KERNELS_BOXES_H
#define PT_KERNELS_BOXES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pt_box {
    double left, top, right, bottom;
} pt_box;

/* A box by its centre and size, or the offsets that turn one box into another. */
typedef struct pt_centred_box {
    double x, y, width, height;
} pt_centred_box;

pt_centred_box pt_box_centred(pt_box box, double pixel);
pt_box pt_box_corners(pt_centred_box box, double pixel);
/* The four numbers that a network predicts, times their variances. The last two are limited to `most_growth`. */
pt_centred_box pt_box_offsets(pt_box code, const double variances[4], double most_growth);
/* Moves the centre in units of the box's size, and scales the size by the exponential of its offset. */
pt_box pt_box_shifted(pt_box box, pt_centred_box offsets, double pixel);
/* Within 0 and these limits. */
pt_box pt_box_clipped(pt_box box, double right, double bottom);
/* 0 if the corners are the wrong way round. */
double pt_box_area(pt_box box, double pixel);
/* Intersection over union. */
double pt_box_overlap(pt_box a, pt_box b, double pixel);

typedef struct pt_detection {
    pt_box box;
    double score;
    int64_t label, index;
} pt_detection;

/* Scores go from best to worst, and then NaN. Ties go by label, and then by index. */
typedef enum pt_detection_order { PT_BY_LABEL_AND_SCORE, PT_BY_SCORE, PT_BY_LABEL } pt_detection_order;

void pt_detections_sort(pt_detection *detections, size_t count, pt_detection_order order);
/* Sorts by score and returns how many are within `limit`, which a negative number lifts. */
size_t pt_detections_best(pt_detection *detections, size_t count, int64_t limit);

typedef struct pt_suppression {
    double threshold;
    double eta; /* if below 1, it scales the threshold after each kept box, while that is above 0.5 */
    double pixel;
    bool spares_empty_pairs; /* two boxes without area that touch have an overlap of 0 / 0 */
} pt_suppression;

/* Keeps, in order and at the front, those that overlap no earlier kept one by more than the threshold. Returns how many
 * there are. */
size_t pt_detections_suppress(pt_detection *detections, size_t count, pt_suppression rule);

#endif
