/* Telling what a file is from its first bytes, so that a file in the wrong place is refused by name. */
#ifndef PT_IO_CONTENT_H
#define PT_IO_CONTENT_H

#include "base/arena.h"

typedef enum pt_content {
    PT_CONTENT_UNKNOWN,
    PT_CONTENT_EMPTY,
    PT_CONTENT_PROGRAM_DESC,
    PT_CONTENT_PIR,
    PT_CONTENT_TEXT,
    PT_CONTENT_WEIGHTS,
    PT_CONTENT_ZIP,
    PT_CONTENT_NPY,
    PT_CONTENT_JSON,
    PT_CONTENT_LFS_POINTER,
    PT_CONTENT_PICKLE,
    PT_CONTENT_ONNX,
    PT_CONTENT_SAFETENSORS,
    PT_CONTENT_GZIP,
    PT_CONTENT_TAR,
    PT_CONTENT_HTML,
    PT_CONTENT_UTF16,
} pt_content;

pt_content pt_content_of(pt_bytes bytes);
/* PT_CONTENT_UNKNOWN for what is no regular file or cannot be read. Nothing stays in `scratch`. */
pt_content pt_content_of_file(pt_arena *scratch, const char *path);

static inline bool pt_content_is_program(pt_content content) {
    return content == PT_CONTENT_PROGRAM_DESC || content == PT_CONTENT_PIR || content == PT_CONTENT_TEXT;
}

/* Fails with "it is an ONNX model, not WANTED", and a hint where there is one. */
bool pt_refuse_content(pt_content content, const char *wanted, pt_error *error);

#endif
