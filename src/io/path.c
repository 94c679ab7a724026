#include "io/path.h"

#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

const char *pt_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *pt_path_folder(pt_arena *arena, const char *path) {
    return pt_string(arena, path, (size_t)(pt_path_name(path) - path));
}

const char *pt_path_extension(const char *path) {
    const char *name = pt_path_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

const char *pt_path_stem(pt_arena *arena, const char *path) {
    return pt_string(arena, path, (size_t)(pt_path_extension(path) - path));
}

const char *pt_path_join(pt_arena *arena, const char *folder, const char *name) {
    return pt_format(arena, "%s%s%s", folder, *pt_path_name(folder) ? "/" : "", name);
}

static const char *step_into(pt_arena *arena, const char *folder, const char *name) {
    char resolved[PATH_MAX];
    const char *path = pt_path_join(arena, folder, name);
    if (realpath(path, resolved))
        return pt_path_join(arena, resolved, "");
    if (pt_equal(name, "..")) /* out of a folder that is yet to be made */
        return pt_path_folder(arena, pt_string(arena, folder, strlen(folder) - 1));
    return *name && !pt_equal(name, ".") ? pt_path_join(arena, path, "") : folder;
}

const char *pt_path_resolved(pt_arena *arena, const char *path) {
    char resolved[PATH_MAX], *rest = pt_string(arena, path, (size_t)(pt_path_name(path) - path));
    if (realpath(*rest ? rest : ".", resolved))
        return pt_path_join(arena, resolved, pt_path_name(path));
    const char *folder = *path == '/' ? "/" : step_into(arena, "./", ".");
    while (rest)
        folder = step_into(arena, folder, strsep(&rest, "/"));
    return pt_join(arena, folder, pt_path_name(path), "");
}

static mode_t mode_of(const char *path) {
    struct stat status;
    return stat(*path ? path : ".", &status) == 0 ? status.st_mode : 0;
}

bool pt_path_exists(const char *path) {
    return mode_of(path) != 0;
}

bool pt_path_is_file(const char *path) {
    return S_ISREG(mode_of(path));
}

bool pt_path_is_folder(const char *path) {
    return S_ISDIR(mode_of(path));
}

bool pt_path_leads_to(const char *path, const char *target) {
    char resolved[PATH_MAX], resolved_target[PATH_MAX];
    struct stat status;
    return lstat(target, &status) == 0 && S_ISREG(status.st_mode) && realpath(path, resolved) &&
           realpath(target, resolved_target) && pt_equal(resolved, resolved_target);
}

static void close_folder(void *folder) {
    closedir(folder);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static pt_paths list_folder(pt_arena *arena, const char *folder, bool (*is_wanted)(const char *path)) {
    pt_paths paths = {0};
    pt_arena *listing = pt_arena_new(arena);
    DIR *entries = opendir(*folder ? folder : ".");
    if (entries) {
        pt_defer(listing, close_folder, entries);
        for (const struct dirent *entry; (entry = readdir(entries));) {
            const char *path = pt_path_join(arena, folder, entry->d_name);
            if (is_wanted(path))
                PT_PUSH(arena, &paths, path);
        }
    }
    pt_arena_free(listing);
    if (paths.count)
        qsort(paths.at, paths.count, sizeof *paths.at, compare_paths);
    return paths;
}

pt_paths pt_folder_files(pt_arena *arena, const char *folder) {
    return list_folder(arena, folder, pt_path_is_file);
}

static bool is_plain_folder(const char *path) {
    struct stat status;
    return *pt_path_name(path) != '.' && lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

pt_paths pt_subfolders(pt_arena *arena, const char *folder) {
    return list_folder(arena, folder, is_plain_folder);
}

pt_paths pt_files_below(pt_arena *arena, const char *folder) {
    pt_paths files = {0}, folders = {0};
    PT_PUSH(arena, &folders, folder);
    for (size_t i = 0; i < folders.count; i++) {
        pt_paths own = pt_folder_files(arena, folders.at[i]), deeper = pt_subfolders(arena, folders.at[i]);
        PT_EACH(file, own)
            PT_PUSH(arena, &files, *file);
        PT_EACH(subfolder, deeper)
            PT_PUSH(arena, &folders, *subfolder);
    }
    return files;
}
