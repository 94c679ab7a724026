#include "ops/weights.h"

#include "ir/heap.h"
#include "kernels/onednn.h"

/* A smaller weight that is wanted as a tensor is not worth keeping. */
enum { LEAST_BYTES = 16 << 10 };

/* What has been made of a weight for one way of reading it. Its arrays are blocks of the heap. */
typedef struct form {
    pt_packing packing;
    pt_matrix floats, levels;
    pt_integer_weight integers;
    pt_onednn_layer *layer;
    bool has_tried_layer;
    struct form *next;
} form;

typedef struct made {
    pt_dtype dtype;
    bool is_own; /* it is of one of the first program's weights, whose address therefore tells its contents */
    void *plain;
    form *forms;
} made;

struct pt_weights {
    pt_arena *arena;
    const pt_program *program;
    pt_heap heap;
    PT_VEC(made) vars; /* by id */
    form *spare_forms;

    /* Of the session. */
    pt_arena *session;
    pt_weight_uses uses;
    pt_onednn *onednn;
    bool has_tried_onednn;
};

static void free_heap(void *heap) {
    pt_heap_free(heap);
}

pt_weights *pt_weights_new(pt_arena *arena, const pt_program *program) {
    pt_weights *weights = PT_NEW(arena, pt_weights);
    *weights = (pt_weights){.arena = arena, .program = program};
    pt_defer(arena, free_heap, &weights->heap);
    return weights;
}

/* Pages that nothing touches cost nothing, so this has room for all, and for the padding of panels. */
static void *memory_for(pt_weights *weights, size_t bytes, pt_error *error) {
    enum { ROOM_AROUND = 1024 };
    size_t total = 0;
    for (size_t id = 0; !weights->heap.regions && id < weights->program->vars.count; id++) {
        const pt_weight *weight = weights->program->vars.at[id]->weight;
        total += weight ? (size_t)pt_weight_bytes(weight) + ROOM_AROUND : 0;
    }
    if (total)
        pt_heap_reserve(&weights->heap, total + total / 4);
    void *memory = pt_heap_take(&weights->heap, bytes);
    if (!memory)
        pt_error_set(error, PT_NO_MEMORY, "out of memory for a weight of %zu bytes", bytes);
    return memory;
}

static void give_back(pt_weights *weights, const void *memory) {
    if (memory)
        pt_heap_give(&weights->heap, (void *)memory);
}

static void forget(pt_weights *weights, made *var) {
    give_back(weights, var->plain);
    for (form *each = var->forms, *next; each; each = next) {
        next = each->next;
        give_back(weights, each->floats.data);
        give_back(weights, each->levels.data);
        give_back(weights, each->levels.scales);
        give_back(weights, each->integers.words.data);
        *each = (form){.next = weights->spare_forms};
        weights->spare_forms = each;
    }
    *var = (made){0};
}

static bool is_own(const pt_weights *weights, const pt_var *var) {
    const pt_weight *own = var->id < weights->program->vars.count ? weights->program->vars.at[var->id]->weight : NULL;
    return own && var->weight && var->weight->source == own->source;
}

/* A weight that an op casts counts as loaded, but is packed where that cast is a coding. */
static bool is_still_wanted(const pt_weights *weights, size_t id, const bool *is_widened) {
    const pt_weight_uses *uses = &weights->uses;
    const made *known = &weights->vars.at[id];
    const pt_var *var = id < uses->program->vars.count ? uses->program->vars.at[id] : NULL;
    return var && known->is_own && is_own(weights, var) && known->dtype == var->weight->dtype &&
           uses->is_constant[id] && (uses->is_loaded[id] && !is_widened[id]) == (known->plain != NULL);
}

/* As one does that a pass has made. */
static bool lies_ready(const pt_weight *weight) {
    const uintptr_t source = (uintptr_t)weight->source;
    return source - (uintptr_t)weight->mapping.at >= weight->mapping.count && weight->dtype == weight->source_dtype &&
           source % _Alignof(max_align_t) == 0;
}

static bool has_little_to_make(const pt_weight_uses *uses) {
    uint64_t ready = 0, all = 0;
    PT_EACH(var, uses->program->vars) {
        const uint64_t bytes = (*var)->weight ? pt_weight_bytes((*var)->weight) : 0;
        ready += bytes && uses->is_loaded[(*var)->id] && lies_ready((*var)->weight) ? bytes : 0;
        all += bytes;
    }
    return ready > all / 2;
}

