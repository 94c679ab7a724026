#include "io/samples.h"

#include "io/content.h"
#include "io/file.h"

#include <strings.h>

/* An .npz is a zip archive, whose first member's header ends in a name with .npy. */
static bool holds_arrays(pt_bytes bytes) {
    enum { AT_NAME_LENGTH = 26, AT_NAME = 30, EXTENSION = sizeof ".npy" - 1 };
    if (pt_content_of(bytes) != PT_CONTENT_ZIP || bytes.count < AT_NAME)
        return pt_content_of(bytes) == PT_CONTENT_NPY;
    size_t end = AT_NAME + bytes.at[AT_NAME_LENGTH] + ((size_t)bytes.at[AT_NAME_LENGTH + 1] << 8);
    return end <= bytes.count && memcmp(bytes.at + end - EXTENSION, ".npy", EXTENSION) == 0;
}

/* A file that is only named as a sample counts too, so that its damage is reported. */
static bool is_sample(pt_arena *arena, const char *path) {
    static const char *const extensions[] = {".npz", ".npy"};
    if (pt_starts_with(pt_path_name(path), "._")) /* what macOS adds to each file on other systems */
        return false;
    for (size_t i = 0; i < PT_COUNT(extensions); i++)
        if (strcasecmp(pt_path_extension(path), extensions[i]) == 0)
            return true;
    pt_arena *scratch = pt_arena_new(arena);
    pt_bytes bytes;
    bool answer = pt_file_read(scratch, path, &bytes, &(pt_error){0}) && holds_arrays(bytes);
    pt_arena_free(scratch);
    return answer;
}

static pt_paths samples_among(pt_arena *arena, pt_paths files) {
    pt_paths samples = {0};
    PT_EACH(file, files)
        if (is_sample(arena, *file))
            PT_PUSH(arena, &samples, *file);
    return samples;
}

bool pt_sample_files(pt_arena *arena, const char *path, pt_paths *files, pt_error *error) {
    *files = (pt_paths){0};
    if (!pt_path_is_folder(path)) {
        PT_PUSH(arena, files, path);
        return true;
    }
    *files = samples_among(arena, pt_folder_files(arena, path));
    if (!files->count)
        *files = samples_among(arena, pt_files_below(arena, path));
    return files->count || pt_fail(error, "%s: the folder holds no .npz file", path);
}
