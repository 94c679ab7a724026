#include "measure/samples.h"

#include "io/npz.h"
#include "io/samples.h"
#include "ops/interface.h"

typedef struct array_files {
    pt_samples samples;
    pt_paths paths;
    const char *only_input; /* the name for an array that has none, or "" */
} array_files;

static bool load_arrays(const pt_samples *samples, size_t index, pt_arena *arena, pt_sample *sample, pt_error *error) {
    const array_files *files = (const array_files *)samples;
    *sample = (pt_sample){.name = files->paths.at[index]};
    if (!pt_npz_load(arena, sample->name, &sample->inputs, error))
        return false;
    if (sample->inputs.count == 1 && !*sample->inputs.at[0].name)
        sample->inputs.at[0].name = files->only_input;
    return true;
}

const pt_samples *pt_samples_open(pt_arena *arena, const char *path, const pt_program *program, pt_error *error) {
    array_files *files = PT_NEW(arena, array_files);
    if (!pt_sample_files(arena, path, &files->paths, error))
        return NULL;
    pt_var_list inputs = pt_program_inputs(arena, program);
    files->only_input = inputs.count == 1 ? inputs.at[0]->name : "";
    files->samples = (pt_samples){files->paths.count, load_arrays};
    return &files->samples;
}

typedef struct held_samples {
    pt_samples samples;
    const pt_sample *list;
} held_samples;

static bool load_held(const pt_samples *samples, size_t index, pt_arena *arena, pt_sample *sample, pt_error *error) {
    *sample = ((const held_samples *)samples)->list[index];
    return true;
}

const pt_samples *pt_samples_of(pt_arena *arena, const pt_sample *list, size_t count) {
    held_samples *held = PT_NEW(arena, held_samples);
    *held = (held_samples){{count, load_held}, list};
    return &held->samples;
}
