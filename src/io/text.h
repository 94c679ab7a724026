/* The text form of a program, which docs/text-form.md describes. Numbers follow the thread's locale. */
#ifndef PT_IO_TEXT_H
#define PT_IO_TEXT_H

#include "base/text.h"
#include "ir/program.h"

/* Errors start with the line and column. The program keeps no pointer into `bytes`. */
pt_program *pt_text_parse(pt_arena *parent, pt_bytes bytes, pt_error *error);
/* Everything but the values of weights, so that parsing it gives the same program. */
void pt_text_print(const pt_program *program, pt_text *text);
/* Only what affects results, in the short spellings. */
void pt_text_print_brief(const pt_program *program, pt_text *text);

#endif
