/* opgen turns the op tables into C and into the op reference. docs/op-records.md defines the tables. */
#ifndef OPGEN_H
#define OPGEN_H

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

typedef PT_VEC(const char *) words;

typedef struct line {
    const char *place; /* FILE:LINE */
    const char *keyword;
    const char *rest; /* all that follows the keyword */
    words words;      /* the same, split */
    bool is_inherited;
} line;

typedef struct args_field {
    const char *name, *c_type;
} args_field;

typedef struct slot {
    const char *name, *field, *primal_field, *role, *dtype, *type_attr, *lod_slot, *overridden, *primal;
    words flags;
} slot;

typedef PT_VEC(slot) slots;

typedef struct attr {
    const char *name, *field, *choices, *fallback;
    const struct attr_type *type;
    words flags;
} attr;

typedef struct attr_type {
    const char *name, *wire, *field_type, *c_type;
    const char *member; /* of pt_attr, for the default */
    const char *item_type;
} attr_type;

typedef struct op_record {
    const char *name, *place;
    bool is_template;
    struct op_record *root; /* owns the argument struct */
    struct op_record *grad, *forward;
    PT_VEC(line) lines; /* its own and those inherited */
    slots inputs, outputs;
    PT_VEC(attr) attrs;
    PT_VEC(args_field) fields;
} op_record;

typedef PT_VEC(const op_record *) records;

typedef struct op_family {
    const char *name;
    PT_VEC(op_record *) records;
} op_family;

typedef struct op_table {
    pt_arena *arena;
    PT_VEC(op_family) families;
    PT_VEC(line) keys;
} op_table;

_Noreturn void reject(const char *place, const char *format, ...) PT_PRINTF(2);
words split(pt_arena *arena, const char *text, const char *separators);
bool has_word(words list, const char *word);
const char *upper(pt_arena *arena, const char *name);

void read_keys(op_table *table, const char *path);
void read_family(op_table *table, const char *path);
void set_line(pt_arena *arena, op_record *record, line replacement);
const line *find_column(const op_record *record, const char *keyword);

/* Gives each op its slots, attributes and fields, and adds the gradient ops. */
void resolve_family(op_table *table, op_family *family);
/* The first two give NULL for what is not there. */
slot *find_slot(slots list, const char *name);
const attr *find_attr(const op_record *op, const char *name);
const attr_type *find_attr_type(const char *place, const char *name);

/* All but the templates, by name. */
records sorted_ops(const op_table *table);
/* Constant expressions, in a file that includes ops/members.gen.h. */
const char *slot_address(pt_arena *arena, const op_record *op, const slot *member);
const char *attr_address(pt_arena *arena, const op_record *op, const attr *member);

/* The argument struct. */
void write_struct(pt_text *out, const op_record *root);
void write_family(const op_table *table, const op_family *family, pt_text *out);
void write_keys(const op_table *table, pt_text *out);
void write_declarations(const op_table *table, pt_text *out);
void write_members(const op_table *table, pt_text *out);
void write_pir(const op_table *table, pt_text *out);
void write_onnx_header(const op_table *table, pt_text *out);
void write_onnx(const op_table *table, pt_text *out);
void write_registry(const op_table *table, pt_text *out);
void write_builder(const op_table *table, pt_text *out);
void write_reference(const op_table *table, pt_text *out);

#endif
