/* A program and its weights on disk. docs/formats.md gives the naming conventions. Errors start with the path. */
#ifndef PT_IO_MODEL_FILES_H
#define PT_IO_MODEL_FILES_H

#include "ir/program.h"

typedef enum pt_file_format { PT_FORMAT_PROGRAM_DESC, PT_FORMAT_PIR, PT_FORMAT_TEXT } pt_file_format;

typedef struct pt_model_files {
    const char *program;
    const char *params; /* a combined file, a folder with a file for each variable, or NULL if there are no weights */
    pt_file_format format;
} pt_model_files;

/* `path` is a program file of any name, a prefix or a model folder. If `params` is NULL the weights are looked for
 * beside the program, which `lacks_weights` if there are none. `found` may be NULL; its strings are the program's. */
pt_program *pt_model_load(pt_arena *parent, const char *path, const char *params, pt_model_files *found,
                          pt_error *error);
/* Writes the program in the format that the extension names, and its weights beside it as STEM.pdiparams. A failure
 * leaves earlier files as they were. `written` may be NULL; its strings are the program's. */
bool pt_model_save(const pt_program *program, const char *path, pt_model_files *written, pt_error *error);
/* Fails if saving to `path` would replace the weights of `source` by others, and leave its program as it is. */
bool pt_model_check_source(pt_arena *scratch, const pt_program *program, const pt_model_files *source, const char *path,
                           pt_error *error);

/* `.json` is PIR, `.ptxt` is text, and any other is ProgramDesc. */
pt_file_format pt_format_of_path(const char *path);
/* Where a rewrite of `source` goes by default: with the tag "amp", prog.pb gives prog.amp.pb. The extension is kept
 * unless it would name another format than the file's own. */
const char *pt_model_tagged_path(pt_arena *arena, const pt_model_files *source, const char *tag);

/* The same in memory, for the program alone; io/params.h has the weights. The format is told from the content, and
 * `format` may be NULL. The program keeps no pointer into `bytes`. */
pt_program *pt_model_parse(pt_arena *parent, pt_bytes bytes, pt_file_format *format, pt_error *error);
bool pt_model_print(pt_arena *arena, const pt_program *program, pt_file_format format, pt_bytes *out, pt_error *error);

#endif
