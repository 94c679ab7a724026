/* That the backward pass mirrors the forward one. Only a program with 16-bit gradients or casts can fail to. */
#include "ops/mirror.h"
#include "ops/types.h"
#include "ops/verify/verifier.h"

static const pt_rule gradient_precision = {"gradient-precision", true, PT_FIX_HINT};
static const pt_rule cast_cache = {"cast-cache", true, NULL};

/* Such an output may hold no data, and Paddle stops at a cast of it. */
static bool is_cache(const pt_flow *flow, uint32_t value) {
    uint32_t writer = flow->values.at[value].writer;
    for (size_t i = 0; writer != PT_NO_STEP && i < flow->steps.at[writer].outputs.count; i++) {
        const pt_use *output = &flow->steps.at[writer].outputs.at[i];
        if (output->value == value && output->slot && output->slot->role == PT_SLOT_COMPUTE)
            return (output->slot->flags & (PT_SLOT_SIDE | PT_SLOT_LATE)) == (PT_SLOT_SIDE | PT_SLOT_LATE);
    }
    return false;
}

static void verify_step(pt_verifier *v, const pt_flow *flow, const pt_step *step, const pt_op *forward) {
    v->op = step->op;
    v->block = step->op->block;
    v->op_index = step->position;
    pt_dtype own = pt_op_precision(step->op), theirs = pt_op_precision(forward);
    bool is_gradient_op = step->op->def != forward->def;
    if (is_gradient_op && own != theirs && pt_dtype_is_float(own) && pt_dtype_is_float(theirs))
        pt_verifier_note(v, &gradient_precision, NULL, "it computes in %s, but its forward op in %s",
                         pt_dtype_name(own), pt_dtype_name(theirs));
    PT_EACH(input, step->inputs)
        if (pt_op_has(step->op, PT_TRAIT_CAST) && is_cache(flow, input->value))
            pt_verifier_note(v, &cast_cache, *input->place, "\"%s\" is for a gradient op, and may hold no data to cast",
                             (*input->place)->name);
}

void pt_verify_mirror(pt_verifier *v) {
    bool has_low = false;
    PT_EACH(var, v->program->vars)
        has_low |= pt_dtype_is_low((*var)->dtype);
    if (!has_low || !pt_program_has_backward(v->program))
        return;
    pt_flow flow = pt_flow_of(v->scratch, v->program);
    const uint32_t *forward = pt_forward_steps(v->scratch, v->program, &flow);
    for (size_t index = 0; index < flow.steps.count; index++)
        verify_step(v, &flow, &flow.steps.at[index], flow.steps.at[forward[index]].op);
}
