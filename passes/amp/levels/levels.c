#include "passes/amp/levels/levels.h"

#include "kernels/convert.h"

#include <math.h>

/* A weight is compared in such parts, since its gradient is in memory too. */
enum { BLOCK_ELEMENTS = 1 << 18 };

static double sum_of_squares(const float *values, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sum;
}

/* A step's error is in proportion to its channel's peak, so a matrix that is free gets the axis whose peaks are
 * smaller. */
static void find_scales(pt_levels *levels, const pt_weight *weight, pt_channel_axis axis, pt_arena *scratch,
                        float most_level) {
    int64_t rows = levels->rows, columns = levels->columns;
    float *row = PT_ARRAY(scratch, float, columns);
    float *of_row = PT_ARRAY(scratch, float, rows), *of_column = PT_ARRAY(scratch, float, columns);
    for (int64_t i = 0; i < rows; i++) {
        float peak = 0;
        pt_weight_read(weight, i * columns, columns, row);
#pragma omp simd reduction(max : peak)
        for (int64_t j = 0; j < columns; j++) {
            float size = fabsf(row[j]) / most_level;
            peak = size > peak ? size : peak;
            of_column[j] = size > of_column[j] ? size : of_column[j];
        }
        of_row[i] = peak;
    }
    if (axis == PT_ANY_AXIS && weight->shape.rank == 2)
        levels->by_column =
            sum_of_squares(of_column, columns) * (double)rows < sum_of_squares(of_row, rows) * (double)columns;
    levels->scales = pt_duplicate(levels->arena, levels->by_column ? of_column : of_row,
                                  (size_t)(levels->by_column ? columns : rows), sizeof(float));
}

static void round_to_nearest(pt_levels *levels, const pt_weight *weight, pt_channel_axis axis) {
    pt_arena *scratch = pt_arena_new(levels->arena);
    float most_level = (float)((1 << (levels->format->bits - 1)) - 1);
    float *row = PT_ARRAY(scratch, float, levels->columns);
    size_t row_bytes = (size_t)levels->columns * pt_dtype_size(levels->format->dtype);
    find_scales(levels, weight, axis, scratch, most_level);
    for (int64_t i = 0; i < levels->rows; i++) {
        pt_weight_read(weight, i * levels->columns, levels->columns, row);
        for (int64_t j = 0; j < levels->columns; j++) {
            float scale = levels->scales[levels->by_column ? j : i];
            row[j] = pt_nearest_level(scale > 0 ? row[j] / scale : 0, -most_level, most_level);
        }
        pt_convert(levels->format->dtype, (char *)levels->stored + (size_t)i * row_bytes, PT_FP32, row,
                   levels->columns);
    }
    pt_arena_free(scratch);
}

pt_levels *pt_round_weight(pt_arena *parent, const pt_weight *weight, pt_number_format format, pt_channel_axis axis,
                           const pt_moments *moments) {
    const pt_format_info *info = pt_format_info_of(format);
    pt_arena *arena = pt_arena_new(parent);
    int64_t count = pt_shape_count(&weight->shape), rows = weight->shape.rank ? PT_MAX(weight->shape.dims[0], 1) : 1;
    pt_levels *levels = PT_NEW(arena, pt_levels);
    *levels = (pt_levels){arena, info, rows, count / rows, .by_column = axis == PT_BY_COLUMN};
    levels->stored = pt_allocate(arena, (size_t)(count * info->bits / 8), 1);
    if (info->group || (moments->count && info->bits <= 8)) {
        levels->scales = PT_ARRAY(arena, float, count / (info->group ? info->group : pt_channel_depth(weight, axis)));
        pt_fit_levels(levels, weight, moments);
    } else {
        round_to_nearest(levels, weight, axis);
    }
    pt_weight_release_pages(weight);
    return levels;
}

static void unpack(float *values, const uint8_t *bytes, int64_t count, bool is_high, const float *scales,
                   bool by_column) {
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((bytes[i] >> 4 * is_high & 15) - PT_NIBBLE_OFFSET) * scales[by_column ? i : 0];
}

static void apply_scales(const pt_levels *levels, int64_t row, float *values) {
    int64_t columns = levels->columns, group = levels->format->group;
    if (levels->by_column) {
        const float *scales = levels->scales + (group ? row / group * columns : 0);
#pragma omp simd
        for (int64_t j = 0; j < columns; j++)
            values[j] *= scales[j];
        return;
    }
    for (int64_t first = 0, span = group ? group : columns; first < columns; first += span) {
        float scale = levels->scales[(row * columns + first) / span];
#pragma omp simd
        for (int64_t j = first; j < first + span; j++)
            values[j] *= scale;
    }
}

static void restore_row(const pt_levels *levels, int64_t row, float *values) {
    int64_t columns = levels->columns, group = levels->format->group, half = group / 2;
    const uint8_t *bytes = levels->stored;
    if (levels->format->bits >= 8) {
        size_t size = pt_dtype_size(levels->format->dtype);
        pt_convert_here(PT_FP32, values, levels->format->dtype, bytes + (size_t)(row * columns) * size, columns);
        apply_scales(levels, row, values);
    } else if (levels->by_column) {
        unpack(values, bytes + (row / group * half + row % half) * columns, columns, row % group >= half,
               levels->scales + row / group * columns, true);
    } else {
        for (int64_t j = 0, index = row * columns / group; j < columns; j += group, index++) {
            unpack(values + j, bytes + index * half, half, false, levels->scales + index, false);
            unpack(values + j + half, bytes + index * half, half, true, levels->scales + index, false);
        }
    }
}

double pt_effect_of_levels(pt_arena *arena, const pt_levels *levels, const pt_weight *weight, const float *gradient) {
    pt_arena *scratch = pt_arena_new(arena);
    int64_t columns = levels->columns;
    int64_t block_rows = PT_MAX(BLOCK_ELEMENTS / PT_MAX(columns, 1), 1);
    float *block = PT_ARRAY(scratch, float, PT_MIN(block_rows, levels->rows) * columns),
          *errors = PT_ARRAY(scratch, float, columns);
    float *of_row = PT_ARRAY(scratch, float, levels->rows), *of_column = PT_ARRAY(scratch, float, columns);
    double error_squares = 0, squares = 0;
    for (int64_t i = 0; i < levels->rows; i++) {
        const float *exact = block + i % block_rows * columns;
        if (exact == block)
            pt_weight_take(weight, i * columns, PT_MIN(block_rows, levels->rows - i) * columns, block);
        restore_row(levels, i, errors);
        for (int64_t j = 0; levels->spread && j < columns; j++)
            errors[j] /= levels->spread[levels->by_column ? i : j];
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < columns; j++) {
            errors[j] = (errors[j] - exact[j]) * (gradient ? gradient[i * columns + j] : 1);
            of_column[j] += errors[j];
            sum += errors[j];
        }
        of_row[i] = sum;
        error_squares += gradient ? 0 : sum_of_squares(errors, columns);
        squares += gradient ? 0 : sum_of_squares(exact, columns);
    }
    double effect = levels->by_column ? sum_of_squares(of_column, columns) : sum_of_squares(of_row, levels->rows);
    pt_arena_free(scratch);
    return gradient ? effect : squares > 0 ? error_squares / squares : 0;
}
