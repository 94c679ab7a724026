/* Checking what a caller gives a run and asks of it. */
#ifndef PT_INTERP_FEEDS_H
#define PT_INTERP_FEEDS_H

#include "interp/plan.h"
#include "interp/session.h"

bool pt_find_fetches(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_var_list *fetched,
                     pt_error *error);
/* The weight that a given array replaces, or NULL. */
pt_var *pt_fed_weight(const pt_program *program, const pt_named_tensor *given);
/* Copies each of the program's inputs into `values`, by variable id, and any weight that is given. As with Paddle's
 * feed, the weight keeps that value for later runs, so the plan no longer takes it for a constant. */
bool pt_take_feeds(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_plan *plan,
                   pt_pool *pool, pt_tensor *values, pt_error *error);

#endif
