/* What happens between the ops of a run: choices are noted or taken over, and an op that fails gets made-up outputs. */
#include "kernels/convert.h"
#include "ops/host.h"
#include "ops/mirror.h"
#include "passes/amp/runs.h"

/* The relative error of a few numbers says little, since any of them may be near zero by chance. */
enum { FEWEST_TO_JUDGE = 8, MOST_MADE_UP_ELEMENTS = 1 << 24 };

static pt_tensor *value_of(const pt_call *call, const pt_operand *operand) {
    return &call->host->values[operand->var->id];
}

static bool has_elements(const pt_tensor *value) {
    return value->kind == PT_VALUE_TENSOR && value->data && pt_dtype_is_real(value->dtype);
}

static bool is_judged(const pt_call *call, const pt_operand *input) {
    const pt_tensor *value = value_of(call, input);
    bool is_data = input->slot && (input->slot->role == PT_SLOT_COMPUTE || input->slot->role == PT_SLOT_OWN ||
                                   (input->slot->role == PT_SLOT_LISTED && !pt_op_sub_block(call->op)));
    bool may_be_scaled = pt_op_is_backward(call->op);
    return is_data && !may_be_scaled && has_elements(value) && pt_dtype_is_float(value->dtype) &&
           !pt_var_is(input->var, PT_PERSISTABLE) && pt_tensor_count(value) >= FEWEST_TO_JUDGE;
}

static bool is_choice(const pt_watch *watch, const pt_operand *output) {
    return output->var->id < watch->evidence->graph->var_count && watch->evidence->is_choice[output->var->id];
}

static bool keep(const pt_watch *watch, pt_tensor_list *list, const pt_tensor *value, bool counts, pt_error *error) {
    PT_PUSH(watch->evidence->graph->arena, list, (pt_tensor){0});
    return !counts || pt_tensor_copy(&list->at[list->count - 1], value, value->dtype, watch->evidence->pool, error);
}

static bool record(const pt_watch *watch, const pt_call *call, pt_error *error) {
    pt_checkpoint checkpoint = {0};
    PT_EACH(input, call->inputs)
        if (!keep(watch, &checkpoint.inputs, value_of(call, input), is_judged(call, input), error))
            return false;
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = value_of(call, output);
        if (!keep(watch, &checkpoint.outputs, value, is_choice(watch, output) && has_elements(value), error))
            return false;
    }
    PT_PUSH(watch->evidence->graph->arena, &watch->recorded->checkpoints, checkpoint);
    return true;
}

static bool replay(pt_watch *watch, const pt_call *call, pt_error *error) {
    const pt_reference *reference = watch->reference;
    const pt_checkpoint *checkpoint =
        watch->checkpoints < reference->checkpoints.count ? &reference->checkpoints.at[watch->checkpoints] : NULL;
    if (!checkpoint || checkpoint->inputs.count > call->inputs.count || checkpoint->outputs.count > call->outputs.count)
        return pt_fail(error, "the run has taken another course than the original's");
    for (size_t i = 0; i < checkpoint->inputs.count; i++) {
        const pt_tensor *value = value_of(call, &call->inputs.at[i]);
        pt_difference difference = {0};
        if (checkpoint->inputs.at[i].data && has_elements(value))
            pt_difference_add(&difference, value, &checkpoint->inputs.at[i]);
        watch->distance = pt_distance_worse(watch->distance, pt_distance_of(&difference));
        watch->is_broken |= difference.broken > 0;
    }
    for (size_t i = 0; i < checkpoint->outputs.count; i++) {
        const pt_tensor *chosen = &checkpoint->outputs.at[i];
        pt_tensor *value = value_of(call, &call->outputs.at[i]);
        if (!chosen->data)
            continue;
        pt_tensor_release(value);
        if (!pt_tensor_copy(value, chosen, chosen->dtype, call->pool, error))
            return false;
    }
    return true;
}

static bool pass_checkpoint(pt_watch *watch, const pt_call *call, pt_error *error) {
    bool done = watch->recorded ? record(watch, call, error) : !watch->replays || replay(watch, call, error);
    watch->checkpoints++;
    return done;
}

