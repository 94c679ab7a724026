/* The metrics of outputs that give a class, or a score for each class, at each of their places. */
#include "kernels/convert.h"
#include "measure/task.h"

#include <math.h>

enum { MOST_LABELS_SHOWN = 16, MOST_CELLS_SHOWN = 1 << 18 };

/* The scores of a picture have their classes on axis 1, and all others on the last. */
typedef struct layout {
    int64_t outer, classes, inner;
} layout;

static layout layout_of(const pt_tensor *t) {
    if (!pt_dtype_is_float(t->dtype) || t->shape.rank < 1)
        return (layout){pt_tensor_count(t), 1, 1};
    int axis = t->shape.rank >= 4 ? 1 : t->shape.rank - 1;
    return (layout){pt_shape_span(&t->shape, 0, axis), t->shape.dims[axis],
                    pt_shape_span(&t->shape, axis + 1, t->shape.rank)};
}

static bool has_elements(const pt_tensor *t) {
    return t->kind == PT_VALUE_TENSOR && t->data && pt_dtype_is_real(t->dtype);
}

static bool has_scores(const pt_tensor *t) {
    return has_elements(t) && layout_of(t).classes > 1;
}

static bool has_classes(const pt_tensor *t) {
    return has_scores(t) || (has_elements(t) && !pt_dtype_is_float(t->dtype));
}

static bool have_one_form(const pt_tensor *got, const pt_tensor *expected) {
    return has_elements(got) && pt_shapes_agree(&got->shape, &expected->shape) &&
           pt_dtype_is_float(got->dtype) == pt_dtype_is_float(expected->dtype);
}

static void load_scores(const pt_tensor *t, layout l, int64_t place, double *scores) {
    const int64_t first = place / l.inner * l.classes * l.inner + place % l.inner;
    if (l.inner == 1)
        pt_convert(PT_FP64, scores, t->dtype, (const char *)t->data + (size_t)first * pt_dtype_size(t->dtype),
                   l.classes);
    else
        for (int64_t i = 0; i < l.classes; i++)
            scores[i] = pt_load_double(t->dtype, t->data, first + i * l.inner);
}

/* The first of the largest, as in numpy, where NaN is the largest of all. */
static int64_t largest_of(const double *scores, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(scores[best]); i++)
        best = scores[i] <= scores[best] ? best : i;
    return best;
}

/* The class at each place. A single score is held against the threshold. */
static pt_ints classes_of(pt_arena *arena, const pt_answers *answers) {
    const pt_tensor *t = answers->value;
    const layout l = layout_of(t);
    int64_t *classes = PT_ARRAY(arena, int64_t, l.outer * l.inner);
    double *scores = PT_ARRAY(arena, double, l.classes);
    if (!pt_dtype_is_float(t->dtype))
        pt_convert(PT_INT64, classes, t->dtype, t->data, l.outer);
    for (int64_t place = 0; pt_dtype_is_float(t->dtype) && place < l.outer * l.inner; place++) {
        load_scores(t, l, place, scores);
        classes[place] = l.classes == 1 ? scores[0] > answers->threshold : largest_of(scores, l.classes);
    }
    return (pt_ints){classes, (size_t)(l.outer * l.inner)};
}

static pt_tally count_changed_classes(pt_arena *scratch, const pt_answers *got, const pt_answers *expected) {
    const pt_ints wanted = classes_of(scratch, expected);
    if (!have_one_form(got->value, expected->value))
        return (pt_tally){(double)PT_MAX(wanted.count, 1), (double)PT_MAX(wanted.count, 1)};
    const pt_ints found = classes_of(scratch, got);
    pt_tally tally = {.count = (double)wanted.count};
    for (size_t i = 0; i < wanted.count; i++)
        tally.amount += found.at[i] != wanted.at[i];
    return tally;
}

static json_t *show_classes(pt_arena *scratch, const pt_answers *answers) {
    const pt_ints classes = classes_of(scratch, answers);
    pt_text text = {.arena = scratch};
    for (size_t i = 0; i < PT_MIN(classes.count, MOST_LABELS_SHOWN); i++)
        pt_text_printf(&text, "%s%s", i ? ", " : "", pt_label_name(scratch, answers->labels, classes.at[i]));
    return json_pack("{s:s+}", "text", pt_text_string(&text), classes.count > MOST_LABELS_SHOWN ? ", ..." : "");
}

const pt_task_metric pt_task_top1 = {"top1",      "labels differ",       "scores along the last axis, or labels",
                                     has_classes, count_changed_classes, show_classes};

static bool is_mask(const pt_tensor *t) {
    return has_elements(t) &&
           (pt_dtype_is_float(t->dtype) ? t->shape.rank >= 4 && t->shape.dims[1] : t->shape.rank >= 2);
}

/* The first picture's classes, thinned out if they are many, as pairs of a class and how often it repeats. */
static json_t *show_mask(pt_arena *scratch, const pt_answers *answers) {
    const pt_shape *shape = &answers->value->shape;
    const pt_ints classes = classes_of(scratch, answers);
    const int64_t height = classes.count ? shape->dims[shape->rank - 2] : 0, width = shape->dims[shape->rank - 1];
    const int64_t stride = 1 + (int64_t)sqrt((double)(height * width) / (MOST_CELLS_SHOWN + 1));
    json_t *runs = json_array();
    int64_t last = height ? classes.at[0] : 0, length = 0;
    for (int64_t y = 0; y < height; y += stride) {
        for (int64_t x = 0; x < width; x += stride, length++) {
            if (classes.at[y * width + x] == last)
                continue;
            json_array_append_new(runs, json_pack("[I,I]", (json_int_t)last, (json_int_t)length));
            last = classes.at[y * width + x];
            length = 0;
        }
    }
    json_array_append_new(runs, json_pack("[I,I]", (json_int_t)last, (json_int_t)length));
    return json_pack("{s:{s:I,s:I,s:o}}", "mask", "height", (json_int_t)pt_divide_up(height, stride), "width",
                     (json_int_t)pt_divide_up(width, stride), "runs", runs);
}

