/* One HTML page that needs nothing else: a summary, and the program op by op with what was decided and measured. */
#ifndef PT_INSPECT_PAGE_H
#define PT_INSPECT_PAGE_H

#include "base/text.h"
#include "inspect/compare.h"

typedef struct pt_page {
    const char *title, *summary; /* plain text */
    const pt_graph *graph;
    const pt_op_findings *findings; /* by step; NULL if the program was not run */
    const char *const *reasons;     /* by step, why the op is in fp32; the array or an item may be NULL */
} pt_page;

void pt_page_print(const pt_page *page, pt_text *html);
/* Nothing stays in `scratch`. */
bool pt_page_write(pt_arena *scratch, const pt_page *page, const char *path, pt_error *error);

#endif
