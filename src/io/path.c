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

pt_paths pt_folder_files(pt_arena *arena, const char *folder) {
    pt_paths paths = {0};
    pt_arena *listing = pt_arena_new(arena);
    DIR *entries = opendir(*folder ? folder : ".");
    if (entries) {
        pt_defer(listing, close_folder, entries);
        for (const struct dirent *entry; (entry = readdir(entries));) {
            const char *path = pt_path_join(arena, folder, entry->d_name);
            if (pt_path_is_file(path))
                PT_PUSH(arena, &paths, path);
        }
    }
    pt_arena_free(listing);
    if (paths.count)
        qsort(paths.at, paths.count, sizeof *paths.at, compare_paths);
    return paths;
}
