/* Finding the forward op of a gradient op. The two formats hand different forward values to a gradient op, so each
 * direction takes what it misses from there. */
#ifndef PT_IO_PIR_PAIRS_H
#define PT_IO_PIR_PAIRS_H

#include "ops/def.h"

typedef struct pt_pir_lineage {
    pt_op *writer;         /* the latest so far */
    pt_var *primal;        /* what the variable is the gradient of, as far as the caller knows */
    bool follows_gradient; /* it is computed from one, as far as the caller knows */
    bool is_paired;        /* its writer has been found for a gradient op */
} pt_pir_lineage;

/* Start with `(pt_pir_pairs){.arena = arena}`, and note the ops in the order in which they run. */
typedef struct pt_pir_pairs {
    pt_arena *arena;
    PT_VEC(pt_pir_lineage) vars;
    pt_map readers;
} pt_pir_pairs;

/* Valid until the next call. */
pt_pir_lineage *pt_pir_lineage_of(pt_pir_pairs *pairs, const pt_var *var);
void pt_pir_note_op(pt_pir_pairs *pairs, pt_op *op);
/* NULL if there is none among the ops noted so far. */
pt_op *pt_pir_find_forward(pt_pir_pairs *pairs, const pt_op *gradient);

/* The record that this one is the gradient op of, or NULL. */
const pt_op_def *pt_pir_forward_def(const pt_op_def *def);
/* The forward op's slot of this name, or for NAME@GRAD that of NAME. It is empty if there is none. */
pt_slot pt_pir_forward_slot(pt_arena *scratch, const pt_op *forward, const pt_slot_def *slot);

#endif
