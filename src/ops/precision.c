#include "ops/precision.h"

#include "ops/types.h"

static bool computes_with_coordinates(const pt_op_def *def) {
    PT_EACH(slot, def->inputs)
        if (slot->flags & PT_SLOT_EXACT && pt_slot_follows(slot))
            return true;
    return false;
}

pt_ruling pt_rule_on_precision(const pt_op_def *def, pt_precision_case given) {
    if (def->precision == PT_CLASS_NEVER)
        return PT_RULED_NEVER_LOW;
    if (!given.has_kernel)
        return PT_RULED_NO_KERNEL;
    if (given.is_kept)
        return PT_RULED_KEPT;
    if (given.is_forced)
        return PT_RULED_LOW;
    if (def->precision == PT_CLASS_LOW)
        return computes_with_coordinates(def) ? PT_RULED_EXACT : PT_RULED_LOW;
    if (given.follows_forward)
        return PT_RULED_FREE;
    if (given.level == PT_AMP_OD)
        return PT_RULED_NOT_A_PRODUCT;
    bool is_sensitive = def->precision == PT_CLASS_HIGH && !given.is_native;
    return is_sensitive && given.level == PT_AMP_O1 ? PT_RULED_SENSITIVE : PT_RULED_FREE;
}

bool pt_slot_follows(const pt_slot_def *slot) {
    return slot && slot->dtype == PT_NO_DTYPE && pt_slot_role(slot, PT_FP32) == PT_SLOT_COMPUTE;
}
