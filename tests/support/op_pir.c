#include "support/op_pir.h"

#include "base/text.h"
#include "io/pir/pir.h"
#include "io/pir/spelling.h"
#include "ops/interface.h"
#include "support/op_program.h"

static void read_instead(const pt_block *block, const pt_var *old, pt_var *new) {
    PT_EACH(op, block->ops)
        PT_EACH(slot, (*op)->inputs)
            PT_EACH(var, *slot)
                *var = *var == old ? new : *var;
}

/* A case has new variables for all outputs, but real programs update the state of such ops in place. */
static void update_in_place(pt_op *op, const pt_pir_spelling *spelling, pt_error *error) {
    pt_builder builder = {.block = op->block, .error = error};
    PT_EACH(result, spelling->results) {
        const pt_pir_port *operand = result->overwrites >= 0 ? &spelling->operands.at[result->overwrites] : NULL;
        const pt_slot *inputs = operand ? pt_slots_find(&op->inputs, operand->slot->name) : NULL;
        pt_slot *outputs = operand ? pt_slots_find(&op->outputs, result->slot->name) : NULL;
        for (size_t i = 0; inputs && outputs && i < PT_MIN(inputs->count, outputs->count); i++) {
            read_instead(op->block, outputs->at[i], inputs->at[i]);
            PT_BUILD(&builder, assign, PT_IN("X", inputs->at[i]), PT_OUT("Out", outputs->at[i]));
            outputs->at[i] = inputs->at[i];
        }
        if (outputs && !inputs)
            outputs->count = 0;
    }
}

bool op_case_print_pir(const op_case *source, bool backward, pt_bytes *json, pt_error *error) {
    pt_arena *arena = pt_arena_new(source->arena);
    pt_program *program = op_case_program(arena, source, (op_program_options){.backward = backward}, error);
    bool done = program != NULL;
    if (done) {
        pt_block *block = program->blocks.at[0];
        pt_pir_spellings spellings = pt_pir_column_of(source->def->type).spellings;
        if (spellings.count)
            update_in_place(block->ops.at[0], spellings.at[0], error);
        size_t column = 0;
        PT_EACH(output, source->outputs)
            if (output->value.kind != PT_VALUE_NONE || (backward && output->has_grad))
                pt_block_append(block, pt_fetch_op_new(program, pt_block_find(block, output->name), column++));
        PT_EACH(input, source->inputs) {
            pt_var *gradient = pt_block_find(block, pt_format(arena, "%s" PT_GRAD_SUFFIX, input->name));
            if (gradient && input->grad.kind != PT_VALUE_NONE)
                pt_block_append(block, pt_fetch_op_new(program, gradient, column++));
        }
        done = pt_pir_print(source->arena, program, json, error);
    }
    pt_arena_free(arena);
    return done;
}
