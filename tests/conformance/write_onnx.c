/* For through_onnx.py: writes case N of a file in each variant as N.VARIANT.onnx, or else as N.VARIANT.refused. Prints
 * the ops that have an ONNX form. */
#include "api/onnx.h"
#include "io/onnx/onnx.h"
#include "ir/weight.h"
#include "ops/interface.h"
#include "support/op_program.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct variant {
    const char *name;
    double unknown_chance;
    bool stores_later_inputs; /* all but the first are weights */
    pt_dtype floats;
    int opset;
} variant;

static const variant variants[] = {
    {"plain", .floats = PT_FP32},
    {"free", .unknown_chance = 1, .floats = PT_FP32},
    {"stored", .unknown_chance = 0.5, .stores_later_inputs = true, .floats = PT_FP32},
    {"oldest", .floats = PT_FP32, .opset = PT_ONNX_OLDEST_OPSET},
    {"newest", .floats = PT_FP32, .opset = PT_ONNX_NEWEST_OPSET},
    {"fp16", .floats = PT_FP16},
};

static bool needs_32_bits(const pt_op_def *def) {
    PT_EACH(slot, def->inputs)
        if (slot->flags & PT_SLOT_EXACT)
            return true;
    return def->precision == PT_CLASS_NEVER;
}

/* ONNX takes no offsets, so the rows of one sequence are fed as a plain tensor, unless the op only counts them. */
static op_case varied(const op_case *source, const variant *v) {
    op_case copy = op_case_copy(source);
    PT_EACH(input, copy.inputs) {
        const pt_slot_def *slot = pt_input_def(source->def, input->slot);
        if (input->value.dtype == PT_FP32 && slot && slot->role == PT_SLOT_COMPUTE && !needs_32_bits(source->def))
            input->value = op_case_converted(&copy, &input->value, v->floats);
        if (slot && slot->role != PT_SLOT_SHAPE && pt_tensor_lod_levels(&input->value) == 1 &&
            pt_tensor_lod(&input->value, 0).count == 2)
            input->value.nesting = NULL;
    }
    return copy;
}

static void store(pt_program *program, const case_operand *input) {
    pt_var *var = pt_block_find(program->blocks.at[0], input->name);
    pt_var_set_shape(var, &input->value.shape);
    var->flags |= PT_PERSISTABLE;
    var->weight = pt_weight_new(program, &input->value);
}

/* What only a gradient op reads is no result. */
static void fetch_results(pt_program *program, const op_case *source) {
    pt_block *block = program->blocks.at[0];
    size_t column = 0;
    PT_EACH(output, source->outputs) {
        const pt_slot_def *slot = pt_output_def(source->def, output->slot);
        if (output->value.kind != PT_VALUE_NONE && slot->role != PT_SLOT_SHAPE && !(slot->flags & PT_SLOT_SIDE))
            pt_block_append(block, pt_fetch_op_new(program, pt_block_find(block, output->name), column++));
    }
}

static bool print_case(pt_arena *arena, const op_case *source, const variant *v, pt_text *out, pt_error *error) {
    op_case given = varied(source, v);
    pt_rng rng = {0};
    pt_program *program = op_case_program(arena, &given, (op_program_options){false, v->unknown_chance, &rng}, error);
    if (!program)
        return false;
    for (size_t i = 1; v->stores_later_inputs && i < given.inputs.count; i++)
        if (!given.inputs.at[i].value.nesting)
            store(program, &given.inputs.at[i]);
    fetch_results(program, &given);
    const pt_program *simpler = pt_program_for_onnx(arena, program, error);
    const pt_onnx *onnx = simpler ? pt_onnx_build(arena, simpler, v->opset, error) : NULL;
    return onnx && pt_onnx_print(onnx, pt_text_sink(out), NULL, NULL, error);
}

static bool write_case(const op_case *source, const char *stem, pt_error *error) {
    pt_arena *arena = pt_arena_new(source->arena);
    bool done = true;
    for (const variant *v = variants; done && v < variants + PT_COUNT(variants); v++) {
        pt_error refusal;
        pt_text text = {.arena = arena};
        bool is_printed = print_case(arena, source, v, &text, &refusal);
        if (!is_printed)
            pt_text_add(&text, refusal.message);
        done = pt_file_write(arena, pt_format(arena, "%s.%s.%s", stem, v->name, is_printed ? "onnx" : "refused"),
                             (pt_bytes){(const uint8_t *)text.at, text.count}, error);
    }
    pt_arena_free(arena);
    return done;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: write_onnx CASES.jsonl FOLDER\n", stderr);
        return 2;
    }
    pt_arena *arena = pt_arena_root();
    op_cases cases = {0};
    pt_error error = {.message = "out of memory"};
    bool done = arena && op_cases_load(arena, argv[1], &cases, &error);
    for (size_t i = 0; done && i < cases.count; i++) {
        const op_case *each = &cases.at[i];
        if (!each->covered_by && (pt_has_onnx_form(each->def) || each->def->decompose))
            done = write_case(each, pt_format(arena, "%s/%zu", argv[2], i), &error);
    }
    for (size_t i = 0; i < pt_op_def_count; i++)
        if (pt_has_onnx_form(pt_op_defs[i]))
            puts(pt_op_defs[i]->type);
    if (!done)
        (void)fprintf(stderr, "write_onnx: %s\n", error.message);
    pt_arena_free(arena);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
