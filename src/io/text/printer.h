/* The smaller parts of the text form. */
#ifndef PT_IO_TEXT_PRINTER_H
#define PT_IO_TEXT_PRINTER_H

#include "base/text.h"
#include "io/text/words.h"

void pt_print_string(pt_text *text, const char *bytes, size_t count);
/* In quotes only if it needs them. */
void pt_print_name(pt_text *text, const char *name);
/* Takes NULL. */
void pt_print_residue(pt_text *text, const pt_bytes *residue);
void pt_print_attr(pt_text *text, const pt_attr *attr, const pt_op_def *def);

#endif
