/* Variants of valid programs go through the verifier, the passes and the interpreter. Any of them may refuse. */
#include "fuzz/fuzz.h"

#include "interp/session.h"
#include "io/onnx/onnx.h"
#include "io/text.h"
#include "ops/interface.h"
#include "support/op_case.h"
#include "support/programs.h"

enum { MOST_ELEMENTS = 4096, MOST_LOOP_STEPS = 20 };

/* Whether a value can be made up for it quickly. */
static bool is_small(const pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count = pt_dim_mul(count, shape.dims[axis] < 0 ? 2 : PT_MAX(shape.dims[axis], 1));
    return shape.rank >= 0 && count <= MOST_ELEMENTS && pt_dtype_is_real(var->dtype);
}

static bool give_weights(pt_program *program) {
    PT_EACH(var, program->vars)
        if (pt_var_is_stored(*var) && !is_small(*var))
            return false;
    give_random_weights(program, 1);
    return true;
}

/* Indices, sizes and offsets often come as data. Elements are 0 or 1 until this changes one. */
static void spoil_element(const pt_tensor *value, pt_rng *rng) {
    static const double wild[] = {-1, 2, 3, 5, 100, -100, INT32_MAX, INT32_MIN, 0x1p40, 0x1p62, NAN};
    if (pt_tensor_count(value) && pt_rng_below(rng, 4) == 0)
        store_element(value, pt_rng_below(rng, pt_tensor_count(value)), PICK(rng, wild));
}

static void run(pt_program *program, pt_rng *rng) {
    pt_error error;
    pt_var_list vars = pt_program_inputs(program->arena, program);
    PT_EACH(var, vars)
        if (!(*var)->block || !is_small(*var))
            return;
    pt_named_tensors inputs = random_inputs(program, 2), outputs;
    pt_pool *pool = pt_pool_new(program->arena);
    for (size_t i = 0; i < inputs.count; i++) {
        pt_tensor *value = &inputs.at[i].value;
        int64_t rows = value->shape.dims[0];
        spoil_element(value, rng);
        if (vars.at[i]->lod_level > 0)
            pt_tensor_set_lod(value, pool, &PT_INTS(0, rows / 2, rows), 1, &error);
    }
    pt_session *session = pt_session_new(program->arena, program, &error);
    pt_run_request request = {inputs.at, inputs.count, .threads = 1, .max_loop_steps = MOST_LOOP_STEPS};
    if (session)
        pt_session_run(session, &request, &outputs, &error);
}

static void rewrite_and_run(const pt_program *original, const char *pipeline, pt_rng *rng) {
    pt_program *program = pt_program_clone(original->arena, original);
    if (try_passes(program, pipeline, &(pt_error){0}))
        run(program, rng);
    pt_arena_free(program->arena);
}

/* Differentiates the mean of the first output by the float inputs or, without any, trains the weights. */
static void differentiate(pt_arena *arena, pt_bytes input, const pt_program *original, pt_rng *rng) {
    pt_var_list inputs = pt_program_inputs(arena, original), outputs = pt_program_outputs(arena, original);
    if (!outputs.count)
        return;
    pt_text text = {.arena = arena}, pipeline = {.arena = arena};
    pt_text_append(&text, input.at, input.count);
    if (original->blocks.count == 1)
        pt_text_printf(&text, "\nmean(\"%s\") -> the_loss\n", outputs.at[0]->name);
    pt_text_printf(&pipeline, "grad{loss=\"%s\"", original->blocks.count == 1 ? "the_loss" : outputs.at[0]->name);
    size_t without_inputs = pipeline.count;
    PT_EACH(var, inputs)
        if (pt_dtype_is_float((*var)->dtype) && !pt_var_is(*var, PT_STOP_GRADIENT))
            pt_text_printf(&pipeline, ",for=\"%s\"", (*var)->name);
    if (pipeline.count == without_inputs)
        pt_text_add(&pipeline, ",optimizer=adam,clip-norm=1");
    pt_text_add(&pipeline, "},amp{level=O2,samples=none}");
    pt_program *program = pt_text_parse(arena, (pt_bytes){(const uint8_t *)text.at, text.count}, &(pt_error){0});
    if (program && give_weights(program))
        rewrite_and_run(program, pipeline.at, rng);
}

static void export(const pt_program *program, pt_rng *rng) {
    pt_arena *arena = pt_arena_new(program->arena);
    pt_text text = {.arena = arena};
    int opset = pt_rng_below(rng, 2) ? 0 : PT_ONNX_OLDEST_OPSET;
    const pt_onnx *onnx = pt_onnx_build(arena, program, opset, &(pt_error){0});
    if (onnx)
        pt_onnx_print(onnx, pt_text_sink(&text), NULL, NULL, &(pt_error){0});
    pt_arena_free(arena);
}

static void run_programs(pt_arena *arena, pt_bytes input) {
    pt_program *program = pt_text_parse(arena, input, &(pt_error){0});
    if (!program || !give_weights(program))
        return;
    program_errors(program);
    pt_rng rng = {0};
    PT_EACH(byte, input)
        rng.state = rng.state * 31 + *byte;
    run(program, &rng);
    export(program, &rng);
    rewrite_and_run(program, "amp{level=O2,target=native,samples=none},fix-casts,grad-casts", &rng);
    static const char *const others[] = {"decompose{samples=none},merge-repeats,fuse,dead-code",
                                         "amp{dtype=bf16},fold-casts,widen", "fold-batch-norm,fold-constants",
                                         "amp{tolerance=1e-4}"};
    /* All but the first run the program themselves, and would wait for an endless loop. */
    rewrite_and_run(program, program->blocks.count == 1 ? PICK(&rng, others) : others[0], &rng);
    differentiate(arena, input, program, &rng);
}

static void sow_programs(seed_folder *seeds) {
    add_seed_programs(seeds, PT_FORMAT_TEXT);
}

const fuzz_target programs_target = {"programs", sow_programs, run_programs, mutate_words};
