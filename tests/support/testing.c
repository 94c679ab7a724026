#include "support/testing.h"

#include <string.h>

int make_test_arena(void **state) {
    *state = pt_arena_root();
    return *state ? 0 : -1;
}

int free_test_arena(void **state) {
    pt_arena_free(*state);
    return 0;
}

void check_done(const char *message, const char *file, int line) {
    if (message) {
        print_error("ERROR: %s\n", message);
        _fail(file, line);
    }
}

void check_contains(const char *text, const char *words, const char *file, int line) {
    if (!strstr(text, words)) {
        print_error("ERROR: \"%s\" is not in:\n%s\n", words, text);
        _fail(file, line);
    }
}
