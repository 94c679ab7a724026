#include "inspect/watch.h"

#include "inspect/measure.h"

static bool check_outputs(const pt_call *call, bool allows_infinity, pt_error *error) {
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = output->value;
        pt_extent extent = PT_NO_EXTENT;
        if (pt_is_measurable(value) && pt_dtype_is_float(value->dtype))
            pt_extent_include(&extent, value);
        if (!extent.nans && (allows_infinity || !extent.infinities))
            continue;
        pt_error_set(error, PT_FAILED, "output %s (\"%s\", %s) has %lld NaN and %lld infinite of its %lld elements",
                     output->slot->name, output->var->name, pt_dtype_name(value->dtype), (long long)extent.nans,
                     (long long)extent.infinities, (long long)pt_tensor_count(value));
        if (!extent.nans)
            pt_error_hint(error, "if this infinity is meant, as in a mask, add --allow-inf");
        return false;
    }
    return true;
}

bool pt_stop_at_nan_or_infinity(void *context, const pt_call *call, pt_error *error) {
    return check_outputs(call, false, error);
}

bool pt_stop_at_nan(void *context, const pt_call *call, pt_error *error) {
    return check_outputs(call, true, error);
}
