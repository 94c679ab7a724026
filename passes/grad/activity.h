/* What has to be known before differentiating: which variables lie between the wanted ones and the results, and when
 * each is written. Ops are numbered from 1 in the order of the text, an op before those of its block. */
#ifndef PT_PASSES_GRAD_ACTIVITY_H
#define PT_PASSES_GRAD_ACTIVITY_H

#include "ir/op.h"

typedef struct pt_var_activity {
    bool varies, matters; /* it depends on a wanted variable; a result depends on it */
    bool is_wanted;
    bool starts_with_value;  /* it is a weight or an input, or is read before any write */
    size_t first_sure_write; /* in its own block, so not only by a branch; 0 if there is none */
    /* A write in a loop counts from the loop's first op to past its last. Both are 0 if there is no write. */
    size_t first_write, last_write;
} pt_var_activity;

typedef struct pt_activity {
    pt_var_activity *vars; /* by id, for those that existed then */
    size_t var_count;
    size_t **positions; /* by block and place in it */
} pt_activity;

bool pt_find_activity(pt_activity *activity, pt_arena *arena, const pt_program *program, pt_var_list wanted,
                      pt_var_list results, pt_error *error);

static inline pt_var_activity pt_activity_of(const pt_activity *activity, const pt_var *var) {
    return var->id < activity->var_count ? activity->vars[var->id] : (pt_var_activity){0};
}

static inline bool pt_is_active(const pt_activity *activity, const pt_var *var) {
    pt_var_activity facts = pt_activity_of(activity, var);
    return facts.varies && facts.matters;
}

/* Whether the variable can hold a value when the op at this position begins, and whether it has to. */
static inline bool pt_may_be_set_before(pt_var_activity facts, size_t position) {
    return facts.starts_with_value || (facts.first_write && facts.first_write < position);
}

static inline bool pt_is_set_before(pt_var_activity facts, size_t position) {
    return facts.starts_with_value || (facts.first_sure_write && facts.first_sure_write < position);
}

/* Whether gradients can flow into this input slot. They are taken to for an op without a gradient, to report it. */
bool pt_passes_gradient(const pt_op *op, const char *slot);
/* The block of a loop or branch that can be differentiated, or NULL. */
pt_block *pt_differentiable_body(const pt_op *op);
/* Whether the variable outlives one run of `body`, given that the body or a block within it uses it. */
bool pt_is_outside(const pt_var *var, const pt_block *body);

#endif
