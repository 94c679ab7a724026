/* The parts of the PIR reader. Each PIR value becomes a variable, and an in-place op writes to its operand's. */
#ifndef PT_IO_PIR_READER_H
#define PT_IO_PIR_READER_H

#include "io/pir/common.h"
#include "io/pir/outline.h"
#include "io/pir/spelling.h"

typedef struct pt_pir_value {
    pt_var_list vars; /* one for a tensor or an array, any number for a tuple, and none if it is absent */
    bool is_defined, is_tuple;
    bool is_used, is_overwritten; /* anywhere in the file */
    pt_attr constant;             /* its elements, if it has a name: it then can become an attribute */
    pt_op *constant_op;           /* what makes those, if it does so on the CPU */
    bool is_persistable;          /* as a startup program marks what it stores */
    pt_var_list stacked;          /* the numbers that it was stacked from, if any */
} pt_pir_value;

typedef struct pt_pir_reader {
    pt_program *program;
    pt_builder builder; /* on the block being read */
    pt_arena *arena;    /* lasts for the file */
    pt_arena *scratch;  /* cleared before each op */
    pt_pir_outline file;
    pt_map values, output_names;
    pt_op_list constants;     /* ops to drop if all their readers took the value as an attribute */
    uint32_t first_temporary; /* variables with lower ids have their names from the file */
    /* The names of ops whose gradient op cannot be translated. Both are then kept as they are, since they may hand each
     * other anything. That shows only after the forward op is read, so the file is read again. */
    pt_map *kept_pairs;
    pt_arena *file_arena; /* outlasts each reading */
    bool must_start_over, has_backward;
    int depth;
    pt_error *error;
} pt_pir_reader;

/* An op of the file, with its operands looked up. */
typedef struct pt_pir_op {
    const json_t *json;
    const char *name; /* with its dialect: "1.matmul" */
    PT_VEC(pt_pir_value *) operands;
    const json_t *results;
} pt_pir_op;

/* read_json.c */

/* An empty string for what is no string. */
const char *pt_pir_string(const json_t *json);
/* What the key "#" holds: the name of an op, or the kind of a type or attribute. */
const char *pt_pir_tag(const json_t *json);
/* The op's attribute as the file has it, or NULL. */
const json_t *pt_pir_find_attr(const json_t *op, const char *name);
/* The op's attribute, in the widest IR type of its kind; an element type is its number. False if it has none such. */
bool pt_pir_read_attr(pt_arena *arena, const json_t *op, const char *name, pt_attr *attr);
/* Paddle notes these about any op, and they do not change what it computes. */
bool pt_pir_is_annotation(const char *name);
int64_t pt_pir_int_attr(const pt_pir_reader *reader, const json_t *op, const char *name, int64_t fallback);
bool pt_pir_is_on_cpu(const json_t *op);
/* Declares a variable of this type in the present block, under pt_fresh_name(name). */
pt_var *pt_pir_declare(pt_pir_reader *reader, const json_t *type, const char *name, unsigned flags);

/* read.c */

/* The entry for an operand, a result or a block argument, defined or not. NULL, with the error set, without an id. */
pt_pir_value *pt_pir_value_of(pt_pir_reader *reader, const json_t *json);
/* Gives a result the variables of `like`, or new ones if that is NULL. */
pt_pir_value *pt_pir_define(pt_pir_reader *reader, const json_t *result, const char *stem, const pt_pir_value *like);
/* The same for one variable, which may be NULL after a failure. */
bool pt_pir_define_as(pt_pir_reader *reader, const json_t *result, pt_var *var);
/* Reads the ops into the present block. The operands of the closing yield go to `yield`, which is NULL at the top. */
bool pt_pir_read_block(pt_pir_reader *reader, const json_t *block, pt_pir_op *yield);
/* The variable of a value that is one tensor or array. Otherwise NULL, with the error set. */
pt_var *pt_pir_single(const pt_pir_reader *reader, const pt_pir_value *value);

/* read_names.c */

bool pt_pir_read_parameter(pt_pir_reader *reader, const json_t *op);
/* Lists it among the inputs, unless it is stored state. */
bool pt_pir_read_input(pt_pir_reader *reader, const json_t *op, pt_var_list *inputs);
bool pt_pir_read_fetch(pt_pir_reader *reader, const pt_pir_op *op);
bool pt_pir_read_store(pt_pir_reader *reader, const pt_pir_op *op);
/* Whether the op's first result has that flag. */
bool pt_pir_marks_persistable(const json_t *op);

/* read_op.c and read_control.c */

bool pt_pir_read_op(pt_pir_reader *reader, const pt_pir_op *op);
bool pt_pir_read_if(pt_pir_reader *reader, const pt_pir_op *op);
bool pt_pir_read_while(pt_pir_reader *reader, const pt_pir_op *op);

/* read_opaque.c */

/* The reason may be empty. */
bool pt_pir_read_opaque(pt_pir_reader *reader, const pt_pir_op *source, const char *reason);
/* Whether the op, or its forward op, is among `kept_pairs`. */
bool pt_pir_keeps_pair(const pt_pir_reader *reader, const char *name);

/* read_composite.c */

/* Reads an op that Paddle 2 has only as several. For any other op it does nothing, and sets `*result` to NULL. */
bool pt_pir_read_composite(pt_pir_reader *reader, const pt_pir_op *op, pt_pir_value **result);

/* read_offsets.c */

/* PIR does not say which values are ragged. This declares them, and keeps their offsets flowing in Paddle 2. */
void pt_pir_restore_offsets(pt_program *program);

#endif
