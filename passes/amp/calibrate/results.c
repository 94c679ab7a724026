/* What to look at in a run: the results, and the choices on the way to them. */
#include "ops/interface.h"
#include "passes/amp/calibrate/parts.h"

static bool is_parameter_gradient(const pt_amp_graph *graph, const pt_var *var) {
    const pt_var *primal = graph->vars[var->id].primal;
    return primal && var->gradient == PT_WHOLE_GRADIENT && pt_var_is(primal, PT_PERSISTABLE);
}

/* Without fetch ops, the outputs are the loss or, failing that, the results that are kept for the caller. */
void pt_choose_results(pt_evidence *e) {
    const pt_amp_graph *graph = e->graph;
    pt_var_list gradients = {0};
    e->fetched = pt_program_outputs(graph->arena, graph->program);
    bool has_fetches = e->fetched.count > 0, *seen = PT_ARRAY(graph->arena, bool, graph->var_count);
    PT_EACH(value, graph->flow.values) {
        const pt_op *writer = value->writer == PT_NO_STEP ? NULL : graph->flow.steps.at[value->writer].op;
        pt_var *var = value->var;
        if (!writer || graph->ops[value->writer].is_update || var->block->index != 0 || seen[var->id])
            continue;
        bool is_output = !has_fetches && graph->vars[var->id].is_fixed && var->kind == PT_VAR_TENSOR &&
                         !pt_var_is(var, PT_PERSISTABLE) &&
                         (graph->has_backward ? pt_op_role(writer) == PT_ROLE_LOSS : !value->read_count);
        seen[var->id] = is_output || is_parameter_gradient(graph, var);
        if (seen[var->id])
            PT_PUSH(graph->arena, is_output ? &e->fetched : &gradients, var);
    }
    e->output_count = e->fetched.count;
    PT_EACH(gradient, gradients)
        PT_PUSH(graph->arena, &e->fetched, *gradient);
}

/* A result that is made from floats and that matters, if it is no float or, as the boxes after NMS are, a selection. */
static bool is_choice(const pt_amp_graph *graph, const pt_step *step, const pt_use *output) {
    bool reads_floats = false;
    PT_EACH(input, step->inputs)
        reads_floats |= pt_amp_use_carries_data(input) && pt_dtype_is_float((*input->place)->dtype);
    const pt_var *var = *output->place;
    bool selects = output->slot && output->slot->flags & PT_SLOT_LATE && step->op->def->precision == PT_CLASS_NEVER;
    bool matters = graph->flow.values.at[output->value].read_count > 0 || graph->vars[var->id].is_fixed;
    return reads_floats && matters && (!pt_dtype_is_float(var->dtype) || selects) &&
           !pt_op_has(step->op, PT_TRAIT_RANDOM);
}

void pt_find_choices(pt_evidence *e) {
    const pt_amp_graph *graph = e->graph;
    const pt_flow *flow = &graph->flow;
    bool *matters = PT_ARRAY(graph->arena, bool, flow->values.count);
    e->is_choice = PT_ARRAY(graph->arena, bool, graph->var_count);
    e->leads_to_choice = PT_ARRAY(graph->arena, bool, flow->steps.count);
    for (int left = pt_amp_iterations(graph); left > 0; left--) {
        for (size_t index = flow->steps.count; index-- > 0;) {
            const pt_step *step = &flow->steps.at[index];
            PT_EACH(output, step->outputs) {
                bool chooses = graph->ops[index].is_forward && is_choice(graph, step, output);
                e->is_choice[(*output->place)->id] |= chooses;
                e->leads_to_choice[index] |= chooses || matters[output->value];
            }
            PT_EACH(input, step->inputs)
                matters[input->value] |= e->leads_to_choice[index] && pt_amp_use_carries_data(input);
        }
    }
}
