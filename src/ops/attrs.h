/* Reading an op's attributes into its argument struct. */
#ifndef PT_OPS_ATTRS_H
#define PT_OPS_ATTRS_H

#include "ops/call.h"

/* Fills in what the op states, or the defaults. A VAR attribute gets its default until it is resolved. */
bool pt_call_read_attrs(pt_call *call, pt_arena *arena, pt_error *error);
/* Replaces each attribute that comes from tensors by their data. `*known` is false if one of them has none yet. */
bool pt_call_resolve_attrs(pt_call *call, bool *known);
/* Whether the op gives a `fixed` attribute no other value than its default. */
bool pt_attr_is_default(const pt_op *op, const pt_attr_def *def);
/* The position of `value` among "A|B|C", in any case, or -1. */
int pt_choice_index(const char *choices, const char *value);
const char *pt_choice_name(pt_arena *arena, const char *choices, int index);

#endif
