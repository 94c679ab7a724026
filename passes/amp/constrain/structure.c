/* Values that need fp32 for where they stand, whatever their size. */
#include "ir/weight.h"
#include "passes/amp/constrain/sources.h"

enum { FEW_ELEMENTS = 4 };

static bool is_in_loop(const pt_flow *flow, const pt_step *step) {
    while (step->parent != PT_NO_STEP && !pt_op_has(flow->steps.at[step->parent].op, PT_TRAIT_LOOPS))
        step = &flow->steps.at[step->parent];
    return step->parent != PT_NO_STEP;
}

static bool keeps_elements_apart(const pt_step *step) {
    const pt_op_def *def = step->op->def;
    return def &&
           (def->values == PT_VALUES_POINTWISE || def->values == PT_VALUES_MOVES || def->values == PT_VALUES_SUMS);
}

static bool has_marked(const pt_uses *uses, const bool *is_marked) {
    PT_EACH(use, *uses)
        if (is_marked[use->value] && (use->is_output || pt_amp_use_carries_data(use)))
            return true;
    return false;
}

/* An elementwise path from what a loop carries back to it rounds the same number on every trip. A total then stops
 * growing after a few hundred trips, and nobody can tell how many there will be. */
static void pin_what_loops_accumulate(pt_constraints *c) {
    const pt_amp_graph *graph = c->graph;
    const pt_flow *flow = &graph->flow;
    bool *from_carried = PT_ARRAY(graph->arena, bool, flow->values.count),
         *to_carried = PT_ARRAY(graph->arena, bool, flow->values.count);
    bool *on_path = PT_ARRAY(graph->arena, bool, flow->steps.count);
    for (size_t index = 0; index < flow->steps.count; index++) {
        const pt_step *step = &flow->steps.at[index];
        bool is_looped = graph->ops[index].is_forward && is_in_loop(flow, step);
        on_path[index] = is_looped && keeps_elements_apart(step);
        PT_EACH(output, step->outputs)
            if (is_looped && flow->is_joined[(*output->place)->id] && (*output->place)->kind == PT_VAR_TENSOR)
                from_carried[output->value] = to_carried[output->value] = true;
    }
    for (size_t index = 0; index < flow->steps.count; index++) {
        on_path[index] &= has_marked(&flow->steps.at[index].inputs, from_carried);
        PT_EACH(output, flow->steps.at[index].outputs)
            from_carried[output->value] |= on_path[index];
    }
    bool *is_total = PT_ARRAY(graph->arena, bool, flow->values.count);
    for (size_t index = flow->steps.count; index-- > 0;) {
        on_path[index] &= has_marked(&flow->steps.at[index].outputs, to_carried);
        PT_EACH(input, flow->steps.at[index].inputs)
            to_carried[input->value] |= on_path[index];
    }
    for (size_t index = 0; index < flow->steps.count; index++) {
        const pt_step *step = &flow->steps.at[index];
        if (!on_path[index] || (step->op->def->values == PT_VALUES_MOVES && !has_marked(&step->inputs, is_total)))
            continue;
        pt_pin_op(c, index, PT_REASON_CARRIED);
        PT_EACH(output, step->outputs) {
            is_total[output->value] = true;
            if (!pt_is_forced_low(&c->ops[index]))
                pt_exclude(&c->vars[(*output->place)->id], graph->settings->format, PT_REASON_CARRIED);
        }
    }
}

/* Such a weight is often a rate, a temperature or a threshold, where a last digit counts, and it saves no space. */
static void pin_small_weights(pt_constraints *c) {
    const pt_amp_graph *graph = c->graph;
    bool *is_few = PT_ARRAY(graph->arena, bool, graph->flow.values.count);
    for (size_t value = 0; value < graph->flow.values.count; value++) {
        const pt_var *var = graph->flow.values.at[value].var;
        is_few[value] = graph->vars[var->id].is_constant && pt_shape_count(&var->weight->shape) <= FEW_ELEMENTS &&
                        !pt_is_forced_low(&c->vars[var->id]);
        if (is_few[value])
            pt_exclude(&c->vars[var->id], graph->settings->format, PT_REASON_FEW);
    }
    for (size_t index = 0; index < graph->flow.steps.count; index++) {
        const pt_step *step = &graph->flow.steps.at[index];
        bool is_alone = has_marked(&step->inputs, is_few) && !pt_op_is_product(step->op);
        PT_EACH(input, step->inputs) {
            uint32_t writer = graph->flow.values.at[input->value].writer;
            bool is_literal = writer != PT_NO_STEP && graph->flow.steps.at[writer].op->def &&
                              graph->flow.steps.at[writer].op->def->values == PT_VALUES_FUNCTION;
            is_alone &= is_few[input->value] || is_literal || !pt_amp_use_carries_data(input);
        }
        if (!is_alone)
            continue;
        pt_pin_op(c, index, PT_REASON_FEW);
        PT_EACH(output, step->outputs)
            is_few[output->value] = true;
    }
}

static bool is_one_number(const pt_step *step) {
    pt_shape shape = step->outputs.count ? pt_var_shape(*step->outputs.at[0].place) : (pt_shape){0};
    return pt_shape_count(&shape) == 1;
}

/* Their gradients are as large as the loss scale, which could then not pass 65,504. */
static void pin_loss(pt_constraints *c) {
    const pt_amp_graph *graph = c->graph;
    bool *is_wanted = PT_ARRAY(graph->arena, bool, graph->flow.values.count);
    for (size_t index = graph->flow.steps.count; index-- > 0;) {
        const pt_step *step = &graph->flow.steps.at[index];
        if (!step->op->def || !graph->ops[index].is_forward || pt_op_is_product(step->op))
            continue;
        bool is_part =
            has_marked(&step->outputs, is_wanted) && (is_one_number(step) || step->op->def->precision == PT_CLASS_HIGH);
        if (!is_part && pt_op_role(step->op) != PT_ROLE_LOSS)
            continue;
        pt_pin_op(c, index, PT_REASON_LOSS);
        PT_EACH(input, step->inputs)
            is_wanted[input->value] = true;
    }
}

void pt_pin_by_structure(pt_constraints *constraints) {
    const pt_amp_graph *graph = constraints->graph;
    if (graph->program->blocks.count > 1)
        pin_what_loops_accumulate(constraints);
    pin_small_weights(constraints);
    if (graph->has_backward && graph->settings->format == PT_FORMAT_FP16 && graph->settings->level == PT_AMP_O2)
        pin_loss(constraints);
}
