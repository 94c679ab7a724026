/* The parts of the PIR writer. It walks a copy of the program, and tracks the value that each variable holds. */
#ifndef PT_IO_PIR_WRITER_H
#define PT_IO_PIR_WRITER_H

#include "io/pir/common.h"
#include "io/pir/spelling.h"
#include "ops/flow.h"

/* On a branch, the block to run otherwise; and on the op of that block, which is then not written. */
#define PT_PIR_ELSE_ATTR "else_block"
#define PT_PIR_IS_ELSE_ATTR "is_else"

/* Results count up from 1 and block arguments down from -1. Zero is no value. */
typedef int64_t pt_pir_id;
typedef PT_VEC(pt_pir_id) pt_pir_ids;

/* What the program does with a variable. */
typedef struct pt_pir_var_facts {
    uint32_t read_before; /* the step after the last that reads it; 0 if none does */
    uint32_t listed_in;   /* scratch, to list it once */
    bool is_replaced;     /* an op gives it a new value, not in place */
} pt_pir_var_facts;

struct pt_pir_writer {
    const pt_program *original;
    pt_program *program; /* a variable's declaration there is the type of the value that it holds now */
    pt_arena *arena;     /* lasts for the file */
    pt_arena *scratch;   /* cleared before each op of a block */
    pt_text text;
    pt_pir_ids values;       /* by variable */
    pt_flow flow;            /* it and the next two are there only for sub-blocks, or a startup program */
    pt_pir_var_facts *facts; /* by variable of that flow */
    const pt_step **owners;  /* by block: the op that runs it, until it is written */
    uint32_t listings;
    pt_pir_id last_result, last_argument;
    int regions, depth, loops;
    bool is_startup;   /* it only makes weights, so they are not taken from a file */
    bool has_bad_text; /* a string was not UTF-8 */
    pt_pir_refusals refusals;
    pt_error *error;
};

/* write_json.c. An op is pt_pir_begin_op(), its attributes, pt_pir_begin_results(), its results, pt_pir_end_op(). */

/* Adds a comma unless a list has just been opened. */
void pt_pir_add_separator(pt_pir_writer *writer);
void pt_pir_add_string(pt_pir_writer *writer, const char *string);
/* The type of one variable, or of a tuple of them. No variable and no tuple is the absent type. */
void pt_pir_add_type(pt_pir_writer *writer, pt_var *const *vars, size_t count, bool is_tuple);
void pt_pir_begin_op(pt_pir_writer *writer, const char *name, const pt_pir_id *operands, size_t count);
void pt_pir_add_attr(pt_pir_writer *writer, const pt_pir_attr *form, const pt_attr *value);
void pt_pir_add_int_attr(pt_pir_writer *writer, const char *name, pt_pir_encoding encoding, int64_t value);
void pt_pir_begin_results(pt_pir_writer *writer);
pt_pir_id pt_pir_add_result(pt_pir_writer *writer, pt_var *const *vars, size_t count, bool is_tuple);
void pt_pir_end_op(pt_pir_writer *writer);
/* The same, with the flag `persistable` on this many results. */
void pt_pir_end_persistable(pt_pir_writer *writer, size_t results);
/* Ends an op whose one result is typed like the variable. */
pt_pir_id pt_pir_end_with(pt_pir_writer *writer, const pt_var *like);
/* A tensor like the variable that holds one number, with 1 for each unknown size. */
pt_pir_id pt_pir_write_full(pt_pir_writer *writer, const pt_var *like, const pt_attr *number, bool on_cpu);
/* A value like the variable that nothing may depend on. */
pt_pir_id pt_pir_write_dummy(pt_pir_writer *writer, const pt_var *like);

/* write.c */

/* Where the variable's present value is kept, until the next call. */
pt_pir_id *pt_pir_held(pt_pir_writer *writer, const pt_var *var);
/* The same for a read, which fails if there is none. */
bool pt_pir_use(pt_pir_writer *writer, const pt_var *var, pt_pir_id *id);
/* Makes the value the variable's. A weight is overwritten instead, so that the next run sees it. */
void pt_pir_store(pt_pir_writer *writer, const pt_var *var, pt_pir_id id);
/* An op that cannot be written is noted among the refusals. */
void pt_pir_write_ops(pt_pir_writer *writer, const pt_block *block);
/* Gives the op's outputs the types that it computes. PIR selects kernels by what ProgramDesc may get wrong unnoticed.
 */
void pt_pir_settle(pt_pir_writer *writer, const pt_op *op);
void pt_pir_forget_sizes(pt_var *var);

/* prepare_training.c and prepare_control.c, in this order */

bool pt_pir_prepare_training(pt_arena *arena, pt_program *program, pt_error *error);
bool pt_pir_prepare_control(pt_arena *arena, pt_program *program, pt_error *error);

/* write_op.c */

/* Fails with the reason alone, which is empty if the op has no spelling. */
bool pt_pir_write_op(pt_pir_writer *writer, pt_op *op);

#endif
