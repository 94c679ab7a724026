/* cmocka, and an arena for each test. */
#ifndef PT_TESTS_TESTING_H
#define PT_TESTS_TESTING_H

#include "base/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The test's `*state` is a root arena. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, make_test_arena, free_test_arena)
int make_test_arena(void **state);
int free_test_arena(void **state);

/* For a call that returns false or NULL and fills in `error`. */
#define assert_done(call, error) check_done((call) ? NULL : (error).message, __FILE__, __LINE__)
#define assert_refused(call, error, words) \
    check_contains((call) ? "(no error)" : (error).message, words, __FILE__, __LINE__)
#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)

void check_done(const char *message, const char *file, int line);
void check_contains(const char *text, const char *words, const char *file, int line);

#endif
