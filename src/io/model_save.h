/* Writing a program and its weights. docs/formats.md gives the naming conventions. Errors start with the path. */
#ifndef PT_IO_MODEL_SAVE_H
#define PT_IO_MODEL_SAVE_H

#include "io/model_files.h"
#include "io/outbox.h"

typedef struct pt_saving {
    const pt_program *program;
    const pt_model_files *source; /* without paths if it came from no file */
    pt_model_files files;         /* what is written; the functions below fill it in, with strings of `scratch` */
    pt_outbox *outbox;
    pt_arena *scratch;
    pt_error *error;
    /* What becomes of a program from PIR before it is written as ProgramDesc. It takes a pass, so the caller gives it.
     */
    const pt_program *(*for_paddle2)(pt_arena *arena, const pt_program *program, pt_error *error);
    /* And of one that is written as ONNX, at this opset or else at the usual one. */
    const pt_program *(*for_onnx)(pt_arena *arena, const pt_program *program, pt_error *error);
    int opset;
} pt_saving;

/* Makes the model's files inputs, which only the model itself may replace. */
bool pt_model_protect(pt_outbox *outbox, pt_arena *scratch, const pt_model_files *source, pt_error *error);

/* If `path` is a folder or ends in a slash, the files get the names and the format of the source. Otherwise the
 * extension names the format, and the weights go beside the program as STEM.pdiparams or as a checkpoint. The first
 * function only checks that they could be written. */
bool pt_model_expect(pt_saving *saving, const char *path);
bool pt_model_draft(pt_saving *saving, const char *path);

/* The program alone. */
pt_draft *pt_draft_program(const pt_saving *saving, const char *path, pt_file_format format);

#endif
