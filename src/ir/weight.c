#include "ir/weight.h"

#include "base/pages.h"
#include "kernels/convert.h"

pt_weight *pt_weight_new(pt_program *program, const pt_tensor *value) {
    pt_arena *arena = program->arena;
    size_t levels = pt_tensor_lod_levels(value);
    pt_ints *lod = PT_ARRAY(arena, pt_ints, levels);
    for (size_t level = 0; level < levels; level++) {
        pt_ints offsets = pt_tensor_lod(value, level);
        lod[level] = (pt_ints){pt_duplicate(arena, offsets.at, offsets.count, sizeof(int64_t)), offsets.count};
    }
    pt_weight *weight = PT_NEW(arena, pt_weight);
    *weight = (pt_weight){.dtype = value->dtype,
                          .shape = value->shape,
                          .source_dtype = value->dtype,
                          .source = pt_duplicate(arena, value->data, pt_tensor_bytes(value), 1),
                          .lod = lod,
                          .lod_levels = levels};
    return weight;
}

void pt_weight_retype(pt_var *var, pt_dtype dtype) {
    pt_var_set_dtype(var, dtype);
    pt_weight *weight = var->weight;
    if (!weight || weight->dtype == dtype)
        return;
    if (weight->dtype != weight->source_dtype) { /* the first rounding has to happen */
        void *rounded = pt_allocate(var->block->program->arena, pt_weight_bytes(weight), 1);
        pt_weight_read(weight, 0, pt_shape_count(&weight->shape), rounded);
        weight->source = rounded;
        weight->source_dtype = weight->dtype;
    }
    weight->dtype = dtype;
    weight->header = (pt_bytes){0};
}

void pt_weight_read(const pt_weight *weight, int64_t first, int64_t count, void *out) {
    const char *source = (const char *)weight->source + (size_t)first * pt_dtype_size(weight->source_dtype);
    pt_convert(weight->dtype, out, weight->source_dtype, source, count);
}

static void release_pages(const pt_weight *weight, int64_t first, int64_t count) {
    size_t size = pt_dtype_size(weight->source_dtype);
    pt_drop_file_pages(weight->mapping.at, weight->mapping.count, (const char *)weight->source + (size_t)first * size,
                       (size_t)count * size);
}

void pt_weight_release_pages(const pt_weight *weight) {
    release_pages(weight, 0, pt_shape_count(&weight->shape));
}

void pt_weight_take(const pt_weight *weight, int64_t first, int64_t count, void *out) {
    enum { CHUNK = 1 << 19 };
    for (int64_t done = 0; done < count; done += CHUNK) {
        int64_t length = PT_MIN(CHUNK, count - done);
        pt_weight_read(weight, first + done, length, (char *)out + (size_t)done * pt_dtype_size(weight->dtype));
        release_pages(weight, first + done, length);
    }
}

bool pt_weight_load(const pt_weight *weight, pt_pool *pool, pt_tensor *out, pt_error *error) {
    if (!pt_tensor_create(out, pool, weight->dtype, &weight->shape, error))
        return false;
    pt_weight_take(weight, 0, pt_tensor_count(out), out->data);
    return pt_tensor_set_lod(out, pool, weight->lod, weight->lod_levels, error);
}

uint64_t pt_weight_bytes(const pt_weight *weight) {
    return (uint64_t)pt_shape_count(&weight->shape) * pt_dtype_size(weight->dtype);
}

uint64_t pt_program_weight_bytes(const pt_program *program) {
    uint64_t bytes = 0;
    PT_EACH(var, program->vars)
        bytes += (*var)->weight && pt_var_is_stored(*var) ? pt_weight_bytes((*var)->weight) : 0;
    return bytes;
}
