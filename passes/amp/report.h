/* What the pass tells people and programs about its work. */
#ifndef PT_AMP_REPORT_H
#define PT_AMP_REPORT_H

#include "passes/amp/plan.h"

/* Call it once the plan is final, and before the rewrite changes what the plan points at. */
typedef struct pt_amp_summary pt_amp_summary;
pt_amp_summary *pt_amp_summarize(const pt_amp_plan *plan);
/* And this when the program is final. */
void pt_amp_report(const pt_pass_run *run, const pt_amp_summary *summary, size_t casts_added);
/* A line for the end of the report, and a string in its JSON array "notes". */
void pt_amp_note(const pt_pass_run *run, const char *format, ...) PT_PRINTF(2);
void pt_amp_print_notes(const pt_pass_run *run);

#endif
