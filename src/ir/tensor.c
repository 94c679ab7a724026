#include "ir/tensor.h"

#include "ir/quantization.h"
#include "kernels/convert.h"
#include "kernels/pixels.h"

#include <string.h>

bool pt_tensor_allocate(pt_tensor *tensor, pt_pool *pool, pt_error *error) {
    if (!pt_shape_is_known(&tensor->shape))
        return pt_fail(error, "%s is not the shape of a tensor", pt_shape_text(&tensor->shape).text);
    int64_t extent = 1; /* counts an empty tensor's other axes too, since loops run over them */
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        extent = pt_dim_mul(extent, PT_MAX(tensor->shape.dims[axis], 1));
    if (extent > PT_MAX_ELEMENTS)
        return pt_fail(error, "a tensor of shape %s is too large", pt_shape_text(&tensor->shape).text);
    if (!pt_dtype_size(tensor->dtype))
        return pt_fail(error, "%d is not an element type", tensor->dtype);
    pt_buffer *storage = pt_buffer_new(pool, pt_tensor_bytes(tensor), error);
    if (!storage)
        return false;
    pt_buffer_release(tensor->storage);
    tensor->kind = PT_VALUE_TENSOR;
    tensor->storage = storage;
    tensor->data = pt_buffer_data(storage);
    return true;
}

bool pt_tensor_create(pt_tensor *out, pt_pool *pool, pt_dtype dtype, const pt_shape *shape, pt_error *error) {
    *out = (pt_tensor){.dtype = dtype, .shape = *shape};
    return pt_tensor_allocate(out, pool, error);
}

void pt_tensor_share(pt_tensor *out, const pt_tensor *tensor) {
    *out = *tensor;
    pt_buffer_retain(out->storage);
    pt_buffer_retain(out->nesting);
    pt_buffer_retain(out->quantization);
}

static bool convert_data(pt_tensor *out, const pt_tensor *tensor, pt_dtype dtype, pt_pool *pool, pt_error *error) {
    *out = (pt_tensor){0};
    if (tensor->kind != PT_VALUE_TENSOR || !tensor->data)
        return pt_fail(error, "it holds no tensor");
    if (dtype != tensor->dtype && !(pt_dtype_is_number(dtype) && pt_dtype_is_number(tensor->dtype)))
        return pt_fail(error, "%s cannot be converted to %s", pt_dtype_name(tensor->dtype), pt_dtype_name(dtype));
    if (!pt_tensor_create(out, pool, dtype, &tensor->shape, error))
        return false;
    pt_convert(dtype, out->data, tensor->dtype, tensor->data, pt_tensor_count(tensor));
    out->is_pixels = tensor->is_pixels;
    return true;
}

bool pt_tensor_convert(pt_tensor *out, const pt_tensor *tensor, pt_dtype dtype, pt_pool *pool, pt_error *error) {
    if (dtype == tensor->dtype) {
        pt_tensor_share(out, tensor);
        return true;
    }
    if (!convert_data(out, tensor, dtype, pool, error))
        return false;
    pt_tensor_share_nesting(out, tensor);
    out->quantization = pt_buffer_retain(tensor->quantization);
    return true;
}

bool pt_tensor_to_planes(pt_tensor *tensor, pt_pool *pool, pt_error *error) {
    if (!tensor->is_pixels)
        return true;
    pt_buffer *planes = pt_buffer_new(pool, pt_tensor_bytes(tensor), error);
    if (!planes)
        return false;
    pt_pixels_to_planes(pt_dtype_size(tensor->dtype), pt_buffer_data(planes), tensor->data, &tensor->shape);
    pt_buffer_release(tensor->storage);
    tensor->storage = planes;
    tensor->data = pt_buffer_data(planes);
    tensor->is_pixels = false;
    return true;
}

void pt_tensor_mark_pixels(pt_tensor *tensor) {
    tensor->is_pixels = !pt_planes_are_pixels(&tensor->shape);
}

void pt_tensor_release(pt_tensor *tensor) {
    pt_buffer_release(tensor->storage);
    pt_buffer_release(tensor->nesting);
    pt_buffer_release(tensor->quantization);
    /* Zeroing all of it at once is a string instruction, which is slow to start. */
    tensor->kind = PT_VALUE_NONE;
    tensor->dtype = 0;
    tensor->shape.rank = 0;
    tensor->data = NULL;
    tensor->storage = tensor->nesting = tensor->quantization = NULL;
    tensor->is_pixels = false;
}

void pt_tensor_zero(pt_tensor *tensor) {
    if (tensor && tensor->data)
        memset(tensor->data, 0, pt_tensor_bytes(tensor));
}

/* The offsets and sizes follow the levels in the same buffer. */
typedef struct nesting {
    pt_size_table sizes;
    size_t count;
    pt_ints levels[];
} nesting;

static const nesting *nesting_of(const pt_tensor *tensor) {
    return pt_buffer_data(tensor->nesting);
}

static bool copy_nesting(pt_tensor *out, const nesting *source, pt_pool *pool, pt_error *error) {
    return source->sizes.ragged_rank ? pt_tensor_set_sizes(out, pool, source->sizes, error)
                                     : pt_tensor_set_lod(out, pool, source->levels, source->count, error);
}

bool pt_tensor_copy(pt_tensor *out, const pt_tensor *tensor, pt_dtype dtype, pt_pool *pool, pt_error *error) {
    if (!convert_data(out, tensor, dtype, pool, error))
        return false;
    if ((!tensor->nesting || copy_nesting(out, nesting_of(tensor), pool, error)) &&
        (!tensor->quantization || pt_tensor_set_quantization(out, pool, pt_tensor_quantization(tensor), error)))
        return true;
    pt_tensor_release(out);
    return false;
}

