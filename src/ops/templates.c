#include "ops/templates.h"

bool pt_infer_like_input(pt_call *call) {
    PT_EACH(output, call->outputs)
        if (output->slot->role != PT_SLOT_SHAPE)
            output->value->shape = call->inputs.at[0].value->shape;
    return true;
}

bool pt_run_view(pt_call *call) {
    PT_EACH(input, call->inputs)
        if (call->outputs.count && input->slot && input->slot->role == PT_SLOT_COMPUTE)
            return pt_call_view(call, call->outputs.at[0].value, input->value);
    return true;
}
