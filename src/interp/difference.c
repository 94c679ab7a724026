#include "interp/difference.h"

#include "kernels/convert.h"

#include <math.h>

enum { CHUNK = 512 };

typedef struct row_peak {
    double value;
    int64_t column;
} row_peak;

static void offer(row_peak *peak, double value, int64_t column) {
    if (column == 0 || value > peak->value)
        *peak = (row_peak){value, column};
}

static void add_element(pt_difference *difference, double got, double expected) {
    if (!isfinite(got) || !isfinite(expected)) {
        difference->broken += got != expected && !(isnan(got) && isnan(expected));
        return;
    }
    difference->error_squares += (got - expected) * (got - expected);
    difference->expected_squares += expected * expected;
    difference->got_squares += got * got;
    difference->products += got * expected;
    difference->max_abs = PT_MAX(difference->max_abs, fabs(got - expected));
}

static void load(double *out, const pt_tensor *tensor, int64_t first, int64_t count) {
    pt_convert(PT_FP64, out, tensor->dtype, (const char *)tensor->data + (size_t)first * pt_dtype_size(tensor->dtype),
               count);
}

void pt_difference_add(pt_difference *difference, const pt_tensor *got, const pt_tensor *expected) {
    if (!pt_shapes_agree(&got->shape, &expected->shape)) {
        difference->shapes_differ = true;
        return;
    }
    int64_t count = pt_tensor_count(expected), column = 0;
    int64_t width = expected->shape.rank ? expected->shape.dims[expected->shape.rank - 1] : 1;
    row_peak got_peak = {0}, expected_peak = {0};
    for (int64_t first = 0; first < count; first += CHUNK) {
        double gots[CHUNK], expecteds[CHUNK];
        int64_t length = PT_MIN(count - first, CHUNK);
        load(gots, got, first, length);
        load(expecteds, expected, first, length);
        for (int64_t i = 0; i < length; i++) {
            add_element(difference, gots[i], expecteds[i]);
            offer(&got_peak, gots[i], column);
            offer(&expected_peak, expecteds[i], column);
            if (++column == width) {
                difference->rows++;
                difference->agreeing_rows += got_peak.column == expected_peak.column;
                column = 0;
            }
        }
    }
}

pt_distance pt_distance_of(const pt_difference *difference) {
    if (difference->broken || difference->shapes_differ)
        return (pt_distance){INFINITY, INFINITY, -1, 0};
    double expected = sqrt(difference->expected_squares), lengths = expected * sqrt(difference->got_squares);
    return (pt_distance){
        .relative_l2 = sqrt(difference->error_squares) / (expected > 0 ? expected : 1),
        .max_abs = difference->max_abs,
        .cosine = difference->max_abs == 0 ? 1
                  : lengths > 0            ? fmin(difference->products / lengths, 1)
                                           : 0,
        .top1 = difference->rows ? (double)difference->agreeing_rows / (double)difference->rows : 1,
    };
}

pt_distance pt_distance_worse(pt_distance a, pt_distance b) {
    return (pt_distance){fmax(a.relative_l2, b.relative_l2), fmax(a.max_abs, b.max_abs), fmin(a.cosine, b.cosine),
                         fmin(a.top1, b.top1)};
}