static void end_session(void *context) {
    pt_weights *weights = context;
    weights->session = NULL;
    weights->onednn = NULL;
    weights->has_tried_onednn = false;
}

bool pt_weights_serve(pt_weights *weights, pt_arena *arena, pt_weight_uses uses) {
    if (weights->session)
        return false;
    const size_t count = uses.program->vars.count;
    bool *is_widened = PT_ARRAY(arena, bool, count);
    for (size_t id = 0; id < count; id++)
        if (uses.codings->weights[id] && !uses.codings->weights[id]->scales)
            is_widened[uses.codings->weights[id]->var->id] = true;
    weights->uses = uses;
    const bool starts_anew = has_little_to_make(&uses);
    for (size_t id = 0; id < weights->vars.count; id++) {
        if (starts_anew || !is_still_wanted(weights, id, is_widened))
            forget(weights, &weights->vars.at[id]);
        for (form *each = weights->vars.at[id].forms; each; each = each->next)
            *each = (form){each->packing, each->floats, .next = each->next};
    }
    if (starts_anew) {
        pt_heap_free(&weights->heap);
        weights->heap = (pt_heap){0};
    }
    while (weights->vars.count < count)
        PT_PUSH(weights->arena, &weights->vars, (made){0});
    pt_defer(arena, end_session, weights);
    weights->session = arena;
    return true;
}

static made *made_of(pt_weights *weights, const pt_var *var) {
    made *known = &weights->vars.at[var->id];
    known->dtype = var->weight ? var->weight->dtype : PT_FP32;
    known->is_own = is_own(weights, var);
    return known;
}

bool pt_weights_load(pt_weights *weights, const pt_var *var, pt_pool *pool, pt_tensor *out, pt_error *error) {
    const pt_coding *coding = weights->uses.codings->weights[var->id];
    if (coding) {
        if (!pt_tensor_create(out, pool, PT_FP32, &coding->shape, error))
            return false;
        pt_coding_read(coding, 0, pt_tensor_count(out), out->data);
        return true;
    }
    const pt_weight *weight = var->weight;
    if (weight->lod_levels || !weights->uses.is_constant[var->id] || pt_weight_bytes(weight) < LEAST_BYTES)
        return pt_weight_load(weight, pool, out, error);
    *out = (pt_tensor){PT_VALUE_TENSOR, weight->dtype, weight->shape, .data = (void *)weight->source};
    if (lies_ready(weight))
        return true;
    made *known = made_of(weights, var);
    if (!known->plain) {
        known->plain = memory_for(weights, (size_t)pt_weight_bytes(weight), error);
        if (!known->plain)
            return false;
        pt_weight_take(weight, 0, pt_shape_count(&weight->shape), known->plain);
    }
    out->data = known->plain;
    return true;
}

/* The weight's own elements or, if `decoded` is not NULL, the floats that they stand for. */
static const void *pack(pt_weights *weights, const pt_weight *weight, const pt_coding *decoded,
                        const pt_packing *packing, pt_error *error) {
    const pt_dtype dtype = decoded ? PT_FP32 : weight->dtype;
    pt_portion portion = pt_next_portion(packing, (pt_portion){0}); /* none is larger than the first */
    void *packed = memory_for(weights, (size_t)pt_packed_elements(packing) * pt_dtype_size(dtype), error);
    pt_buffer *plain = packed ? pt_buffer_new(NULL, (size_t)portion.count * pt_dtype_size(dtype), error) : NULL;
    if (!plain) {
        give_back(weights, packed);
        return NULL;
    }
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
    const pt_coding *decoded = weights->uses.codings->weights[var->id];
    return (pt_matrix){pack(weights, var->weight, decoded, packing, error),
                       .narrow = decoded ? PT_FP32 : var->weight->dtype, .is_packed = true};
}

static form *form_for(pt_weights *weights, const pt_var *var, const pt_packing *packing) {
    form **link = &made_of(weights, var)->forms;
    while (*link && !pt_same_packing(&(*link)->packing, packing))
        link = &(*link)->next;
    if (!*link) {
        *link = weights->spare_forms ? weights->spare_forms : PT_NEW(weights->arena, form);
        weights->spare_forms = (*link)->next;
        **link = (form){.packing = *packing};
    }
    return *link;
}

