#include "io/pir/reader.h"

#include "ops/all.gen.h"

/* The input without whose offsets the op cannot run, or NULL. */
static pt_var *needed_sequences(const pt_op *op) {
    if (op->def->kernels[PT_KEY_DENSE].run || !op->def->kernels[PT_KEY_RAGGED].run)
        return NULL;
    PT_EACH(slot, op->def->inputs)
        if (slot->role == PT_SLOT_SHAPE) /* it is there only for its offsets */
            return pt_op_input(op, slot->name);
    return pt_op_input(op, op->def->inputs.at[0].name);
}

static void make_ragged(pt_var *var) {
    if (var && !pt_var_is(var, PT_PERSISTABLE))
        var->lod_level = 1;
}

static void mark_sources(const pt_op *op) {
    make_ragged(needed_sequences(op));
    PT_EACH(slot, op->def->outputs) {
        const pt_var *output = pt_op_output(op, slot->name);
        if (slot->lod_slot && output && output->lod_level)
            make_ragged(pt_op_input(op, slot->lod_slot));
    }
}

static void mark_results(const pt_op *op) {
    PT_EACH(slot, op->def->outputs) {
        const pt_var *source = slot->lod_slot ? pt_op_input(op, slot->lod_slot) : NULL;
        if (source && source->lod_level)
            make_ragged(pt_op_output(op, slot->name));
    }
}

/* In Paddle 2, matmul_v2 drops offsets and the older matmul keeps them. Otherwise they differ only on vectors. */
static pt_op *keeping_offsets(pt_op *op) {
    if (op->def != &pt_op_matmul_v2)
        return op;
    pt_var *x = pt_op_input(op, "X"), *y = pt_op_input(op, "Y");
    if (!x->lod_level || !pt_dtype_is_float(x->dtype) || pt_pir_rank(x) < 2 || pt_pir_rank(y) < 2)
        return op;
    pt_builder builder = {.block = op->block, .ops = &(pt_op_list){0}, .error = &(pt_error){0}};
    PT_BUILD(&builder, matmul, PT_IN("X", x), PT_IN("Y", y), PT_OUT("Out", pt_op_output(op, "Out")),
             PT_INT("transpose_X", pt_op_int(op, "trans_x", false)),
             PT_INT("transpose_Y", pt_op_int(op, "trans_y", false)));
    return builder.last; /* it declares nothing, so it cannot fail */
}

void pt_pir_restore_offsets(pt_program *program) {
    for (size_t index = program->blocks.count; index-- > 0;) {
        pt_op_list ops = program->blocks.at[index]->ops;
        for (size_t i = ops.count; i-- > 0;)
            if (ops.at[i]->def)
                mark_sources(ops.at[i]);
    }
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            *op = keeping_offsets(*op);
            if ((*op)->def)
                mark_results(*op);
        }
    }
}
