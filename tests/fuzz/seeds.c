/* Seeds are made from the repository's fixtures, so they follow the ops and formats as those change. */
#include "fuzz/fuzz.h"

#include "io/file.h"
#include "ops/interface.h"
#include "support/op_program.h"

#include <glob.h>

typedef PT_VEC(const char *) path_list;

void add_seed(seed_folder *seeds, pt_bytes bytes) {
    pt_error error;
    const char *path = pt_format(seeds->arena, "%s/seed-%zu", seeds->path, seeds->count++);
    require(pt_file_write(seeds->arena, path, bytes, &error), &error);
}

static path_list fixtures(pt_arena *arena, const char *pattern) {
    glob_t found;
    path_list paths = {0};
    require(glob(pt_join(arena, SOURCE_DIR, "/", pattern), GLOB_BRACE, NULL, &found) == 0,
            &(pt_error){.message = "fixtures are missing"});
    for (size_t i = 0; i < found.gl_pathc; i++)
        PT_PUSH(arena, &paths, pt_format(arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

void add_seed_files(seed_folder *seeds, const char *pattern) {
    path_list paths = fixtures(seeds->arena, pattern);
    PT_EACH(path, paths) {
        pt_error error;
        pt_bytes bytes;
        require(pt_file_read(seeds->arena, *path, &bytes, &error), &error);
        add_seed(seeds, bytes);
    }
}

/* Not every program can be written in every format. */
static void add_program(seed_folder *seeds, const pt_program *program, pt_file_format format) {
    pt_bytes bytes;
    if (pt_model_print(program->arena, program, format, &bytes, &(pt_error){0}))
        add_seed(seeds, bytes);
}

/* Feeds the inputs, and fetches what the last op writes. */
static void add_interface(pt_program *program) {
    pt_block *block = program->blocks.at[0];
    pt_var_list inputs = pt_program_inputs(program->arena, program);
    pt_op_list body = block->ops;
    block->ops = (pt_op_list){0};
    for (size_t i = 0; i < inputs.count; i++)
        pt_block_append(block, pt_feed_op_new(program, inputs.at[i], i));
    const pt_op *last = NULL;
    PT_EACH(op, body) {
        pt_block_append(block, *op);
        last = *op;
    }
    size_t position = 0;
    pt_slot_list results = last ? last->outputs : (pt_slot_list){0};
    PT_EACH(slot, results)
        PT_EACH(var, *slot)
            if ((*var)->block)
                pt_block_append(block, pt_fetch_op_new(program, *var, position++));
}

typedef enum case_form { FORWARD, WITH_GRADIENT, WITH_WEIGHTS, CASE_FORMS } case_form;

static void add_case(seed_folder *seeds, const op_case *source, case_form form, pt_file_format format) {
    op_program_options options = {.backward = form == WITH_GRADIENT};
    pt_program *program = op_case_program(seeds->arena, source, options, &(pt_error){0});
    if (!program)
        return;
    PT_EACH(input, source->inputs)
        if (form == WITH_WEIGHTS && input->has_grad && !input->value.nesting)
            pt_block_find(program->blocks.at[0], input->name)->flags |= PT_PERSISTABLE | PT_IS_PARAMETER;
    add_interface(program);
    add_program(seeds, program, format);
    pt_arena_free(program->arena);
}

void add_seed_programs(seed_folder *seeds, pt_file_format format) {
    pt_error error;
    path_list paths = fixtures(seeds->arena, "{examples/*/*.{ptxt,pdmodel},tests/*/programs/*.ptxt}");
    PT_EACH(path, paths) {
        const pt_program *program = pt_model_load(seeds->arena, *path, NULL, NULL, &error);
        require(program, &error);
        add_program(seeds, program, format);
    }
    op_cases cases = {0};
    paths = fixtures(seeds->arena, "tests/ops/cases/*.jsonl");
    PT_EACH(path, paths)
        require(op_cases_load(seeds->arena, *path, &cases, &error), &error);
    PT_EACH(source, cases) {
        if (!source->covered_by)
            add_case(seeds, source, source->has_gradient ? (case_form)((source - cases.at) % CASE_FORMS) : FORWARD,
                     format);
    }
}
