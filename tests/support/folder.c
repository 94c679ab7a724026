#include "support/folder.h"

#include "io/file.h"
#include "io/path.h"
#include "support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

static void remove_folder(void *path) {
    enum { OPEN_FOLDERS = 8 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

test_folder make_test_folder(pt_arena *arena) {
    char *path = pt_format(arena, "%s/模型 XXXXXX", BINARY_DIR);
    assert_non_null(mkdtemp(path));
    pt_defer(arena, remove_folder, path);
    return (test_folder){arena, path};
}

const char *path_in(test_folder folder, const char *name) {
    return pt_path_join(folder.arena, folder.path, name);
}

const char *put_file(test_folder folder, const char *name, pt_bytes bytes) {
    pt_error error;
    assert_done(pt_file_write(folder.arena, path_in(folder, name), bytes, &error), error);
    return path_in(folder, name);
}

pt_bytes get_file(test_folder folder, const char *name) {
    pt_error error;
    pt_bytes bytes = {0};
    assert_done(pt_file_read(folder.arena, path_in(folder, name), &bytes, &error), error);
    return bytes;
}

const char *list_files(test_folder folder) {
    pt_text names = {.arena = folder.arena};
    pt_paths paths = pt_folder_files(folder.arena, folder.path);
    PT_EACH(path, paths)
        pt_text_printf(&names, "%s%s", names.count ? " " : "", pt_path_name(*path));
    return pt_text_string(&names);
}

void assert_same_bytes(pt_bytes got, pt_bytes expected) {
    assert_int_equal(got.count, expected.count);
    assert_memory_equal(got.at, expected.at, expected.count);
}
