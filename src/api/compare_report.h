/* What `compare` says. */
#ifndef PT_API_COMPARE_REPORT_H
#define PT_API_COMPARE_REPORT_H

#include "inspect/survey.h"
#include "passes/manager/pass.h"

/* One line. */
void pt_text_add_output(pt_text *text, const pt_survey *survey, size_t index);
void pt_report_survey(pt_pass_run *run, const pt_survey *survey);
/* It names the first op whose error is above `threshold`. */
void pt_report_comparison(pt_pass_run *run, const pt_comparison *c, double threshold);

#endif
