/* The `pir` column of the op records, as opgen compiles it. docs/op-records.md gives its syntax. */
#ifndef PT_IO_PIR_SPELLING_H
#define PT_IO_PIR_SPELLING_H

#include "io/pir/irregular.h"

#define PT_PIR_LIST(type) \
    struct {              \
        type const *at;   \
        size_t count;     \
    }

/* An operand or a result. With neither slot nor attribute it is absent, or scratch. */
typedef struct pt_pir_port {
    const pt_slot_def *slot; /* for a forward value that a gradient op reads, it is of the forward record */
    const pt_attr_def *attr;
    bool is_scratch; /* PIR needs a tensor here, but its value does not matter */
    bool is_output;  /* an operand that ProgramDesc lists only among the outputs */
    int overwrites;  /* for a result, the operand that it replaces in place, or -1 */
} pt_pir_port;

typedef enum pt_pir_encoding { PT_PIR_PLAIN, PT_PIR_DTYPE, PT_PIR_INT_ARRAY, PT_PIR_PLACE } pt_pir_encoding;

typedef struct pt_pir_attr {
    const char *name;
    pt_pir_encoding encoding;
    pt_attr_type type;         /* of the plain encoding */
    const pt_attr_def *source; /* NULL if it is constant */
    pt_attr constant;
    bool is_free;     /* the constant is written, but any value is read */
    bool is_optional; /* it is written and read only where it is there */
} pt_pir_attr;

typedef struct pt_pir_spelling {
    const pt_op_def *def;
    const char *name;
    PT_PIR_LIST(pt_pir_port) operands, results;
    PT_PIR_LIST(pt_pir_attr) attrs;
    PT_PIR_LIST(pt_attr) conditions;
    PT_PIR_LIST(const pt_attr_def *) ignored;
    bool is_for_arrays;
} pt_pir_spelling;

typedef PT_PIR_LIST(const pt_pir_spelling *) pt_pir_spellings;

typedef struct pt_pir_column {
    const char *name;
    pt_pir_spellings spellings;
    const pt_pir_irregular *irregular;
} pt_pir_column;

/* Sorted: one by the types of the records, and one by the names of PIR's ops. */
extern const pt_pir_column pt_pir_by_op[], pt_pir_by_name[];
extern const size_t pt_pir_by_op_count, pt_pir_by_name_count;

/* All zero for an op without the column, or without a record. */
pt_pir_column pt_pir_column_of(const char *op_type);
/* NULL for a regular op. */
const pt_pir_irregular *pt_pir_irregular_of(const pt_op *op);
/* What a PIR op may be read as. An op and its in-place form have the same readings. */
pt_pir_spellings pt_pir_readings(pt_arena *scratch, const char *name);

/* Numbers compare by value and strings in any case. */
bool pt_pir_attrs_equal(const pt_attr *a, const pt_attr *b);

#endif
