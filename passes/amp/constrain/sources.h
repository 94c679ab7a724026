/* The sources of constraints that have a file of their own. */
#ifndef PT_AMP_CONSTRAIN_SOURCES_H
#define PT_AMP_CONSTRAIN_SOURCES_H

#include "passes/amp/constraints.h"

/* Rules out what --keep, --low and --store-low do. Fails on a pattern that matches nothing. */
bool pt_add_overrides(pt_constraints *constraints, pt_error *error);
/* Pins what constants, weights and the shape of the graph show to be unsafe. */
void pt_pin_hazards(pt_constraints *constraints);
/* Pins what is sensitive for its place in the graph: totals of loops, small weights and the loss. */
void pt_pin_by_structure(pt_constraints *constraints);

#endif
