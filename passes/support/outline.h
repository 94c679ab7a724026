/* A block as a straight line of items, and the edits that are safe on it although programs are not SSA.
 *
 * An op with sub-blocks is one item, which reads and writes whatever the ops inside it do. */
#ifndef PT_PASSES_OUTLINE_H
#define PT_PASSES_OUTLINE_H

#include "ops/flow.h"

typedef struct pt_item {
    pt_op *op;
    pt_var_list reads, writes;
    bool is_compound; /* it has sub-blocks */
    bool has_effect;  /* or may have, being unknown */
    bool is_dropped;
} pt_item;

typedef PT_VEC(pt_item) pt_item_list;

typedef struct pt_var_uses {
    pt_usage usage;   /* with items for places */
    bool is_observed; /* its final value matters outside the program */
    bool is_named;    /* by a fetch, a sub-block or a convention, so that no other variable can take its place */
    bool is_given;    /* it comes from outside, so that no write is needed for it */
    pt_var *replacement;
} pt_var_uses;

typedef struct pt_outline {
    pt_program *program;
    pt_block *block;
    pt_arena *arena;
    pt_item_list items;
    PT_VEC(pt_var_uses) vars; /* by id; see pt_uses_of() */
    size_t op_count;          /* of all blocks, when the pass began */
    bool has_fetches, has_backward;
} pt_outline;

/* Of block 0. */
pt_outline pt_outline_of(pt_arena *arena, pt_program *program);

/* The blocks of loops and branches in turn, but for those that a backward pass looks into. Each outline is of one run
 * of its block, so the variables that outlive that run are observed. */
typedef struct pt_bodies {
    pt_outline outline;
    pt_flow flow;
    const bool *is_off_limits; /* by block */
    size_t next_step;
} pt_bodies;

pt_bodies pt_bodies_of(pt_arena *arena, pt_program *program);
/* NULL after the last. The outline lasts until the next call. */
pt_outline *pt_next_body(pt_bodies *bodies);

/* For a variable that is as old as the outline. */
static inline pt_var_uses *pt_uses_of(const pt_outline *outline, const pt_var *var) {
    return &outline->vars.at[var->id];
}

/* Whether the item's results follow from its operands and attributes alone. */
bool pt_item_is_pure(const pt_item *item);
/* Whether it is a temporary that holds one value throughout. */
bool pt_is_written_once(const pt_outline *outline, const pt_var *var);
/* The same, and nothing depends on its name. */
bool pt_is_replaceable(const pt_outline *outline, const pt_var *var);
/* The variable itself, or what has replaced it. */
pt_var *pt_current_var(const pt_outline *outline, pt_var *var);

/* Drops the items that no observed variable depends on, nor any item with an effect if those count. Returns which
 * variables the others need at the start, by id. */
bool *pt_outline_drop_dead(pt_outline *outline, bool effects_count);
/* Rewrites the block with the replacements and without the dropped items. */
void pt_outline_apply(const pt_outline *outline);

typedef struct pt_removed_weights {
    size_t count;
    uint64_t bytes;
} pt_removed_weights;

/* Empties the blocks that no op names, and drops the declarations that no op uses and nobody observes. */
pt_removed_weights pt_outline_remove_unused(const pt_outline *outline);

#endif
