/* Paddle's conventions for naming the files of a model. */
#ifndef PT_IO_LAYOUT_H
#define PT_IO_LAYOUT_H

#include "ir/program.h"

/* The program file that a file name, a prefix or a folder stands for. */
const char *pt_find_program(pt_arena *arena, const char *path, pt_error *error);
/* Whether Paddle's toolkits look for a program under this name. */
bool pt_is_usual_program_name(const char *name);
/* Where a program's weights are written, and the first place where they are looked for. */
const char *pt_params_path(pt_arena *arena, const char *program_path);
/* The file or folder that holds the weights of the program if it is at this path, or NULL. */
const char *pt_find_params(pt_arena *arena, const pt_program *program, const char *program_path);
/* Whether a file begins as a program does, or has a name that only a program would have. */
bool pt_seems_program(pt_arena *arena, const char *path);

#endif
