/* The parsers of programs, weights and arrays. */
#include "fuzz/fuzz.h"

#include "io/npy.h"
#include "io/npz.h"
#include "io/params.h"
#include "ir/weight.h"
#include "ops/verify.h"
#include "support/programs.h"

static pt_bytes converted(pt_arena *arena, pt_bytes file, pt_file_format format) {
    pt_error error;
    const pt_program *program = pt_model_parse(arena, file, NULL, &error);
    require(program && pt_model_print(arena, program, format, &file, &error), &error);
    return file;
}

static void require_return_through_text(pt_arena *arena, pt_bytes program_desc) {
    pt_bytes before = converted(arena, program_desc, PT_FORMAT_PROGRAM_DESC);
    pt_bytes after = converted(arena, converted(arena, before, PT_FORMAT_TEXT), PT_FORMAT_PROGRAM_DESC);
    require(after.count == before.count && pt_bytes_start_with(after, before.at, before.count),
            &(pt_error){.message = "the text form changes a ProgramDesc"});
}

/* Whatever is read can be verified and written in any format, or refused. ProgramDesc and text read back. */
static void run_program_file(pt_arena *arena, pt_bytes input) {
    pt_error error;
    const pt_program *program = pt_model_parse(arena, input, NULL, &error);
    if (!program)
        return;
    pt_verify(arena, program, PT_FIND_ERRORS);
    pt_bytes written;
    if (pt_model_print(arena, program, PT_FORMAT_PROGRAM_DESC, &written, &error))
        require_return_through_text(arena, written);
    if (pt_model_print(arena, program, PT_FORMAT_TEXT, &written, &error))
        require(pt_model_parse(arena, written, NULL, &error), &error);
    if (input.count % 8 == 0) /* it takes longer than all the rest */
        pt_model_print(arena, program, PT_FORMAT_PIR, &written, &error);
}

static void sow_program_desc(seed_folder *seeds) {
    add_seed_programs(seeds, PT_FORMAT_PROGRAM_DESC);
}

static void sow_pir(seed_folder *seeds) {
    add_seed_programs(seeds, PT_FORMAT_PIR);
}

static void sow_text(seed_folder *seeds) {
    add_seed_programs(seeds, PT_FORMAT_TEXT);
    add_seed_files(seeds, "{examples/*,tests/*/programs}/*.ptxt");
}

const fuzz_target program_desc_target = {"program-desc", sow_program_desc, run_program_file, NULL};
const fuzz_target pir_target = {"pir", sow_pir, run_program_file, mutate_words};
const fuzz_target text_target = {"text", sow_text, run_program_file, NULL};

static pt_program *weighted_program(pt_arena *arena) {
    return parse_program(arena, "weight a: fp32[2, 3]; weight b: int64[?]; weight c: fp16[?, ?]; weight d: bool[]");
}

static void sow_weights(seed_folder *seeds) {
    pt_program *program = weighted_program(seeds->arena);
    give_random_weights(program, 1);
    for (size_t levels = 0; levels < 2; levels++) {
        pt_weight *ragged = find_var(program, "b")->weight;
        pt_ints offsets = PT_INTS(0, 1, 2);
        ragged->lod = &offsets;
        ragged->lod_levels = levels;
        pt_error error;
        pt_text records = {.arena = seeds->arena};
        require(pt_params_write(program, pt_text_sink(&records), &error), &error);
        add_seed(seeds, (pt_bytes){(const uint8_t *)records.at, records.count});
    }
}

static void run_weights(pt_arena *arena, pt_bytes input) {
    pt_error error;
    pt_program *program = weighted_program(arena);
    if (!pt_params_parse(program, input, &error))
        return;
    PT_EACH(var, program->vars)
        pt_weight_load((*var)->weight, pt_pool_new(arena), &(pt_tensor){0}, &error);
    pt_weight_retype(find_var(program, "c"), PT_FP32);
    require(pt_params_write(program, pt_text_sink(&(pt_text){.arena = arena}), &error), &error);
}

const fuzz_target weights_target = {"weights", sow_weights, run_weights, NULL};

/* An archive's checksums stop most changes to its arrays, so those are seeds by themselves too. */
static void sow_npz(seed_folder *seeds) {
    pt_error error;
    pt_named_tensors arrays = {0};
    add_seed_files(seeds, "tests/io/*.npz");
    require(pt_npz_load(seeds->arena, SOURCE_DIR "/tests/io/numpy.npz", &arrays, &error), &error);
    PT_EACH(array, arrays) {
        pt_bytes bytes;
        require(pt_npy_print(seeds->arena, &array->value, &bytes, &error), &error);
        add_seed(seeds, bytes);
    }
}

static void run_npz(pt_arena *arena, pt_bytes input) {
    pt_error error;
    pt_named_tensors arrays = {0};
    if (pt_npz_parse(arena, input, &arrays, &error))
        PT_EACH(array, arrays)
            pt_npy_print(arena, &array->value, &(pt_bytes){0}, &error);
}

const fuzz_target npz_target = {"npz", sow_npz, run_npz, NULL};
