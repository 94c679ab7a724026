/* Running a call: choosing the kernel, widening operands for it, and rounding its results. */
#include "ops/coding.h"
#include "ops/dispatch.h"
#include "ops/host.h"
#include "ops/types.h"

#include "kernels/chain.h"
#include "kernels/convert.h"

#include <math.h>

static bool is_data(const pt_operand *operand) {
    return operand->slot && operand->slot->role != PT_SLOT_LISTED && operand->slot->role != PT_SLOT_SHAPE &&
           operand->value->kind == PT_VALUE_TENSOR;
}

static bool is_left_stored(const pt_call *call, const pt_operand *input) {
    return input->is_stored || (call->host && call->host->codings->weights[input->var->id]);
}

static bool check_inputs(pt_call *call) {
    PT_EACH(input, call->inputs) {
        const pt_slot_def *slot = input->slot;
        if (!slot || slot->role == PT_SLOT_LISTED || slot->flags & PT_SLOT_TIED || pt_var_is_placeholder(input->var))
            continue;
        if (input->value->kind == PT_VALUE_NONE ||
            (is_data(input) && !input->value->data && !is_left_stored(call, input)))
            return pt_call_fail(call, "input %s (\"%s\") has no value", slot->name, input->var->name);
        if (input->value->kind != PT_VALUE_TENSOR && !(slot->flags & PT_SLOT_ARRAY))
            return pt_call_fail(call, "input %s (\"%s\") is an array, not a tensor", slot->name, input->var->name);
    }
    return true;
}

/* The narrowest of the kernel's types that holds every value of this one; large integers are checked on the way. */
static pt_dtype widened(pt_dtype dtype, pt_dtypes offered) {
    static const pt_dtype for_floats[] = {PT_FP32, PT_FP64}, for_others[] = {PT_INT64, PT_FP64};
    if (offered == PT_ANY_DTYPE || pt_dtypes_have(offered, dtype))
        return dtype;
    if (dtype == PT_COMPLEX64 && pt_dtypes_have(offered, PT_COMPLEX128))
        return PT_COMPLEX128;
    const pt_dtype *order = pt_dtype_is_float(dtype) ? for_floats : for_others;
    for (int i = dtype == PT_FP64; i < 2 && pt_dtype_is_real(dtype); i++)
        if (pt_dtypes_have(offered, order[i]))
            return order[i];
    return PT_NO_DTYPE;
}

static pt_dtype kernel_side_dtype(const pt_operand *operand, pt_dtype computed) {
    switch (pt_slot_role(operand->slot, operand->value->dtype)) {
    case PT_SLOT_COMPUTE: return pt_compute_dtype(operand->slot, computed);
    case PT_SLOT_FP32: return computed == PT_FP64 ? PT_FP64 : PT_FP32;
    case PT_SLOT_INDEX: return PT_INT64;
    default: return operand->value->dtype;
    }
}

static bool fits_a_double(const pt_tensor *integers) {
    const int64_t *at = integers->data, limit = (int64_t)1 << 53;
    for (int64_t i = 0, count = pt_tensor_count(integers); i < count; i++)
        if (at[i] > limit || at[i] < -limit)
            return false;
    return true;
}

static bool convert_in_place(pt_call *call, pt_tensor *value, pt_dtype dtype) {
    pt_tensor converted;
    if (value->dtype == dtype)
        return true;
    if (!pt_tensor_convert(&converted, value, dtype, call->pool, call->error))
        return false;
    pt_tensor_release(value);
    *value = converted;
    return true;
}

static bool stays_narrow(const pt_call *call, const pt_operand *input, pt_dtype wanted) {
    return input->slot->flags & PT_SLOT_NARROW && !call->def->forward && wanted == PT_FP32 &&
           (input->value->dtype == PT_FP16 || input->value->dtype == PT_BF16);
}

static bool widen_input(pt_call *call, const pt_operand *input, pt_dtype precision) {
    const char *slot = input->slot->name, *name = input->var->name;
    pt_dtype has = input->value->dtype, wanted = kernel_side_dtype(input, call->dtype);
    pt_type_role role = pt_slot_role(input->slot, has);
    bool is_loose =
        input->slot->flags & (PT_SLOT_SIDE | PT_SLOT_TIED) || (input->slot->flags & PT_SLOT_WIDE && has == PT_FP32);
    if (role == PT_SLOT_COMPUTE && has != pt_compute_dtype(input->slot, precision) && !is_loose)
        return pt_call_fail(call, "input %s (\"%s\") is %s, but the op computes in %s", slot, name, pt_dtype_name(has),
                            pt_dtype_name(pt_compute_dtype(input->slot, precision)));
    if (role == PT_SLOT_INDEX && !pt_dtype_is_integer(has) && has != PT_BOOL)
        return pt_call_fail(call, "input %s (\"%s\") is %s, not an integer type", slot, name, pt_dtype_name(has));
    if (has == PT_INT64 && wanted == PT_FP64 && !fits_a_double(input->value))
        return pt_call_fail(call, "input %s (\"%s\") has integers above 2^53, which this op lacks", slot, name);
    return !input->value->data || stays_narrow(call, input, wanted) || convert_in_place(call, input->value, wanted);
}

bool pt_call_widen(pt_call *call, pt_tensor *input) {
    if (!input->data) {
        const pt_tensor *loaded = call->host->read(call->host, pt_operand_of(call, input)->var, call->error);
        if (!loaded)
            return false;
        pt_tensor_share(input, loaded);
    }
    return convert_in_place(call, input, call->dtype);
}

