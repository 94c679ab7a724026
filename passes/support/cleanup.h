/* The frame of a clean-up pass: it edits an outline, and what is then dead is removed. */
#ifndef PT_PASSES_CLEANUP_H
#define PT_PASSES_CLEANUP_H

#include "passes/manager/pass.h"
#include "passes/support/outline.h"

extern const pt_option_def pt_cleanup_options[];

/* Observes what is fetched, the program's state, and the variables of `preserve`. A program without fetch ops may be
 * asked for any variable, so there all are observed unless some are named. */
bool pt_cleanup_begin(pt_pass_run *run, pt_outline *outline);
/* Reports "VERB 3 NOUNs", unless the verb is NULL, and what was removed. */
void pt_cleanup_finish(pt_pass_run *run, pt_outline *outline, const char *verb, size_t count, const char *noun);

/* Applies the outline, removes what is unused, and reports "9 ops became 6; removed 1 weight of 2.0 KB". */
void pt_apply_and_report(pt_pass_run *run, const pt_outline *outline);

#endif
