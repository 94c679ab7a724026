/* The parts of the report. Those that are drafted are so before the rewrite. */
#ifndef PT_AMP_REPORT_PARTS_H
#define PT_AMP_REPORT_PARTS_H

#include "inspect/page.h"
#include "passes/amp/report.h"

/* A line for the end of the report, and a string in its JSON array "notes". */
void pt_amp_note(const pt_pass_run *run, const char *format, ...) PT_PRINTF(2);

/* What was lowered, and why the rest was not. */
typedef struct pt_amp_summary pt_amp_summary;
const pt_amp_summary *pt_draft_summary(const pt_assignment *assignment);
void pt_report_summary(const pt_pass_run *run, const pt_amp_summary *summary, size_t casts_added);
/* What was run and how close it came, or why nothing was. */
void pt_text_add_verdict(pt_text *text, const pt_verdict *verdict);
void pt_report_verdict(const pt_pass_run *run, const pt_verdict *verdict);
/* Each op's precision, with its range and error on the first sample. Its summary is left to the caller. */
pt_page *pt_draft_page(const pt_assignment *assignment, const pt_verdict *verdict);
/* The text of a policy that gives this assignment again. */
const char *pt_draft_policy(const pt_assignment *assignment);

/* formats.c: the same of a quantization. */

typedef struct pt_format_counts {
    size_t weights[PT_FORMAT_COUNT];
    uint64_t bytes[PT_FORMAT_COUNT];
    size_t layers, quantized, integer; /* the last two have integer weights, and also integer inputs */
} pt_format_counts;

const pt_format_counts *pt_count_formats(const pt_assignment *assignment);
void pt_report_formats(const pt_pass_run *run, const pt_amp_settings *settings, const pt_format_counts *counts);
/* Words for the page, or NULL for an op without a weight. */
const char *pt_format_of_step(const pt_assignment *assignment, size_t step);
const char *pt_draft_format_policy(const pt_assignment *assignment);

#endif
