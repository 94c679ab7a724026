#include "passes/amp/graph.h"

#include "ir/weight.h"
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/layers.h"
#include "passes/amp/updates.h"

bool pt_amp_use_follows(const pt_use *use) {
    return (*use->place)->dtype == PT_FP32 && pt_slot_follows(use->slot);
}

bool pt_amp_use_is_free(const pt_use *use) {
    return use->slot && (use->slot->role == PT_SLOT_SHAPE || (use->slot->role == PT_SLOT_OWN && use->slot->type_attr));
}

bool pt_amp_use_carries_data(const pt_use *use) {
    return use->slot &&
           (use->slot->role == PT_SLOT_COMPUTE || (use->slot->role == PT_SLOT_OWN && use->slot->type_attr));
}

bool pt_use_is_tied(const pt_use *use) {
    return (*use->place)->kind != PT_VAR_TENSOR || (use->slot && use->slot->flags & PT_SLOT_TIED);
}

bool pt_amp_is_given(const pt_amp_graph *graph, uint32_t value) {
    uint32_t writer = graph->flow.values.at[value].writer;
    return writer == PT_NO_STEP || pt_op_has(graph->flow.steps.at[writer].op, PT_TRAIT_FEED);
}

bool pt_amp_is_copy_of(const pt_var *copy, const pt_var *var) {
    return pt_starts_with(copy->name, var->name) && pt_starts_with(copy->name + strlen(var->name), PT_COPY_INFIX);
}

/* Old files declare some integer side outputs fp32, so those say nothing. */
static bool is_candidate(const pt_step *step) {
    bool has_fp32 = false;
    PT_EACH(use, step->uses) {
        pt_dtype dtype = (*use->place)->dtype;
        if (!step->op->def) {
            has_fp32 |= dtype == PT_FP32;
        } else if (use->slot && !(use->slot->flags & PT_SLOT_SIDE) &&
                   pt_slot_role(use->slot, dtype) == PT_SLOT_COMPUTE) {
            if (dtype != PT_FP32 && (pt_dtype_is_float(dtype) || !use->is_output))
                return false;
            has_fp32 |= pt_amp_use_follows(use);
        }
    }
    return has_fp32;
}

/* Paddle picks a kernel by an operand's type even if the kernel reads only its shape. So any type serves only where the
 * target has that kernel, and the op has no other floating operand that it would have to match. */
static bool takes_any_type(const pt_step *step, const pt_use *shape, bool has_kernel) {
    PT_EACH(use, step->uses)
        if (use != shape && pt_dtype_is_float((*use->place)->dtype) && !(use->slot && use->slot->type_attr))
            return false;
    return has_kernel;
}

static void fit_roles_to_target(const pt_amp_graph *graph, const pt_step *step) {
    const pt_op_def *def = step->op->def;
    pt_dtype low = graph->settings->dtype;
    pt_target_kernel kernel = pt_target_kernel_of(graph->settings->target, def, step->op);
    PT_EACH(use, step->uses) {
        if (!use->slot || (*use->place)->dtype != PT_FP32)
            continue;
        pt_type_role role = pt_kernel_slot_role(&kernel, use->slot, low);
        if (role == PT_SLOT_SHAPE && !use->is_output && !pt_names_xshape(def, use->slot) &&
            !takes_any_type(step, use, pt_dtypes_have(kernel.dtypes, low)))
            role = PT_SLOT_COMPUTE;
        if (role != use->slot->role) {
            pt_slot_def *changed = pt_duplicate(graph->arena, use->slot, 1, sizeof *changed);
            changed->role = role;
            use->slot = changed;
        }
    }
}

