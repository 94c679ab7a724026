/* What the forms of detectors share. Boxes have their four numbers along the last axis: left, top, right, bottom. */
#ifndef PT_IO_ONNX_FORMS_DETECTION_H
#define PT_IO_ONNX_FORMS_DETECTION_H

#include "io/onnx/forms/shared.h"

/* The first two numbers, and the last two. `pixel` is 1 where the far corner is the last pixel within the box. */
pt_edge *pt_onnx_near_corners(pt_edge *boxes);
pt_edge *pt_onnx_far_corners(pt_edge *boxes, double pixel);
pt_edge *pt_onnx_boxes_of(pt_edge *near, pt_edge *far);
/* Without the last axis. A box that is turned inside out has none. */
pt_edge *pt_onnx_areas(pt_edge *boxes, double pixel);
/* Intersection over union, of boxes that broadcast. */
pt_edge *pt_onnx_overlaps(pt_edge *first, pt_edge *second, double pixel, double epsilon);
/* Moves boxes by shares of their size, and scales them by the exponentials of the last two offsets. */
pt_edge *pt_onnx_shifted(pt_edge *boxes, pt_edge *offsets, double pixel, double most_growth);
/* `sizes` has heights and widths along its last axis. */
pt_edge *pt_onnx_clipped(pt_edge *boxes, pt_edge *sizes, double pixel);

/* The images of the input's rows: from the counts, else from the op that made it, else a single one. */
pt_owners pt_onnx_take_owners(pt_export *e, const pt_tensor *rows, const pt_tensor *counts);
/* Gives the output its owners, and `counts` the number of rows of each image. */
void pt_onnx_give_rows(pt_export *e, const pt_tensor *output, pt_edge *rows, pt_owners owners, const pt_tensor *counts);

/* The positions that sort a vector, in which equal elements keep their order. */
pt_edge *pt_onnx_sorting(pt_edge *keys, bool descending);
/* Whether each row is among the `most` of its image that score highest. */
pt_edge *pt_onnx_best_of_images(pt_edge *scores, pt_owners owners, int64_t most);
/* Rows of (batch, class, box), from boxes [batch, box, 4] and scores [batch, class, box]. A negative `most` is none. */
pt_edge *pt_onnx_suppress(pt_edge *boxes, pt_edge *scores, double pixel, int64_t most, double overlap,
                          double least_score);

#endif
