/* Writing a model as a folder that can take the place of the one that it came from. */
#ifndef PT_IO_MODEL_FOLDER_H
#define PT_IO_MODEL_FOLDER_H

#include "io/model_save.h"

/* Where the program and its weights go in `folder`: under the names that they have in the source. */
pt_model_files pt_folder_model_files(pt_arena *arena, const pt_model_files *source, const char *folder);
/* Adds what else the folder needs, once the program and its weights are drafted. */
bool pt_complete_folder(const pt_saving *saving, const char *folder);

#endif
