/* Files are written as version 1, which every release of Paddle 3 loads. Later versions widened some attributes from 32
 * to 64 bits, and Paddle widens them as it loads such a file. It does so only in forward ops, so gradient ops have to
 * come in the types of the newest release. */
#ifndef PT_IO_PIR_VERSIONS_H
#define PT_IO_PIR_VERSIONS_H

#include "io/json.h"
#include "ir/op.h"

/* The type to write for an attribute of this op, which is named without its dialect. */
pt_attr_type pt_pir_written_type(const char *op, const char *attr, pt_attr_type type);
/* The same for a list of attributes as a file had them. */
void pt_pir_retype_attrs(pt_arena *arena, const char *op, json_t *attrs);

#endif
