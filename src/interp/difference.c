#include "interp/difference.h"

#include "kernels/convert.h"
#include "kernels/isa.h"

#include <math.h>

enum { CHUNK = 512 };

typedef struct row_peak {
    double value;
    int64_t column;
} row_peak;

/* The first of the largest. A NaN in the first column stays the peak. */
PT_INLINE void offer(row_peak *peak, const double *values, int64_t count, int64_t first_column) {
    if (first_column == 0)
        *peak = (row_peak){values[0], 0};
    int rises = 0;
    const double before = peak->value;
#pragma omp simd reduction(| : rises)
    for (int64_t i = 0; i < count; i++)
        rises |= values[i] > before;
    for (int64_t i = 0; rises && i < count; i++)
        if (values[i] > peak->value)
            *peak = (row_peak){values[i], first_column + i};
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

/* False, with nothing added, if a value is not finite. The lanes are fixed, so every processor gives the same sums. */
PT_INLINE bool add_finite(pt_difference *difference, const double *got, const double *expected) {
    enum { LANES = 4 };
    double errors[LANES] = {0}, expecteds[LANES] = {0}, gots[LANES] = {0}, products[LANES] = {0}, largest[LANES] = {0};
    for (int at = 0; at < CHUNK; at += LANES)
        PT_SIMD for (int i = 0; i < LANES; i++) {
            const double x = got[at + i], y = expected[at + i], error = fabs(x - y);
            errors[i] += error * error;
            expecteds[i] += y * y;
            gots[i] += x * x;
            products[i] += x * y;
            largest[i] = error > largest[i] ? error : largest[i];
        }
    for (int i = 0; i < LANES; i++)
        if (!isfinite(errors[i]))
            return false;
    for (int i = 0; i < LANES; i++) {
        difference->error_squares += errors[i];
        difference->expected_squares += expecteds[i];
        difference->got_squares += gots[i];
        difference->products += products[i];
        difference->max_abs = PT_MAX(difference->max_abs, largest[i]);
    }
    return true;
}

static void load(double *out, const pt_tensor *tensor, int64_t first, int64_t count) {
    pt_convert(PT_FP64, out, tensor->dtype, (const char *)tensor->data + (size_t)first * pt_dtype_size(tensor->dtype),
               count);
}

PT_VECTORIZED(add_tensors, (pt_difference * difference, const pt_tensor *got, const pt_tensor *expected),
              (difference, got, expected)) {
    int64_t count = pt_tensor_count(expected), column = 0;
    int64_t width = expected->shape.rank ? expected->shape.dims[expected->shape.rank - 1] : 1;
    row_peak got_peak = {0}, expected_peak = {0};
    for (int64_t first = 0; first < count; first += CHUNK) {
        double gots[CHUNK], expecteds[CHUNK];
        int64_t length = PT_MIN(count - first, CHUNK);
        load(gots, got, first, length);
        load(expecteds, expected, first, length);
        if (length < CHUNK || !add_finite(difference, gots, expecteds))
            for (int64_t i = 0; i < length; i++)
                add_element(difference, gots[i], expecteds[i]);
        for (int64_t at = 0, run; at < length; at += run) {
            run = PT_MIN(length - at, width - column);
            offer(&got_peak, gots + at, run, column);
            offer(&expected_peak, expecteds + at, run, column);
            column += run;
            if (column == width) {
                difference->rows++;
                difference->agreeing_rows += got_peak.column == expected_peak.column;
                column = 0;
            }
        }
    }
}

void pt_difference_add(pt_difference *difference, const pt_tensor *got, const pt_tensor *expected) {
    if (pt_shapes_agree(&got->shape, &expected->shape))
        add_tensors[pt_best_isa()](difference, got, expected);
    else
        difference->shapes_differ = true;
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
