#include "api/onnx.h"

#include "io/onnx/onnx.h"
#include "ops/types.h"
#include "passes/decompose/expand.h"

static bool needs_decomposing(const void *context, const pt_op *op) {
    return op->def && op->def->decompose && !op->def->forward && pt_dtype_is_float(pt_op_precision(op)) &&
           !pt_has_onnx_form(op->def);
}

static bool has_op_to_decompose(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (needs_decomposing(NULL, *op))
                return true;
    return false;
}

const pt_program *pt_program_for_onnx(pt_arena *arena, const pt_program *program, pt_error *error) {
    if (!has_op_to_decompose(program))
        return program;
    pt_program *copy = pt_program_clone(arena, program);
    pt_outcomes outcomes;
    return pt_decompose_chosen(arena, copy, needs_decomposing, NULL, &outcomes, error) ? copy : NULL;
}
