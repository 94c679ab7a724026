#include "passes/support/widening.h"

#include "ir/weight.h"
#include "ops/def.h"

static const pt_var *low_operand(const pt_slot_list *slots, pt_dtypes dtypes) {
    PT_EACH(slot, *slots)
        PT_EACH(var, *slot)
            if (pt_dtypes_have(dtypes, (*var)->dtype))
                return *var;
    return NULL;
}

static bool widen_attrs(pt_op *op, pt_dtypes dtypes, pt_error *error) {
    if (!op->def) {
        const pt_var *low =
            low_operand(&op->inputs, dtypes) ? low_operand(&op->inputs, dtypes) : low_operand(&op->outputs, dtypes);
        if (low)
            pt_error_set(error, PT_FAILED, "this op is unknown, so it may need \"%s\" to stay %s", low->name,
                         pt_dtype_name(low->dtype));
        return !low || pt_failed_in_op(error, op);
    }
    PT_EACH(attr, op->def->attrs) {
        const char *name = attr->fallback.name;
        int64_t stated = attr->field_type == PT_FIELD_DTYPE ? pt_op_int(op, name, PT_NO_DTYPE) : PT_NO_DTYPE;
        if ((stated == PT_FP16 || stated == PT_BF16) && pt_dtypes_have(dtypes, (pt_dtype)stated))
            pt_op_set_int(op, name, PT_ATTR_INT, PT_FP32);
    }
    return true;
}

bool pt_widen(pt_program *program, pt_dtypes dtypes, pt_widened *counts, pt_error *error) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (!widen_attrs(*op, dtypes, error))
                return false;
    PT_EACH(var, program->vars) {
        if (!(*var)->block || !pt_dtypes_have(dtypes, (*var)->dtype))
            continue;
        if (pt_var_is_stored(*var) && program->lacks_weights) {
            pt_error_set(error, PT_FAILED, "\"%s\" is stored in 16 bits, and the weights were not found", (*var)->name);
            pt_error_hint(error, "give the parameter file with --params");
            return false;
        }
        counts->variables++;
        counts->weights += pt_var_is_stored(*var);
        pt_weight_retype(*var, PT_FP32);
    }
    return true;
}
