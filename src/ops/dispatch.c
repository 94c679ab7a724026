#include "ops/dispatch.h"

#include "ir/nested.h"

static bool is_operand(const pt_operand *input) {
    return input->slot && input->slot->role != PT_SLOT_LISTED && input->value->kind == PT_VALUE_TENSOR;
}

static const pt_tensor *first_match(const pt_call *call, pt_key key) {
    PT_EACH(input, call->inputs)
        if (is_operand(input) && pt_key_defs[key].matches(input->value))
            return input->value;
    return NULL;
}

static bool lacks_kernel(pt_call *call, pt_key key) {
    return pt_call_fail(call, "%s has no kernel for %s operands", call->def->type, pt_key_defs[key].name);
}

const pt_kernel *pt_choose_kernel(pt_call *call) {
    const pt_kernel *kernels = call->def->kernels;
    for (pt_key key = PT_KEY_COUNT - 1; key > PT_KEY_DENSE; key--) {
        if (!first_match(call, key))
            continue;
        if (kernels[key].run)
            return &kernels[key];
        if (!(kernels[PT_KEY_DENSE].run ? pt_key_defs[key].dense_serves(call) : lacks_kernel(call, key)))
            return NULL;
    }
    return kernels[PT_KEY_DENSE].run || lacks_kernel(call, PT_KEY_DENSE) ? &kernels[PT_KEY_DENSE] : NULL;
}

bool pt_dense_always_serves(pt_call *call) {
    return true;
}

const pt_tensor *pt_nested_input(const pt_call *call) {
    return first_match(call, PT_KEY_NESTED);
}

/* Broadcasting must pair each row of `nested` with the same row of the other operand, or with all of it. */
static bool lines_up(const pt_tensor *other, const pt_tensor *nested) {
    const pt_shape *shape = &other->shape;
    if (pt_tensor_has_sizes(other))
        return shape->rank == nested->shape.rank && pt_same_components(other, nested);
    return shape->rank < nested->shape.rank ||
           (shape->rank == nested->shape.rank && (shape->dims[0] == 1 || shape->dims[0] == nested->shape.dims[0]));
}

bool pt_dense_serves_nested(pt_call *call) {
    const pt_op_def *forward = call->def->forward ? call->def->forward : call->def;
    if (forward->values != PT_VALUES_POINTWISE && !(forward->traits & PT_TRAIT_ELEMENTWISE))
        return lacks_kernel(call, PT_KEY_NESTED);
    const pt_tensor *nested = pt_nested_input(call);
    PT_EACH(input, call->inputs) {
        if (is_operand(input) && !lines_up(input->value, nested)) {
            pt_error_set(call->error, PT_FAILED, "it does not line up with the components of the nested operand");
            return pt_failed_on_input(call, input->value);
        }
    }
    return true;
}

bool pt_run_nested_rows(pt_call *call, const pt_tensor *rows, bool keeps_rows_apart) {
    PT_EACH(input, call->inputs) {
        if (is_operand(input) && input->value != rows && !(input->slot->flags & PT_SLOT_GRADIENT) &&
            pt_tensor_has_sizes(input->value)) {
            pt_error_set(call->error, PT_FAILED, "it cannot be nested");
            return pt_failed_on_input(call, input->value);
        }
    }
    if (!keeps_rows_apart)
        return pt_call_fail(call, "it would mix the rows of a nested operand, which are irregular");
    return call->def->kernels[PT_KEY_DENSE].run(call);
}
