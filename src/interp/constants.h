/* Loading a session's weights. The large ones that no op writes lie side by side in one buffer, which the system can
 * back with huge pages. */
#ifndef PT_INTERP_CONSTANTS_H
#define PT_INTERP_CONSTANTS_H

#include "ir/weight.h"

typedef struct pt_constants {
    const bool *is_written; /* by variable id */
    pt_pool *pool;
    pt_buffer *buffer; /* made when it is first needed */
    size_t bytes, used;
} pt_constants;

pt_constants pt_constants_of(pt_arena *arena, const pt_program *program);
/* Any other weight goes in `pool`. */
bool pt_constants_load(pt_constants *constants, const pt_var *var, pt_pool *pool, pt_tensor *out, pt_error *error);

#endif
