#include "base/error.h"

#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_MESSAGE = sizeof(((pt_error *)NULL)->message), ESCAPE_WIDTH = sizeof "\\x00" };

static void format_escaped(char *out, size_t size, const char *format, va_list arguments) {
    char raw[LONGEST_MESSAGE];
    vsnprintf(raw, sizeof raw, format, arguments);
    size_t used = 0;
    for (const char *at = raw, *end = raw + strlen(raw); at < end && used + ESCAPE_WIDTH < size;) {
        size_t length = pt_printable_length(at, (size_t)(end - at));
        memcpy(out + used, at, length);
        used += length ? length : (size_t)snprintf(out + used, ESCAPE_WIDTH, "\\x%02x", (unsigned char)*at);
        at += length ? length : 1;
    }
    out[used] = '\0';
}

void pt_error_vset(pt_error *error, pt_status status, const char *format, va_list arguments) {
    format_escaped(error->message, sizeof error->message, format, arguments);
    error->status = status;
    error->hint[0] = '\0';
}

void pt_error_set(pt_error *error, pt_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(error, status, format, arguments);
    va_end(arguments);
}

void pt_error_prefix(pt_error *error, const char *format, ...) {
    char joined[2 * LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    format_escaped(joined, LONGEST_MESSAGE / 2, format, arguments); /* a long place must not crowd out the cause */
    va_end(arguments);
    size_t used = strlen(joined);
    snprintf(joined + used, sizeof joined - used, ": %s", error->message);
    memcpy(error->message, joined, LONGEST_MESSAGE - 1);
    error->message[LONGEST_MESSAGE - 1] = '\0';
}

void pt_error_hint(pt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_escaped(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
}
