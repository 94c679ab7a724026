/* The metric of detections. Rounding reorders boxes and makes faint ones come and go, so rows cannot be compared in
 * turn. Each box that reaches the threshold, on either side, needs a partner of its own on the other. */
#include "kernels/convert.h"
#include "measure/task.h"

#include <math.h>

typedef struct box {
    double label, score, left, top, right, bottom; /* as in a row */
    int64_t picture;
    bool is_taken;
} box;

enum { COLUMNS = 6 };
typedef PT_VEC(box) box_list;

static const double least_overlap = 0.5;
/* A partner may fall a little short of the threshold, or every box near it would count as lost. */
static const double least_share_of_threshold = 0.8;

/* Old versions of NMS give [[-1]] for none. */
static bool is_box_table(const pt_tensor *t) {
    return t->kind == PT_VALUE_TENSOR && pt_dtype_is_float(t->dtype) && t->shape.rank == 2 &&
           (t->shape.dims[1] == COLUMNS || pt_tensor_count(t) == 0 ||
            (pt_tensor_count(t) == 1 && pt_load_double(t->dtype, t->data, 0) == -1));
}

/* The row at which a picture's boxes end. */
static int64_t end_of(const pt_answers *answers, int64_t picture, int64_t start) {
    const pt_tensor *t = answers->value, *counts = answers->row_counts;
    const pt_ints offsets = pt_tensor_lod_levels(t) ? pt_tensor_lod(t, 0) : (pt_ints){0};
    if (counts && picture + 1 < pt_tensor_count(counts))
        return start + pt_load_integer(counts->dtype, counts->data, picture);
    return !counts && (size_t)picture + 2 < offsets.count ? offsets.at[picture + 1] : INT64_MAX;
}

static box_list boxes_of(pt_arena *arena, const pt_answers *answers) {
    const pt_tensor *t = answers->value;
    box_list boxes = {0};
    const int64_t rows = is_box_table(t) && t->shape.dims[1] == COLUMNS ? t->shape.dims[0] : 0;
    for (int64_t row = 0, picture = 0, end = rows ? end_of(answers, 0, 0) : 0; row < rows; row++) {
        double v[COLUMNS];
        while (row >= end)
            end = end_of(answers, ++picture, end);
        pt_convert(PT_FP64, v, t->dtype, (const char *)t->data + (size_t)row * COLUMNS * pt_dtype_size(t->dtype),
                   COLUMNS);
        if (v[0] >= 0 && v[1] > least_share_of_threshold * answers->threshold)
            PT_PUSH(arena, &boxes, (box){v[0], v[1], v[2], v[3], v[4], v[5], picture, false});
    }
    return boxes;
}

static bool holds_boxes(const pt_tensor *t) {
    if (!is_box_table(t))
        return false;
    for (int64_t at = 0; at + COLUMNS <= pt_tensor_count(t); at += COLUMNS) {
        const double label = pt_load_double(t->dtype, t->data, at), score = pt_load_double(t->dtype, t->data, at + 1);
        if (label != floor(label) || (label >= 0 && !(score >= 0 && score <= 1)))
            return false;
    }
    return true;
}

/* Intersection over union. Boxes without an area overlap only if they are the same. */
static double overlap(const box *a, const box *b) {
    if (a->left == b->left && a->top == b->top && a->right == b->right && a->bottom == b->bottom)
        return 1;
    const double width = PT_MIN(a->right, b->right) - PT_MAX(a->left, b->left);
    const double height = PT_MIN(a->bottom, b->bottom) - PT_MAX(a->top, b->top);
    const double areas = (a->right - a->left) * (a->bottom - a->top) + (b->right - b->left) * (b->bottom - b->top);
    return width > 0 && height > 0 ? width * height / (areas - width * height) : 0;
}

static box *best_partner(const box *a, box_list others) {
    box *best = NULL;
    double most = 0;
    PT_EACH(b, others) {
        const double shared = b->is_taken || b->label != a->label || b->picture != a->picture ? 0 : overlap(a, b);
        if (shared >= least_overlap && shared > most) {
            best = b;
            most = shared;
        }
    }
    return best;
}

/* A pair counts once, and so does a box that is left alone. */
static void pair_up(box_list boxes, box_list others, double threshold, pt_tally *tally) {
    PT_EACH(a, boxes) {
        if (a->is_taken || a->score <= threshold)
            continue;
        box *partner = best_partner(a, others);
        pt_tally_add(tally, (pt_tally){!partner, 1});
        a->is_taken = true;
        if (partner)
            partner->is_taken = true;
    }
}

static pt_tally count_lost_and_new(pt_arena *scratch, const pt_answers *got, const pt_answers *expected) {
    const box_list found = boxes_of(scratch, got), wanted = boxes_of(scratch, expected);
    pt_tally tally = {0};
    pair_up(wanted, found, expected->threshold, &tally);
    pair_up(found, wanted, expected->threshold, &tally);
    return tally;
}

static json_t *show_boxes(pt_arena *scratch, const pt_answers *answers) {
    const box_list boxes = boxes_of(scratch, answers);
    json_t *list = json_array();
    PT_EACH(b, boxes) {
        const char *name = pt_label_name(scratch, answers->labels, (int64_t)fmin(b->label, INT32_MAX));
        if (b->picture == 0 && b->score > answers->threshold) /* one that is not finite is not appended */
            json_array_append_new(list,
                                  json_pack("[s,f,f,f,f,f]", name, b->score, b->left, b->top, b->right, b->bottom));
    }
    return json_pack("{s:o}", "boxes", list);
}

const pt_task_metric pt_task_boxes = {"boxes",     "boxes are lost or new", "rows of class, score, x1, y1, x2, y2",
                                      holds_boxes, count_lost_and_new,      show_boxes};
