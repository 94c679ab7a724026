#include "ops/weights.h"

#include "kernels/onednn.h"

enum { LEAST_BYTES = 16 << 10 };

/* What has been made of a weight for one way of reading it. */
typedef struct form {
    pt_packing packing;
    pt_matrix floats, levels;
    pt_integer_weight integers;
    pt_onednn_layer *layer;
    bool has_tried_layer;
    struct form *next;
} form;

struct pt_weights {
    pt_arena *arena;
    const bool *is_constant;
    const pt_codings *codings;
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

pt_weights *pt_weights_new(pt_arena *arena, const pt_program *program, const bool *is_constant,
                           const pt_codings *codings) {
    pt_weights *weights = PT_NEW(arena, pt_weights);
    *weights = (pt_weights){.arena = arena,
                            .is_constant = is_constant,
                            .codings = codings,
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
    const pt_coding *coding = weights->codings->weights[var->id];
    if (coding) {
        if (!pt_tensor_create(out, pool, PT_FP32, &coding->shape, error))
            return false;
        pt_coding_read(coding, 0, pt_tensor_count(out), out->data);
        return true;
    }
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

/* The weight's own elements or, if `decoded` is not NULL, the floats that they stand for. */
static const void *pack(pt_weights *weights, const pt_weight *weight, const pt_coding *decoded,
                        const pt_packing *packing, pt_error *error) {
    const pt_dtype dtype = decoded ? PT_FP32 : weight->dtype;
    pt_portion portion = pt_next_portion(packing, (pt_portion){0}); /* none is larger than the first */
    void *packed = memory_for(weights, (size_t)pt_packed_elements(packing) * pt_dtype_size(dtype), error);
    pt_buffer *plain = packed ? pt_buffer_new(NULL, (size_t)portion.count * pt_dtype_size(dtype), error) : NULL;
    if (!plain)
        return NULL;
    for (; portion.count; portion = pt_next_portion(packing, portion)) {
        if (decoded)
            pt_coding_read(decoded, portion.first, portion.count, pt_buffer_data(plain));
        else
            pt_weight_take(weight, portion.first, portion.count, pt_buffer_data(plain));
        pt_pack_portion(packing, dtype, packed, pt_buffer_data(plain), portion);
    }
    pt_buffer_release(plain);
    return packed;
}

static pt_matrix pack_levels(pt_weights *weights, const pt_coding *coding, const pt_packing *packing, pt_error *error) {
    pt_packing of_levels = *packing, of_scales = *packing;
    of_levels.depth /= coding->elements->dtype == PT_UINT8 ? 2 : 1;
    of_scales.depth /= coding->span;
    const pt_coding scales = {.elements = coding->scales};
    pt_matrix matrix = {.narrow = coding->elements->dtype,
                        .is_packed = true,
                        .scales = pack(weights, coding->scales, &scales, &of_scales, error),
                        .has_groups = coding->span != packing->depth};
    matrix.data = matrix.scales ? pack(weights, coding->elements, NULL, &of_levels, error) : NULL;
    return matrix;
}

static pt_matrix pack_floats(pt_weights *weights, const pt_var *var, const pt_packing *packing, pt_error *error) {
    const pt_coding *coding = weights->codings->weights[var->id], *decoded = coding && coding->scales ? coding : NULL;
    const pt_weight *weight = coding ? coding->elements : var->weight;
    return (pt_matrix){pack(weights, weight, decoded, packing, error), .narrow = decoded ? PT_FP32 : weight->dtype,
                       .is_packed = true};
}

static form *form_for(pt_weights *weights, const pt_var *var, const pt_packing *packing) {
    form **link = &weights->forms[var->id];
    while (*link && !pt_same_packing(&(*link)->packing, packing))
        link = &(*link)->next;
    if (!*link)
        *link = pt_duplicate(weights->arena, &(form){.packing = *packing}, 1, sizeof(form));
    return *link;
}

const pt_matrix *pt_weights_panels(pt_weights *weights, const pt_var *var, const pt_packing *packing, bool takes_levels,
                                   pt_error *error) {
    const pt_coding *coding = weights->codings->weights[var->id];
    const bool keeps_levels =
        takes_levels && coding && coding->divisor == 1 && pt_coding_scales_columns(coding, packing);
    form *made = form_for(weights, var, packing);
    pt_matrix *matrix = keeps_levels ? &made->levels : &made->floats;
    if (!matrix->data)
        *matrix =
            keeps_levels ? pack_levels(weights, coding, packing, error) : pack_floats(weights, var, packing, error);
    return matrix->data ? matrix : NULL;
}

/* A language model's table is often its last factor too. Reading the file would then keep it in memory twice. */
void pt_weights_read_row(const pt_weights *weights, const pt_var *var, int64_t row, void *out) {
    const pt_coding *coding = weights->codings->weights[var->id];
    const pt_shape *shape = coding ? &coding->shape : &var->weight->shape;
    const int64_t rows = shape->dims[0], length = pt_shape_span(shape, 1, shape->rank);
    const pt_packing rows_as_columns = {.matrices = 1, .depth = length, .columns = rows, .transposed = true, .taps = 1};
    const form *made = weights->forms[var->id];
    if (coding)
        pt_coding_read(coding, row * length, length, out);
    else if (made && made->floats.data && pt_same_packing(&made->packing, &rows_as_columns))
        pt_unpack_column(&made->packing, var->weight->dtype, out, made->floats.data, row);
    else
        pt_weight_read(var->weight, row * length, length, out);
}

static bool pack_integers(pt_weights *weights, const pt_coding *coding, const pt_packing *packing,
                          pt_integer_weight *made) {
    const pt_words words = pt_integer_words();
    pt_tensor levels;
    pt_error unreported = {0};
    int8_t *packed = memory_for(weights, (size_t)pt_packed_integer_bytes(words, packing), &unreported);
    if (!packed || !pt_weight_load(coding->elements, weights->pool, &levels, &unreported))
        return false;
    made->sums = PT_ARRAY(weights->arena, int32_t, packing->columns);
    made->steps = PT_ARRAY(weights->arena, float, packing->columns);
    pt_pack_integers(words, packing, packed, made->sums, levels.data);
    pt_tensor_release(&levels);
    pt_coding_read(&(pt_coding){.elements = coding->scales}, 0, packing->columns, made->steps);
    for (int64_t column = 0; column < packing->columns; column++)
        made->steps[column] /= coding->divisor;
    made->words = (pt_matrix){packed, .is_packed = true};
    return true;
}

const pt_integer_weight *pt_weights_integers(pt_weights *weights, const pt_var *var, const pt_packing *packing) {
    const pt_coding *coding = weights->codings->weights[var->id];
    if (!coding || coding->elements->dtype != PT_INT8 || !pt_coding_scales_columns(coding, packing) ||
        coding->span != packing->depth || packing->depth > PT_DEEPEST_INTEGERS)
        return NULL;
    pt_integer_weight *made = &form_for(weights, var, packing)->integers;
    return made->words.data || pack_integers(weights, coding, packing, made) ? made : NULL;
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
    if (!var->weight || !pt_onednn_is_wanted(var->weight->dtype))
        return NULL;
    form *made = form_for(weights, var, packing);
    if (!made->has_tried_layer)
        made->layer = make_layer(weights, var->weight, make, sizes);
    made->has_tried_layer = true;
    return made->layer;
}
