#include "ops/weights.h"

#include "kernels/onednn.h"

enum { LEAST_BYTES = 16 << 10 };

/* What has been made of a weight for one way of reading it. */
typedef struct form {
    pt_packing packing;
    const void *panels;
    pt_onednn_layer *layer;
    bool has_tried_layer;
    struct form *next;
} form;

struct pt_weights {
    pt_arena *arena;
    const bool *is_constant;
    form **forms; /* by variable id */
    pt_pool *pool;
    pt_buffer *buffer; /* made when it is first needed */
    size_t bytes, used;
    pt_onednn *onednn;
    bool has_tried_onednn;
};

/* 0 if it is too small for the common buffer. */
static size_t room_for(uint64_t bytes) {
    return bytes < LEAST_BYTES ? 0 : (size_t)pt_divide_up((int64_t)bytes, PT_CACHE_LINE) * PT_CACHE_LINE;
}

static size_t room_for_weight(const pt_weights *weights, const pt_var *var) {
    bool belongs = var->weight && !var->weight->lod_levels && weights->is_constant[var->id];
    return belongs ? room_for(pt_weight_bytes(var->weight)) : 0;
}

pt_weights *pt_weights_new(pt_arena *arena, const pt_program *program, const bool *is_constant) {
    pt_weights *weights = PT_NEW(arena, pt_weights);
    *weights = (pt_weights){.arena = arena,
                            .is_constant = is_constant,
                            .forms = PT_ARRAY(arena, form *, program->vars.count),
                            .pool = pt_pool_new(arena)};
    PT_EACH(var, program->vars)
        weights->bytes += room_for_weight(weights, *var);
    return weights;
}

static bool has_room(const pt_weights *weights, size_t room) {
    return room && room <= weights->bytes - weights->used;
}

static void *take_room(pt_weights *weights, size_t room, pt_error *error) {
    if (!weights->buffer)
        weights->buffer = pt_buffer_new(weights->pool, weights->bytes, error);
    if (!weights->buffer)
        return NULL;
    weights->used += room;
    return (char *)pt_buffer_data(weights->buffer) + weights->used - room;
}

bool pt_weights_load(pt_weights *weights, const pt_var *var, pt_pool *pool, pt_tensor *out, pt_error *error) {
    size_t room = room_for_weight(weights, var);
    if (!has_room(weights, room))
        return pt_weight_load(var->weight, pool, out, error);
    void *data = take_room(weights, room, error);
    if (!data)
        return false;
    *out = (pt_tensor){PT_VALUE_TENSOR, var->weight->dtype, var->weight->shape, data,
                       .storage = pt_buffer_retain(weights->buffer)};
    pt_weight_take(var->weight, 0, pt_tensor_count(out), data);
    return true;
}

/* Panels can be larger than their weight, so the common buffer may run out. */
static void *memory_for(pt_weights *weights, size_t bytes, pt_error *error) {
    if (has_room(weights, room_for(bytes)))
        return take_room(weights, room_for(bytes), error);
    pt_buffer *own = pt_buffer_new(weights->pool, bytes, error);
    return own ? pt_buffer_data(own) : NULL;
}

static const void *pack(pt_weights *weights, const pt_weight *weight, const pt_packing *packing, pt_error *error) {
    size_t size = pt_dtype_size(weight->dtype);
    pt_portion portion = pt_next_portion(packing, (pt_portion){0}); /* none is larger than the first */
    void *packed = memory_for(weights, (size_t)pt_packed_elements(packing) * size, error);
    pt_buffer *plain = packed ? pt_buffer_new(NULL, (size_t)portion.count * size, error) : NULL;
    if (!plain)
        return NULL;
    for (; portion.count; portion = pt_next_portion(packing, portion)) {
        pt_weight_take(weight, portion.first, portion.count, pt_buffer_data(plain));
        pt_pack_portion(packing, weight->dtype, packed, pt_buffer_data(plain), portion);
    }
    pt_buffer_release(plain);
    return packed;
}

static form *form_for(pt_weights *weights, const pt_var *var, const pt_packing *packing) {
    form **link = &weights->forms[var->id];
    while (*link && !pt_same_packing(&(*link)->packing, packing))
        link = &(*link)->next;
    if (!*link)
        *link = pt_duplicate(weights->arena, &(form){.packing = *packing}, 1, sizeof(form));
    return *link;
}

const void *pt_weights_panels(pt_weights *weights, const pt_var *var, const pt_packing *packing, pt_error *error) {
    form *made = form_for(weights, var, packing);
    if (!made->panels)
        made->panels = pack(weights, var->weight, packing, error);
    return made->panels;
}

/* A language model's table is often its last factor too. Reading the file would then keep it in memory twice. */
void pt_weights_read_row(const pt_weights *weights, const pt_var *var, int64_t row, void *out) {
    const pt_weight *weight = var->weight;
    const int64_t rows = weight->shape.dims[0], length = pt_shape_span(&weight->shape, 1, weight->shape.rank);
    const pt_packing rows_as_columns = {.matrices = 1, .depth = length, .columns = rows, .transposed = true, .taps = 1};
    const form *made = weights->forms[var->id];
    if (made && made->panels && pt_same_packing(&made->packing, &rows_as_columns))
        pt_unpack_column(&made->packing, weight->dtype, out, made->panels, row);
    else
        pt_weight_read(weight, row * length, length, out);
}

static pt_onednn_layer *make_layer(pt_weights *weights, const pt_weight *weight, pt_layer_maker *make,
                                   const void *sizes) {
    if (!weights->has_tried_onednn)
        weights->onednn = pt_onednn_open(weights->arena);
    weights->has_tried_onednn = true;
    pt_tensor plain;
    if (!weights->onednn || !pt_weight_load(weight, weights->pool, &plain, &(pt_error){0}))
        return NULL;
    pt_onednn_layer *layer = make(weights->onednn, sizes, plain.data);
    pt_tensor_release(&plain);
    return layer;
}

pt_onednn_layer *pt_weights_layer(pt_weights *weights, const pt_var *var, const pt_packing *packing,
                                  pt_layer_maker *make, const void *sizes) {
    if (!pt_onednn_is_wanted(var->weight->dtype))
        return NULL;
    form *made = form_for(weights, var, packing);
    if (!made->has_tried_layer)
        made->layer = make_layer(weights, var->weight, make, sizes);
    made->has_tried_layer = true;
    return made->layer;
}
