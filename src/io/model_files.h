/* A program and its weights on disk. docs/formats.md gives the naming conventions. Errors start with the path. */
#ifndef PT_IO_MODEL_FILES_H
#define PT_IO_MODEL_FILES_H

#include "io/content.h"
#include "io/path.h"
#include "ir/program.h"

#include <sys/stat.h>

typedef enum pt_file_format { PT_FORMAT_PROGRAM_DESC, PT_FORMAT_PIR, PT_FORMAT_TEXT, PT_FORMAT_ONNX } pt_file_format;

typedef struct pt_mapped_file {
    const char *path;
    struct stat status; /* when it was opened */
} pt_mapped_file;

typedef struct pt_model_files {
    const char *program;
    const char *params; /* a combined file, a folder with a file for each variable, or NULL if there are no weights */
    const char *state;  /* if `params` is a checkpoint, the .pdopt file beside it, which need not exist */
    pt_file_format format;
    /* Of a model that was read: */
    const char *folder;     /* if it was asked for as one, and so has side files */
    pt_paths weight_names;  /* in the order of their records */
    bool always_checkpoint; /* a result gets a checkpoint even if it does not train */
    PT_VEC(pt_mapped_file) mapped;
} pt_model_files;

/* `given` is a program file of any name, a prefix or a model folder. If `params` is NULL the weights are looked for
 * beside the program, which `lacks_weights` if there are none. `found` may be NULL; its strings are the program's. */
pt_program *pt_model_load(pt_arena *parent, const char *given, const char *params, pt_model_files *found,
                          pt_error *error);
/* Writes a program and its weights at once; io/model_save.h has more. `written` may be NULL; its strings are the
 * program's. */
bool pt_model_save(const pt_program *program, const char *path, pt_model_files *written, pt_error *error);
/* Fails if a file that the weights are read from has been written to since. */
bool pt_model_check_unchanged(const pt_model_files *source, pt_error *error);

pt_file_format pt_format_of_content(pt_content content);
/* `.json` is PIR, `.ptxt` is text, `.onnx` is ONNX, and any other is ProgramDesc. */
pt_file_format pt_format_of_path(const char *path);
/* Where a rewrite of `source` goes by default: with the tag "amp", prog.pb gives prog.amp.pb. The extension is kept
 * unless it would name another format than the file's own. */
const char *pt_model_tagged_path(pt_arena *arena, const pt_model_files *source, const char *tag);

/* The same in memory, for the program alone; io/params.h has the weights. The format is told from the content, and
 * `format` may be NULL. The program keeps no pointer into `bytes`. */
pt_program *pt_model_parse(pt_arena *parent, pt_bytes bytes, pt_file_format *format, pt_error *error);
bool pt_model_print(pt_arena *arena, const pt_program *program, pt_file_format format, pt_bytes *out, pt_error *error);

#endif
