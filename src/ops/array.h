/* Values of kind PT_VALUE_LIST. An item may be unset, and an unset value counts as an empty list. */
#ifndef PT_OPS_ARRAY_H
#define PT_OPS_ARRAY_H

#include "ops/call.h"

bool pt_tensor_is_array(const pt_tensor *value);
size_t pt_array_count(const pt_tensor *array);
/* Unset past the end. */
const pt_tensor *pt_array_item(const pt_tensor *array, size_t index);
/* Shares the item into the list, which grows as needed. Those who share the list do not see the change. */
bool pt_array_put(pt_call *call, pt_tensor *array, size_t index, const pt_tensor *item);

/* Both take tensors or arrays. */

/* Replaces `*sum`, where an unset value is zero. */
bool pt_value_add(pt_call *call, pt_tensor *sum, const pt_tensor *term);
/* Overwrites `*out` without releasing it. An array gives an empty one. */
bool pt_value_zeros(pt_call *call, pt_tensor *out, const pt_tensor *like);

#endif
