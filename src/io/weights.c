#include "io/weights.h"

/* A chunk stays in the cache, and is too small for several threads, which would spin during each write. */
enum { CHUNK_ELEMENTS = 1 << 15 };

/* Releases of Paddle disagree on whether a single number has the shape [] or [1]. */
bool pt_weight_check_declaration(const pt_var *var, const pt_weight *weight, pt_error *error) {
    pt_shape declared = pt_var_shape(var);
    bool single = pt_shape_count(&declared) == 1 && pt_shape_count(&weight->shape) == 1;
    if (var->dtype == weight->dtype && (single || pt_shapes_agree(&declared, &weight->shape)))
        return true;
    pt_error_set(error, PT_FAILED, "the program declares %s %s, but the file holds %s %s", pt_dtype_name(var->dtype),
                 pt_shape_text(&declared).text, pt_dtype_name(weight->dtype), pt_shape_text(&weight->shape).text);
    pt_error_hint(error, "these weights may belong to another program");
    return false;
}

/* Even unchanged elements go through the chunk, because write() is slow to fault in the pages of a mapping. */
bool pt_weight_write_elements(pt_arena *scratch, const pt_weight *weight, pt_sink *sink, pt_error *error) {
    size_t size = pt_dtype_size(weight->dtype);
    int64_t total = pt_shape_count(&weight->shape);
    pt_arena *arena = pt_arena_new(scratch);
    void *chunk = pt_allocate(arena, (size_t)PT_MIN(CHUNK_ELEMENTS, total), size);
    bool done = true;
    for (int64_t first = 0; done && first < total; first += CHUNK_ELEMENTS) {
        int64_t count = PT_MIN(CHUNK_ELEMENTS, total - first);
        pt_weight_read(weight, first, count, chunk);
        done = sink->write(sink, chunk, (size_t)count * size, error);
    }
    pt_arena_free(arena);
    pt_weight_release_pages(weight);
    return done;
}
