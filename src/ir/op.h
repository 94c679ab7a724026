/* An op as a file states it: named slots of variables, and attributes. What they mean is in its record (ops/def.h). */
#ifndef PT_IR_OP_H
#define PT_IR_OP_H

#include "ir/program.h"

/* Numbered as in the file, which may hold others. */
typedef enum pt_attr_type {
    PT_ATTR_INT = 0,
    PT_ATTR_FLOAT = 1,
    PT_ATTR_STRING = 2,
    PT_ATTR_INTS = 3,
    PT_ATTR_FLOATS = 4,
    PT_ATTR_STRINGS = 5,
    PT_ATTR_BOOL = 6,
    PT_ATTR_BOOLS = 7,
    PT_ATTR_BLOCK = 8,
    PT_ATTR_LONG = 9,
    PT_ATTR_BLOCKS = 10,
    PT_ATTR_LONGS = 11,
    PT_ATTR_DOUBLES = 12,
    PT_ATTR_VAR = 13,
    PT_ATTR_VARS = 14,
    PT_ATTR_DOUBLE = 15,
    PT_ATTR_SCALAR = 16,
    PT_ATTR_SCALARS = 17,
    PT_ATTR_TYPE_COUNT
} pt_attr_type;

/* Which member of a pt_attr holds its values. */
typedef enum pt_attr_storage {
    PT_HOLDS_NOTHING, /* an unknown type, whose value is in the residue */
    PT_HOLDS_INTS,    /* booleans and block indices too */
    PT_HOLDS_FLOATS,
    PT_HOLDS_STRINGS,
    PT_HOLDS_VARS,
    PT_HOLDS_SCALARS,
} pt_attr_storage;

typedef struct pt_attr_type_info {
    const char *name; /* as op records and the text form spell it */
    pt_attr_storage storage;
    bool is_list;
} pt_attr_type_info;

const pt_attr_type_info *pt_attr_type_info_of(pt_attr_type type);

typedef struct pt_scalar {
    enum { PT_SCALAR_BOOL = 1, PT_SCALAR_LONG = 2, PT_SCALAR_DOUBLE = 3, PT_SCALAR_COMPLEX = 4 } type;
    int64_t integer; /* for the first two */
    double real, imaginary;
} pt_scalar;

/* Every attribute is a list: of one item if its type is no list, or of none if the file left the value out. */
typedef struct pt_attr {
    const char *name;
    pt_attr_type type;
    uint32_t count;
    union {
        const void *items;
        const int64_t *ints;
        const double *floats;
        const char *const *strings; /* interned, so pt_interned_length() sees past a zero byte */
        pt_var **vars;              /* uses of variables, outside any slot */
        const pt_scalar *scalars;
    };
    const pt_bytes *residue;
} pt_attr;

static inline pt_attr_storage pt_attr_storage_of(const pt_attr *attr) {
    return pt_attr_type_info_of(attr->type)->storage;
}

static inline bool pt_attr_holds_vars(const pt_attr *attr) {
    return attr->type == PT_ATTR_VAR || attr->type == PT_ATTR_VARS;
}

static inline bool pt_attr_holds_blocks(const pt_attr *attr) {
    return attr->type == PT_ATTR_BLOCK || attr->type == PT_ATTR_BLOCKS;
}

typedef struct pt_slot {
    const char *name;
    pt_var **at;
    size_t count;
    const pt_bytes *residue;
} pt_slot;

typedef PT_VEC(pt_slot) pt_slot_list;

struct pt_op {
    const char *type;
    const struct pt_op_def *def; /* NULL for an op that the table lacks */
    pt_block *block;
    pt_slot_list inputs, outputs;
    PT_VEC(pt_attr) attrs;
    const pt_bytes *residue;
    int role;         /* its attribute op_role, which the functions that change attributes keep this in step with */
    bool is_verbatim; /* it comes from a ProgramDesc, so what it leaves out stays out (io/complete.h) */
};

/* Bits of the attribute op_role. */
enum { PT_ROLE_FORWARD = 0, PT_ROLE_BACKWARD = 1, PT_ROLE_OPTIMIZE = 2, PT_ROLE_LR_SCHEDULE = 16, PT_ROLE_LOSS = 256 };

/* Keeps the position of an unwanted gradient in a list. It is never declared. */
#define PT_EMPTY_NAME "@EMPTY@"

/* The op belongs to `block` but is not yet in its list. */
pt_op *pt_op_new(pt_block *block, const char *type, const struct pt_op_def *def);
/* A copy with slots and attributes of its own, for `block` of the same program. */
pt_op *pt_op_copy(pt_block *block, const pt_op *op);
void pt_block_append(pt_block *block, pt_op *op);

/* Where a name is repeated the last one counts, as in Paddle. All give NULL for what is absent. */
pt_slot *pt_slots_find(const pt_slot_list *slots, const char *name);
pt_var *pt_op_input(const pt_op *op, const char *slot);
pt_var *pt_op_output(const pt_op *op, const char *slot);
pt_attr *pt_op_attr(const pt_op *op, const char *name);
/* The block that a BLOCK attribute names. */
pt_block *pt_op_sub_block(const pt_op *op);
bool pt_var_is_placeholder(const pt_var *var);

/* The first item as an integer, or `fallback` if there is no such number. */
int64_t pt_op_int(const pt_op *op, const char *name, int64_t fallback);
/* Item `index` of a numeric attribute of any type. */
double pt_attr_double(const pt_attr *attr, size_t index);
int64_t pt_attr_integer(const pt_attr *attr, size_t index);
bool pt_attr_is_numeric(const pt_attr *attr);
/* Whether it only tells where the op came from, as op_callstack does. */
bool pt_attr_is_annotation(const pt_attr *attr);

/* These replace or append, and copy what they are given. */
void pt_op_set_slot(pt_op *op, pt_slot_list *slots, const char *name, pt_var *const *vars, size_t count);
void pt_op_set_input(pt_op *op, const char *slot, pt_var *var);
void pt_op_set_output(pt_op *op, const char *slot, pt_var *var);
void pt_op_set_attr(pt_op *op, const pt_attr *attr);
/* Appends one whose name and items belong to the program already, even if that repeats a name. */
void pt_op_append_attr(pt_op *op, pt_attr attr);
void pt_op_set_int(pt_op *op, const char *name, pt_attr_type type, int64_t value);
void pt_op_remove_attr(pt_op *op, const char *name);
/* A copy of the attribute whose name and items belong to the program. Its strings need not be interned. */
pt_attr pt_attr_copy(pt_program *program, const pt_attr *attr);

static inline int pt_op_role(const pt_op *op) {
    return op->role;
}

/* Puts "block 0, op 17 (cast): " before the error, and is false. It searches the block, so keep it off hot paths. */
bool pt_failed_in_op(pt_error *error, const pt_op *op);

#endif
