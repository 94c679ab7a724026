/* Paddle's checkpoints: STEM.pdparams holds the parameters and STEM.pdopt the other state, each as a pickled dict from
 * names to arrays. docs/checkpoints.md has the forms that are read. */
#ifndef PT_IO_CHECKPOINT_H
#define PT_IO_CHECKPOINT_H

#include "io/file.h"
#include "ir/program.h"

typedef enum pt_checkpoint_part {
    PT_CHECKPOINT_PARAMETERS,
    PT_CHECKPOINT_STATE,
    PT_CHECKPOINT_PARTS
} pt_checkpoint_part;

static inline pt_checkpoint_part pt_checkpoint_part_of(const pt_var *var) {
    return pt_var_is(var, PT_IS_PARAMETER) ? PT_CHECKPOINT_PARAMETERS : PT_CHECKPOINT_STATE;
}

/* The file of this part beside a program, or beside the other part. */
const char *pt_checkpoint_path(pt_arena *arena, const char *beside, pt_checkpoint_part part);

/* Gives each stored variable the array of its name, which has to agree with the declaration. Other entries are passed
 * over. The second pickle may be empty. Both must outlive the program. */
bool pt_checkpoint_parse(pt_program *program, const pt_bytes pickles[PT_CHECKPOINT_PARTS], pt_error *error);
/* The same from a file of parameters, and the .pdopt beside it if there is one. Errors start with the path. */
bool pt_checkpoint_load(pt_program *program, const char *path, pt_error *error);

/* Whether it has an optimizer op. */
bool pt_program_trains(const pt_program *program);

/* Streams a file as paddle.static.save writes it, with the stored variables of these parts: `1 << part` for each. They
 * must all have weights. */
bool pt_checkpoint_write(const pt_program *program, unsigned parts, pt_sink *sink, pt_error *error);
/* Fails if the file at `path` is a pickle with entries that pt_checkpoint_write() would not write again. */
bool pt_checkpoint_check_replaceable(pt_arena *scratch, const char *path, pt_error *error);

#endif
