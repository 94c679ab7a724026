#include "io/samples.h"

#include "io/content.h"
#include "io/file.h"
#include "io/npz.h"
#include "io/picture/prepare.h"
#include "ops/interface.h"

#include <strings.h>

/* An .npz is a zip archive, whose first member's header ends in a name with .npy. */
static bool holds_arrays(pt_bytes bytes) {
    enum { AT_NAME_LENGTH = 26, AT_NAME = 30, EXTENSION = sizeof ".npy" - 1 };
    if (pt_content_of(bytes) != PT_CONTENT_ZIP || bytes.count < AT_NAME)
        return pt_content_of(bytes) == PT_CONTENT_NPY;
    size_t end = AT_NAME + bytes.at[AT_NAME_LENGTH] + ((size_t)bytes.at[AT_NAME_LENGTH + 1] << 8);
    return end <= bytes.count && memcmp(bytes.at + end - EXTENSION, ".npy", EXTENSION) == 0;
}

static bool is_named_as_picture(const char *path) {
    static const char *const extensions[] = {".jpg", ".jpeg", ".png", ".bmp"};
    for (size_t i = 0; i < PT_COUNT(extensions); i++)
        if (strcasecmp(pt_path_extension(path), extensions[i]) == 0)
            return true;
    return false;
}

typedef enum sample_kind { NO_SAMPLE, ARRAYS, PICTURE } sample_kind;

/* A file that is only named as a sample counts too, so that its damage is reported. */
static sample_kind kind_of(pt_arena *arena, const char *path) {
    const char *extension = pt_path_extension(path);
    if (pt_starts_with(pt_path_name(path), "._")) /* what macOS adds to each file on other systems */
        return NO_SAMPLE;
    if (strcasecmp(extension, ".npz") == 0 || strcasecmp(extension, ".npy") == 0)
        return ARRAYS;
    if (is_named_as_picture(path))
        return PICTURE;
    pt_arena *scratch = pt_arena_new(arena);
    pt_bytes bytes = {0};
    pt_file_read(scratch, path, &bytes, &(pt_error){0});
    sample_kind kind = holds_arrays(bytes) ? ARRAYS : pt_is_picture(bytes) ? PICTURE : NO_SAMPLE;
    pt_arena_free(scratch);
    return kind;
}

static pt_paths samples_among(pt_arena *arena, pt_paths files, bool takes_pictures) {
    pt_paths samples = {0};
    PT_EACH(file, files) {
        sample_kind kind = kind_of(arena, *file);
        if (kind == ARRAYS || (kind == PICTURE && takes_pictures))
            PT_PUSH(arena, &samples, *file);
    }
    return samples;
}

static bool list_samples(pt_arena *arena, const char *path, bool takes_pictures, pt_paths *files) {
    *files = (pt_paths){0};
    if (!pt_path_is_folder(path))
        PT_PUSH(arena, files, path);
    else if (!(*files = samples_among(arena, pt_folder_files(arena, path), takes_pictures)).count)
        *files = samples_among(arena, pt_files_below(arena, path), takes_pictures);
    return files->count;
}

bool pt_sample_files(pt_arena *arena, const char *path, pt_paths *files, pt_error *error) {
    return list_samples(arena, path, false, files) || pt_fail(error, "%s: the folder holds no .npz file", path);
}

/* Pictures that lie beside arrays are strays, such as plots, unless something says how to prepare them. */
bool pt_list_samples(pt_arena *arena, const char *path, bool has_config, pt_paths *files, pt_error *error) {
    return list_samples(arena, path, has_config, files) || list_samples(arena, path, true, files) ||
           pt_fail(error, "%s: the folder holds no .npz file and no picture", path);
}

static bool read_picture(pt_arena *arena, pt_arena *scratch, pt_sample_reader *reader, pt_bytes bytes,
                         pt_named_tensors *inputs, pt_error *error) {
    pt_picture picture;
    if (reader->config_path && !reader->config &&
        !(reader->config = pt_config_load(reader->arena, reader->config_path, error)))
        return false;
    return pt_picture_decode(scratch, bytes, &picture, error) &&
           pt_prepare_picture(arena, reader->config, picture, pt_program_inputs(scratch, reader->program), inputs,
                              &reader->view, error);
}

bool pt_read_sample(pt_arena *arena, pt_sample_reader *reader, const char *path, pt_named_tensors *inputs,
                    pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    pt_bytes bytes;
    reader->view = (pt_view){0};
    bool done = pt_file_read(scratch, path, &bytes, error);
    if (done) {
        bool is_picture = pt_is_picture(bytes) || (is_named_as_picture(path) && !holds_arrays(bytes));
        done = (is_picture ? read_picture(arena, scratch, reader, bytes, inputs, error)
                           : pt_npz_parse(arena, bytes, inputs, error)) ||
               pt_failed_at(error, "%s", path);
    }
    pt_arena_free(scratch);
    return done;
}
