#include "ir/weight.h"

#include "kernels/convert.h"

#include <sys/mman.h>
#include <unistd.h>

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

void pt_weight_release_pages(const pt_weight *weight) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)weight->source % page;
    size_t bytes = (size_t)pt_shape_count(&weight->shape) * pt_dtype_size(weight->source_dtype);
    if (weight->mapped == weight->source && bytes >= skipped + page)
        madvise((char *)weight->source + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

bool pt_weight_load(const pt_weight *weight, pt_pool *pool, pt_tensor *out, pt_error *error) {
    if (!pt_tensor_create(out, pool, weight->dtype, &weight->shape, error))
        return false;
    pt_weight_read(weight, 0, pt_tensor_count(out), out->data);
    pt_weight_release_pages(weight);
    return pt_tensor_set_lod(out, pool, weight->lod, weight->lod_levels, error);
}

uint64_t pt_weight_bytes(const pt_weight *weight) {
    return (uint64_t)pt_shape_count(&weight->shape) * pt_dtype_size(weight->dtype);
}
