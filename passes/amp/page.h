/* The option `report`: a page that shows what a plan makes of the program, op by op. */
#ifndef PT_AMP_PAGE_H
#define PT_AMP_PAGE_H

#include "inspect/page.h"
#include "passes/amp/plan.h"

/* Call it once the plan is final, and before the rewrite. With a `sample` it runs the program as it is and as it will
 * be. NULL if no page is wanted. */
pt_page *pt_amp_draft_page(const pt_pass_run *run, const pt_amp_plan *plan, const pt_run_request *sample);
/* And this last, since the pass's report is the page's summary. Takes a NULL page. */
bool pt_amp_write_page(const pt_pass_run *run, pt_page *page);

#endif
