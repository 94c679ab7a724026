/* Giving drafts their names, so that a failure, a kill or another writer leaves files that belong together. */
#ifndef PT_IO_REPLACE_H
#define PT_IO_REPLACE_H

#include "base/vec.h"
#include "io/draft.h"

typedef PT_VEC(pt_draft *) pt_drafts;

/* All or none, with the folders that they need. If `syncs`, the new files reach the disk before the old ones go. The
 * drafts are spent afterwards. */
bool pt_replace_files(pt_arena *scratch, pt_drafts drafts, bool syncs, pt_error *error);

#endif
