/* What the detection ops share. They compute in fp64, and list the boxes of all images in the rows of one tensor. */
#ifndef PT_OPS_FAMILIES_DETECTION_H
#define PT_OPS_FAMILIES_DETECTION_H

#include "kernels/boxes.h"
#include "ops/call.h"

#include <string.h>

enum { PT_BOX_NUMBERS = 4 };

static inline pt_box pt_box_at(const pt_tensor *boxes, int64_t index) {
    const double *at = pt_doubles(boxes) + PT_BOX_NUMBERS * index;
    return (pt_box){at[0], at[1], at[2], at[3]};
}

static inline void pt_put_box(pt_tensor *boxes, int64_t index, pt_box box) {
    memcpy(pt_doubles(boxes) + PT_BOX_NUMBERS * index, &box, sizeof box);
}

/* Checks for the shape [?, 4]. */
bool pt_expect_boxes(pt_call *call, const pt_tensor *boxes);
/* The row at which each image starts, and the end: from `counts` if it is not NULL, else from the LoD. With neither,
 * there is one image. */
bool pt_image_offsets(pt_call *call, const pt_tensor *rows, const pt_tensor *counts, pt_ints *offsets);
/* Allocates a `late` output with `columns` for each row, and gives it the offsets as its LoD. It takes NULL. */
bool pt_allocate_rows(pt_call *call, pt_tensor *output, pt_ints offsets, int64_t columns);
/* Fills a `late` output with each image's number of rows. It takes NULL. */
bool pt_write_counts(pt_call *call, pt_tensor *counts, pt_ints offsets);

#endif
