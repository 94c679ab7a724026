#include "interp/fusion.h"

#include "kernels/absorb.h"
#include "kernels/pixels.h"

bool pt_fusion_leads_to(const pt_fusion *fusion, const pt_call *call, const pt_tensor *values) {
    bool reads = false;
    PT_EACH(input, call->inputs) {
        if (pt_chain_link_of(&fusion->chain, values[input->var->id].data) == PT_NO_LINK)
            continue;
        if (!pt_is_mapped_operand(input))
            return false;
        reads = true;
    }
    return reads;
}

static bool has_pixels(const pt_call *call) {
    PT_EACH(input, call->inputs)
        if (input->value->is_pixels)
            return true;
    return false;
}

/* The input in pixels that an array of the stage is, or NULL. */
static const pt_tensor *pixels_behind(const pt_call *call, const pt_array *array) {
    PT_EACH(input, call->inputs)
        if (input->value->is_pixels && input->value->data == array->data)
            return input->value;
    return NULL;
}

/* Moves the channels of each array to the end. False if one lies in another order than it would then claim. */
static bool describe_as_pixels(pt_stage *stage, const pt_call *call) {
    const int rank = stage->out.shape.rank;
    for (pt_array *in = stage->in; in < stage->in + PT_MAP_INPUTS; in++) {
        const pt_tensor *pixels = pixels_behind(call, in);
        if (pixels && (in->shape.rank != rank || !pt_shapes_agree(&in->shape, &pixels->shape)))
            return false;
        while (in->shape.rank < rank)
            pt_shape_insert(&in->shape, 0, 1, call->error);
        if (in->data && !pixels && !pt_planes_are_pixels(&in->shape))
            return false;
        in->shape = pt_pixels_shape(in->shape);
    }
    stage->out.shape = pt_pixels_shape(stage->out.shape);
    return true;
}

static bool add_stage(pt_fusion *fusion, pt_call *call) {
    pt_stage stage;
    bool is_pixels = has_pixels(call);
    if ((fusion->chain.length && is_pixels != fusion->is_pixels) || !pt_call_stage(call, &stage) ||
        (is_pixels && !describe_as_pixels(&stage, call)) || !pt_chain_add(&fusion->chain, &stage))
        return false;
    fusion->is_pixels = is_pixels;
    return true;
}

bool pt_fusion_add(pt_fusion *fusion, pt_call *call, pt_tensor *result) {
    pt_arena *scratch = call->scratch;
    call->scratch = fusion->scratch;
    bool added = add_stage(fusion, call);
    call->scratch = scratch;
    if (!added) {
        pt_call_release(call);
        return false;
    }
    PT_EACH(input, call->inputs) {
        if (input->value->storage)
            PT_PUSH(fusion->scratch, &fusion->inputs, *input->value);
        *input->value = (pt_tensor){0};
    }
    int link = fusion->chain.length - 1;
    call->outputs.at[0].value->data = &fusion->chain.links[link];
    call->outputs.at[0].value->is_pixels = fusion->is_pixels;
    fusion->results[link] = result;
    return true;
}

bool pt_fusion_start(pt_fusion *fusion, pt_call *call, pt_tensor *result) {
    pt_arena *scratch = call->scratch;
    call->scratch = fusion->scratch;
    call->producer = &fusion->producer;
    const bool done = pt_call_run(call);
    call->producer = NULL;
    call->scratch = scratch;
    if (!done || !fusion->producer.run) {
        pt_fusion_discard(fusion);
        return done;
    }
    pt_tensor *sums = call->outputs.at[0].value;
    const pt_shape shape = PT_SHAPE(pt_tensor_count(sums));
    const pt_dtype dtype = call->outputs.at[0].dtype;
    pt_chain_add(&fusion->chain, &(pt_stage){.out = {dtype, shape, NULL}, .in = {{PT_FP32, shape, sums->data}}});
    PT_PUSH(fusion->scratch, &fusion->inputs, *sums);
    *sums = (pt_tensor){PT_VALUE_TENSOR, dtype, sums->shape, &fusion->chain.links[0], .is_pixels = sums->is_pixels};
    fusion->is_pixels = sums->is_pixels;
    fusion->results[0] = result;
    return true;
}

/* NULL once the variable has died or been written again. */
static pt_tensor *marked_by(const pt_fusion *fusion, int link) {
    return fusion->results[link]->data == &fusion->chain.links[link] ? fusion->results[link] : NULL;
}

bool pt_fusion_produce(pt_fusion *fusion) {
    pt_chain *chain = &fusion->chain;
    pt_producer *producer = &fusion->producer;
    if (!producer->run)
        return false;
    while (!marked_by(fusion, chain->first) && pt_absorb_link(chain, &producer->then, fusion->scratch))
        continue;
    producer->run(producer->context, &producer->then);
    pt_tensor *result = marked_by(fusion, chain->first);
    if (result && result->dtype == PT_FP32) {
        result->data = producer->then.sums;
        result->storage = pt_buffer_retain(fusion->inputs.at[0].storage);
        chain->first += chain->first == chain->length - 1 && !chain->links[chain->first].peak;
    }
    return true;
}

static size_t holds_on(const pt_fusion *fusion, const pt_tensor *held) {
    size_t holds = 0;
    PT_EACH(input, fusion->inputs)
        holds += input->storage == held->storage && input->data == held->data && input->dtype == held->dtype &&
                 pt_tensor_count(input) == fusion->chain.elements;
    return holds;
}

/* An input that only the chain still holds can take the last result, and is in the cache already. */
static const pt_tensor *spent_input(const pt_fusion *fusion, const pt_tensor *result) {
    PT_EACH(input, fusion->inputs)
        if (input->dtype == result->dtype && pt_buffer_references(input->storage) == holds_on(fusion, input))
            return input;
    return NULL;
}

static bool place_result(pt_fusion *fusion, int link, pt_pool *pool, pt_error *error) {
    pt_tensor *result = marked_by(fusion, link);
    if (!result)
        return true;
    const pt_tensor *spent = link == fusion->chain.length - 1 ? spent_input(fusion, result) : NULL;
    if (spent) {
        result->data = spent->data;
        result->storage = pt_buffer_retain(spent->storage);
    } else if (!pt_tensor_allocate(result, pool, error)) {
        return false;
    }
    fusion->chain.links[link].out = result->data;
    return true;
}

bool pt_fusion_finish(pt_fusion *fusion, pt_pool *pool, pt_error *error) {
    bool placed = true;
    for (int link = 0; placed && link < fusion->chain.length; link++)
        placed = place_result(fusion, link, pool, error);
    if (placed && fusion->chain.first < fusion->chain.length)
        pt_chain_run(&fusion->chain);
    pt_fusion_discard(fusion);
    return placed;
}

void pt_fusion_discard(pt_fusion *fusion) {
    for (int link = 0; link < fusion->chain.length; link++)
        if (marked_by(fusion, link))
            pt_tensor_release(fusion->results[link]);
    PT_EACH(input, fusion->inputs)
        pt_tensor_release(input);
    pt_arena_clear(fusion->scratch);
    fusion->inputs = (pt_held_tensors){0};
    fusion->chain.first = fusion->chain.length = 0;
    fusion->producer.run = NULL;
}
