/* Checking what a caller gives a run and asks of it. */
#ifndef PT_INTERP_FEEDS_H
#define PT_INTERP_FEEDS_H

#include "interp/session.h"

bool pt_find_fetches(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_var_list *fetched,
                     pt_error *error);
/* Copies each of the program's inputs into `values`, by variable id. */
bool pt_take_feeds(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_pool *pool,
                   pt_tensor *values, pt_error *error);

#endif
