#include "passes/amp/layers.h"

#include "base/text.h"
#include "ops/builder.h"
#include "passes/amp/levels/smooth.h"

/* Fitting takes some hundred floats for each element of a channel. */
enum { DEEPEST_FITTED = 1 << 15 };

/* The weight is in the slot that a kernel takes as it is stored, and the input in the record's first. */
static const pt_var *operand_in(const pt_step *step, bool is_weight) {
    PT_EACH(input, step->inputs) {
        if (!pt_amp_use_follows(input) || is_weight != !!(input->slot->flags & PT_SLOT_STORED))
            continue;
        if (is_weight || pt_equal(input->slot->name, step->op->def->inputs.at[0].name))
            return *input->place;
    }
    return NULL;
}

static pt_channel_axis describe_convolution(const pt_op *op, pt_layer *layer) {
    const pt_attr *layout = pt_op_attr(op, "data_format");
    layer->is_convolution = true;
    layer->has_channels_last = layout && layout->type == PT_ATTR_STRING && pt_ends_with(layout->strings[0], "C");
    layer->has_rows = pt_op_int(op, "groups", 1) == 1;
    return pt_attr_def_find(op->def, "output_padding") ? PT_ANY_AXIS : PT_BY_ROW; /* that is a transposed one */
}

static pt_channel_axis describe_matrix_product(const pt_op *op, pt_layer *layer) {
    /* Each with the switch that transposes its weight, and one under which its input's rows are not what it sums. */
    const struct {
        const pt_op_def *def;
        const char *transposes, *spoils;
    } products[] = {{PT_DEF(matmul_v2), "trans_y", "trans_x"},
                    {PT_DEF(matmul), "transpose_Y", "transpose_X"},
                    {PT_DEF(linear_v2), "transpose_weight", ""},
                    {PT_DEF(fc), "", "padding_weights"},
                    {PT_DEF(mul), "", ""},
                    {PT_DEF(addmm), "", ""}};
    layer->has_rows = true;
    for (size_t i = 0; i < PT_COUNT(products) && layer->weight->weight->shape.rank == 2; i++)
        if (op->def == products[i].def && !pt_op_int(op, products[i].spoils, 0))
            return pt_op_int(op, products[i].transposes, 0) ? PT_BY_ROW : PT_BY_COLUMN;
    return PT_ANY_AXIS;
}

static bool is_plain_activation(const pt_amp_graph *graph, const pt_var *var) {
    const pt_usage *usage = &graph->flow.vars[var->id];
    return usage->writes == 1 && !usage->starts_with_value && !graph->flow.is_joined[var->id] && !var->lod_level &&
           var->block->index == 0 && var->kind == PT_VAR_TENSOR && !pt_var_is(var, PT_PERSISTABLE);
}

static bool adds_bias(const pt_amp_graph *graph, const pt_step *step) {
    return pt_op_has(step->op, PT_TRAIT_ADDS) && step->inputs.count == 2 &&
           graph->vars[(*step->inputs.at[1].place)->id].is_constant;
}

/* An integer kernel adds the bias, and its lowest level stands for a ReLU. */
static const pt_var *result_of(const pt_amp_graph *graph, const pt_step *step, const pt_step *const *readers) {
    const pt_var *result = *step->outputs.at[0].place;
    for (int link = 0; link < 2; link++) {
        const pt_step *next = graph->flow.vars[result->id].reads == 1 ? readers[result->id] : NULL;
        if (next && next->outputs.count && (link ? next->op->def == PT_DEF(relu) : adds_bias(graph, next)))
            result = *next->outputs.at[0].place;
    }
    return result;
}

static void add_layer(const pt_amp_graph *graph, uint32_t index, const pt_step *const *readers, pt_layers *layers) {
    const pt_step *step = &graph->flow.steps.at[index];
    pt_layer layer = {index, .weight = operand_in(step, true), .input = operand_in(step, false)};
    if (!layer.weight || !graph->vars[layer.weight->id].is_constant || !step->outputs.count ||
        layer.weight->weight->shape.rank < 2 || !pt_shape_count(&layer.weight->weight->shape))
        return;
    pt_layer_weight *weight = &layers->weights[layer.weight->id];
    pt_channel_axis axis = step->op->def->values == PT_VALUES_MOVES ? PT_BY_ROW : PT_ANY_AXIS; /* a table */
    if (layer.input && pt_op_is_product(step->op))
        axis = (pt_op_has(step->op, PT_TRAIT_CONVOLVES) ? describe_convolution : describe_matrix_product)(step->op,
                                                                                                          &layer);
    weight->axis = weight->axis ? weight->axis : axis;
    if (!layer.input || !axis || axis != weight->axis)
        return;
    layer.has_rows &= pt_channel_depth(layer.weight->weight, axis) <= DEEPEST_FITTED;
    if (layer.is_convolution && graph->settings->target->rounds_convolutions)
        layer.result = result_of(graph, step, readers);
    layer.may_be_integer =
        step->parent == PT_NO_STEP && graph->flow.vars[layer.weight->id].reads == 1 &&
        is_plain_activation(graph, layer.input) &&
        (!layer.result || (is_plain_activation(graph, layer.result) && !graph->vars[layer.result->id].is_fixed));
    PT_PUSH(graph->arena, &layers->all, layer);
}

