/* Inputs for runs, from files of arrays and from pictures. Errors start with the path. */
#ifndef PT_IO_SAMPLES_H
#define PT_IO_SAMPLES_H

#include "io/path.h"
#include "io/picture/config.h"
#include "io/picture/picture.h"
#include "ir/program.h"
#include "ir/tensor.h"

/* The path itself if it is no folder. Otherwise the samples in the folder, sorted, or if it has none those in its
 * subfolders. Fails if there are none. */
bool pt_list_samples(pt_arena *arena, const char *path, bool has_config, pt_paths *files, pt_error *error);
/* The same without pictures. */
bool pt_sample_files(pt_arena *arena, const char *path, pt_paths *files, pt_error *error);

typedef struct pt_sample_reader {
    pt_arena *arena;
    const pt_program *program;
    const char *config_path; /* how pictures are prepared; may be NULL */
    const pt_config *config; /* read when the first picture needs it */
    pt_view view;            /* of the last sample */
} pt_sample_reader;

/* Appends the inputs, which last as long as `arena`. */
bool pt_read_sample(pt_arena *arena, pt_sample_reader *reader, const char *path, pt_named_tensors *inputs,
                    pt_error *error);

#endif
