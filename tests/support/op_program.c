#include "support/op_program.h"

#include "base/text.h"
#include "interp/session.h"
#include "ops/builder.h"
#include "passes/grad/backward.h"

typedef PT_VEC(pt_arg) arg_list;

static const char *seed_name(pt_arena *arena, const case_operand *output) {
    return pt_format(arena, "%s.seed", output->name);
}

static pt_var *declare(pt_block *block, const char *name, const pt_tensor *value, op_program_options options) {
    pt_shape shape = value->shape;
    for (int axis = 0; axis < shape.rank && options.rng; axis++)
        if (pt_rng_uniform(options.rng) < options.unknown_chance)
            shape.dims[axis] = PT_UNKNOWN;
    pt_var *var = pt_var_new(block, name, value->dtype, NULL);
    pt_var_set_shape(var, &shape);
    var->lod_level = (int)pt_tensor_lod_levels(value);
    return var;
}

/* How many operands from `first` on belong to its slot. */
static size_t slot_length(const case_operands *operands, size_t first) {
    size_t end = first;
    while (end < operands->count && pt_equal(operands->at[end].slot, operands->at[first].slot))
        end++;
    return end - first;
}

static arg_list build_args(pt_block *block, const op_case *source, op_program_options options) {
    pt_arena *arena = block->program->arena;
    arg_list args = {0};
    pt_var **inputs = PT_ARRAY(arena, pt_var *, source->inputs.count);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const case_operand *input = &source->inputs.at[i];
        inputs[i] = declare(block, input->name, &input->value, options);
        inputs[i]->flags |= input->has_grad ? 0 : PT_STOP_GRADIENT;
    }
    for (size_t i = 0; i < source->inputs.count; i += slot_length(&source->inputs, i))
        PT_PUSH(arena, &args, (pt_arg)PT_INS(source->inputs.at[i].slot, &inputs[i], slot_length(&source->inputs, i)));
    for (size_t i = 0; i < source->outputs.count; i += slot_length(&source->outputs, i))
        PT_PUSH(arena, &args, (pt_arg)PT_NEW_OUTS(source->outputs.at[i].slot, slot_length(&source->outputs, i)));
    PT_EACH(attr, source->attrs)
        PT_PUSH(arena, &args, (pt_arg){PT_ARG_ATTR, *attr});
    return args;
}

static void name_outputs(pt_op *op, const case_operands *outputs) {
    for (size_t first = 0; first < outputs->count; first += slot_length(outputs, first)) {
        const pt_slot *slot = pt_slots_find(&op->outputs, outputs->at[first].slot);
        for (size_t i = 0; i < slot->count; i++)
            pt_var_rename(slot->at[i], outputs->at[first + i].name);
    }
}

static bool append_backward(pt_block *block, const op_case *source, op_program_options options, pt_error *error) {
    pt_arena *arena = block->program->arena;
    PT_VEC(pt_var_gradient) seeds = {0};
    pt_var_list wanted = {0};
    PT_EACH(output, source->outputs)
        if (output->has_grad)
            PT_PUSH(arena, &seeds,
                    (pt_var_gradient){pt_block_find(block, output->name),
                                      declare(block, seed_name(arena, output), &output->grad, options)});
    PT_EACH(input, source->inputs)
        if (input->has_grad)
            PT_PUSH(arena, &wanted, pt_block_find(block, input->name));
    pt_backward_request request = {NULL, seeds.at, seeds.count, wanted.at, wanted.count};
    pt_backward_result result;
    return pt_append_backward(arena, block->program, &request, &result, error);
}

pt_program *op_case_program(pt_arena *arena, const op_case *source, op_program_options options, pt_error *error) {
    pt_program *program = pt_program_new(arena);
    pt_builder builder = {.block = pt_block_new(program, -1), .error = error};
    arg_list args = build_args(builder.block, source, options);
    pt_build(&builder, source->def, args.at, args.count);
    if (builder.failed)
        return NULL;
    name_outputs(builder.last, &source->outputs);
    return !options.backward || append_backward(builder.block, source, options, error) ? program : NULL;
}

/* What a run is given and asked for, and where each answer goes. */
typedef struct exchange {
    pt_named_tensors inputs;
    PT_VEC(const char *) fetch;
    PT_VEC(pt_tensor *) places;
} exchange;

static void ask(pt_arena *arena, exchange *plan, const char *name, pt_tensor *place) {
    PT_PUSH(arena, &plan->fetch, name);
    PT_PUSH(arena, &plan->places, place);
}

static exchange plan_exchange(pt_arena *arena, op_case *result, bool backward) {
    exchange plan = {0};
    PT_EACH(input, result->inputs) {
        PT_PUSH(arena, &plan.inputs, (pt_named_tensor){input->name, input->value});
        if (backward && input->has_grad)
            ask(arena, &plan, pt_format(arena, "%s" PT_GRAD_SUFFIX, input->name), &input->grad);
    }
    PT_EACH(output, result->outputs) {
        if (backward && output->has_grad)
            PT_PUSH(arena, &plan.inputs, (pt_named_tensor){seed_name(arena, output), output->grad});
        if (output->value.kind != PT_VALUE_NONE || output->has_grad)
            ask(arena, &plan, output->name, &output->value);
    }
    return plan;
}

bool op_case_run_program(const op_case *source, pt_program *program, bool backward, op_case *result, pt_error *error) {
    pt_arena *arena = pt_arena_new(source->arena);
    *result = op_case_copy(source);
    exchange plan = plan_exchange(arena, result, backward);
    pt_run_request request = {plan.inputs.at, plan.inputs.count, plan.fetch.at, plan.fetch.count, .threads = 1};
    pt_named_tensors outputs = {0};
    pt_session *session = pt_session_new(arena, program, error);
    bool ok = session && pt_session_run(session, &request, &outputs, error);
    for (size_t i = 0; ok && i < plan.places.count; i++) {
        const pt_tensor *value = &outputs.at[i].value;
        ok = pt_tensor_copy(plan.places.at[i], value, value->dtype, source->pool, error) ||
             pt_failed_at(error, "%s", plan.fetch.at[i]);
    }
    pt_arena_free(arena);
    return ok;
}

bool op_case_run(const op_case *source, op_program_options options, op_case *result, pt_error *error) {
    pt_arena *arena = pt_arena_new(source->arena);
    pt_program *program = op_case_program(arena, source, options, error);
    bool ok = program && op_case_run_program(source, program, options.backward, result, error);
    pt_arena_free(arena);
    return ok;
}
