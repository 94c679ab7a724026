/* A weight in a scaled format is stored as levels. A cast and a product with each channel's scale give back its value,
 * and a runtime folds both when it loads the program. */
#include "ir/weight.h"
#include "kernels/convert.h"
#include "passes/amp/apply/steps.h"

#include <math.h>

/* The weight as a matrix whose rows lie along its first axis. */
typedef struct channels {
    int64_t rows, columns;
    bool by_column;
    float *scales;
} channels;

static double sum_of_squares(const float *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sum;
}

/* A step's error is in proportion to its channel's peak, so a matrix gets the axis whose peaks are smaller. */
static channels find_scales(pt_arena *arena, const pt_weight *weight, float *row, float most_level) {
    int64_t rows = weight->shape.rank ? PT_MAX(weight->shape.dims[0], 1) : 1;
    int64_t columns = pt_shape_count(&weight->shape) / rows;
    float *of_row = PT_ARRAY(arena, float, rows), *of_column = PT_ARRAY(arena, float, columns);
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
    bool by_column = weight->shape.rank == 2 &&
                     sum_of_squares(of_column, columns) * (double)rows < sum_of_squares(of_row, rows) * (double)columns;
    return (channels){rows, columns, by_column, by_column ? of_column : of_row};
}

static void round_row(float *row, const channels *c, int64_t index, float most_level) {
    for (int64_t j = 0; j < c->columns; j++) {
        float scale = c->scales[c->by_column ? j : index];
        float level = scale > 0 ? row[j] / scale : 0;
        level = level > most_level ? most_level : level < -most_level ? -most_level : level;
        row[j] = (level + 0x1.8p23F) - 0x1.8p23F; /* to nearest even */
    }
}

/* Returns the variable of the scales. */
static pt_var *store_levels(pt_arena *arena, pt_var *var, const pt_format_info *format) {
    pt_program *program = var->block->program;
    const pt_weight *old = var->weight;
    float most_level = (float)((1 << (format->bits - 1)) - 1);
    float *row = PT_ARRAY(arena, float, pt_shape_span(&old->shape, PT_MIN(old->shape.rank, 1), old->shape.rank));
    channels c = find_scales(arena, old, row, most_level);
    size_t row_bytes = (size_t)c.columns * pt_dtype_size(format->dtype);
    char *levels = pt_allocate(program->arena, (size_t)c.rows, row_bytes);
    for (int64_t i = 0; i < c.rows; i++) {
        pt_weight_read(old, i * c.columns, c.columns, row);
        round_row(row, &c, i, most_level);
        pt_convert(format->dtype, levels + (size_t)i * row_bytes, PT_FP32, row, c.columns);
    }
    pt_weight_release_pages(old);
    pt_weight stored = {.dtype = format->dtype, .shape = old->shape, .source_dtype = format->dtype, .source = levels};
    var->weight = pt_duplicate(program->arena, &stored, 1, sizeof stored);
    pt_var_set_dtype(var, format->dtype);

    pt_tensor scales = {.kind = PT_VALUE_TENSOR, .dtype = PT_FP32, .shape = old->shape, .data = c.scales};
    for (int axis = 0; axis < scales.shape.rank; axis++)
        scales.shape.dims[axis] = axis == c.by_column ? scales.shape.dims[axis] : 1;
    pt_var *scale = pt_var_new(program->blocks.at[0], pt_join(arena, var->name, ".scale", ""), PT_FP32, NULL);
    scale->flags = PT_PERSISTABLE | PT_STOP_GRADIENT;
    pt_var_set_shape(scale, &scales.shape);
    scale->weight = pt_weight_new(program, &scales);
    return scale;
}

static pt_var *build_value(pt_builder *builder, pt_arena *scratch, pt_var *var, pt_number_format format) {
    pt_var *scale = store_levels(scratch, var, pt_format_info_of(format));
    pt_var *levels = pt_var_new(builder->block, pt_join(scratch, var->name, ".levels", ""), PT_FP32, var);
    pt_var *value = pt_var_new(builder->block, pt_join(scratch, var->name, PT_COPY_INFIX, "fp32"), PT_FP32, var);
    pt_build_cast(builder, var, levels);
    PT_BUILD(builder, elementwise_mul, PT_IN("X", levels), PT_IN("Y", scale), PT_OUT("Out", value));
    pt_arena_clear(scratch);
    return value;
}

/* Each value is made in block 0, before the first op that needs it there or in a sub-block. */
bool pt_store_scaled_weights(const pt_application *run) {
    if (!pt_format_info_of(run->settings->format)->is_scaled)
        return true;
    size_t var_count = run->assignment->graph->var_count;
    pt_flow flow = pt_flow_of(run->scratch, run->program);
    pt_var **values = PT_ARRAY(run->scratch, pt_var *, var_count);
    pt_arena *scratch = pt_arena_new(run->scratch);
    pt_op_list ops = {0};
    pt_builder builder = {.block = run->program->blocks.at[0], .ops = &ops, .error = run->error};
    for (uint32_t top = 0; top < flow.steps.count; top = flow.steps.at[top].end) {
        for (uint32_t index = top; index < flow.steps.at[top].end; index++) {
            PT_EACH(input, flow.steps.at[index].inputs) {
                uint32_t id = (*input->place)->id;
                if (id >= var_count || !pt_var_is_low(run->assignment, id) ||
                    !run->assignment->graph->vars[id].is_constant)
                    continue;
                run->changes->casts += !values[id];
                if (!values[id])
                    values[id] = build_value(&builder, scratch, *input->place, run->assignment->vars[id]);
                *input->place = values[id];
                for (uint32_t owner = flow.steps.at[index].parent; owner != PT_NO_STEP;
                     owner = flow.steps.at[owner].parent)
                    pt_list_as_input(flow.steps.at[owner].op, values[id]);
            }
        }
        pt_builder_emit(&builder, flow.steps.at[top].op);
    }
    builder.block->ops = ops;
    return !builder.failed;
}
