/* Reading and writing whole files. */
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

/* A failure leaves an earlier file as it was (io/outbox.h). Nothing stays in `scratch`. */
bool pt_file_write(pt_arena *scratch, const char *path, pt_bytes bytes, pt_error *error);

#endif