const pt_task_metric pt_task_mask = {"mask",  "pixels change class", "scores [N, classes, H, W], or labels [N, H, W]",
                                     is_mask, count_changed_classes, show_mask};

static bool are_probabilities(const double *scores, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] >= 0 ? scores[i] : NAN;
    return fabs(sum - 1) < 1e-2;
}

/* A probability below what fp16 can hold counts as that much, or one that underflows would diverge without end. */
static void to_logarithms(double *scores, int64_t count, bool takes_probabilities) {
    for (int64_t i = 0; takes_probabilities && i < count; i++)
        scores[i] = log(scores[i] < 0x1p-25 ? 0x1p-25 : scores[i]);
    const double most = scores[largest_of(scores, count)];
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += exp(scores[i] - most);
    for (int64_t i = 0; i < count; i++)
        scores[i] -= most + log(sum);
}

static pt_tally sum_divergences(pt_arena *scratch, const pt_answers *got, const pt_answers *expected) {
    const layout l = layout_of(expected->value);
    pt_tally tally = {.count = (double)(l.outer * l.inner)};
    if (!have_one_form(got->value, expected->value))
        return (pt_tally){INFINITY, fmax(tally.count, 1)};
    double *p = PT_ARRAY(scratch, double, l.classes), *q = PT_ARRAY(scratch, double, l.classes);
    for (int64_t place = 0; place < l.outer * l.inner; place++) {
        load_scores(expected->value, l, place, p);
        load_scores(got->value, l, place, q);
        const bool takes_probabilities = are_probabilities(p, l.classes);
        to_logarithms(p, l.classes, takes_probabilities);
        to_logarithms(q, l.classes, takes_probabilities);
        for (int64_t i = 0; i < l.classes; i++)
            tally.amount += exp(p[i]) > 0 ? exp(p[i]) * (p[i] - q[i]) : 0;
    }
    tally.amount = isnan(tally.amount) ? INFINITY : fmax(tally.amount, 0);
    return tally;
}

const pt_task_metric pt_task_kl = {"kl", NULL, "logits or probabilities", has_scores, sum_divergences, show_classes};

static bool has_frames(const pt_tensor *t) {
    return has_classes(t) && t->shape.rank == (pt_dtype_is_float(t->dtype) ? 3 : 2);
}

/* Repeats are merged, and then the blank, class 0, is dropped. */
static pt_ints read_line(pt_arena *arena, pt_ints classes, int64_t line, int64_t frames) {
    int64_t *characters = PT_ARRAY(arena, int64_t, frames), last = 0;
    size_t length = 0;
    for (const int64_t *at = classes.at + line * frames; at < classes.at + (line + 1) * frames; last = *at++)
        if (*at && *at != last)
            characters[length++] = *at;
    return (pt_ints){characters, length};
}

static pt_tally count_changed_lines(pt_arena *scratch, const pt_answers *got, const pt_answers *expected) {
    const int64_t lines = expected->value->shape.dims[0], frames = expected->value->shape.dims[1];
    if (!have_one_form(got->value, expected->value))
        return (pt_tally){(double)PT_MAX(lines, 1), (double)PT_MAX(lines, 1)};
    const pt_ints found = classes_of(scratch, got), wanted = classes_of(scratch, expected);
    pt_tally tally = {.count = (double)lines};
    for (int64_t line = 0; line < lines; line++) {
        pt_ints a = read_line(scratch, found, line, frames), b = read_line(scratch, wanted, line, frames);
        tally.amount += a.count != b.count || memcmp(a.at, b.at, a.count * sizeof *a.at) != 0;
    }
    return tally;
}

/* The characters of a dictionary come after the blank, and a space comes after them. */
static json_t *show_lines(pt_arena *scratch, const pt_answers *answers) {
    const pt_ints classes = classes_of(scratch, answers);
    const pt_shape *shape = &answers->value->shape;
    const int64_t known = answers->labels ? (int64_t)answers->labels->items.count : -1;
    pt_text text = {.arena = scratch};
    for (int64_t line = 0; line < PT_MIN(shape->dims[0], MOST_LABELS_SHOWN); line++) {
        pt_ints characters = read_line(scratch, classes, line, shape->dims[1]);
        pt_text_add(&text, line ? "\n" : "");
        PT_EACH(c, characters) {
            if (*c < 0 || *c > known + 1)
                pt_text_printf(&text, "%lld ", (long long)*c);
            else
                pt_text_add(&text, *c > known ? " " : pt_label_name(scratch, answers->labels, *c - 1));
        }
    }
    return json_pack("{s:s}", "text", pt_text_string(&text));
}

const pt_task_metric pt_task_ctc = {"ctc",      "lines read differently", "scores [N, frames, classes]",
                                    has_frames, count_changed_lines,      show_lines};
