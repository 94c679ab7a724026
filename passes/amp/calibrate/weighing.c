/* An op that does nothing reads each activation once its gradient is whole. That keeps it alive until then, or has it
 * computed again. */
#include "ir/weight.h"
#include "passes/amp/calibrate/parts.h"
#include "passes/support/recompute.h"

/* Beside a share of the weights' bytes. */
enum { HELD_BYTES = 56 << 20, PARTS_OF_WEIGHTS = 6 };

static bool do_nothing(pt_call *call) {
    return true;
}

#define LISTED(slot) \
    { slot, PT_SLOT_LISTED, 0, PT_NO_FIELD, PT_NO_FIELD, .dtype = PT_NO_DTYPE }

static const pt_op_def weigh = {.type = "weigh",
                                .inputs = {(const pt_slot_def[]){LISTED("X"), LISTED("Gradient")}, 2},
                                .traits = PT_TRAIT_EFFECT,
                                .kernels[PT_KEY_DENSE] = {do_nothing, PT_ANY_DTYPE}};

const pt_operand *pt_weighed_gradient(const pt_call *call, const pt_tensor **activation) {
    if (call->def != &weigh)
        return NULL;
    *activation = &call->host->values[call->inputs.at[0].var->id];
    return &call->inputs.at[1];
}

static void insert_weighing(pt_arena *arena, pt_program *program, const pt_var *const *primals) {
    pt_block *block = program->blocks.at[0];
    const pt_usage *usage = pt_usage_of(arena, program).vars;
    const pt_op_list ops = block->ops;
    block->ops = (pt_op_list){0};
    for (size_t place = 0; place < ops.count; place++) {
        pt_block_append(block, ops.at[place]);
        PT_EACH(slot, ops.at[place]->outputs)
            PT_EACH(var, *slot) {
                const pt_var *primal = primals[(*var)->id];
                if (!primal || primal->weight || primal->block != block || usage[(*var)->id].last_write != place)
                    continue;
                pt_op *op = pt_op_new(block, weigh.type, &weigh);
                pt_op_set_input(op, "X", program->vars.at[primal->id]);
                pt_op_set_input(op, "Gradient", *var);
                pt_block_append(block, op);
            }
    }
}

/* A gradient is as large as its variable. A part of one is taken to be as large as what it is made from. */
static const int64_t *find_sizes(const pt_evidence *e, pt_arena *arena, const pt_program *program,
                                 const pt_var *const *primals) {
    int64_t *bytes = PT_ARRAY(arena, int64_t, program->vars.count);
    memcpy(bytes, e->bytes, e->graph->var_count * sizeof *bytes);
    PT_EACH(op, program->blocks.at[0]->ops) {
        int64_t largest = 0;
        PT_EACH(slot, (*op)->inputs)
            PT_EACH(var, *slot)
                largest = PT_MAX(largest, bytes[(*var)->id]);
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                if ((*var)->id >= e->graph->var_count)
                    bytes[(*var)->id] = primals[(*var)->id] ? bytes[primals[(*var)->id]->id] : largest;
    }
    return bytes;
}

pt_session *pt_start_weighing(const pt_evidence *evidence, pt_arena *arena, pt_program *program,
                              const pt_var *const *primals) {
    pt_arena *scratch = pt_arena_new(arena);
    const int64_t weight_bytes = (int64_t)pt_program_weight_bytes(program);
    insert_weighing(scratch, program, primals);
    const int64_t held = pt_recompute(scratch, program, find_sizes(evidence, scratch, program, primals),
                                      HELD_BYTES + weight_bytes / PARTS_OF_WEIGHTS);
    pt_arena_free(scratch);
    pt_session *session = pt_start_session(evidence, arena, program);
    if (session) /* with room for workspaces and holes */
        pt_pool_reserve(pt_session_pool(session), 2 * (size_t)held);
    return session;
}
