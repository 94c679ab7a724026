/* A temporary folder for tests of files. */
#ifndef PT_TESTS_FOLDER_H
#define PT_TESTS_FOLDER_H

#include "base/arena.h"

typedef struct test_folder {
    pt_arena *arena;
    const char *path;
} test_folder;

/* It is removed, with all that it holds, when the arena goes. Its name has a space and Chinese characters. */
test_folder make_test_folder(pt_arena *arena);
const char *path_in(test_folder folder, const char *name);
/* Makes missing folders, and returns the path. */
const char *put_file(test_folder folder, const char *name, pt_bytes bytes);
pt_bytes get_file(test_folder folder, const char *name);
/* The names of its files, sorted and separated by spaces. */
const char *list_files(test_folder folder);

/* For a string literal, which may hold zero bytes. */
#define BYTES(literal) ((pt_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
void assert_same_bytes(pt_bytes got, pt_bytes expected);

#endif
