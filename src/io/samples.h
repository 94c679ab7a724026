/* Inputs for several runs. */
#ifndef PT_IO_SAMPLES_H
#define PT_IO_SAMPLES_H

#include "io/path.h"

/* The path itself if it is no folder. Otherwise the samples in the folder, sorted, or if it has none those in its
 * subfolders. Fails if there are none. */
bool pt_sample_files(pt_arena *arena, const char *path, pt_paths *files, pt_error *error);

#endif
