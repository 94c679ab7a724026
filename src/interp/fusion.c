#include "interp/fusion.h"

bool pt_fusion_can_follow(const pt_call *call, const pt_call *next) {
    if (!pt_op_has(call->op, PT_TRAIT_MAPS) || !pt_op_has(next->op, PT_TRAIT_MAPS) || !call->outputs.count)
        return false;
    bool reads = false;
    PT_EACH(input, next->inputs) {
        if (input->var != call->outputs.at[0].var)
            continue;
        if (!pt_is_mapped_operand(input))
            return false;
        reads = true;
    }
    return reads;
}

static bool reads_result(const pt_fusion *fusion, const pt_stage *stage) {
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        if (stage->in[k].data == &fusion->chain)
            return true;
    return false;
}

bool pt_fusion_add(pt_fusion *fusion, pt_call *call) {
    pt_arena *scratch = call->scratch;
    pt_stage stage;
    call->scratch = fusion->scratch;
    bool added = pt_call_stage(call, &stage) && (!fusion->result || reads_result(fusion, &stage)) &&
                 pt_chain_add(&fusion->chain, &stage);
    call->scratch = scratch;
    if (!added) {
        pt_call_release(call);
        return false;
    }
    PT_EACH(input, call->inputs) {
        PT_PUSH(fusion->scratch, &fusion->inputs, *input->value);
        *input->value = (pt_tensor){0};
    }
    call->outputs.at[0].value->data = &fusion->chain;
    fusion->result = call->outputs.at[0].var;
    return true;
}

/* An input that only the chain still holds can take the result, and is in the cache already. */
static const pt_tensor *spent_input(const pt_fusion *fusion, const pt_tensor *result) {
    PT_EACH(input, fusion->inputs)
        if (input->storage && !pt_buffer_is_shared(input->storage) && input->dtype == result->dtype &&
            pt_tensor_count(input) == pt_tensor_count(result))
            return input;
    return NULL;
}

bool pt_fusion_finish(pt_fusion *fusion, pt_tensor *result, pt_pool *pool, pt_error *error) {
    const pt_tensor *spent = spent_input(fusion, result);
    result->data = spent ? spent->data : NULL;
    result->storage = spent ? pt_buffer_retain(spent->storage) : NULL;
    bool done = spent || pt_tensor_allocate(result, pool, error);
    if (done)
        pt_chain_run(&fusion->chain, result->data);
    pt_fusion_discard(fusion);
    return done;
}

void pt_fusion_discard(pt_fusion *fusion) {
    PT_EACH(input, fusion->inputs)
        pt_tensor_release(input);
    pt_arena_clear(fusion->scratch);
    fusion->inputs = (pt_held_tensors){0};
    fusion->chain.length = 0;
    fusion->result = NULL;
}
