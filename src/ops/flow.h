/* Which write each read sees. Programs are not SSA, so analyses are keyed by value: one write of a variable.
 *
 * Where control flow decides which write a read sees, the variable is `joined` and has one value for all of them. */
#ifndef PT_OPS_FLOW_H
#define PT_OPS_FLOW_H

#include "ir/usage.h"
#include "ops/def.h"

#define PT_NO_STEP PT_NO_PLACE

typedef struct pt_flow_value {
    pt_var *var;
    uint32_t writer; /* the step, or PT_NO_STEP for what the program starts with; the last one if joined */
    uint32_t read_count;
} pt_flow_value;

typedef struct pt_use {
    pt_var **place;          /* in the op's slot or attribute */
    const pt_slot_def *slot; /* NULL for an attribute, or a slot that the record lacks */
    bool is_output;
    uint32_t value;
    uint32_t next_write; /* for an output, the next step that writes this variable, or PT_NO_STEP */
} pt_use;

typedef struct pt_uses {
    pt_use *at;
    size_t count;
} pt_uses;

/* An op. Its `listed` slots are left out, since its sub-block tells what is really used; so are undeclared names. */
typedef struct pt_step {
    pt_op *op;
    pt_uses inputs, outputs;
    pt_uses uses;      /* both together */
    uint32_t position; /* in its block */
    uint32_t parent;   /* the step whose sub-block holds this one, or PT_NO_STEP */
    uint32_t end;      /* just past this step and those of its sub-blocks, which follow it */
} pt_step;

typedef struct pt_flow {
    PT_VEC(pt_step) steps; /* in the order of execution; blocks that no op names are left out */
    PT_VEC(pt_flow_value) values;
    pt_usage *vars;  /* by id, with steps for places */
    bool *is_joined; /* by id */
} pt_flow;

/* Linear in the program. It stays valid while no op gains or loses a slot. */
pt_flow pt_flow_of(pt_arena *arena, const pt_program *program);

#endif