/* An unknown op may name variables in its strings, and may pass values to its sub-blocks by any rule. */
static void classify_ops(pt_amp_graph *graph) {
    uint32_t opaque_end = 0;
    const uint32_t *forward = graph->has_backward ? pt_forward_steps(graph->arena, graph->program, &graph->flow) : NULL;
    const bool *updates =
        graph->has_backward ? pt_amp_find_updates(graph->arena, &graph->flow, PT_WITH_SCHEDULE) : NULL;
    for (uint32_t index = 0; index < graph->flow.steps.count; index++) {
        const pt_step *step = &graph->flow.steps.at[index];
        if (step->op->def)
            fit_roles_to_target(graph, step);
        else
            opaque_end = PT_MAX(opaque_end, step->end);
        /* One that the table lacks is known by its role. */
        graph->has_optimizer |=
            step->op->def ? pt_op_has(step->op, PT_TRAIT_OPTIMIZER) : pt_op_role(step->op) & PT_ROLE_OPTIMIZE;
        bool is_update = updates && updates[index];
        graph->ops[index] = (pt_amp_op){.is_candidate = is_candidate(step),
                                        .is_opaque = index < opaque_end,
                                        .is_update = is_update,
                                        .is_forward = !is_update && !pt_op_is_backward(step->op),
                                        .leader = forward ? forward[index] : index};
        PT_EACH(use, step->uses)
            graph->vars[(*use->place)->id].is_fixed |= index < opaque_end || !use->slot;
    }
}

static void classify_vars(pt_amp_graph *graph) {
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        const pt_usage *flow = &graph->flow.vars[id];
        pt_amp_var *facts = &graph->vars[id];
        facts->is_constant = var->weight && var->dtype == PT_FP32 && var->weight->dtype == PT_FP32 && !flow->writes;
        bool is_state = pt_var_is(var, PT_PERSISTABLE) && (!facts->is_constant || graph->has_backward);
        bool is_given = !pt_var_is(var, PT_PERSISTABLE) && flow->starts_with_value && var->kind == PT_VAR_TENSOR;
        facts->primal = graph->has_backward ? pt_var_primal(var) : NULL;
        facts->is_fixed |= is_state || (is_given && !facts->primal);
    }
}

/* Without fetch ops the caller names what it wants: the loss, and any result that no op reads. */
static void fix_interface(pt_amp_graph *graph) {
    bool has_fetches = false;
    PT_EACH(step, graph->flow.steps)
        has_fetches |= pt_op_has(step->op, PT_TRAIT_FETCH);
    PT_EACH(step, graph->flow.steps) {
        bool is_border = pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
        PT_EACH(use, step->uses) {
            pt_amp_var *var = &graph->vars[(*use->place)->id];
            bool is_result = use->is_output && use->slot && !var->primal && step->parent == PT_NO_STEP &&
                             !(use->slot->flags & (PT_SLOT_OPTIONAL | PT_SLOT_SIDE)) &&
                             use->slot->role != PT_SLOT_SHAPE;
            if (is_border)
                var->is_fixed |= !graph->settings->lowers_interface;
            else if (is_result && !has_fetches)
                var->is_fixed |= !graph->flow.values.at[use->value].read_count || pt_op_role(step->op) == PT_ROLE_LOSS;
        }
    }
}

/* A loop's gradient op adds up, or carries, these gradients over its trips, which 16 bits would do badly. */
static void fix_loop_gradients(pt_amp_graph *graph) {
    PT_EACH(step, graph->flow.steps) {
        if (!pt_op_has(step->op, PT_TRAIT_LOOPS) || !pt_op_is_backward(step->op))
            continue;
        PT_EACH(slot, step->op->outputs)
            PT_EACH(var, *slot)
                if (graph->vars[(*var)->id].primal)
                    graph->vars[graph->vars[(*var)->id].primal->id].is_fixed = true;
    }
}

const pt_amp_graph *pt_amp_graph_of(pt_arena *arena, pt_program *program, const pt_amp_settings *settings,
                                    const pt_preparation *preparation) {
    pt_amp_graph *graph = PT_NEW(arena, pt_amp_graph);
    *graph = (pt_amp_graph){.arena = arena,
                            .program = program,
                            .settings = settings,
                            .preparation = preparation,
                            .flow = pt_flow_of(arena, program),
                            .vars = PT_ARRAY(arena, pt_amp_var, program->vars.count),
                            .var_count = program->vars.count,
                            .has_backward = pt_program_has_backward(program)};
    graph->ops = PT_ARRAY(arena, pt_amp_op, graph->flow.steps.count);
    classify_ops(graph);
    classify_vars(graph);
    fix_interface(graph);
    fix_loop_gradients(graph);
    graph->layers = pt_find_layers(graph);
    return graph;
}
