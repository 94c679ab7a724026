/* Inferring a call's outputs: types from the roles, and shapes from the record's function. */
#include "ops/attrs.h"
#include "ops/types.h"

void pt_call_describe_inputs(pt_call *call) {
    PT_EACH(input, call->inputs) {
        const pt_var *var = input->var;
        pt_value_kind kind = !var->block                                                       ? PT_VALUE_NONE
                             : var->kind == PT_VAR_TENSOR || var->kind == PT_VAR_SELECTED_ROWS ? PT_VALUE_TENSOR
                                                                                               : PT_VALUE_LIST;
        *input->value = (pt_tensor){.kind = kind, .dtype = var->dtype, .shape = pt_var_shape(var)};
        if (var->kind == PT_VAR_RANK_TABLE) /* its declaration has no shape, but its value is a matrix */
            input->value->shape = PT_SHAPE(PT_UNKNOWN, PT_UNKNOWN);
    }
}

/* An output that names no type of its own, in an op without compute inputs, follows the tensor whose shape it takes. */
static pt_dtype precision_of(const pt_call *call) {
    PT_EACH(input, call->inputs)
        if (input->slot && input->slot->role == PT_SLOT_COMPUTE && input->value->kind != PT_VALUE_NONE)
            return input->value->dtype;
    PT_EACH(output, call->outputs) {
        pt_dtype named = pt_output_dtype(call->op, output->slot, PT_NO_DTYPE);
        if (output->slot->role == PT_SLOT_COMPUTE && named != PT_NO_DTYPE)
            return named;
    }
    PT_EACH(input, call->inputs)
        if (input->slot && input->slot->role == PT_SLOT_SHAPE)
            return input->value->dtype;
    return pt_op_precision(call->op);
}

static pt_tensors field_tensors(const void *args, int field, unsigned flags) {
    if (field == PT_NO_FIELD)
        return (pt_tensors){0};
    if (flags & PT_SLOT_LIST)
        return *(const pt_tensors *)((const char *)args + field);
    pt_tensor *tensor = *(pt_tensor *const *)((const char *)args + field);
    return (pt_tensors){tensor, tensor != NULL};
}

/* The tensor in `args` that this operand is the gradient of, or NULL. */
static const pt_tensor *primal_of(const pt_call *call, const void *args, const pt_operand *gradient) {
    const pt_slot_def *slot = gradient->slot;
    if (!slot || slot->primal_field == PT_NO_FIELD)
        return NULL;
    size_t index = (size_t)(gradient->value - field_tensors(call->args, slot->field, slot->flags).at);
    pt_tensors primals = field_tensors(args, slot->primal_field, slot->flags);
    return index < primals.count ? &primals.at[index] : NULL;
}

/* A gradient is shaped like its variable, or as the XShape says, or else like the gradient that came in. */
static void describe_gradient(const pt_call *call, pt_operand *output) {
    const pt_tensor *like = primal_of(call, call->args, output);
    if (like && output->slot->role == PT_SLOT_OWN)
        output->value->dtype = like->dtype;
    PT_EACH(input, call->inputs) {
        if (!like && pt_names_xshape(call->def, input->slot) && input->value->shape.rank > 0) {
            output->value->shape = input->value->shape;
            pt_shape_remove(&output->value->shape, 0);
            return;
        }
    }
    PT_EACH(input, call->inputs)
        if (!like && input->slot && input->slot->flags & PT_SLOT_GRADIENT)
            like = input->value;
    if (like) {
        output->value->shape = like->shape;
        output->like = like;
    }
}

static void describe_output(const pt_call *call, pt_operand *output) {
    pt_dtype dtype = pt_output_dtype(call->op, output->slot, call->dtype);
    *output->value = (pt_tensor){.kind = pt_var_is_placeholder(output->var) ? PT_VALUE_NONE : PT_VALUE_TENSOR,
                                 .dtype = dtype == PT_NO_DTYPE ? output->var->dtype : dtype,
                                 .shape.rank = PT_UNKNOWN};
    output->like = output->slot->lod_slot ? pt_call_input(call, output->slot->lod_slot) : NULL;
    if (output->slot->flags & PT_SLOT_GRADIENT)
        describe_gradient(call, output);
    if (output->slot->role == PT_SLOT_SHAPE && call->inputs.count) {
        pt_shape shape = call->inputs.at[0].value->shape;
        if (shape.rank >= 0 && shape.rank < PT_MAX_RANK && pt_shape_insert(&shape, 0, 0, call->error))
            output->value->shape = shape;
    }
}

