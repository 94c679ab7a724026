/* Placement where ops compute in fp32, so that no cast ties one choice to another. Each weight takes the format of the
 * ladder with the least cost of its bytes and its error. A layer also takes integer inputs if that is worth its error.
 */
#include "passes/amp/layers.h"
#include "passes/amp/search/min_cut.h"
#include "passes/amp/search/place.h"

/* Scales and the ops that apply them would cost a vector or a small weight more than it gains. */
enum { FEWEST_SCALED = 256 };

static bool is_worth_scales(const pt_var *weight) {
    return weight->weight->shape.rank >= 2 && pt_shape_count(&weight->weight->shape) >= FEWEST_SCALED;
}

static bool is_allowed(const pt_constraints *c, const pt_var *weight, pt_number_format format) {
    const pt_exclusions *item = &c->vars[weight->id];
    if (item->why_not[format] || !pt_weight_takes(c->graph, weight, format))
        return false;
    return pt_is_forced_low(item) || !pt_format_info_of(format)->is_scaled || is_worth_scales(weight);
}

/* What a format saves beside fp32, less the price of its error. */
static int64_t gain_of(const pt_constraints *c, const pt_prices *prices, const pt_var *weight, size_t rung) {
    const pt_amp_graph *graph = c->graph;
    pt_number_format format = graph->settings->ladder.at[rung];
    int64_t whole = (int64_t)pt_weight_bytes(weight->weight);
    int64_t saved = graph->settings->scheme ? whole - (int64_t)pt_stored_bytes(graph, weight, format) : whole / 2;
    return PT_MIN(saved * PT_PRICED_BYTE_COST, PT_CUT_HIGHEST_COST / 4) -
           (prices ? prices->costs[rung * graph->var_count + weight->id] : 0);
}

static pt_number_format best_format(const pt_constraints *c, const pt_prices *prices, const pt_var *weight,
                                    int64_t *best_gain) {
    const pt_ladder *ladder = &c->graph->settings->ladder;
    pt_number_format best = PT_FORMAT_FP32;
    *best_gain = pt_is_forced_low(&c->vars[weight->id]) ? INT64_MIN : -1;
    if (pt_is_forced_low(&c->vars[weight->id]) && c->graph->settings->scheme && is_allowed(c, weight, PT_FORMAT_INT4))
        return PT_FORMAT_INT4; /* which only one ladder has */
    for (size_t rung = 0; rung < ladder->count; rung++) {
        if (is_allowed(c, weight, ladder->at[rung]) && gain_of(c, prices, weight, rung) > *best_gain) {
            *best_gain = gain_of(c, prices, weight, rung);
            best = ladder->at[rung];
        }
    }
    return best;
}

/* A weight may be stored low if each of its readers could have been low. */
static bool *find_free_weights(pt_arena *arena, const pt_constraints *c, pt_assignment *out) {
    const pt_amp_graph *graph = c->graph;
    bool *is_free = PT_ARRAY(arena, bool, graph->var_count);
    for (size_t id = 0; id < graph->var_count; id++) {
        pt_amp_reason pin = pt_pin_of(c, &c->vars[id]);
        bool is_for_one_format = graph->settings->scheme && (pin == PT_REASON_TOLERANCE || pin == PT_REASON_LOWERED);
        is_free[id] = graph->vars[id].is_constant && !graph->vars[id].is_fixed && (!pin || is_for_one_format) &&
                      graph->flow.vars[id].starts_with_value;
    }
    for (size_t index = 0; index < graph->flow.steps.count; index++) {
        pt_amp_reason pin = pt_pin_of(c, &c->ops[index]);
        bool may_be_low = graph->ops[index].is_candidate && !pin;
        out->reasons[index] = may_be_low ? PT_REASON_STORAGE_ONLY : pin;
        PT_EACH(use, graph->flow.steps.at[index].inputs)
            if (!pt_is_forced_low(&c->vars[(*use->place)->id]) &&
                !(may_be_low && pt_amp_use_follows(use) && !pt_use_is_tied(use)))
                is_free[(*use->place)->id] = false;
    }
    return is_free;
}

