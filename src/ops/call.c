/* What `infer` functions and kernels ask of their call. */
#include "ops/call.h"

#include "base/text.h"
#include "kernels/epilogue.h"
#include "kernels/isa.h"

#include <inttypes.h>

pt_tensor *pt_call_input(const pt_call *call, const char *slot) {
    PT_EACH(input, call->inputs)
        if (input->slot && pt_equal(input->slot->name, slot))
            return input->value;
    return NULL;
}

const pt_operand *pt_operand_of(const pt_call *call, const pt_tensor *input) {
    PT_EACH(operand, call->inputs)
        if (operand->value == input)
            return operand;
    return NULL;
}

bool pt_failed_on_input(pt_call *call, const pt_tensor *tensor) {
    const pt_operand *input = pt_operand_of(call, tensor);
    return input && input->slot && pt_failed_at(call->error, "input %s (\"%s\")", input->slot->name, input->var->name);
}

bool pt_expect_rank(pt_call *call, const pt_tensor *tensor, int least, int most) {
    if (!tensor || (tensor->shape.rank >= least && tensor->shape.rank <= most))
        return true;
    pt_shape_words shape = pt_shape_text(&tensor->shape);
    if (least == most)
        pt_error_set(call->error, PT_FAILED, "its shape is %s, but should have rank %d", shape.text, least);
    else
        pt_error_set(call->error, PT_FAILED, "its shape is %s, but should have rank %d to %d", shape.text, least, most);
    return pt_failed_on_input(call, tensor);
}

bool pt_expect_shape(pt_call *call, const pt_tensor *tensor, pt_shape shape) {
    if (!tensor || pt_shapes_agree(&tensor->shape, &shape))
        return true;
    pt_error_set(call->error, PT_FAILED, "its shape is %s, but should be %s", pt_shape_text(&tensor->shape).text,
                 pt_shape_text(&shape).text);
    return pt_failed_on_input(call, tensor);
}

bool pt_expect_count(pt_call *call, const pt_tensor *tensor, int64_t count) {
    if (!tensor || pt_dims_agree(pt_tensor_count(tensor), count))
        return true;
    pt_error_set(call->error, PT_FAILED, "its shape is %s, but should have %" PRId64 " elements",
                 pt_shape_text(&tensor->shape).text, count);
    return pt_failed_on_input(call, tensor);
}

bool pt_expect_broadcast(pt_call *call, const pt_tensor *tensor, pt_shape to) {
    if (!tensor || !pt_expect_rank(call, tensor, 0, to.rank))
        return !tensor;
    while (to.rank > tensor->shape.rank)
        pt_shape_remove(&to, 0);
    for (int axis = 0; axis < to.rank; axis++)
        if (tensor->shape.dims[axis] == 1)
            to.dims[axis] = 1;
    return pt_expect_shape(call, tensor, to);
}

bool pt_expect_probability(pt_call *call, const char *what, double value) {
    return (value >= 0 && value <= 1) || pt_call_fail(call, "%s is %g, which is no probability", what, value);
}

bool pt_call_allocate(pt_call *call, pt_tensor *output, pt_shape shape) {
    output->shape = shape;
    return pt_tensor_allocate(output, call->pool, call->error);
}

bool pt_call_leave_empty(pt_call *call) {
    PT_EACH(output, call->outputs)
        if (output->slot->flags & PT_SLOT_LATE && !output->value->data &&
            !pt_call_allocate(call, output->value, PT_SHAPE(0)))
            return false;
    return true;
}

bool pt_call_view(pt_call *call, pt_tensor *output, const pt_tensor *input) {
    if (pt_tensor_count(output) != pt_tensor_count(input))
        return pt_call_fail(call, "a tensor of shape %s cannot take the shape %s", pt_shape_text(&input->shape).text,
                            pt_shape_text(&output->shape).text);
    output->dtype = input->dtype;
    output->data = input->data;
    output->storage = pt_buffer_retain(input->storage);
    return true;
}

static void release_workspace(void *buffer) {
    pt_buffer_release(buffer);
}

void *pt_call_workspace(pt_call *call, int64_t count, size_t size) {
    size_t bytes = count < 0 || count > PT_MAX_ELEMENTS ? SIZE_MAX : (size_t)count * size;
    pt_buffer *buffer = pt_buffer_new(call->pool, bytes, call->error);
    if (!buffer)
        return NULL;
    pt_defer(call->scratch, release_workspace, buffer);
    return pt_buffer_data(buffer);
}

bool pt_call_produce(pt_call *call, const pt_producer *producer) {
    bool has_sequences = false;
    PT_EACH(input, call->inputs)
        has_sequences |= pt_tensor_is_nested(input->value);
    if (!call->producer || has_sequences || pt_best_isa() == PT_ISA_PORTABLE ||
        !pt_tensor_count(call->outputs.at[0].value)) {
        producer->run(producer->context, &producer->then);
        return true;
    }
    *call->producer = *producer;
    PT_EACH(input, call->inputs)
        if (input->value->storage)
            pt_defer(call->scratch, release_workspace, pt_buffer_retain(input->value->storage));
    return true;
}
