/* Replacing files so that a failure or a kill leaves the old ones. All errors start with the path. */
#ifndef PT_IO_DRAFT_H
#define PT_IO_DRAFT_H

#include "io/file.h"

/* A file that is to become `path`, and goes with its arena unless it was committed. Until then it has no name, or a
 * temporary one where the file system cannot do without. What is no regular file, such as a pipe, is written directly.
 */
typedef struct pt_draft {
    pt_sink sink;
    pt_arena *arena;
    const char *path;
    const char *content; /* where what was written can be read until the commit; NULL if it went directly to `path` */
    char *temporary;     /* room for a name in the same folder */
    bool is_named;       /* a file of that name exists, and is this one */
    int descriptor;      /* negative once closed */
} pt_draft;

/* Makes missing folders. */
pt_draft *pt_draft_new(pt_arena *arena, const char *path, pt_error *error);
/* Gives the draft its name, and likewise `companion` unless it is NULL: both or neither. At no time is the draft's path
 * there beside a companion of another age. Signals to this thread wait meanwhile. */
bool pt_draft_commit(pt_draft *draft, pt_draft *companion, pt_error *error);

#endif
