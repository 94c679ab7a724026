/* Parameter files: a record without a name for each stored variable, back to back in the byte order of their names. */
#ifndef PT_IO_PARAMS_H
#define PT_IO_PARAMS_H

#include "io/file.h"
#include "ir/program.h"

/* In the order of their records. */
pt_var_list pt_stored_vars(pt_arena *arena, const pt_program *program);

/* Gives each stored variable its weight, which has to agree with the declaration. `bytes` must outlive the program. */
bool pt_params_parse(pt_program *program, pt_bytes bytes, pt_error *error);
/* The same from a combined file, or from a folder that has a file named after each variable. */
bool pt_params_load(pt_program *program, const char *path, pt_error *error);

/* The file that holds the variable in the folder form, or NULL if its name would lead out of the folder. */
const char *pt_params_var_path(pt_arena *arena, const char *folder, const pt_var *var);

/* Streams the combined form. Every stored variable must have a weight. */
bool pt_params_write(const pt_program *program, pt_sink *sink, pt_error *error);
/* Streams one file of the folder form. */
bool pt_params_write_one(pt_var *var, pt_sink *sink, pt_error *error);

#endif
