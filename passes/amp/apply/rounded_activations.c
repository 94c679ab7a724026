/* An activation in 8 bits is followed by quantize_linear and dequantize_linear. The program still computes in fp32, so
 * it runs anywhere, and a runtime that knows the pair makes integer kernels of the layers between. */
#include "passes/amp/apply/steps.h"
#include "passes/amp/layers.h"

static pt_var *build_smoothing(pt_builder *builder, pt_arena *scratch, pt_var *var, const float *spread) {
    const int64_t depth = var->dims.at[var->dims.count - 1];
    float *inverses = PT_ARRAY(scratch, float, depth);
    for (int64_t k = 0; k < depth; k++)
        inverses[k] = 1 / spread[k];
    pt_var *factors = pt_add_constant(builder, var, ".smoothing", PT_SHAPE(depth), inverses);
    pt_var *smoothed = pt_var_new(builder->block, pt_join(scratch, var->name, ".smoothed", ""), PT_FP32, var);
    PT_BUILD(builder, elementwise_mul, PT_IN("X", var), PT_IN("Y", factors), PT_OUT("Out", smoothed));
    return smoothed;
}

/* Paddle's levels lie around zero. Any other 256 levels are part of those of 9 bits, and a clip says which. */
static pt_var *build_rounding(pt_builder *builder, pt_var *var, pt_grid grid) {
    bool is_shifted = grid.lowest != INT8_MIN;
    int bits = is_shifted ? 9 : 8;
    float peak = grid.step * (float)((1 << (bits - 1)) - 1);
    pt_var *scale = pt_add_constant(builder, var, PT_SCALE_SUFFIX, PT_SHAPE(1), &peak);
    pt_var *zero = pt_add_constant(builder, var, ".zero_point", PT_SHAPE(1), &(float){0});
    pt_arena *arena = builder->block->program->arena;
    pt_var *levels = pt_var_new(builder->block, pt_join(arena, var->name, ".quantized", ""), PT_FP32, var);
    pt_var *value = pt_var_new(builder->block, pt_join(arena, var->name, ".dequantized", ""), PT_FP32, var);
    if (is_shifted) {
        pt_var *clipped = pt_var_new(builder->block, pt_join(arena, var->name, ".clipped", ""), PT_FP32, var);
        PT_BUILD(builder, clip, PT_IN("X", var), PT_FLOAT("min", grid.step * (float)grid.lowest),
                 PT_FLOAT("max", grid.step * (float)(grid.lowest + PT_GRID_STEPS)), PT_OUT("Out", clipped));
        var = clipped;
    }
    PT_BUILD(builder, quantize_linear, PT_IN("X", var), PT_IN("Scale", scale), PT_IN("ZeroPoint", zero),
             PT_INT("quant_axis", -1), PT_INT("bit_length", bits), PT_OUT("Y", levels));
    PT_BUILD(builder, dequantize_linear, PT_IN("X", levels), PT_IN("Scale", scale), PT_IN("ZeroPoint", zero),
             PT_INT("quant_axis", -1), PT_INT("bit_length", bits), PT_OUT("Y", value));
    return value;
}

typedef struct activation {
    pt_var *rounded;
    bool is_for_all; /* its readers, and not only the integer layers */
} activation;

/* Where convolutions give levels, a residual sum can stay in integers too. Elsewhere it keeps every bit. */
static activation *find_activations(const pt_application *run) {
    const pt_amp_graph *graph = run->assignment->graph;
    activation *vars = PT_ARRAY(run->scratch, activation, graph->var_count);
    PT_EACH(layer, graph->layers->all)
        if (layer->result && pt_op_is_low(run->assignment, layer->step))
            vars[layer->input->id].is_for_all = vars[layer->result->id].is_for_all = true;
    return vars;
}

static bool reads_rounded(const pt_application *run, size_t index, const activation *var) {
    const pt_constraints *constraints = run->assignment->constraints;
    return pt_op_is_low(run->assignment, index) ||
           (var->is_for_all && constraints->graph->ops[index].is_candidate &&
            !pt_op_has(constraints->graph->flow.steps.at[index].op, PT_TRAIT_FETCH));
}

bool pt_round_activations(const pt_application *run) {
    const pt_amp_graph *graph = run->assignment->graph;
    if (run->settings->scheme != PT_SCHEME_W8A8)
        return true;
    pt_flow flow = pt_flow_of(run->scratch, run->program);
    activation *vars = find_activations(run);
    pt_op_list ops = {0};
    pt_builder builder = {.block = run->program->blocks.at[0], .ops = &ops, .error = run->error};
    for (uint32_t index = 0; index < flow.steps.count; index = flow.steps.at[index].end) {
        PT_EACH(input, flow.steps.at[index].inputs) {
            uint32_t id = (*input->place)->id;
            if (run->assignment->vars[id] != PT_FORMAT_A8 || !pt_amp_use_follows(input) ||
                !reads_rounded(run, index, &vars[id]))
                continue;
            const float *spread = graph->layers->spreads[id];
            if (!vars[id].rounded)
                vars[id].rounded = build_rounding(
                    &builder, spread ? build_smoothing(&builder, run->scratch, *input->place, spread) : *input->place,
                    graph->layers->grids[id]);
            *input->place = vars[id].rounded;
        }
        pt_builder_emit(&builder, flow.steps.at[index].op);
    }
    builder.block->ops = ops;
    return !builder.failed;
}
