/* Keeping what a session has made of the persistable variables. */
#ifndef PT_INTERP_STATE_H
#define PT_INTERP_STATE_H

#include "interp/session.h"

/* Makes the session's value of each changed variable of its program `source` the weight of that name in `program`,
 * which may be the same. Fails, changing nothing, if one does not fit its declaration or holds a NaN, or if training
 * made it infinite. */
bool pt_keep_state(pt_arena *scratch, pt_program *program, const pt_program *source, const pt_session *session,
                   const bool *has_changed, pt_error *error);
/* By variable id, whether any op writes it. */
bool *pt_find_written(pt_arena *arena, const pt_program *program);

#endif
