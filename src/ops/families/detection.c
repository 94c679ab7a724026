#include "ops/families/detection.h"

#include <inttypes.h>

bool pt_expect_boxes(pt_call *call, const pt_tensor *boxes) {
    if (boxes && boxes->kind != PT_VALUE_TENSOR)
        return pt_call_fail(call, "a list of boxes is missing");
    return pt_expect_shape(call, boxes, PT_SHAPE(PT_UNKNOWN, PT_BOX_NUMBERS));
}

bool pt_image_offsets(pt_call *call, const pt_tensor *rows, const pt_tensor *counts, pt_ints *offsets) {
    size_t levels = pt_tensor_lod_levels(rows);
    if (!counts && levels) {
        *offsets = pt_tensor_lod(rows, levels - 1);
        return true;
    }
    if (counts && counts->kind != PT_VALUE_TENSOR)
        return pt_call_fail(call, "the numbers of boxes are missing");
    int64_t total = rows->shape.dims[0], images = counts ? pt_tensor_count(counts) : 1;
    const int64_t *each = counts ? counts->data : &total;
    int64_t *at = PT_ARRAY(call->scratch, int64_t, images + 1);
    for (int64_t image = 0; image < images; image++)
        at[image + 1] = pt_dim_add(at[image], each[image]);
    *offsets = (pt_ints){at, (size_t)images + 1};
    return at[images] == total || pt_call_fail(call, "the images' numbers of boxes do not add up to %" PRId64, total);
}

bool pt_allocate_rows(pt_call *call, pt_tensor *output, pt_ints offsets, int64_t columns) {
    return !output || (pt_call_allocate(call, output, PT_SHAPE(offsets.at[offsets.count - 1], columns)) &&
                       pt_tensor_set_lod(output, call->pool, &offsets, 1, call->error));
}

bool pt_write_counts(pt_call *call, pt_tensor *counts, pt_ints offsets) {
    if (!counts || counts->kind != PT_VALUE_TENSOR)
        return true;
    if (!pt_call_allocate(call, counts, PT_SHAPE((int64_t)offsets.count - 1)))
        return false;
    for (size_t image = 0; image + 1 < offsets.count; image++)
        ((int64_t *)counts->data)[image] = offsets.at[image + 1] - offsets.at[image];
    return true;
}
