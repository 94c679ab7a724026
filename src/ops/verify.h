/* The verifier. It takes linear time and finds every fault, not only the first. */
#ifndef PT_OPS_VERIFY_H
#define PT_OPS_VERIFY_H

#include "base/text.h"
#include "ir/program.h"

struct pt_call;

typedef struct pt_rule {
    const char *name; /* lasts, since reports carry it */
    bool is_error;    /* otherwise it is an oddity, which Paddle tolerates */
    const char *hint; /* may be NULL */
} pt_rule;

/* It holds through later changes to the program. */
typedef struct pt_fault {
    const pt_rule *rule;
    int block;
    size_t op_index;
    const char *op_type;  /* NULL for a fault of a block or a declaration */
    const char *variable; /* may be NULL */
    const char *message;
    const void *culprit; /* the op, or else the variable or block: what stays the same while a rewrite moves it */
} pt_fault;

typedef PT_VEC(pt_fault) pt_fault_list;

typedef enum pt_verify_depth { PT_FIND_ERRORS, PT_FIND_ODDITIES_TOO } pt_verify_depth;

pt_fault_list pt_verify(pt_arena *arena, const pt_program *program, pt_verify_depth depth);
/* The first error in the types of one bound call whose outputs have been inferred, or NULL. */
const pt_fault *pt_type_fault(pt_arena *arena, const struct pt_call *call);
/* A fault of `after` that `before` does not account for, or NULL. Both are of one program, which was rewritten in
 * between. What counts is how often each culprit breaks each rule. */
const pt_fault *pt_new_fault(pt_arena *arena, pt_fault_list before, pt_fault_list after);

/* Adds "block 0, op 17 (cast): ...". */
void pt_text_add_fault(pt_text *text, const pt_fault *fault);

#endif
