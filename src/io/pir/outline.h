/* A PIR file, parsed one op at a time: a tree of all its JSON would take several times the memory of the program. */
#ifndef PT_IO_PIR_OUTLINE_H
#define PT_IO_PIR_OUTLINE_H

#include "base/vec.h"
#include "io/json.h"

typedef struct pt_pir_outline {
    pt_bytes text;
    const json_t *root, *top; /* the file and its outermost block, both without that block's ops */
    PT_VEC(pt_bytes) ops;
    pt_arena *present; /* holds the one of these that was asked for last */
} pt_pir_outline;

bool pt_pir_outline_of(pt_arena *arena, pt_bytes text, pt_pir_outline *outline, pt_error *error);
/* The only block of region `index`, or NULL. */
const json_t *pt_pir_region(const json_t *owner, size_t index);
size_t pt_pir_op_count(const pt_pir_outline *outline, const json_t *block);
/* An op of the outermost block lasts until the next is asked for. NULL if it is no JSON. */
const json_t *pt_pir_op_at(const pt_pir_outline *outline, const json_t *block, size_t index, pt_error *error);

#endif
