/* Paddle's executor ignores declared types, but its GPU kernels and every rewrite depend on them. A disagreement
 * between floating types is therefore an error. One that involves an integer is a false declaration, as old files have.
 */
#include "ops/types.h"
#include "ops/verify/verifier.h"

static const pt_rule mixed_types = {"mixed-types", true, PT_FIX_HINT};
static const pt_rule needs_fp32 = {"needs-fp32", true, NULL};
static const pt_rule stale_input_type = {"stale-input-type", true, PT_FIX_HINT};
static const pt_rule output_type = {"output-type", true, PT_FIX_HINT};
static const pt_rule gradient_type = {"gradient-type", true, PT_FIX_HINT};
static const pt_rule false_type = {"false-type", false, NULL};

static const pt_rule *if_both_float(const pt_rule *rule, pt_dtype a, pt_dtype b) {
    return pt_dtype_is_float(a) && pt_dtype_is_float(b) ? rule : &false_type;
}

static bool is_typed(const pt_operand *operand) {
    return operand->slot && operand->var->dtype != PT_NO_DTYPE && operand->slot->role != PT_SLOT_SHAPE &&
           operand->slot->role != PT_SLOT_LISTED && !(operand->slot->flags & PT_SLOT_SIDE);
}

/* Whether an attribute states the operand's type. */
static bool verify_stated(pt_verifier *v, const pt_operand *operand, bool is_output) {
    pt_dtype stated = pt_stated_dtype(v->op, operand->slot), declared = operand->var->dtype;
    if (stated == PT_NO_DTYPE || stated == declared)
        return stated != PT_NO_DTYPE;
    const pt_rule *rule = is_output ? &output_type : &stale_input_type;
    bool converts_floats =
        pt_op_has(v->op, PT_TRAIT_CAST) && (pt_dtype_is_float(stated) || pt_dtype_is_float(declared));
    pt_verifier_note(v, converts_floats ? rule : if_both_float(rule, stated, declared), operand->var,
                     "%s is %s, but its %s \"%s\" is %s", operand->slot->type_attr, pt_dtype_name(stated),
                     is_output ? "output" : "input", operand->var->name, pt_dtype_name(declared));
    return true;
}

static void verify_fp32(pt_verifier *v, const pt_operand *operand, const char *side) {
    if (pt_dtype_is_low(operand->var->dtype))
        pt_verifier_note(v, &needs_fp32, operand->var, "%s %s (\"%s\") is %s, but has to stay float32", side,
                         operand->slot->name, operand->var->name, pt_dtype_name(operand->var->dtype));
}

static void verify_inputs(pt_verifier *v, const pt_call *call) {
    const pt_operand *first = NULL;
    PT_EACH(input, call->inputs) {
        if (!is_typed(input))
            continue;
        pt_dtype dtype = input->var->dtype;
        pt_type_role role = pt_slot_role(input->slot, dtype);
        verify_stated(v, input, false);
        if (role == PT_SLOT_FP32)
            verify_fp32(v, input, "input");
        if (role == PT_SLOT_INDEX && pt_dtype_is_float(dtype))
            pt_verifier_note(v, &false_type, input->var,
                             "input %s (\"%s\") is declared as %s, but has to be an integer", input->slot->name,
                             input->var->name, pt_dtype_name(dtype));
        if (input->slot->flags & PT_SLOT_WIDE && dtype == PT_FP32 && first && pt_dtype_is_low(first->var->dtype))
            continue;
        if (role == PT_SLOT_COMPUTE && first && dtype != pt_compute_dtype(input->slot, first->var->dtype))
            pt_verifier_note(v, if_both_float(&mixed_types, dtype, first->var->dtype), input->var,
                             "input %s (\"%s\") is %s, but input %s (\"%s\") is %s", input->slot->name,
                             input->var->name, pt_dtype_name(dtype), first->slot->name, first->var->name,
                             pt_dtype_name(first->var->dtype));
        if (role == PT_SLOT_COMPUTE && !first)
            first = input;
    }
}

static void verify_output(pt_verifier *v, const pt_operand *output) {
    pt_dtype declared = output->var->dtype, written = output->value->dtype;
    if (!is_typed(output) || verify_stated(v, output, true))
        return;
    if (output->slot->role == PT_SLOT_FP32)
        verify_fp32(v, output, "output");
    else if (output->value->kind != PT_VALUE_NONE && written != PT_NO_DTYPE && written != declared)
        pt_verifier_note(v, if_both_float(&output_type, written, declared), output->var,
                         "output %s (\"%s\") is declared as %s, but will be %s", output->slot->name, output->var->name,
                         pt_dtype_name(declared), pt_dtype_name(written));
}

void pt_verify_types(pt_verifier *v, const pt_call *call) {
    verify_inputs(v, call);
    PT_EACH(output, call->outputs)
        verify_output(v, output);
}

const pt_fault *pt_type_fault(pt_arena *arena, const pt_call *call) {
    pt_verifier v = {.arena = arena, .block = call->op->block, .op = call->op};
    pt_verify_types(&v, call);
    return v.faults.at;
}

void pt_verify_declared_type(pt_verifier *v, const pt_var *var) {
    const pt_var *primal =
        var->gradient == PT_WHOLE_GRADIENT && pt_dtype_is_float(var->dtype) ? pt_var_primal(var) : NULL;
    if (primal && pt_dtype_is_float(primal->dtype) && primal->dtype != var->dtype)
        pt_verifier_note(v, &gradient_type, var, "\"%s\" is %s, but its variable is %s", var->name,
                         pt_dtype_name(var->dtype), pt_dtype_name(primal->dtype));
}
