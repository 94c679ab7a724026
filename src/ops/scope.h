/* A scope holds what one run of a block left for its gradient block. It is a list: the variables' ids, then their
 * values. A variable of kind PT_VAR_STEP_SCOPES holds a list of scopes. */
#ifndef PT_OPS_SCOPE_H
#define PT_OPS_SCOPE_H

#include "ops/host.h"

/* Variables bound to values, all released when the op ends. */
typedef struct pt_binding {
    const pt_var *var;
    pt_tensor value;
} pt_binding;

typedef PT_VEC(pt_binding) pt_bindings;

pt_bindings *pt_bindings_new(pt_call *call);
/* Adds the variable with its present value. */
void pt_bindings_note(pt_call *call, pt_bindings *bindings, const pt_var *var);
/* Gives the variable a share of the value, and notes what it held. */
void pt_bindings_shadow(pt_call *call, pt_bindings *shadowed, const pt_var *var, const pt_tensor *value);
/* Puts the values back in their variables, last first, and empties the bindings. */
void pt_bindings_restore(pt_call *call, pt_bindings *bindings);

/* Unsets the block's own variables. */
void pt_leave_block(pt_call *call, const pt_block *block);
/* Appends to `scopes` a scope of the bindings, which it empties, and of the block's own variables. */
bool pt_scope_record(pt_call *call, pt_tensor *scopes, pt_bindings *bindings, const pt_block *block);
/* Shadows each variable of the scope. */
bool pt_scope_enter(pt_call *call, const pt_tensor *scope, pt_bindings *shadowed);

#endif
