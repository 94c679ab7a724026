/* Code for the ops that a spelling alone cannot translate. A record names its own with `pir via NAME`. */
#ifndef PT_IO_PIR_IRREGULAR_H
#define PT_IO_PIR_IRREGULAR_H

#include "ops/builder.h"

typedef struct pt_pir_writer pt_pir_writer;

typedef struct pt_pir_irregular {
    const char *name;
    /* Before writing: emits ops that do the same and have spellings, perhaps with the op itself, changed, among them.
     */
    bool (*lower)(pt_builder *builder, pt_op *op);
    /* After reading: changes the op, whose attributes still have PIR's types, into what Paddle 2 expects. */
    bool (*raise)(pt_op *op);
    /* Instead of a spelling. */
    bool (*write)(pt_pir_writer *writer, const pt_op *op);
} pt_pir_irregular;

const pt_pir_irregular *pt_pir_irregular_find(const char *name);

#endif
