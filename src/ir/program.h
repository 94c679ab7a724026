/* The IR: blocks of ops and variables, as in Paddle's ProgramDesc. It is not SSA.
 *
 * Everything lives in the program's arena. What a file said and the IR has no field for stays in a `residue`: the
 * wire message with the understood fields taken out, which the writer starts from. It is NULL when nothing is left. */
#ifndef PT_IR_PROGRAM_H
#define PT_IR_PROGRAM_H

#include "base/dtype.h"
#include "base/map.h"
#include "base/shape.h"
#include "base/vec.h"

typedef struct pt_program pt_program;
typedef struct pt_block pt_block;
typedef struct pt_op pt_op;
typedef struct pt_var pt_var;
typedef struct pt_weight pt_weight;

/* Numbered as in the file, which may hold others. */
typedef enum pt_var_kind {
    PT_VAR_TENSOR = 7,
    PT_VAR_SELECTED_ROWS = 8,
    PT_VAR_FEED_HOLDER = 9,
    PT_VAR_FETCH_HOLDER = 10,
    PT_VAR_STEP_SCOPES = 11,
    PT_VAR_RANK_TABLE = 12,
    PT_VAR_TENSOR_ARRAY = 13,
    PT_VAR_READER = 15,
    PT_VAR_RAW = 17,
} pt_var_kind;

typedef enum pt_var_flag {
    PT_PERSISTABLE = 1,
    PT_NEED_CHECK_FEED = 2,
    PT_IS_PARAMETER = 4,
    PT_STOP_GRADIENT = 8,
    PT_LOD_LEVEL = 16, /* in `stated` only */
} pt_var_flag;

/* What a variable holds of a backward pass. Paddle tells that by its name, which is read when it is declared. */
typedef enum pt_gradient_kind {
    PT_NO_GRADIENT,
    PT_WHOLE_GRADIENT,   /* NAME@GRAD */
    PT_GRADIENT_TERM,    /* NAME@GRAD@RENAME...: one contribution to that */
    PT_MADE_OF_GRADIENT, /* any other name with that suffix in it, such as a cast's */
} pt_gradient_kind;

#define PT_GRAD_SUFFIX "@GRAD"

struct pt_var {
    const char *name;
    pt_block *block; /* NULL for a name that ops use and no block declares, such as "@EMPTY@" */
    uint32_t id;     /* its place in program->vars, for side tables */
    pt_var_kind kind;
    pt_dtype dtype; /* PT_NO_DTYPE if the declaration describes no tensor; change it with pt_var_set_dtype() */
    int lod_level;
    uint8_t flags;  /* the pt_var_flags that are true */
    uint8_t stated; /* and those that the file spells out even if false or zero */
    bool is_twin;   /* ops refer to another declaration of this variable */
    pt_var *twin;   /* the next declaration of this variable: a repeat in its block, or a weight in another block */
    pt_ints dims;   /* none means a scalar or, in old files, that nobody inferred them */
    pt_gradient_kind gradient;
    const char *primal_name; /* of a whole gradient or a term */
    pt_weight *weight;
    const pt_bytes *residue;
};

typedef PT_VEC(pt_var *) pt_var_list;
typedef PT_VEC(pt_op *) pt_op_list;

struct pt_block {
    pt_program *program;
    int index;         /* its place in program->blocks */
    int parent_index;  /* negative, or below `index` */
    int forward_index; /* negative, or the block that this one differentiates, whose variables it sees */
    bool states_forward_index;
    pt_var_list vars;
    pt_op_list ops;
    const pt_bytes *residue;
};

typedef struct pt_op_version {
    const char *op_type;
    int version;
} pt_op_version;

struct pt_program {
    pt_arena *arena;
    PT_VEC(pt_block *) blocks;
    pt_var_list vars; /* all that ever were, by id */
    bool has_version, has_op_versions;
    int64_t version;
    PT_VEC(pt_op_version) op_versions;
    bool lacks_weights; /* it came without the values of its persistable variables */
    pt_map names, scopes;
    const pt_bytes *residue;
};

/* A program of no blocks, in an arena of its own below `parent`. Free it with pt_arena_free(program->arena). */
pt_program *pt_program_new(pt_arena *parent);
/* A deep copy in which variables keep their ids. It shares the weights' bytes, so the original must outlive it. */
pt_program *pt_program_clone(pt_arena *parent, const pt_program *program);
/* The version that the file lists for an op type, or `unlisted`. */
int pt_program_op_version(const pt_program *program, const char *op_type, int unlisted);
size_t pt_program_op_count(const pt_program *program);
const char *pt_intern(pt_program *program, const char *string);

pt_block *pt_block_new(pt_program *program, int parent_index);
/* A new block at this index, which must be above its parent's. Later blocks move up, and all that names them follows.
 */
pt_block *pt_block_insert(pt_program *program, int index, int parent_index);
/* NULL if there is no such block. */
pt_block *pt_program_block(const pt_program *program, int64_t index);
/* The declaration that ops of this block mean by the name, or NULL. */
pt_var *pt_block_find(const pt_block *block, const char *name);
/* The same, but an undeclared name gets a variable without a block. Declare all variables first. */
pt_var *pt_block_resolve(pt_block *block, const char *name);
/* Drops the declarations, twins included, whose id is marked. */
void pt_program_remove_vars(pt_program *program, const bool *doomed);

/* Appends a declaration, from the name, kind, dtype, dims, lod_level, flags and residue of `fields`. */
pt_var *pt_var_declare(pt_block *block, const pt_var *fields);
/* Declares a temporary tensor with the shape of `like` (a scalar if NULL) under pt_fresh_name(name). */
pt_var *pt_var_new(pt_block *block, const char *name, pt_dtype dtype, const pt_var *like);
/* `name` if no block uses it, and otherwise the first of `name_1`, `name_2`... that is free. */
const char *pt_fresh_name(pt_program *program, const char *name);
/* The new name must be fresh. Names in string attributes do not follow. */
void pt_var_rename(pt_var *var, const char *name);
void pt_var_set_dtype(pt_var *var, pt_dtype dtype);
void pt_var_set_shape(pt_var *var, const pt_shape *shape);
/* Of unknown rank if the variable describes no tensor or has too many dimensions. */
pt_shape pt_var_shape(const pt_var *var);

/* The variable that this one is the gradient of, or a term of the gradient of. NULL if there is none. */
static inline pt_var *pt_var_primal(const pt_var *var) {
    return var->primal_name && var->block ? pt_block_find(var->block, var->primal_name) : NULL;
}

static inline bool pt_var_is(const pt_var *var, pt_var_flag flag) {
    return var->flags & flag;
}

/* Whether a parameter file holds a record for it. */
static inline bool pt_var_is_stored(const pt_var *var) {
    return pt_var_is(var, PT_PERSISTABLE) && var->kind == PT_VAR_TENSOR && var->block && !var->is_twin;
}

#endif
