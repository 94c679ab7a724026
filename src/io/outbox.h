/* The files of one job. Its outputs are checked before the work, cannot replace its inputs, and get their names
 * together or not at all. What is not committed goes with the arena, and leaves no trace. All errors start with the
 * path. */
#ifndef PT_IO_OUTBOX_H
#define PT_IO_OUTBOX_H

#include "io/draft.h"

typedef struct pt_outbox pt_outbox;

pt_outbox *pt_outbox_new(pt_arena *arena);

/* An output may replace an input only if both come with the same `key`, which is any pointer but NULL. That is how a
 * model is rewritten in place. Files are compared by what they are, so links and other spellings do not mislead. */
bool pt_outbox_protect(pt_outbox *outbox, const char *input, const void *key, pt_error *error);
/* Announces an output. Fails if it could not be written, or if it is announced twice. */
bool pt_outbox_expect(pt_outbox *outbox, const char *path, const void *key, pt_error *error);
/* Whether it has been announced or begun. */
bool pt_outbox_has(pt_outbox *outbox, const char *path);

/* Begins an output. Only the last 32 drafts are sure to be open for writing, since descriptors are few. */
pt_draft *pt_outbox_draft(pt_outbox *outbox, const char *path, const void *key, pt_error *error);
bool pt_outbox_put(pt_outbox *outbox, const char *path, pt_bytes bytes, pt_error *error);
/* Where to read what the path is to hold: its draft if there is one, and otherwise the path itself. */
const char *pt_outbox_content(pt_outbox *outbox, const char *path);

/* If an input is replaced, the new files are synced first. The outbox then has no outputs, and may be used again. */
bool pt_outbox_commit(pt_outbox *outbox, pt_error *error);

#endif
