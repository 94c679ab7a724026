#include "interp/constants.h"

#include "interp/state.h"

enum { LEAST_BYTES = 16 << 10, ALIGNMENT = 64 };

/* 0 for a variable that has no place there. */
static size_t room_for(const pt_constants *constants, const pt_var *var) {
    if (!var->weight || var->weight->lod_levels || constants->is_written[var->id])
        return 0;
    int64_t bytes = (int64_t)pt_weight_bytes(var->weight);
    return bytes < LEAST_BYTES ? 0 : (size_t)pt_divide_up(bytes, ALIGNMENT) * ALIGNMENT;
}

pt_constants pt_constants_of(pt_arena *arena, const pt_program *program) {
    pt_constants constants = {.is_written = pt_find_written(arena, program), .pool = pt_pool_new(arena)};
    PT_EACH(var, program->vars)
        constants.bytes += room_for(&constants, *var);
    return constants;
}

bool pt_constants_load(pt_constants *constants, const pt_var *var, pt_pool *pool, pt_tensor *out, pt_error *error) {
    size_t room = room_for(constants, var);
    if (!room || room > constants->bytes - constants->used)
        return pt_weight_load(var->weight, pool, out, error);
    if (!constants->buffer)
        constants->buffer = pt_buffer_new(constants->pool, constants->bytes, error);
    if (!constants->buffer)
        return false;
    *out = (pt_tensor){PT_VALUE_TENSOR, var->weight->dtype, var->weight->shape,
                       (char *)pt_buffer_data(constants->buffer) + constants->used,
                       .storage = pt_buffer_retain(constants->buffer)};
    constants->used += room;
    pt_weight_take(var->weight, out->data);
    return true;
}