static bool can_be_integer(const pt_constraints *c, const pt_layer *layer, const bool *is_free) {
    const pt_grid *grids = c->graph->layers->grids;
    const pt_exclusions *op = &c->ops[layer->step];
    return layer->may_be_integer && is_free[layer->weight->id] && is_allowed(c, layer->weight, PT_FORMAT_INT8) &&
           !op->why_not[PT_FORMAT_A8] && !pt_pin_of(c, op) && grids[layer->input->id].step > 0 &&
           (!layer->result || grids[layer->result->id].step > 0);
}

/* An integer kernel is worth as much as saving a share of its weight's bytes, and of the average layer's. Layers that
 * share an activation share the price of its rounding. */
static void place_activations(pt_arena *arena, const pt_constraints *c, const pt_prices *prices, const bool *is_free,
                              pt_assignment *out) {
    enum { PARTS = 48 };
    const pt_layers *layers = c->graph->layers;
    int64_t *sharers = PT_ARRAY(arena, int64_t, c->graph->var_count), mean_bytes = 0;
    PT_EACH(layer, layers->all) {
        mean_bytes += (int64_t)(pt_weight_bytes(layer->weight->weight) / layers->all.count);
        sharers[layer->input->id]++;
        if (layer->result)
            sharers[layer->result->id]++;
    }
    PT_EACH(layer, layers->all) {
        if (!can_be_integer(c, layer, is_free))
            continue;
        int64_t as_float, bytes = (int64_t)pt_weight_bytes(layer->weight->weight) + mean_bytes;
        int64_t gain = gain_of(c, prices, layer->weight, 0) + bytes * PT_PRICED_BYTE_COST / PARTS;
        best_format(c, prices, layer->weight, &as_float);
        const pt_var *const rounded[] = {layer->input, layer->result};
        for (size_t i = 0; prices && i < PT_COUNT(rounded) && rounded[i]; i++)
            gain -= prices->costs[rounded[i]->id] / sharers[rounded[i]->id];
        if (gain < as_float)
            continue;
        out->ops[layer->step] = PT_FORMAT_A8;
        out->vars[layer->weight->id] = PT_FORMAT_INT8;
        for (size_t i = 0; i < PT_COUNT(rounded) && rounded[i]; i++)
            out->vars[rounded[i]->id] = PT_FORMAT_A8;
    }
}

void pt_place_weights(const pt_constraints *constraints, const pt_prices *prices, pt_assignment *out) {
    const pt_amp_graph *graph = constraints->graph;
    pt_arena *scratch = pt_arena_new(graph->arena);
    const bool *is_free = find_free_weights(scratch, constraints, out);
    for (size_t id = 0; id < graph->var_count; id++)
        if (is_free[id])
            out->vars[id] = best_format(constraints, prices, graph->program->vars.at[id], &(int64_t){0});
    if (graph->settings->scheme == PT_SCHEME_W8A8)
        place_activations(scratch, constraints, prices, is_free, out);
    pt_arena_free(scratch);
}

void pt_exclude_smaller_formats(pt_constraints *constraints, const pt_assignment *priced) {
    const pt_amp_graph *graph = constraints->graph;
    const pt_ladder *ladder = &graph->settings->ladder;
    for (size_t id = 0; id < graph->var_count; id++)
        for (size_t rung = 0;
             graph->vars[id].is_constant && rung < ladder->count && ladder->at[rung] != priced->vars[id]; rung++)
            pt_exclude(&constraints->vars[id], ladder->at[rung], PT_REASON_TOLERANCE);
    PT_EACH(layer, graph->layers->all)
        if (!pt_op_is_low(priced, layer->step))
            pt_exclude(&constraints->ops[layer->step], PT_FORMAT_A8, PT_REASON_TOLERANCE);
}
