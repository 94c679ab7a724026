/* What the verifier's parts share. */
#ifndef PT_OPS_VERIFIER_H
#define PT_OPS_VERIFIER_H

#include "ir/usage.h"
#include "ops/call.h"
#include "ops/verify.h"

#define PT_FIX_HINT "run `progtool fix` to repair it"

typedef struct pt_var_facts {
    bool is_reported;      /* as undeclared or unwritten, which once is enough to say */
    bool is_as_declared;   /* the last write had the declared shape, */
    const pt_shape *shape; /* or else this one; if neither, its shape could not be inferred */
} pt_var_facts;

typedef struct pt_verifier {
    const pt_program *program;
    pt_arena *arena;    /* for the faults */
    pt_arena *scratch;  /* lasts for the program */
    pt_arena *op_arena; /* lasts for an op */
    bool finds_oddities;
    bool names_its_inputs; /* so that no other variable may be read unwritten */
    pt_var_facts *facts;   /* by id */
    pt_program_usage usage;
    const pt_op **owners; /* by block: the first op that names it */
    pt_fault_list faults;
    const pt_block *block; /* the place that is being checked */
    const pt_op *op;
    size_t op_index;
} pt_verifier;

/* Notes a fault at the present place. `var` may be NULL. */
void pt_verifier_note(pt_verifier *v, const pt_rule *rule, const pt_var *var, const char *format, ...) PT_PRINTF(4);

void pt_verify_gather_facts(pt_verifier *v);
void pt_verify_block(pt_verifier *v);
/* That the op's variables are declared and written, and its blocks exist. */
void pt_verify_uses(pt_verifier *v);
/* How the op departs from its record in ways that Paddle tolerates. */
void pt_verify_spelling(pt_verifier *v);
/* Infers the bound call's outputs. */
void pt_verify_shapes(pt_verifier *v, pt_call *call);
/* For a call whose outputs have been inferred. */
void pt_verify_types(pt_verifier *v, const pt_call *call);
void pt_verify_declared_type(pt_verifier *v, const pt_var *var);
/* Of the whole program, last. */
void pt_verify_mirror(pt_verifier *v);

#endif
