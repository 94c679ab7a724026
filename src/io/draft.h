/* A file that is being written. All errors start with the path. */
#ifndef PT_IO_DRAFT_H
#define PT_IO_DRAFT_H

#include "io/file.h"

/* A file that is to become `path`, and goes with its arena unless it has. Until then it has no name, or a temporary one
 * where the file system cannot do without. What is no regular file, such as a pipe, is written directly. */
typedef struct pt_draft {
    pt_sink sink;
    pt_arena *arena;
    const char *path;
    const char *content; /* where what was written can be read until the commit; NULL if it went directly to `path` */
    const char *home;    /* the nearest folder on the way to `path` that exists, with its last slash */
    char *temporary;     /* room for a name there */
    bool is_named;       /* a file of that name exists, and is this one */
    bool leads;          /* it is a program, which must never be found beside weights of another age */
    int descriptor;      /* negative once closed */
} pt_draft;

/* Whether a draft for this path would write to it directly. */
bool pt_path_is_stream(const char *path);

pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error);
/* Moves the file to a temporary name of the caller's choice. It stays as it was if that is on another file system. */
bool pt_draft_move(pt_draft *draft, char *temporary);
/* Ends the writing, and leaves the file under a temporary name. Allocates nothing. */
bool pt_draft_close(pt_draft *draft, pt_error *error);
void pt_draft_discard(pt_draft *draft);

#endif
