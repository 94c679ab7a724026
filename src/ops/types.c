#include "ops/types.h"

pt_type_role pt_slot_role(const pt_slot_def *slot, pt_dtype operand) {
    if (slot->role != PT_SLOT_LABEL)
        return slot->role;
    return pt_dtype_is_float(operand) ? PT_SLOT_COMPUTE : PT_SLOT_INDEX;
}

pt_dtype pt_compute_dtype(const pt_slot_def *slot, pt_dtype precision) {
    return slot->flags & PT_SLOT_REAL      ? pt_real_dtype(precision)
           : slot->flags & PT_SLOT_COMPLEX ? pt_complex_dtype(precision)
                                           : precision;
}

bool pt_names_xshape(const pt_op_def *def, const pt_slot_def *input) {
    const pt_slot_def *forward = input ? pt_output_def(def->forward, input->name) : NULL;
    return forward && forward->role == PT_SLOT_SHAPE && !pt_input_def(def->forward, input->name);
}

static pt_dtype first_compute_dtype(const pt_slot_list *slots, pt_slot_defs defs) {
    PT_EACH(def, defs) {
        const pt_slot *slot = def->role == PT_SLOT_COMPUTE ? pt_slots_find(slots, def->name) : NULL;
        for (size_t i = 0; slot && i < slot->count; i++)
            if (slot->at[i]->dtype != PT_NO_DTYPE)
                return slot->at[i]->dtype;
    }
    return PT_NO_DTYPE;
}

pt_dtype pt_op_precision(const pt_op *op) {
    if (!op->def)
        return PT_NO_DTYPE;
    pt_dtype dtype = first_compute_dtype(&op->inputs, op->def->inputs);
    return dtype != PT_NO_DTYPE ? dtype : first_compute_dtype(&op->outputs, op->def->outputs);
}

pt_dtype pt_stated_dtype(const pt_op *op, const pt_slot_def *slot) {
    if (!slot->type_attr)
        return PT_NO_DTYPE;
    int64_t stated = pt_op_int(op, slot->type_attr, INT64_MIN);
    const pt_attr_def *attr = stated == INT64_MIN ? pt_attr_def_find(op->def, slot->type_attr) : NULL;
    if (attr && attr->fallback.count && attr->field_type == PT_FIELD_DTYPE)
        stated = attr->fallback.ints[0];
    return stated < 0 || stated > INT32_MAX ? PT_NO_DTYPE : (pt_dtype)stated;
}

pt_dtype pt_output_dtype(const pt_op *op, const pt_slot_def *slot, pt_dtype precision) {
    pt_dtype stated = pt_stated_dtype(op, slot);
    if (stated != PT_NO_DTYPE || slot->dtype != PT_NO_DTYPE)
        return stated != PT_NO_DTYPE ? stated : slot->dtype;
    switch (slot->role) {
    case PT_SLOT_FP32: return precision == PT_FP64 ? PT_FP64 : PT_FP32;
    case PT_SLOT_INDEX: return PT_INT64;
    case PT_SLOT_OWN:
    case PT_SLOT_LISTED: return PT_NO_DTYPE;
    default: return pt_compute_dtype(slot, precision);
    }
}
