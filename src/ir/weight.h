/* The stored value of a persistable variable. Its bytes usually stay in the mapped file, and a change of type is only
 * noted, so that a rewrite streams from one file to the other. */
#ifndef PT_IR_WEIGHT_H
#define PT_IR_WEIGHT_H

#include "ir/program.h"
#include "ir/tensor.h"

struct pt_weight {
    pt_dtype dtype;
    pt_shape shape;
    pt_dtype source_dtype;
    const void *source; /* perhaps unaligned; read it with pt_weight_read() */
    pt_bytes mapping;   /* the read-only mapping of a file that `source` was first in, if any */
    const pt_ints *lod;
    size_t lod_levels;
    pt_bytes header; /* the record's header as the file has it, or empty once that is out of date */
};

/* Copies the tensor into the program's arena. */
pt_weight *pt_weight_new(pt_program *program, const pt_tensor *value);
/* Changes the type of the variable and of its weight, if it has one. */
void pt_weight_retype(pt_var *var, pt_dtype dtype);
/* Elements [first, first + count), in weight->dtype. */
void pt_weight_read(const pt_weight *weight, int64_t first, int64_t count, void *out);
/* For after a copy, so that the weight is not resident twice. The pages come back from the file when they are read. */
void pt_weight_release_pages(const pt_weight *weight);
/* Like pt_weight_read(), but releases the pages as it goes. */
void pt_weight_take(const pt_weight *weight, int64_t first, int64_t count, void *out);
bool pt_weight_load(const pt_weight *weight, pt_pool *pool, pt_tensor *out, pt_error *error);
uint64_t pt_weight_bytes(const pt_weight *weight);
/* Of all that its parameter file would hold. */
uint64_t pt_program_weight_bytes(const pt_program *program);

#endif
