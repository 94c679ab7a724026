/* Turns every 16-bit float into fp32: variables, weights, and the attributes that name types. */
#include "ir/weight.h"
#include "ops/def.h"
#include "passes/manager/pass.h"

static const pt_var *low_operand(const pt_slot_list *slots) {
    PT_EACH(slot, *slots)
        PT_EACH(var, *slot)
            if (pt_dtype_is_low((*var)->dtype))
                return *var;
    return NULL;
}

static bool widen_attrs(pt_op *op, pt_error *error) {
    if (!op->def) {
        const pt_var *low = low_operand(&op->inputs) ? low_operand(&op->inputs) : low_operand(&op->outputs);
        if (low)
            pt_error_set(error, PT_FAILED, "this op is unknown, so it may need \"%s\" to stay %s", low->name,
                         pt_dtype_name(low->dtype));
        return !low || pt_failed_in_op(error, op);
    }
    PT_EACH(attr, op->def->attrs) {
        const char *name = attr->fallback.name;
        int64_t stated = attr->field_type == PT_FIELD_DTYPE ? pt_op_int(op, name, PT_NO_DTYPE) : PT_NO_DTYPE;
        if (stated == PT_FP16 || stated == PT_BF16)
            pt_op_set_int(op, name, PT_ATTR_INT, PT_FP32);
    }
    return true;
}

static bool widen(pt_pass_run *run) {
    PT_EACH(block, run->program->blocks)
        PT_EACH(op, (*block)->ops)
            if (!widen_attrs(*op, run->error))
                return false;
    size_t variables = 0, weights = 0;
    PT_EACH(var, run->program->vars) {
        if (!(*var)->block || !pt_dtype_is_low((*var)->dtype))
            continue;
        if (pt_var_is_stored(*var) && run->program->lacks_weights) {
            pt_error_set(run->error, PT_FAILED, "\"%s\" is stored in 16 bits, and the weights were not found",
                         (*var)->name);
            pt_error_hint(run->error, "give the parameter file with --params");
            return false;
        }
        variables++;
        weights += pt_var_is_stored(*var);
        pt_weight_retype(*var, PT_FP32);
    }
    pt_text_add(run->text, "widened ");
    pt_text_add_count(run->text, variables, "variable");
    pt_text_printf(run->text, " to float32, %zu of them stored\n", weights);
    json_object_update_new(run->json,
                           json_pack("{s:I,s:I}", "variables", (json_int_t)variables, "weights", (json_int_t)weights));
    return true;
}

const pt_pass pt_pass_widen = {"widen", "return a 16-bit program and its weights to fp32", NULL, widen};
