#include "measure/samples.h"

#include "io/samples.h"
#include "ops/interface.h"

typedef struct sample_files {
    pt_samples samples;
    pt_paths paths;
    pt_sample_reader reader;
    const char *only_input; /* the name for an array that has none, or "" */
} sample_files;

static bool load_file(const pt_samples *samples, size_t index, pt_arena *arena, pt_sample *sample, pt_error *error) {
    const sample_files *files = (const sample_files *)samples;
    *sample = (pt_sample){.name = files->paths.at[index]};
    pt_sample_reader reader = files->reader;
    reader.arena = arena;
    if (!pt_read_sample(arena, &reader, sample->name, &sample->inputs, error))
        return false;
    sample->view = reader.view;
    if (sample->inputs.count == 1 && !*sample->inputs.at[0].name)
        sample->inputs.at[0].name = files->only_input;
    return true;
}

/* A config that nobody named may be of some other kind. That is an error only once a picture needs it. */
static bool read_configs(pt_arena *arena, pt_sample_source source, sample_files *files, pt_error *error) {
    const char *found = pt_find_config(arena, source.program_path);
    const pt_config *beside = found ? pt_config_load(arena, found, &(pt_error){0}) : NULL;
    const pt_config *config = source.preprocess ? pt_config_load(arena, source.preprocess, error) : beside;
    files->reader = (pt_sample_reader){NULL, source.program, config ? config->path : found, .config = config};
    files->samples.config = beside && config && config->task == PT_TASK_UNKNOWN ? beside : config;
    return config || !source.preprocess;
}

/* A pipe can be read only once. */
static const pt_samples *hold_the_only_one(pt_arena *arena, const pt_samples *samples, pt_error *error) {
    pt_sample *sample = PT_NEW(arena, pt_sample);
    if (!samples->load(samples, 0, arena, sample, error))
        return NULL;
    sample->view = (pt_view){0};
    pt_samples *held = (pt_samples *)pt_samples_of(arena, sample, 1);
    held->config = samples->config;
    return held;
}

const pt_samples *pt_samples_open(pt_arena *arena, pt_sample_source source, pt_error *error) {
    sample_files *files = PT_NEW(arena, sample_files);
    if (!read_configs(arena, source, files, error) ||
        !pt_list_samples(arena, source.path, files->reader.config_path, &files->paths, error))
        return NULL;
    pt_var_list inputs = pt_program_inputs(arena, source.program);
    files->only_input = inputs.count == 1 ? inputs.at[0]->name : "";
    files->samples.count = files->paths.count;
    files->samples.load = load_file;
    return pt_path_is_file(files->paths.at[0]) ? &files->samples : hold_the_only_one(arena, &files->samples, error);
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
    *held = (held_samples){{count, load_held, NULL}, list};
    return &held->samples;
}
