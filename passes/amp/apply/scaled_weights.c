/* A weight in a scaled format is stored as levels. Ordinary ops give back its value, and a runtime folds them when it
 * loads the program. That of an integer layer goes through dequantize_linear, which a runtime merges into the layer. */
#include "passes/amp/apply/steps.h"
#include "passes/amp/layers.h"

static pt_var *declare(pt_builder *builder, const pt_var *var, const char *suffix, const pt_shape *shape) {
    pt_var *made =
        pt_var_new(builder->block, pt_join(builder->block->program->arena, var->name, suffix, ""), PT_FP32, var);
    if (shape)
        pt_var_set_shape(made, shape);
    return made;
}

pt_var *pt_add_constant(pt_builder *builder, const pt_var *owner, const char *suffix, pt_shape shape,
                        const float *values) {
    pt_program *program = builder->block->program;
    pt_var *var = pt_var_new(builder->block, pt_join(program->arena, owner->name, suffix, ""), PT_FP32, NULL);
    var->flags = PT_PERSISTABLE | PT_STOP_GRADIENT;
    pt_var_set_shape(var, &shape);
    var->weight = pt_weight_new(program, &(pt_tensor){PT_VALUE_TENSOR, PT_FP32, shape, .data = (void *)values});
    return var;
}

static void store(pt_var *var, const pt_levels *levels, pt_shape shape) {
    pt_dtype dtype = levels->format->dtype;
    pt_weight stored = {.dtype = dtype, .shape = shape, .source_dtype = dtype, .source = levels->stored};
    var->weight = pt_duplicate(var->block->program->arena, &stored, 1, sizeof stored);
    pt_var_set_dtype(var, dtype);
}

static void build_channels(pt_builder *builder, pt_var *var, const pt_levels *levels, pt_var **value) {
    pt_shape shape = var->weight->shape;
    store(var, levels, shape);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == levels->by_column ? shape.dims[axis] : 1;
    pt_var *scale = pt_add_constant(builder, var, PT_SCALE_SUFFIX, shape, levels->scales);
    pt_var *wide = declare(builder, var, PT_LEVELS_SUFFIX, NULL);
    *value = declare(builder, var, PT_COPY_INFIX "fp32", NULL);
    pt_build_cast(builder, var, wide);
    PT_BUILD(builder, elementwise_mul, PT_IN("X", wide), PT_IN("Y", scale), PT_OUT("Out", *value));
}

/* Groups lie along the first axis, and their elements along the second. */
static pt_shape grouped(const pt_levels *levels, int64_t length) {
    int64_t group = levels->format->group;
    return levels->by_column ? PT_SHAPE(levels->rows / group, length, levels->columns)
                             : PT_SHAPE(levels->rows * levels->columns / group, length);
}

/* Bytes are taken apart in fp32, since every runtime has those kernels. */
static pt_var *build_unpacking(pt_builder *builder, pt_var *bytes) {
    pt_var *sixteenths =
        PT_BUILD(builder, scale, PT_IN("X", bytes), PT_FLOAT("scale", 1.0 / 16), PT_FLOAT("bias", -PT_NIBBLE_OFFSET));
    pt_var *high = PT_BUILD(builder, floor, PT_IN("X", sixteenths));
    pt_var *fraction = PT_BUILD(builder, elementwise_sub, PT_IN("X", sixteenths), PT_IN("Y", high));
    pt_var *low =
        PT_BUILD(builder, scale, PT_IN("X", fraction), PT_FLOAT("scale", 16), PT_FLOAT("bias", -PT_NIBBLE_OFFSET));
    return PT_BUILD(builder, concat, PT_INS("X", ((pt_var *[]){low, high}), 2), PT_INT("axis", 1));
}

