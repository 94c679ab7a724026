#include "ops/templates.h"

#include "ops/gradient.h"

bool pt_infer_like_input(pt_call *call) {
    PT_EACH(output, call->outputs)
        if (output->slot->role != PT_SLOT_SHAPE)
            output->value->shape = call->inputs.at[0].value->shape;
    return true;
}

bool pt_infer_real(pt_call *call) {
    if (pt_dtype_is_integer(call->dtype))
        call->outputs.at[0].value->dtype = PT_FP32;
    return pt_infer_like_input(call);
}

bool pt_run_view(pt_call *call) {
    PT_EACH(input, call->inputs)
        if (call->outputs.count && input->slot && input->slot->role == PT_SLOT_COMPUTE)
            return pt_call_view(call, call->outputs.at[0].value, input->value);
    return true;
}

bool pt_run_view_grad(pt_call *call) {
    return !call->outputs.count || pt_call_view(call, call->outputs.at[0].value, pt_call_input(call, "Out@GRAD"));
}

bool pt_pass_gradient(pt_gradient *gradient, const char *slot, size_t index, double factor) {
    pt_var *wanted = pt_input_grad(gradient, slot, index);
    if (wanted)
        PT_BUILD(gradient->builder, scale, PT_IN("X", pt_output_grad(gradient, "Out", 0)), PT_OUT("Out", wanted),
                 PT_FLOAT("scale", factor));
    return !gradient->builder->failed;
}
