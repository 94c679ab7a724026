/* Making ops from their records:
 *
 *     pt_var *y = PT_BUILD(builder, scale, PT_IN("X", x), PT_FLOAT("scale", 2));
 *
 * Attributes get their registered types and defaults, and required outputs that are not given get new variables with
 * inferred types and shapes. The first failure sticks: later calls do nothing and return NULL, so check once. */
#ifndef PT_OPS_BUILDER_H
#define PT_OPS_BUILDER_H

#include "ops/def.h"

typedef struct pt_builder {
    pt_block *block;
    pt_op_list *ops;  /* where ops go; the block's own list if NULL */
    const char *stem; /* new variables are named after this, or after their op if it is NULL */
    int role;         /* written as op_role unless it is PT_ROLE_FORWARD */
    pt_error *error;
    bool failed;
    pt_op *last; /* the op that was built last */
} pt_builder;

typedef struct pt_arg {
    enum { PT_ARG_INPUT, PT_ARG_OUTPUT, PT_ARG_NEW_OUTPUTS, PT_ARG_ATTR } kind;
    pt_attr item; /* a slot's variables are in `vars`; a NULL variable leaves the slot empty */
} pt_arg;

#define PT_ARG(of, label, attr_type, n, member, values)                                                           \
    {                                                                                                             \
        .kind = (of), .item = {.name = (label), .type = (attr_type), .count = (uint32_t)(n), .member = (values) } \
    }
#define PT_IN(slot, var) PT_ARG(PT_ARG_INPUT, slot, PT_ATTR_VARS, 1, vars, (pt_var *[]){var})
#define PT_OUT(slot, var) PT_ARG(PT_ARG_OUTPUT, slot, PT_ATTR_VARS, 1, vars, (pt_var *[]){var})
#define PT_INS(slot, list, n) PT_ARG(PT_ARG_INPUT, slot, PT_ATTR_VARS, n, vars, list)
#define PT_OUTS(slot, list, n) PT_ARG(PT_ARG_OUTPUT, slot, PT_ATTR_VARS, n, vars, list)
/* Asks for `n` new variables in an optional or list output; find them in builder->last. */
#define PT_NEW_OUTS(slot, n) PT_ARG(PT_ARG_NEW_OUTPUTS, slot, PT_ATTR_VARS, n, vars, NULL)
#define PT_INT(name, value) PT_ARG(PT_ARG_ATTR, name, PT_ATTR_LONG, 1, ints, (int64_t[]){value})
#define PT_FLOAT(name, value) PT_ARG(PT_ARG_ATTR, name, PT_ATTR_DOUBLE, 1, floats, (double[]){value})
#define PT_STRING(name, value) PT_ARG(PT_ARG_ATTR, name, PT_ATTR_STRING, 1, strings, (const char *[]){value})
#define PT_INT_LIST(name, list) PT_ARG(PT_ARG_ATTR, name, PT_ATTR_LONGS, (list).count, ints, (list).at)
#define PT_FLOAT_LIST(name, list) PT_ARG(PT_ARG_ATTR, name, PT_ATTR_DOUBLES, (list).count, floats, (list).at)

/* The record of an op. Declaring it on the spot keeps a file from depending on the whole table. */
#define PT_DEF(type)                         \
    __extension__({                          \
        extern const pt_op_def pt_op_##type; \
        &pt_op_##type;                       \
    })

/* Returns the op's first output. */
pt_var *pt_build(pt_builder *builder, const pt_op_def *def, const pt_arg *args, size_t count);
#define PT_BUILD(builder, type, ...) \
    pt_build(builder, PT_DEF(type), (pt_arg[]){__VA_ARGS__}, sizeof((pt_arg[]){__VA_ARGS__}) / sizeof(pt_arg))

/* Adds an op as it is. */
void pt_builder_emit(pt_builder *builder, pt_op *op);
/* A cast of `from` into the variable `to`. */
pt_op *pt_build_cast(pt_builder *builder, pt_var *from, pt_var *to);
/* Sets an attribute in the type that the op's record registers for it. */
void pt_op_set_registered(pt_op *op, const pt_attr *attr);

#endif
