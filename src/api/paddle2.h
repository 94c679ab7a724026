/* A program of Paddle 3 on its way to ProgramDesc, which Paddle 2 has to be able to run. */
#ifndef PT_API_PADDLE2_H
#define PT_API_PADDLE2_H

#include "ir/program.h"

/* The program if Paddle 2 has all its ops, and otherwise a copy below `arena` in which the others are decomposed. NULL
 * if one of them cannot be. */
const pt_program *pt_program_for_paddle2(pt_arena *arena, const pt_program *program, pt_error *error);

#endif
