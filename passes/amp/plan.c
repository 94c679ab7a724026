/* Stage 1: what there is to decide, and what the records, the target and the level have decided already. */
#include "passes/amp/plan.h"

#include "ir/weight.h"
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/updates.h"

static const struct {
    const char *key, *words;
} reasons[PT_REASON_COUNT] = {{"", ""},
#define X(name, key, words) {key, words},
                              PT_AMP_REASONS(X)
#undef X
};

const char *pt_amp_reason_key(pt_amp_reason reason) {
    return reasons[reason].key;
}

const char *pt_amp_reason_words(pt_amp_reason reason) {
    return reasons[reason].words;
}

bool pt_amp_use_follows(const pt_use *use) {
    return (*use->place)->dtype == PT_FP32 && pt_slot_follows(use->slot);
}

bool pt_amp_use_is_free(const pt_use *use) {
    return use->slot && (use->slot->role == PT_SLOT_SHAPE || (use->slot->role == PT_SLOT_OWN && use->slot->type_attr));
}

bool pt_amp_target_runs(const pt_amp_settings *settings, const pt_op_def *def) {
    if (settings->backend && !pt_backend_runs(settings->backend, def, settings->dtype))
        return false;
    if (settings->target != PT_TARGET_PADDLE_GPU)
        return def->kernels[PT_KEY_DENSE].run || def->kernels[PT_KEY_RAGGED].run;
    /* An op that Paddle runs without kernels, such as select_input, moves values of any type. */
    bool is_structural = !def->gpu_dtypes && !def->cpu_dtypes && def->values == PT_VALUES_MOVES &&
                         def->kernels[PT_KEY_DENSE].dtypes == PT_ANY_DTYPE && def->inputs.count &&
                         def->inputs.at[0].flags & PT_SLOT_TIED;
    return is_structural || pt_dtypes_have(def->gpu_dtypes, settings->dtype);
}

static void keep_earlier(pt_amp_reason *held, pt_amp_reason reason) {
    if (reason && (!*held || reason < *held))
        *held = reason;
}

void pt_amp_pin(pt_amp_plan *plan, size_t step, pt_amp_reason reason) {
    pt_amp_op *op = &plan->ops[step];
    if (op->is_candidate && (!op->is_forced || reason <= PT_REASON_KEPT))
        keep_earlier(&op->pin, reason);
}

static void pin_users(pt_amp_plan *plan, size_t step, pt_uses uses, const pt_amp_reason *reasons_by_value) {
    PT_EACH(use, uses) {
        pt_amp_reason reason = reasons_by_value[use->value];
        if (!reason || !pt_amp_use_follows(use))
            continue;
        pt_amp_pin(plan, step, reason);
        if (!plan->ops[step].is_forced)
            keep_earlier(&plan->vars[(*use->place)->id].pin, reason);
    }
}

