/* Choosing a call's kernel by the keys of keys.ops. */
#ifndef PT_OPS_DISPATCH_H
#define PT_OPS_DISPATCH_H

#include "ir/quantization.h"
#include "ops/call.h"

/* NULL, with the error set, if the op has none for its operands. */
const pt_kernel *pt_choose_kernel(pt_call *call);

static inline bool pt_tensor_is_complex(const pt_tensor *tensor) {
    return pt_dtype_is_complex(tensor->dtype);
}

/* The last column of keys.ops. One that refuses sets the error. */
bool pt_dense_always_serves(pt_call *call);
bool pt_dense_serves_nested(pt_call *call);

/* The first input that has a table of sizes, or NULL. */
const pt_tensor *pt_nested_input(const pt_call *call);
/* A `nested` kernel that hands its rows to the dense one. Fails unless `rows` is the only nested input besides
 * gradients, and `keeps_rows_apart`, which says that the op works on its regular dimensions alone. */
bool pt_run_nested_rows(pt_call *call, const pt_tensor *rows, bool keeps_rows_apart);

#endif
