/* What the pass tells people and programs about its work: its report, the page and the saved plan. */
#ifndef PT_AMP_REPORT_H
#define PT_AMP_REPORT_H

#include "passes/amp/apply.h"
#include "passes/amp/search.h"

typedef struct pt_amp_report pt_amp_report;

/* Call it before the rewrite changes what the assignment points at. */
pt_amp_report *pt_amp_begin_report(const pt_pass_run *run, const pt_assignment *assignment, const pt_verdict *verdict);
/* And this when the program is final. Fails if a file cannot be written. */
bool pt_amp_finish_report(const pt_amp_report *report, const pt_amp_changes *changes);

#endif