void pt_amp_pin_values(pt_amp_plan *plan, const pt_amp_reason *reasons_by_value) {
    for (size_t step = 0; step < plan->flow.steps.count; step++) {
        pin_users(plan, step, plan->flow.steps.at[step].inputs, reasons_by_value);
        pin_users(plan, step, plan->flow.steps.at[step].outputs, reasons_by_value);
    }
    for (size_t value = 0; value < plan->flow.values.count; value++)
        if (plan->flow.values.at[value].writer == PT_NO_STEP)
            keep_earlier(&plan->vars[plan->flow.values.at[value].var->id].pin, reasons_by_value[value]);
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

pt_precision_case pt_amp_case(const pt_amp_settings *settings, const pt_op_def *def) {
    pt_dtypes native = settings->backend ? pt_backend_native_dtypes(settings->backend, def) : 0;
    return (pt_precision_case){.level = settings->level,
                               .has_kernel = pt_amp_target_runs(settings, def),
                               .is_native = pt_dtypes_have(native, settings->dtype)};
}

/* PT_WISH_COUNT stands for no wish. */
static pt_amp_reason reason_by_record(const pt_amp_plan *plan, size_t step, pt_amp_wish wish) {
    static const pt_amp_reason by_ruling[] = {[PT_RULED_NEVER_LOW] = PT_REASON_NEVER_LOW,
                                              [PT_RULED_NO_KERNEL] = PT_REASON_NO_KERNEL,
                                              [PT_RULED_KEPT] = PT_REASON_KEPT,
                                              [PT_RULED_EXACT] = PT_REASON_EXACT,
                                              [PT_RULED_NOT_A_PRODUCT] = PT_REASON_NOT_A_PRODUCT,
                                              [PT_RULED_SENSITIVE] = PT_REASON_SENSITIVE};
    const pt_op *op = plan->flow.steps.at[step].op;
    if (!op->def)
        return PT_REASON_UNKNOWN_OP;
    if (plan->ops[step].is_update)
        return PT_REASON_UPDATE;
    pt_precision_case given = pt_amp_case(&plan->settings, op->def);
    given.follows_forward = plan->has_backward && pt_op_is_backward(op);
    given.is_kept = wish == PT_WISH_KEEP;
    given.is_forced = wish == PT_WISH_LOW;
    return by_ruling[pt_rule_on_precision(op->def, given)];
}

void pt_amp_override(pt_amp_plan *plan, size_t step, pt_amp_wish wish) {
    pt_amp_op *op = &plan->ops[step];
    op->is_forced = op->is_candidate && wish == PT_WISH_LOW;
    if (op->is_candidate && op->pin != PT_REASON_UNKNOWN_OP)
        op->pin = reason_by_record(plan, step, wish);
}

/* Paddle picks a kernel by an operand's type even if the kernel reads only its shape. So any type serves only where the
 * target has that kernel, and the op has no other floating operand that it would have to match. */
static bool takes_any_type(const pt_amp_plan *plan, const pt_step *step, const pt_use *shape) {
    PT_EACH(use, step->uses)
        if (use != shape && pt_dtype_is_float((*use->place)->dtype) && !(use->slot && use->slot->type_attr))
            return false;
    return pt_amp_target_runs(&plan->settings, step->op->def);
}

static void change_role(const pt_amp_plan *plan, pt_use *use, pt_type_role role) {
    pt_slot_def *changed = pt_duplicate(plan->arena, use->slot, 1, sizeof *changed);
    changed->role = role;
    use->slot = changed;
}

static void fit_roles_to_target(const pt_amp_plan *plan, const pt_step *step) {
    PT_EACH(use, step->inputs) {
        if (!step->op->def || !use->slot || (*use->place)->dtype != PT_FP32)
            continue;
        if (pt_slot_stays_wide(use->slot, pt_amp_case(&plan->settings, step->op->def)))
            change_role(plan, use, PT_SLOT_FP32);
        else if (use->slot->role == PT_SLOT_SHAPE && !pt_names_xshape(step->op->def, use->slot) &&
                 !takes_any_type(plan, step, use))
            change_role(plan, use, PT_SLOT_COMPUTE);
    }
}

/* An unknown op may name variables in its strings, and may pass values to its sub-blocks by any rule. */
static void pin_by_records(pt_amp_plan *plan) {
    uint32_t opaque_end = 0;
    const uint32_t *forward = plan->has_backward ? pt_forward_steps(plan->arena, plan->program, &plan->flow) : NULL;
    const bool *updates = plan->has_backward ? pt_amp_find_updates(plan->arena, &plan->flow, PT_WITH_SCHEDULE) : NULL;
    for (uint32_t index = 0; index < plan->flow.steps.count; index++) {
        const pt_step *step = &plan->flow.steps.at[index];
        if (!step->op->def)
            opaque_end = PT_MAX(opaque_end, step->end);
        fit_roles_to_target(plan, step);
        bool is_update = updates && updates[index];
        plan->ops[index] = (pt_amp_op){.is_candidate = is_candidate(step),
                                       .is_update = is_update,
                                       .is_forward = !is_update && !(plan->has_backward && pt_op_is_backward(step->op)),
                                       .leader = forward ? forward[index] : index};
        pt_amp_pin(plan, index,
                   index < opaque_end ? PT_REASON_UNKNOWN_OP : reason_by_record(plan, index, PT_WISH_COUNT));
        PT_EACH(use, step->uses)
            plan->vars[(*use->place)->id].is_fixed |= index < opaque_end || !use->slot;
    }
}

static void classify_vars(pt_amp_plan *plan) {
    for (size_t id = 0; id < plan->var_count; id++) {
        const pt_var *var = plan->program->vars.at[id];
        const pt_var_flow *flow = &plan->flow.vars[id];
        pt_amp_var *facts = &plan->vars[id];
        facts->is_constant =
            var->weight && var->dtype == PT_FP32 && var->weight->dtype == PT_FP32 && !flow->write_count;
        bool is_state = pt_var_is(var, PT_PERSISTABLE) && (!facts->is_constant || plan->has_backward);
        bool is_given = !pt_var_is(var, PT_PERSISTABLE) && flow->starts_with_value && var->kind == PT_VAR_TENSOR;
        facts->primal = plan->has_backward ? pt_var_primal(var, plan->arena) : NULL;
        facts->is_fixed |= is_state || (is_given && !facts->primal);
    }
}

/* Without fetch ops the caller names what it wants: the loss, and any result that no op reads. */
static void fix_interface(pt_amp_plan *plan) {
    bool has_fetches = false;
    PT_EACH(step, plan->flow.steps)
        has_fetches |= pt_op_has(step->op, PT_TRAIT_FETCH);
    PT_EACH(step, plan->flow.steps) {
        bool is_border = pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
        PT_EACH(use, step->uses) {
            pt_amp_var *var = &plan->vars[(*use->place)->id];
            bool is_result = use->is_output && use->slot && !var->primal && step->parent == PT_NO_STEP &&
                             !(use->slot->flags & (PT_SLOT_OPTIONAL | PT_SLOT_SIDE)) &&
                             use->slot->role != PT_SLOT_SHAPE;
            if (is_border && plan->settings.lowers_interface)
                var->is_forced = true;
            else if (is_border)
                var->is_fixed = true;
            else if (is_result && !has_fetches)
                var->is_fixed |= !plan->flow.values.at[use->value].read_count || pt_op_role(step->op) == PT_ROLE_LOSS;
        }
    }
}

/* A loop's gradient op adds up, or carries, these gradients over its trips, which 16 bits would do badly. */
static void fix_loop_gradients(pt_amp_plan *plan) {
    PT_EACH(step, plan->flow.steps) {
        if (!pt_op_has(step->op, PT_TRAIT_LOOPS) || !pt_op_is_backward(step->op))
            continue;
        PT_EACH(slot, step->op->outputs)
            PT_EACH(var, *slot)
                if (plan->vars[(*var)->id].primal)
                    plan->vars[plan->vars[(*var)->id].primal->id].is_fixed = true;
    }
}

pt_amp_plan *pt_amp_plan_new(pt_arena *arena, pt_program *program, const pt_amp_settings *settings) {
    pt_amp_plan *plan = PT_NEW(arena, pt_amp_plan);
    *plan = (pt_amp_plan){.arena = arena,
                          .program = program,
                          .settings = *settings,
                          .flow = pt_flow_of(arena, program),
                          .vars = PT_ARRAY(arena, pt_amp_var, program->vars.count),
                          .var_count = program->vars.count};
    plan->ops = PT_ARRAY(arena, pt_amp_op, plan->flow.steps.count);
    plan->has_backward = pt_program_has_backward(program);
    pin_by_records(plan);
    classify_vars(plan);
    fix_interface(plan);
    fix_loop_gradients(plan);
    return plan;
}

int pt_amp_rounds(const pt_amp_plan *plan) {
    return plan->program->blocks.count > 1 ? 2 : 1;
}
