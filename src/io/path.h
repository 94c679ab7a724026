/* Taking paths apart, and asking what is there. */
#ifndef PT_IO_PATH_H
#define PT_IO_PATH_H

#include "base/vec.h"

/* What follows the last slash. */
const char *pt_path_name(const char *path);
/* What precedes the name: empty, or ending in a slash. */
const char *pt_path_folder(pt_arena *arena, const char *path);
/* From the last dot of the name, or the empty end of the path. A leading dot does not count. */
const char *pt_path_extension(const char *path);
/* The path without its extension. */
const char *pt_path_stem(pt_arena *arena, const char *path);
const char *pt_path_join(pt_arena *arena, const char *folder, const char *name);

/* The one absolute spelling of a place, which need not exist. Links are followed, except as the last name. */
const char *pt_path_resolved(pt_arena *arena, const char *path);

/* These follow symbolic links. An empty path is the current folder. */
bool pt_path_exists(const char *path);
bool pt_path_is_file(const char *path);
bool pt_path_is_folder(const char *path);
/* Whether replacing the file `target` changes what `path` names. A link at `target` would be replaced, not followed. */
bool pt_path_leads_to(const char *path, const char *target);

typedef PT_VEC(const char *) pt_paths;

/* The paths of the regular files in a folder, sorted. None if it cannot be read. */
pt_paths pt_folder_files(pt_arena *arena, const char *folder);
/* Likewise its folders, without hidden ones and links. */
pt_paths pt_subfolders(pt_arena *arena, const char *folder);
/* The files of the folder, and then those of its subfolders at any depth. */
pt_paths pt_files_below(pt_arena *arena, const char *folder);

#endif
