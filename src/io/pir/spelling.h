/* The `pir` column of the op records, parsed. docs/op-records.md gives its syntax. */
#ifndef PT_IO_PIR_SPELLING_H
#define PT_IO_PIR_SPELLING_H

#include "io/pir/irregular.h"

/* An operand or a result. With neither slot nor attribute it is absent, or scratch. */
typedef struct pt_pir_port {
    const pt_slot_def *slot;
    const pt_attr_def *attr;
    bool is_scratch; /* PIR needs a tensor here, but its value does not matter */
    bool is_output;  /* an operand that ProgramDesc lists only among the outputs */
    int overwrites;  /* for a result, the operand that it replaces in place; otherwise negative */
} pt_pir_port;

typedef enum pt_pir_encoding { PT_PIR_PLAIN, PT_PIR_DTYPE, PT_PIR_INT_ARRAY, PT_PIR_PLACE } pt_pir_encoding;

typedef struct pt_pir_attr {
    const char *name;
    pt_pir_encoding encoding;
    pt_attr_type type;         /* of the plain encoding */
    const pt_attr_def *source; /* NULL if it is constant */
    pt_attr constant;
    bool is_free; /* the constant is written, but any value is read */
} pt_pir_attr;

typedef struct pt_pir_spelling {
    const pt_op_def *def;
    const char *name;
    PT_VEC(pt_pir_port) operands, results;
    PT_VEC(pt_pir_attr) attrs;
    PT_VEC(pt_attr) conditions;
    PT_VEC(const pt_attr_def *) ignored;
    bool is_oneway, is_for_arrays;
} pt_pir_spelling;

typedef PT_VEC(const pt_pir_spelling *) pt_pir_spellings;

typedef struct pt_pir_column {
    pt_pir_spellings spellings;
    const pt_pir_irregular *irregular;
} pt_pir_column;

typedef struct pt_pir_table {
    pt_arena *arena;
    pt_map columns, readings;
} pt_pir_table;

/* Fails only on a mistake in a record. */
bool pt_pir_table_build(pt_pir_table *table, pt_arena *arena, pt_error *error);
/* Empty for an op without the column, or without a record. */
pt_pir_column pt_pir_column_of(const pt_pir_table *table, const char *op_type);
/* What a PIR op may be read as. An op and its in-place form have the same readings. */
pt_pir_spellings pt_pir_readings(const pt_pir_table *table, const char *name);

/* Numbers compare by value and strings in any case. */
bool pt_pir_attrs_equal(const pt_attr *a, const pt_attr *b);

#endif