pt_layers *pt_find_layers(const pt_amp_graph *graph) {
    pt_layers *layers = PT_NEW(graph->arena, pt_layers);
    layers->weights = PT_ARRAY(graph->arena, pt_layer_weight, graph->var_count);
    layers->sketches = pt_arena_new(graph->arena);
    layers->grids = PT_ARRAY(graph->arena, pt_grid, graph->var_count);
    layers->spreads = PT_ARRAY(graph->arena, const float *, graph->var_count);
    if (!graph->settings->scheme)
        return layers;
    const pt_step **readers = PT_ARRAY(graph->arena, const pt_step *, graph->var_count);
    PT_EACH(step, graph->flow.steps)
        PT_EACH(input, step->inputs)
            readers[(*input->place)->id] = step;
    for (uint32_t index = 0; index < graph->flow.steps.count; index++)
        if (graph->flow.steps.at[index].op->def)
            add_layer(graph, index, readers, layers);
    return layers;
}

bool pt_weight_takes(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format) {
    int64_t group = pt_format_info_of(format)->group;
    pt_channel_axis axis = group ? graph->layers->weights[weight->id].axis : PT_ANY_AXIS;
    int64_t depth = pt_channel_depth(weight->weight, axis);
    return !group || (axis && depth % group == 0 && depth <= DEEPEST_FITTED);
}

uint64_t pt_stored_bytes(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format) {
    const pt_format_info *info = pt_format_info_of(format);
    int64_t count = pt_shape_count(&weight->weight->shape), bytes = count * info->bits / 8;
    if (!info->is_scaled || !count)
        return (uint64_t)bytes;
    int64_t span =
        info->group ? info->group : pt_channel_depth(weight->weight, graph->layers->weights[weight->id].axis);
    return (uint64_t)bytes + (uint64_t)(count / span) * pt_dtype_size(info->scale_dtype);
}

const pt_levels *pt_levels_of(const pt_amp_graph *graph, const pt_var *weight, pt_number_format format) {
    pt_layer_weight *known = &graph->layers->weights[weight->id];
    if (!known->levels[format] && format == PT_FORMAT_A8)
        known->levels[format] =
            pt_round_spread_weight(graph->program->arena, weight->weight, known->axis, &known->moments,
                                   graph->layers->spreads[known->smoothed_input->id]);
    if (!known->levels[format])
        known->levels[format] =
            pt_round_weight(graph->program->arena, weight->weight, format, known->axis, &known->moments);
    return known->levels[format];
}

pt_number_format pt_format_of_levels(const pt_amp_graph *graph, const pt_var *weight, pt_number_format stored,
                                     bool is_for_integers) {
    return is_for_integers && graph->layers->weights[weight->id].smoothed_input ? PT_FORMAT_A8 : stored;
}

void pt_fit_all_levels(const pt_amp_graph *graph) {
    const pt_ladder *ladder = &graph->settings->ladder;
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        for (size_t rung = 0; graph->layers->weights[id].axis && rung < ladder->count; rung++)
            if (ladder->at[rung] != PT_FORMAT_INT16 && pt_weight_takes(graph, var, ladder->at[rung]))
                pt_levels_of(graph, var, ladder->at[rung]);
        if (graph->layers->weights[id].smoothed_input)
            pt_levels_of(graph, var, PT_FORMAT_A8);
        graph->layers->weights[id].moments = (pt_moments){0};
    }
    pt_arena_clear(graph->layers->sketches);
}

void pt_drop_other_levels(const pt_amp_graph *graph, const pt_number_format *formats) {
    for (size_t id = 0; id < graph->var_count; id++) {
        pt_levels **levels = graph->layers->weights[id].levels;
        if (!graph->vars[id].is_constant)
            continue;
        for (pt_number_format format = PT_FORMAT_FP32; format < PT_FORMAT_COUNT; format++) {
            if (levels[format] && format != formats[id] && format != PT_FORMAT_A8) {
                pt_arena_free(levels[format]->arena);
                levels[format] = NULL;
            }
        }
    }
}
