/* Makes the backward pass mirror the forward one. Each gradient has its variable's type. Each gradient op computes in
 * its forward op's precision and reads the same copies, with casts where its gradients then differ. Other backward ops,
 * such as the sum of a gradient's contributions, compute in the type of the gradient that they write. */
#include "ops/builder.h"
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/manager/changes.h"

typedef struct mender {
    const pt_pass_run *run;
    pt_flow flow;
    const uint32_t *forward;
    pt_op_list *lists; /* by block */
} mender;

static void retype_gradients(const mender *m) {
    PT_EACH(step, m->flow.steps) {
        PT_EACH(use, step->uses) {
            pt_var *var = *use->place;
            const pt_var *primal = pt_var_primal(var);
            if (!primal || primal->dtype == var->dtype || !pt_dtype_is_float(primal->dtype) ||
                !pt_dtype_is_float(var->dtype) || var->weight)
                continue;
            pt_changes_add(m->run, step->op, step->position, "\"%s\" is now %s like \"%s\", not %s", var->name,
                           pt_dtype_name(primal->dtype), primal->name, pt_dtype_name(var->dtype));
            pt_var_set_dtype(var, primal->dtype);
        }
    }
}

/* A gradient op may read only the shape of a forward operand, but Paddle still wants that in the op's type. */
static bool is_computed(const pt_step *step, const pt_use *use) {
    pt_dtype dtype = (*use->place)->dtype;
    const pt_slot_def *primal = use->slot ? pt_input_def(step->op->def->forward, use->slot->name) : NULL;
    unsigned exempt = PT_SLOT_SIDE | (dtype == PT_FP32 ? PT_SLOT_WIDE : 0);
    return use->slot && pt_dtype_is_float(dtype) && (*use->place)->kind == PT_VAR_TENSOR &&
           !(use->slot->flags & exempt) && pt_slot_role(primal ? primal : use->slot, dtype) == PT_SLOT_COMPUTE;
}

static pt_dtype precision_for(const mender *m, uint32_t index) {
    const pt_step *step = &m->flow.steps.at[index];
    if (m->forward[index] != index)
        return pt_op_precision(m->flow.steps.at[m->forward[index]].op);
    PT_EACH(use, step->outputs)
        if (is_computed(step, use) && pt_var_primal(*use->place))
            return (*use->place)->dtype;
    return PT_NO_DTYPE;
}

/* What the forward op has in the slot of this name, if that is one variable of the right type. */
static pt_var *forward_copy(const mender *m, uint32_t index, const pt_use *use, pt_dtype dtype) {
    const pt_op *forward = m->flow.steps.at[m->forward[index]].op;
    if (m->forward[index] == index || use->slot->flags & (PT_SLOT_GRADIENT | PT_SLOT_LIST))
        return NULL;
    pt_var *var = pt_op_input(forward, use->slot->name);
    var = var ? var : pt_op_output(forward, use->slot->name);
    return var && var->dtype == dtype ? var : NULL;
}

static void give_operand(const mender *m, uint32_t index, const pt_use *use, pt_dtype dtype, pt_builder *builder) {
    const pt_step *step = &m->flow.steps.at[index];
    pt_var *var = *use->place, *copy = use->is_output ? NULL : forward_copy(m, index, use, dtype);
    if (!copy) {
        copy = pt_var_new(builder->block,
                          pt_format(m->run->scratch, "%s.cast_%s", var->name, pt_dtype_short_name(dtype)), dtype, var);
        pt_build_cast(builder, use->is_output ? copy : var, use->is_output ? var : copy);
    }
    pt_changes_add(m->run, step->op, step->position, "%s is now \"%s\", since the op computes in %s and \"%s\" is %s",
                   use->slot->name, copy->name, pt_dtype_name(dtype), var->name, pt_dtype_name(var->dtype));
    *use->place = copy;
}

static void restate_types(const mender *m, const pt_step *step) {
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        pt_dtype stated = use->slot ? pt_stated_dtype(step->op, use->slot) : PT_NO_DTYPE;
        if (stated == var->dtype || !pt_dtype_is_float(stated) || !pt_dtype_is_float(var->dtype))
            continue;
        pt_changes_add(m->run, step->op, step->position, "%s is now %s like \"%s\", not %s", use->slot->type_attr,
                       pt_dtype_name(var->dtype), var->name, pt_dtype_name(stated));
        pt_op_set_int(step->op, use->slot->type_attr, PT_ATTR_INT, var->dtype);
    }
}

static void mend_step(const mender *m, uint32_t index) {
    const pt_step *step = &m->flow.steps.at[index];
    pt_block *block = step->op->block;
    pt_builder builder = {
        .block = block, .ops = &m->lists[block->index], .role = PT_ROLE_BACKWARD, .error = m->run->error};
    bool is_backward = step->op->def && pt_op_is_backward(step->op);
    pt_dtype dtype = is_backward ? precision_for(m, index) : PT_NO_DTYPE;
    PT_EACH(use, step->inputs)
        if (pt_dtype_is_float(dtype) && is_computed(step, use) && (*use->place)->dtype != dtype)
            give_operand(m, index, use, dtype, &builder);
    pt_builder_emit(&builder, step->op);
    PT_EACH(use, step->outputs)
        if (pt_dtype_is_float(dtype) && is_computed(step, use) && (*use->place)->dtype != dtype)
            give_operand(m, index, use, dtype, &builder);
    if (is_backward)
        restate_types(m, step);
}

static bool run_grad_casts(pt_pass_run *run) {
    pt_program *program = run->program;
    pt_changes_begin(run);
    if (!pt_program_has_backward(program))
        return true;
    mender m = {run, pt_flow_of(run->scratch, program),
                .lists = PT_ARRAY(run->scratch, pt_op_list, program->blocks.count)};
    m.forward = pt_forward_steps(run->scratch, program, &m.flow);
    retype_gradients(&m);
    for (uint32_t index = 0; index < m.flow.steps.count; index++)
        mend_step(&m, index);
    PT_EACH(block, program->blocks)
        if (m.lists[(*block)->index].count)
            (*block)->ops = m.lists[(*block)->index];
    return true;
}

const pt_pass pt_pass_grad_casts = {"grad-casts", "make gradients and their ops mirror the forward types", NULL,
                                    run_grad_casts};
