/* Code for the ops that a spelling alone cannot translate. A record names its own with `pir via NAME`. */
#ifndef PT_IO_PIR_IRREGULAR_H
#define PT_IO_PIR_IRREGULAR_H

#include "ops/builder.h"

typedef struct pt_pir_writer pt_pir_writer;

typedef struct pt_pir_irregular {
    const char *name;
    /* Before writing: emits ops that do the same and have spellings. The op itself, changed, may be one. */
    bool (*lower)(pt_builder *builder, pt_op *op);
    /* After reading: changes the op, whose attributes still have PIR's types, into what Paddle 2 expects. */
    bool (*raise)(pt_op *op);
    /* After that, once it has its outputs: emits the op and whatever else it takes to match PIR's. */
    bool (*complete)(pt_builder *builder, pt_op *op);
    /* Instead of a spelling. */
    bool (*write)(pt_pir_writer *writer, const pt_op *op);
} pt_pir_irregular;

/* Each ends in a row without a name. */
extern const pt_pir_irregular pt_pir_legacy_ops[], pt_pir_differing_ops[], pt_pir_control_ops[];

const pt_pir_irregular *pt_pir_irregular_find(const char *name);

/* For that code. */

int pt_pir_rank(const pt_var *var);
/* Emits the op itself, and is true. */
bool pt_pir_keep(pt_builder *builder, pt_op *op);
void pt_pir_set_ints(pt_op *op, const char *name, pt_ints ints);
void pt_pir_set_string(pt_op *op, const char *name, const char *string);
/* NULL unless it is there with at least one number. */
const pt_attr *pt_pir_numbers(const pt_op *op, const char *name);
/* An attribute for another op, under another name. */
pt_arg pt_pir_passed_on(const pt_attr *attr, const char *name);
void pt_pir_copy_attr(pt_op *op, const pt_attr *attr, const char *name);
/* Emits the op with a new variable in the place of "Out", and returns that for further work. */
pt_var *pt_pir_keep_with_temporary(pt_builder *builder, pt_op *op);

#endif
