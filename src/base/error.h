/* Errors are values: a failing function fills in a pt_error and returns false or NULL. */
#ifndef PT_BASE_ERROR_H
#define PT_BASE_ERROR_H

#include "progtool/types.h"

#include <stdarg.h>

#define PT_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Control characters in the result are escaped, so names from a file may be passed as they are. */
void pt_error_set(pt_error *error, pt_status status, const char *format, ...) PT_PRINTF(3);
void pt_error_vset(pt_error *error, pt_status status, const char *format, va_list arguments);
void pt_error_prefix(pt_error *error, const char *format, ...) PT_PRINTF(2);
void pt_error_hint(pt_error *error, const char *format, ...) PT_PRINTF(2);

static inline bool pt_false(void) {
    return false;
}

/* These are all false, visibly to the compiler, so that a failure is one line: `return pt_fail(error, ...)`. */
#define pt_fail(error, ...) (pt_error_set(error, PT_FAILED, __VA_ARGS__), pt_false())
#define pt_misuse(error, ...) (pt_error_set(error, PT_MISUSED, __VA_ARGS__), pt_false())
#define pt_no_memory(error) (pt_error_set(error, PT_NO_MEMORY, "out of memory"), pt_false())
/* Puts "PLACE: " before an error that is on its way up. */
#define pt_failed_at(error, ...) (pt_error_prefix(error, __VA_ARGS__), pt_false())

#endif
