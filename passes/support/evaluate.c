#include "passes/support/evaluate.h"

#include "ir/weight.h"

pt_evaluator *pt_evaluator_new(pt_arena *arena, const pt_program *program) {
    pt_evaluator *evaluator = PT_NEW(arena, pt_evaluator);
    evaluator->pool = pt_pool_new(arena);
    evaluator->op_arena = pt_arena_new(arena);
    evaluator->values = PT_ARRAY(arena, pt_tensor, program->vars.count);
    return evaluator;
}

bool pt_evaluator_bind(pt_evaluator *evaluator, const pt_op *op, pt_call *call) {
    pt_arena_clear(evaluator->op_arena);
    if (!pt_call_bind(call, op, evaluator->op_arena, &evaluator->error))
        return false;
    call->scratch = evaluator->op_arena;
    call->pool = evaluator->pool;
    call->rng = &evaluator->rng;
    pt_call_describe_inputs(call);
    return true;
}

bool pt_evaluator_supply(pt_evaluator *evaluator, pt_operand *input) {
    const pt_tensor *known = &evaluator->values[input->var->id];
    if (known->kind == PT_VALUE_NONE)
        return input->var->weight &&
               pt_weight_load(input->var->weight, evaluator->pool, input->value, &evaluator->error);
    pt_tensor_share(input->value, known);
    return true;
}

static bool results_fit(const pt_call *call, uint64_t most_bytes) {
    PT_EACH(output, call->outputs) {
        if (output->slot->role == PT_SLOT_SHAPE)
            continue;
        if (!pt_shape_is_known(&output->value->shape) || pt_tensor_bytes(output->value) > most_bytes)
            return false;
        most_bytes -= pt_tensor_bytes(output->value);
    }
    return true;
}

bool pt_evaluator_run(pt_evaluator *evaluator, pt_call *call, uint64_t most_bytes) {
    bool done = pt_op_is_runnable(call->op, call->error) && pt_call_infer(call) && results_fit(call, most_bytes) &&
                pt_call_run(call);
    PT_EACH(output, call->outputs) {
        pt_tensor *value = &evaluator->values[output->var->id];
        pt_tensor_release(value);
        if (done && output->value->kind == PT_VALUE_TENSOR && output->value->data)
            pt_tensor_share(value, output->value);
    }
    pt_call_release(call);
    return done;
}