static void build_groups(pt_builder *builder, pt_var *var, const pt_levels *levels, pt_var **value) {
    pt_shape shape = var->weight->shape, packed = grouped(levels, levels->format->group * levels->format->bits / 8);
    *value = declare(builder, var, PT_COPY_INFIX "fp32", NULL);
    store(var, levels, packed);
    for (pt_var *each = var; each; each = each->twin)
        pt_var_set_shape(each, &packed);
    pt_var *scale = pt_add_constant(builder, var, PT_SCALE_SUFFIX, grouped(levels, 1), levels->scales);
    pt_var *wide_scale = declare(builder, scale, PT_COPY_INFIX "fp32", NULL);
    pt_var *bytes = declare(builder, var, PT_LEVELS_SUFFIX, NULL);
    pt_weight_retype(scale, levels->format->scale_dtype);
    pt_build_cast(builder, scale, wide_scale);
    pt_build_cast(builder, var, bytes);
    builder->stem = bytes->name;
    pt_var *both = levels->format->bits < 8 ? build_unpacking(builder, bytes) : bytes;
    pt_var *values = PT_BUILD(builder, elementwise_mul, PT_IN("X", both), PT_IN("Y", wide_scale));
    PT_BUILD(builder, reshape2, PT_IN("X", values), PT_INT_LIST("shape", ((pt_ints){shape.dims, (size_t)shape.rank})),
             PT_OUT("Out", *value));
    builder->stem = NULL;
}

/* In Paddle's form a scale is the value of the largest level. A runtime divides by it, so none is zero. */
static void build_dequantizer(pt_builder *builder, pt_arena *scratch, pt_var *var, const pt_levels *levels,
                              pt_var **value) {
    int64_t channels = levels->by_column ? levels->columns : levels->rows;
    float *numbers = PT_ARRAY(scratch, float, channels);
    pt_var *zero = pt_add_constant(builder, var, ".zero_point", PT_SHAPE(channels), numbers);
    for (int64_t i = 0; i < channels; i++)
        numbers[i] = levels->scales[i] > 0 ? levels->scales[i] * INT8_MAX : 1;
    pt_var *scale = pt_add_constant(builder, var, PT_SCALE_SUFFIX, PT_SHAPE(channels), numbers);
    *value = declare(builder, var, PT_COPY_INFIX "fp32", NULL);
    store(var, levels, var->weight->shape);
    PT_BUILD(builder, dequantize_linear, PT_IN("X", var), PT_IN("Scale", scale), PT_IN("ZeroPoint", zero),
             PT_INT("quant_axis", levels->by_column), PT_OUT("Y", *value));
}

static pt_var *build_value(const pt_application *run, pt_builder *builder, pt_var *var, bool is_for_integers) {
    const pt_amp_graph *graph = run->assignment->graph;
    const pt_levels *levels =
        pt_levels_of(graph, graph->program->vars.at[var->id],
                     pt_format_of_levels(graph, var, run->assignment->vars[var->id], is_for_integers));
    pt_var *value;
    if (is_for_integers)
        build_dequantizer(builder, run->scratch, var, levels, &value);
    else
        (levels->format->group ? build_groups : build_channels)(builder, var, levels, &value);
    return value;
}

static const bool *find_integer_weights(const pt_application *run) {
    const pt_amp_graph *graph = run->assignment->graph;
    bool *is_for_integers = PT_ARRAY(run->scratch, bool, graph->var_count);
    PT_EACH(layer, graph->layers->all)
        is_for_integers[layer->weight->id] |= pt_op_is_low(run->assignment, layer->step);
    return is_for_integers;
}

/* Each value is made in block 0, before the first op that needs it there or in a sub-block. */
bool pt_store_scaled_weights(const pt_application *run) {
    if (!pt_format_info_of(run->settings->format)->is_scaled)
        return true;
    size_t var_count = run->assignment->graph->var_count;
    pt_flow flow = pt_flow_of(run->scratch, run->program);
    pt_var **values = PT_ARRAY(run->scratch, pt_var *, var_count);
    const bool *is_for_integers = find_integer_weights(run);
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
                    values[id] = build_value(run, &builder, *input->place, is_for_integers[id]);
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