const pt_matrix *pt_weights_panels(pt_weights *weights, const pt_var *var, const pt_packing *packing, bool takes_levels,
                                   pt_error *error) {
    const pt_coding *coding = weights->uses.codings->weights[var->id];
    if (coding && !coding->scales)
        return pt_weights_panels(weights, coding->var, packing, false, error);
    const bool keeps_levels =
        takes_levels && coding && coding->divisor == 1 && pt_coding_scales_columns(coding, packing);
    form *known = form_for(weights, var, packing);
    pt_matrix *matrix = keeps_levels ? &known->levels : &known->floats;
    if (!matrix->data)
        *matrix =
            keeps_levels ? pack_levels(weights, coding, packing, error) : pack_floats(weights, var, packing, error);
    return matrix->data ? matrix : NULL;
}

/* A language model's table is often its last factor too. Reading the file would then keep it in memory twice. */
void pt_weights_read_row(const pt_weights *weights, const pt_var *var, int64_t row, void *out) {
    const pt_coding *coding = weights->uses.codings->weights[var->id];
    const pt_shape *shape = coding ? &coding->shape : &var->weight->shape;
    const int64_t rows = shape->dims[0], length = pt_shape_span(shape, 1, shape->rank);
    const pt_packing rows_as_columns = {.matrices = 1, .depth = length, .columns = rows, .transposed = true, .taps = 1};
    const form *known = weights->vars.at[var->id].forms;
    if (coding)
        pt_coding_read(coding, row * length, length, out);
    else if (known && known->floats.data && pt_same_packing(&known->packing, &rows_as_columns))
        pt_unpack_column(&known->packing, var->weight->dtype, out, known->floats.data, row);
    else
        pt_weight_read(var->weight, row * length, length, out);
}

static bool pack_integers(pt_weights *weights, const pt_coding *coding, const pt_packing *packing,
                          pt_integer_weight *known) {
    const pt_words words = pt_integer_words();
    pt_tensor levels;
    pt_error unreported = {0};
    known->sums = PT_ARRAY(weights->session, int32_t, packing->columns);
    known->steps = PT_ARRAY(weights->session, float, packing->columns);
    int8_t *packed = memory_for(weights, (size_t)pt_packed_integer_bytes(words, packing), &unreported);
    if (!packed || !pt_weight_load(coding->elements, NULL, &levels, &unreported)) {
        give_back(weights, packed);
        return false;
    }
    pt_pack_integers(words, packing, packed, known->sums, levels.data);
    pt_tensor_release(&levels);
    pt_coding_read(&(pt_coding){.elements = coding->scales}, 0, packing->columns, known->steps);
    for (int64_t column = 0; column < packing->columns; column++)
        known->steps[column] /= coding->divisor;
    known->words = (pt_matrix){packed, .is_packed = true};
    return true;
}

const pt_integer_weight *pt_weights_integers(pt_weights *weights, const pt_var *var, const pt_packing *packing) {
    const pt_coding *coding = weights->uses.codings->weights[var->id];
    if (!coding || coding->elements->dtype != PT_INT8 || !pt_coding_scales_columns(coding, packing) ||
        coding->span != packing->depth || packing->depth > PT_DEEPEST_INTEGERS)
        return NULL;
    pt_integer_weight *known = &form_for(weights, var, packing)->integers;
    return known->words.data || pack_integers(weights, coding, packing, known) ? known : NULL;
}

static pt_onednn_layer *make_layer(pt_weights *weights, const pt_weight *weight, pt_layer_maker *make,
                                   const void *sizes) {
    if (!weights->has_tried_onednn)
        weights->onednn = pt_onednn_open(weights->session);
    weights->has_tried_onednn = true;
    void *plain = weights->onednn ? memory_for(weights, (size_t)pt_weight_bytes(weight), &(pt_error){0}) : NULL;
    if (!plain)
        return NULL;
    pt_weight_take(weight, 0, pt_shape_count(&weight->shape), plain);
    pt_onednn_layer *layer = make(weights->onednn, sizes, plain);
    give_back(weights, plain);
    return layer;
}

pt_onednn_layer *pt_weights_layer(pt_weights *weights, const pt_var *var, const pt_packing *packing,
                                  pt_layer_maker *make, const void *sizes) {
    if (!var->weight || !pt_onednn_is_wanted(var->weight->dtype))
        return NULL;
    form *known = form_for(weights, var, packing);
    if (!known->has_tried_layer)
        known->layer = make_layer(weights, var->weight, make, sizes);
    known->has_tried_layer = true;
    return known->layer;
}
