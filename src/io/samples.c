#include "io/samples.h"

#include "base/text.h"

bool pt_sample_files(pt_arena *arena, const char *path, pt_paths *files, pt_error *error) {
    *files = (pt_paths){0};
    if (!pt_path_is_folder(path)) {
        PT_PUSH(arena, files, path);
        return true;
    }
    pt_paths all = pt_folder_files(arena, path);
    PT_EACH(file, all)
        if (pt_equal(pt_path_extension(*file), ".npz"))
            PT_PUSH(arena, files, *file);
    return files->count || pt_fail(error, "%s: the folder holds no .npz file", path);
}