static bool negate(const pt_call *call, pt_tensor *value, pt_error *error) {
    pt_tensor negated;
    if (!pt_tensor_copy(&negated, value, PT_BOOL, call->pool, error))
        return false;
    for (int64_t i = 0; i < pt_tensor_count(&negated); i++)
        ((uint8_t *)negated.data)[i] ^= 1;
    pt_tensor_release(value);
    *value = negated;
    return true;
}

static void digest(pt_watch *watch, const pt_tensor *value) {
    for (size_t i = 0, bytes = pt_tensor_bytes(value); i < bytes && !pt_dtype_is_float(value->dtype); i++)
        watch->choices = pt_rng_next(&(pt_rng){watch->choices + ((const uint8_t *)value->data)[i]});
}

bool pt_watch_op(void *context, const pt_call *call, pt_error *error) {
    pt_watch *watch = context;
    const bool *flips = watch->reference->flips;
    bool chooses = false;
    if (watch->observe && !watch->observe(watch->context, call, error))
        return false;
    PT_EACH(output, call->outputs) {
        pt_tensor *value = value_of(call, output);
        if (output->var->id >= watch->evidence->graph->var_count || output->slot->role == PT_SLOT_LISTED ||
            !has_elements(value))
            continue;
        if (flips && flips[output->var->id] && value->dtype == PT_BOOL && !negate(call, value, error))
            return false;
        chooses |= is_choice(watch, output);
        if (watch->digests_choices && is_choice(watch, output))
            digest(watch, value);
    }
    return !chooses || !watch->evidence->is_made_up || pass_checkpoint(watch, call, error);
}

/* A size that is not declared is taken from the first input, where the axis may be the same. */
static pt_shape guess_shape(const pt_call *call, const pt_var *output) {
    const pt_shape *like = NULL;
    PT_EACH(input, call->inputs)
        if (!like && has_elements(value_of(call, input)) && !pt_var_is(input->var, PT_PERSISTABLE))
            like = &value_of(call, input)->shape;
    pt_shape shape = pt_var_shape(output);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0)
            shape.dims[axis] = like && axis < like->rank ? PT_MAX(like->dims[axis], 1) : 1;
    return shape;
}

/* Floats lie from 0 to 1, which suits a divisor and a logarithm too, and 0 is an index into anything. */
static bool make_up(const pt_call *call, const pt_var *var, double scale, pt_rng *rng, pt_error *error) {
    pt_shape shape = guess_shape(call, var);
    pt_tensor *value = &call->host->values[var->id], elements;
    if (var->kind != PT_VAR_TENSOR || !pt_dtype_is_real(var->dtype) || pt_var_is(var, PT_PERSISTABLE) ||
        shape.rank < 0 || pt_shape_count(&shape) > MOST_MADE_UP_ELEMENTS)
        return true;
    if (!pt_tensor_create(&elements, call->pool, PT_FP32, &shape, error))
        return false;
    for (int64_t i = 0, count = pt_shape_count(&shape); i < count; i++) /* in steps that either 16-bit type holds */
        ((float *)elements.data)[i] =
            pt_dtype_is_float(var->dtype) ? (float)(scale * (double)(1 + pt_rng_below(rng, 256)) / 256) : 0;
    pt_tensor_release(value);
    bool done = pt_tensor_convert(value, &elements, var->dtype, call->pool, error);
    pt_tensor_release(&elements);
    return done;
}

/* A loop that has had its share of steps simply ends. */
bool pt_make_up_outputs(void *context, const pt_call *call, pt_error *error) {
    pt_watch *watch = context;
    const pt_amp_graph *graph = watch->evidence->graph;
    if (error->status == PT_NO_MEMORY || (pt_op_is_backward(call->op) && !graph->has_backward))
        return false;
    bool is_compound = pt_op_sub_block(call->op) != NULL;
    if (!watch->first_failure && !is_compound)
        watch->first_failure = pt_format(graph->arena, "%s: %s", call->op->type, error->message);
    pt_rng rng = {++watch->failures};
    double scale = pt_op_is_backward(call->op) && watch->loss_scale > 0 ? watch->loss_scale : 1;
    PT_EACH(output, call->outputs)
        if (!is_compound && !make_up(call, output->var, scale, &rng, error))
            return false;
    return pass_checkpoint(watch, call, error);
}