/* Old programs have [1] where new ones have a scalar, and Paddle tells the two apart in no gradient. */
static bool expect_like(pt_call *call, const pt_tensor *tensor, const pt_tensor *like) {
    if (!like || tensor->kind != PT_VALUE_TENSOR || like->kind != PT_VALUE_TENSOR)
        return true;
    if (pt_tensor_count(tensor) == 1 && pt_tensor_count(like) == 1)
        return true;
    return pt_expect_shape(call, tensor, like->shape);
}

/* The forward op's arguments with blank outputs, or NULL if the gradient op lacks one of its inputs. */
static void *forward_args(const pt_call *call) {
    const pt_op_def *forward = call->def->forward;
    PT_EACH(slot, forward->inputs) {
        bool required = !(slot->flags & PT_SLOT_OPTIONAL);
        if (required && !field_tensors(call->args, slot->field, slot->flags).count)
            return NULL;
    }
    char *args = pt_duplicate(call->scratch, call->args, 1, call->def->args_size);
    PT_EACH(slot, forward->outputs) {
        if (slot->flags & PT_SLOT_LIST)
            return NULL;
        pt_tensor *blank = PT_NEW(call->scratch, pt_tensor);
        *blank = (pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = call->dtype, .shape.rank = PT_UNKNOWN};
        *(pt_tensor **)(args + slot->field) = blank;
    }
    return args;
}

/* A gradient kernel relies on all that the forward `infer` checks, and on getting gradients of the right shape. */
static bool check_against_forward(pt_call *call) {
    pt_call forward = *call;
    forward.def = call->def->forward;
    forward.args = forward.def->infer ? forward_args(call) : NULL;
    forward.outputs = (pt_operands){PT_ARRAY(call->scratch, pt_operand, forward.def->outputs.count), 0};
    PT_EACH(slot, forward.def->outputs)
        if (forward.args)
            forward.outputs.at[forward.outputs.count++] =
                (pt_operand){.slot = slot, .value = field_tensors(forward.args, slot->field, 0).at};
    if (forward.args && !forward.def->infer(&forward))
        return false;
    PT_EACH(input, call->inputs) {
        if (input->slot && input->slot->role == PT_SLOT_LISTED)
            continue;
        if (!expect_like(call, input->value, primal_of(call, call->args, input)))
            return false;
        if (!forward.args || !input->slot || input->slot->role == PT_SLOT_SHAPE)
            continue;
        const pt_tensor *expected = primal_of(call, forward.args, input);
        const pt_slot_def *saved = pt_output_def(forward.def, input->slot->name);
        if (saved && !(saved->flags & PT_SLOT_SIDE))
            expected = field_tensors(forward.args, saved->field, 0).at;
        if (!expect_like(call, input->value, expected))
            return false;
    }
    return true;
}

static bool ranks_are_known(const pt_call *call) {
    PT_EACH(input, call->inputs) {
        if (!input->slot || input->slot->role == PT_SLOT_LISTED)
            continue;
        bool needs_no_rank = input->value->kind == PT_VALUE_LIST && input->slot->flags & (PT_SLOT_ARRAY | PT_SLOT_TIED);
        if (input->value->shape.rank < 0 && !needs_no_rank)
            return false;
    }
    return true;
}

bool pt_call_infer(pt_call *call) {
    bool attrs_are_known;
    if (!pt_call_resolve_attrs(call, &attrs_are_known))
        return false;
    call->dtype = precision_of(call);
    PT_EACH(output, call->outputs)
        describe_output(call, output);
    if (!attrs_are_known || !ranks_are_known(call))
        return true;
    if (call->def->forward && !check_against_forward(call))
        return false;
    return !call->def->infer || call->def->infer(call);
}
