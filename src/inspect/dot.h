/* A program as a Graphviz graph: ops coloured by precision, with a box around each sub-block. */
#ifndef PT_INSPECT_DOT_H
#define PT_INSPECT_DOT_H

#include "base/text.h"
#include "ir/program.h"

void pt_dot_print(const pt_program *program, pt_text *text);

#endif
