/* Paddle's ProgramDesc. Reading loses nothing, and what Paddle wrote is written back byte for byte. */
#ifndef PT_IO_PROGRAM_DESC_H
#define PT_IO_PROGRAM_DESC_H

#include "ir/program.h"

pt_program *pt_program_desc_parse(pt_arena *parent, pt_bytes bytes, pt_error *error);
bool pt_program_desc_print(pt_arena *arena, const pt_program *program, pt_bytes *out, pt_error *error);

#endif
