#include "ops/mirror.h"

#include <string.h>

typedef PT_VEC(uint32_t) step_list;

bool pt_program_has_backward(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (pt_op_is_backward(*op))
                return true;
    return false;
}

/* The latest op of the forward type that wrote what this one has the gradient of. The backward pass runs in reverse, so
 * no later gradient op can belong to a writer that is passed over. */
static uint32_t take_forward_step(const pt_flow *flow, step_list *writers, uint32_t index) {
    const pt_step *step = &flow->steps.at[index];
    PT_EACH(use, step->inputs) {
        const pt_var *primal = use->slot && use->slot->flags & PT_SLOT_GRADIENT ? pt_var_primal(*use->place) : NULL;
        for (step_list *earlier = primal ? &writers[primal->id] : NULL; earlier && earlier->count;) {
            uint32_t writer = earlier->at[--earlier->count];
            if (flow->steps.at[writer].op->def == step->op->def->forward)
                return writer;
        }
    }
    return index;
}

/* A gradient op with a record of its own, as that of einsum has, is known by what its forward op left for it. */
static uint32_t writer_of_side_input(const pt_flow *flow, uint32_t index) {
    PT_EACH(use, flow->steps.at[index].inputs) {
        uint32_t writer = flow->values.at[use->value].writer;
        if (!use->slot || !(use->slot->flags & PT_SLOT_SIDE) || writer == PT_NO_STEP)
            continue;
        PT_EACH(output, flow->steps.at[writer].outputs)
            if (output->value == use->value && output->slot && output->slot->flags & PT_SLOT_SIDE)
                return writer;
    }
    return index;
}

/* Paddle's recomputation names the second value of NAME as NAME.subprog_N. */
static uint32_t first_run(pt_arena *arena, const pt_flow *flow, uint32_t index) {
    const pt_step *step = &flow->steps.at[index];
    PT_EACH(output, step->outputs) {
        const pt_var *again = *output->place;
        const char *suffix = again->gradient == PT_NO_GRADIENT ? strstr(again->name, ".subprog_") : NULL;
        const pt_var *first =
            suffix ? pt_block_find(again->block, pt_string(arena, again->name, (size_t)(suffix - again->name))) : NULL;
        const pt_usage *usage = first ? &flow->vars[first->id] : NULL;
        if (usage && usage->writes && flow->steps.at[usage->first_write].op->def == step->op->def)
            return usage->first_write;
    }
    return index;
}

const uint32_t *pt_forward_steps(pt_arena *arena, const pt_program *program, const pt_flow *flow) {
    uint32_t *forward = PT_ARRAY(arena, uint32_t, flow->steps.count);
    step_list *writers = PT_ARRAY(arena, step_list, program->vars.count);
    for (uint32_t index = 0; index < flow->steps.count; index++) {
        const pt_step *step = &flow->steps.at[index];
        const pt_op_def *def = step->op->def;
        forward[index] = def && def->forward ? take_forward_step(flow, writers, index) : index;
        if (def && forward[index] == index && pt_op_is_backward(step->op))
            forward[index] = writer_of_side_input(flow, index);
        if (def && !def->forward && forward[index] == index && !pt_op_has(step->op, PT_TRAIT_CAST))
            forward[index] = first_run(arena, flow, index);
        for (size_t i = 0; def && def->grad && i < step->outputs.count; i++)
            PT_PUSH(arena, &writers[(*step->outputs.at[i].place)->id], index);
    }
    return forward;
}
