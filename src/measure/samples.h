/* The inputs of several runs. Each is loaded when it is wanted, so that memory does not grow with their number. */
#ifndef PT_MEASURE_SAMPLES_H
#define PT_MEASURE_SAMPLES_H

#include "io/picture/config.h"
#include "io/picture/picture.h"
#include "ir/program.h"
#include "ir/tensor.h"

typedef struct pt_sample {
    const char *name; /* for messages; NULL if it has none */
    pt_named_tensors inputs;
    pt_view view; /* if it is a picture, and `name` its path */
} pt_sample;

/* A kind of samples puts this first in a struct of its own. */
typedef struct pt_samples {
    size_t count;
    /* The sample lasts as long as `arena`, and is the same each time. Several threads may load at once. */
    bool (*load)(const struct pt_samples *samples, size_t index, pt_arena *arena, pt_sample *sample, pt_error *error);
    const pt_config *config; /* which says what the outputs mean; may be NULL */
} pt_samples;

typedef struct pt_sample_source {
    const char *path; /* a file or a folder, of arrays or pictures */
    const pt_program *program;
    const char *program_path,
        *preprocess; /* where its config may lie, and a config to take first; either may be NULL */
} pt_sample_source;

/* NULL on failure. */
const pt_samples *pt_samples_open(pt_arena *arena, pt_sample_source source, pt_error *error);
/* Of inputs that are in memory, and outlast the result. */
const pt_samples *pt_samples_of(pt_arena *arena, const pt_sample *list, size_t count);

#endif
