#include "io/layout.h"

#include "base/text.h"
#include "io/checkpoint/checkpoint.h"
#include "io/content.h"
#include "io/params.h"
#include "io/path.h"

static const char *const program_extensions[] = {".pdmodel", ".json", ".ptxt", ".pb"};
static const char *const usual_programs[] = {"model.pdmodel",  "inference.pdmodel", "model.json",
                                             "inference.json", "__model__",         "model"};
/* These often name something else, so they count only if they hold records. A checkpoint comes last. */
static const char *const other_params_extensions[] = {".params", ".pdparams"};
static const char *const usual_params[] = {"__params__", "params"};

bool pt_is_usual_program_name(const char *name) {
    for (size_t i = 0; i < PT_COUNT(usual_programs); i++)
        if (pt_equal(name, usual_programs[i]))
            return true;
    return false;
}

static const char *find_in_folder(pt_arena *arena, const char *folder, pt_error *error) {
    for (size_t i = 0; i < PT_COUNT(usual_programs); i++) {
        const char *path = pt_path_join(arena, folder, usual_programs[i]);
        if (pt_path_is_file(path) && pt_content_of_file(arena, path) != PT_CONTENT_JSON)
            return path;
    }
    const char *found = NULL;
    pt_paths files = pt_folder_files(arena, folder);
    PT_EACH(path, files) {
        if (!pt_ends_with(*path, ".pdmodel") && !pt_content_is_program(pt_content_of_file(arena, *path)))
            continue;
        if (found) {
            pt_error_set(error, PT_FAILED, "%s: this folder holds several programs, such as %s and %s", folder,
                         pt_path_name(found), pt_path_name(*path));
            pt_error_hint(error, "name one of them");
            return NULL;
        }
        found = *path;
    }
    if (!found)
        pt_error_set(error, PT_FAILED, "%s: this folder holds no program (a .pdmodel, .json or __model__ file)",
                     folder);
    return found;
}

const char *pt_find_program(pt_arena *arena, const char *path, pt_error *error) {
    bool is_folder = *path && pt_path_is_folder(path);
    if (!is_folder && pt_path_exists(path))
        return path;
    for (size_t i = 0; i < PT_COUNT(program_extensions); i++) {
        const char *extended = pt_format(arena, "%s%s", path, program_extensions[i]);
        if (pt_path_is_file(extended) && (!is_folder || pt_content_is_program(pt_content_of_file(arena, extended))))
            return extended;
    }
    return is_folder ? find_in_folder(arena, path, error) : path; /* reading it will say what is wrong */
}

const char *pt_params_path(pt_arena *arena, const char *program_path) {
    return pt_format(arena, "%s.pdiparams", pt_path_stem(arena, program_path));
}

bool pt_seems_program(pt_arena *arena, const char *path) {
    if (pt_ends_with(path, ".pdmodel") || pt_ends_with(path, ".ptxt") || pt_equal(pt_path_name(path), "__model__"))
        return true;
    pt_content content = pt_content_of_file(arena, path);
    return pt_content_is_program(content) ||
           (pt_ends_with(path, ".json") && content != PT_CONTENT_JSON && pt_path_exists(pt_params_path(arena, path)));
}

static bool holds_records(pt_arena *arena, const char *path) {
    pt_content content = pt_content_of_file(arena, path);
    return content == PT_CONTENT_WEIGHTS || content == PT_CONTENT_LFS_POINTER; /* the pointer is refused by name */
}

/* One file is enough: that others are missing is then an error, not a program without weights. */
static bool holds_a_weight(pt_arena *arena, const pt_program *program, const char *folder) {
    if (!pt_path_is_folder(folder))
        return false;
    PT_EACH(var, program->vars) {
        const char *path = pt_var_is_stored(*var) ? pt_params_var_path(arena, folder, *var) : NULL;
        if (path && holds_records(arena, path))
            return true;
    }
    return false;
}

const char *pt_find_params(pt_arena *arena, const pt_program *program, const char *program_path) {
    const char *path = pt_params_path(arena, program_path), *folder = pt_path_folder(arena, program_path);
    if (pt_path_exists(path))
        return path;
    for (size_t i = 0; i < PT_COUNT(other_params_extensions); i++) {
        path = pt_format(arena, "%s%s", pt_path_stem(arena, program_path), other_params_extensions[i]);
        if (holds_records(arena, path))
            return path;
    }
    for (size_t i = 0; i < PT_COUNT(usual_params); i++) {
        path = pt_path_join(arena, folder, usual_params[i]);
        if (holds_records(arena, path) || holds_a_weight(arena, program, path))
            return path;
    }
    if (holds_a_weight(arena, program, folder))
        return *folder ? folder : ".";
    path = pt_checkpoint_path(arena, program_path, PT_CHECKPOINT_PARAMETERS);
    return pt_content_of_file(arena, path) == PT_CONTENT_PICKLE ? path : NULL;
}