size_t pt_tensor_lod_levels(const pt_tensor *tensor) {
    return tensor->nesting ? nesting_of(tensor)->count : 0;
}

pt_ints pt_tensor_lod(const pt_tensor *tensor, size_t level) {
    return nesting_of(tensor)->levels[level];
}

static bool rises_to(pt_ints offsets, int64_t end) {
    for (size_t i = 1; i < offsets.count; i++)
        if (offsets.at[i] < offsets.at[i - 1])
            return false;
    return offsets.count && offsets.at[0] == 0 && offsets.at[offsets.count - 1] == end;
}

bool pt_tensor_set_lod(pt_tensor *tensor, pt_pool *pool, const pt_ints *levels, size_t count, pt_error *error) {
    size_t bytes = sizeof(nesting) + count * sizeof(pt_ints);
    int64_t length = tensor->shape.rank > 0 ? tensor->shape.dims[0] : 1;
    for (size_t level = count; level-- > 0;) {
        if (!rises_to(levels[level], length))
            return pt_fail(error, "the offsets of level %zu do not rise from 0 to %lld", level, (long long)length);
        length = (int64_t)levels[level].count - 1;
        bytes += levels[level].count * sizeof(int64_t);
    }
    pt_buffer *buffer = count ? pt_buffer_new(pool, bytes, error) : NULL;
    if (count && !buffer)
        return false;
    if (buffer) {
        nesting *copy = pt_buffer_data(buffer);
        int64_t *offsets = (int64_t *)&copy->levels[count];
        *copy = (nesting){.count = count};
        for (size_t level = 0; level < count; offsets += levels[level++].count)
            copy->levels[level] = (pt_ints){memcpy(offsets, levels[level].at, levels[level].count * sizeof(int64_t)),
                                            levels[level].count};
    }
    pt_buffer_release(tensor->nesting);
    tensor->nesting = buffer;
    return true;
}

bool pt_same_lod(const pt_tensor *a, const pt_tensor *b) {
    bool same = pt_tensor_lod_levels(a) == pt_tensor_lod_levels(b);
    for (size_t level = 0; same && level < pt_tensor_lod_levels(a); level++) {
        pt_ints ours = pt_tensor_lod(a, level), theirs = pt_tensor_lod(b, level);
        same = ours.count == theirs.count && !memcmp(ours.at, theirs.at, ours.count * sizeof *ours.at);
    }
    return same;
}

void pt_tensor_share_nesting(pt_tensor *tensor, const pt_tensor *source) {
    pt_buffer *shared = pt_buffer_retain(source->nesting);
    pt_buffer_release(tensor->nesting);
    tensor->nesting = shared;
}

pt_size_table pt_tensor_sizes(const pt_tensor *tensor) {
    return tensor->nesting ? nesting_of(tensor)->sizes : (pt_size_table){0};
}

pt_size_table pt_size_table_of(const pt_tensor *matrix) {
    return (pt_size_table){matrix->data, matrix->shape.dims[0], (int)PT_MIN(matrix->shape.dims[1], PT_MAX_RANK)};
}

/* Negative if one of its sizes is. */
static int64_t component_rows(pt_size_table table, int64_t index) {
    int64_t rows = 1;
    for (int axis = 0; axis < table.ragged_rank; axis++)
        rows = pt_dim_mul(rows, table.at[index * table.ragged_rank + axis]);
    return rows;
}

bool pt_size_table_rows(pt_size_table table, int64_t *rows, pt_error *error) {
    *rows = 0;
    for (int64_t i = 0; i < table.count; i++)
        *rows = pt_dim_add(*rows, component_rows(table, i));
    return *rows >= 0 || pt_fail(error, "a component has a negative size");
}

bool pt_tensor_set_sizes(pt_tensor *tensor, pt_pool *pool, pt_size_table table, pt_error *error) {
    int64_t rows;
    if (tensor->shape.rank < 1 || table.ragged_rank < 1 || table.ragged_rank + tensor->shape.rank > PT_MAX_RANK)
        return pt_fail(error, "%s cannot have %d ragged dimensions", pt_shape_text(&tensor->shape).text,
                       table.ragged_rank);
    if (!pt_size_table_rows(table, &rows, error))
        return false;
    if (rows != tensor->shape.dims[0])
        return pt_fail(error, "the components have %lld rows, but the values are %s", (long long)rows,
                       pt_shape_text(&tensor->shape).text);
    size_t count = (size_t)table.count, size_count = count * (size_t)table.ragged_rank;
    pt_buffer *buffer =
        pt_buffer_new(pool, sizeof(nesting) + sizeof(pt_ints) + (count + 1 + size_count) * sizeof(int64_t), error);
    if (!buffer)
        return false;
    nesting *made = pt_buffer_data(buffer);
    int64_t *offsets = (int64_t *)&made->levels[1], *sizes = offsets + count + 1;
    offsets[0] = 0;
    for (int64_t i = 0; i < table.count; i++)
        offsets[i + 1] = offsets[i] + component_rows(table, i);
    for (size_t i = 0; i < size_count; i++)
        sizes[i] = table.at[i];
    *made = (nesting){{sizes, table.count, table.ragged_rank}, 1};
    made->levels[0] = (pt_ints){offsets, count + 1};
    pt_buffer_release(tensor->nesting);
    tensor->nesting = buffer;
    return true;
}