static bool prepare_output(pt_call *call, pt_operand *output, bool widens) {
    pt_tensor *value = output->value;
    output->dtype = value->dtype;
    if (!is_data(output))
        return true;
    /* A kernel for any type writes any type, and so does one whose op names an output's type outright. */
    bool names_type = output->slot->dtype != PT_NO_DTYPE && output->slot->role == PT_SLOT_COMPUTE;
    if ((widens || output->slot->role != PT_SLOT_COMPUTE) && !names_type)
        value->dtype = kernel_side_dtype(output, call->dtype);
    return output->slot->flags & PT_SLOT_LATE || pt_tensor_allocate(value, call->pool, call->error) ||
           pt_failed_at(call->error, "output %s", output->slot->name);
}

/* A kernel for floats also serves integers, but a softmax or a norm of them has no meaning once it is truncated. */
static bool loses_fractions(const pt_call *call, const pt_operand *output) {
    const pt_tensor *value = output->value;
    if (call->def->values != PT_VALUES_OTHER || output->slot->role != PT_SLOT_COMPUTE || output->slot->type_attr ||
        value->dtype != PT_FP64 || !pt_dtype_is_integer(output->dtype))
        return false;
    for (int64_t i = 0, count = pt_tensor_count(value); i < count; i++)
        if (pt_doubles(value)[i] != trunc(pt_doubles(value)[i]))
            return true;
    return false;
}

static bool finish_output(pt_call *call, const pt_operand *output) {
    pt_tensor *value = output->value;
    const pt_tensor *like = output->like;
    if (like && output->slot->lod_slot && !pt_tensor_has_sizes(like) && pt_nested_input(call))
        like = pt_nested_input(call); /* as in bias + nested */
    if (!is_data(output) || !value->data)
        return true;
    if (loses_fractions(call, output))
        return pt_call_fail(call, "its results have fractions, so it cannot compute in %s",
                            pt_dtype_name(output->dtype));
    if (like && like->nesting && !value->nesting && like->shape.rank > 0 && value->shape.rank > 0 &&
        like->shape.dims[0] == value->shape.dims[0])
        pt_tensor_share_nesting(value, like);
    return output->dtype == PT_NO_DTYPE || convert_in_place(call, value, output->dtype);
}

static bool run(pt_call *call) {
    call->running = true;
    const pt_kernel *kernel = check_inputs(call) ? pt_choose_kernel(call) : NULL;
    if (!kernel)
        return false;
    PT_EACH(input, call->inputs) { /* so that `infer` reads indices as the kernel does */
        if (is_data(input) && input->value->data && pt_dtype_is_integer(input->value->dtype) &&
            pt_slot_role(input->slot, input->value->dtype) == PT_SLOT_INDEX &&
            !convert_in_place(call, input->value, PT_INT64))
            return false;
    }
    if (!pt_call_infer(call))
        return false;
    pt_dtype precision = call->dtype;
    call->dtype = widened(precision, kernel->dtypes);
    if (call->dtype == PT_NO_DTYPE && precision != PT_NO_DTYPE)
        return pt_call_fail(call, "%s has no kernel for %s", call->def->type, pt_dtype_name(precision));
    PT_EACH(input, call->inputs)
        if (is_data(input) && !widen_input(call, input, precision))
            return false;
    PT_EACH(output, call->outputs)
        if (!prepare_output(call, output, kernel->dtypes != PT_ANY_DTYPE))
            return false;
    if (!kernel->run(call))
        return false;
    if (call->producer && call->producer->run)
        return true;
    PT_EACH(output, call->outputs)
        if (!finish_output(call, output))
            return false;
    return true;
}

bool pt_is_mapped_operand(const pt_operand *input) {
    return input->slot && !(input->slot->flags & PT_SLOT_OVERRIDE) &&
           (input->slot->role == PT_SLOT_COMPUTE || input->slot->role == PT_SLOT_OWN);
}

static bool has_plain_floats(const pt_call *call) {
    PT_EACH(input, call->inputs) {
        const pt_tensor *value = input->value;
        if (!is_data(input) || !value->data || value->nesting || !pt_chain_takes(value->dtype) ||
            (value->quantization && !call->def->kernels[PT_KEY_QUANTIZED].run))
            return false;
    }
    return call->outputs.count && !pt_var_is_placeholder(call->outputs.at[0].var);
}

static bool prepare_stage(pt_call *call) {
    pt_dtype precision = call->dtype;
    call->dtype = PT_FP32;
    PT_EACH(input, call->inputs) {
        bool fits = input->slot->role != PT_SLOT_COMPUTE || input->value->dtype == precision;
        if (pt_is_mapped_operand(input) ? !fits : !widen_input(call, input, precision))
            return false;
    }
    for (size_t i = 1; i < call->outputs.count; i++)
        if (!prepare_output(call, &call->outputs.at[i], true))
            return false;
    return true;
}

bool pt_call_stage(pt_call *call, pt_stage *stage) {
    call->running = true;
    if (!has_plain_floats(call) || !pt_call_infer(call) || !prepare_stage(call))
        return false;
    call->stage = stage;
    bool given = pt_choose_kernel(call)->run(call);
    call->stage = NULL;
    for (size_t i = 1; given && i < call->outputs.count; i++)
        given = finish_output(call, &call->outputs.at[i]);
    return given;
}

static void release_all(pt_operands operands) {
    PT_EACH(operand, operands)
        pt_tensor_release(operand->value);
}

bool pt_call_run(pt_call *call) {
    bool done = run(call);
    release_all(call->inputs);
    if (!done)
        release_all(call->outputs);
    return done;
}

void pt_call_release(pt_call *call) {
    release_all(call->inputs);
    release_all(call->outputs);
}
