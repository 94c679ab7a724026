/* Reading whole files, and replacing them so that a failure leaves the old ones. */
#ifndef PT_IO_FILE_H
#define PT_IO_FILE_H

#include "base/text.h"

/* Maps the file (or reads it, if it is small or a pipe) until the arena goes. The error starts with the path. */
bool pt_file_read(pt_arena *arena, const char *path, pt_bytes *bytes, pt_error *error);
/* The same, and tells which it did. */
bool pt_file_map(pt_arena *arena, const char *path, pt_bytes *bytes, bool *is_mapped, pt_error *error);
/* Skips a UTF-8 byte-order mark. */
pt_bytes pt_without_byte_order_mark(pt_bytes bytes);

static inline bool pt_bytes_start_with(pt_bytes bytes, const void *prefix, size_t length) {
    return bytes.count >= length && memcmp(bytes.at, prefix, length) == 0;
}

/* For a string literal, which may hold zero bytes. */
#define PT_BYTES_START_WITH(bytes, literal) pt_bytes_start_with(bytes, literal, sizeof(literal) - 1)

/* Where a stream of bytes goes. */
typedef struct pt_sink pt_sink;
struct pt_sink {
    bool (*write)(pt_sink *sink, const void *bytes, size_t count, pt_error *error);
};

/* A sink that appends to `text`. */
pt_sink *pt_text_sink(pt_text *text);

/* A file under a temporary name beside `path`. It is removed when its arena goes, unless it was committed. What is no
 * regular file, such as a pipe, is written directly. All errors start with the path. */
typedef struct pt_draft {
    pt_sink sink;
    pt_arena *arena;
    const char *path;
    const char *temporary; /* NULL if there is none, or no longer */
    int descriptor;        /* negative once closed */
} pt_draft;

/* Makes missing folders. */
pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error);
/* Gives the draft its name, and likewise `companion` unless it is NULL: both or neither. At no time is the draft's path
 * there beside a companion of another age. */
bool pt_draft_commit(pt_draft *draft, pt_draft *companion, pt_error *error);

/* A draft that is written and committed at once. Nothing stays in `scratch`. */
bool pt_file_write(pt_arena *scratch, const char *path, pt_bytes bytes, pt_error *error);

#endif
