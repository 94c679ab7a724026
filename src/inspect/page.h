/* One HTML page that needs nothing else: a summary, and the program op by op with what was decided and measured. */
#ifndef PT_INSPECT_PAGE_H
#define PT_INSPECT_PAGE_H

#include "base/text.h"
#include "inspect/survey.h"

typedef struct pt_page {
    const char *title, *summary; /* plain text */
    const pt_graph *graph;
    const pt_op_findings *findings; /* by step; NULL if the program was not run */
    const char *const *reasons;     /* by step, why the op is in fp32; the array or an item may be NULL */
    /* What the page opens with. Each may be NULL. */
    const char *command, *verdict, *sizes;
    bool has_failed;
    const pt_survey *survey;
} pt_page;

/* Adds "Weights: 19.2 KB before and 9.6 KB after (50%).", or nothing if there are none. */
void pt_text_add_weight_sizes(pt_text *text, const pt_program *before, const pt_program *after);

void pt_page_print(const pt_page *page, pt_text *html);
/* Nothing stays in `scratch`. */
bool pt_page_write(pt_arena *scratch, const pt_page *page, const char *path, pt_error *error);

#endif
