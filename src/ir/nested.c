#include "ir/nested.h"

#include "kernels/convert.h"

#include <inttypes.h>

static pt_ints row_offsets(const pt_tensor *nested) {
    return pt_tensor_lod(nested, pt_tensor_lod_levels(nested) - 1);
}

static size_t row_bytes(const pt_tensor *nested) {
    return (size_t)pt_shape_span(&nested->shape, 1, nested->shape.rank) * pt_dtype_size(nested->dtype);
}

int64_t pt_component_count(const pt_tensor *nested) {
    return (int64_t)row_offsets(nested).count - 1;
}

int pt_ragged_rank(const pt_tensor *nested) {
    return PT_MAX(pt_tensor_sizes(nested).ragged_rank, 1);
}

int pt_component_rank(const pt_tensor *nested) {
    return pt_ragged_rank(nested) + PT_MAX(nested->shape.rank - 1, 0);
}

/* The size of a component along one of its own axes. */
static int64_t component_size(const pt_tensor *nested, int64_t index, int axis) {
    pt_size_table table = pt_tensor_sizes(nested);
    if (axis >= pt_ragged_rank(nested))
        return nested->shape.dims[axis - pt_ragged_rank(nested) + 1];
    const int64_t *offsets = row_offsets(nested).at;
    return table.ragged_rank ? table.at[index * table.ragged_rank + axis] : offsets[index + 1] - offsets[index];
}

pt_tensor pt_component(const pt_tensor *nested, int64_t index) {
    pt_tensor component = {.kind = PT_VALUE_TENSOR, .dtype = nested->dtype, .shape.rank = pt_component_rank(nested)};
    for (int axis = 0; axis < component.shape.rank; axis++)
        component.shape.dims[axis] = component_size(nested, index, axis);
    if (nested->data)
        component.data = (char *)nested->data + (size_t)row_offsets(nested).at[index] * row_bytes(nested);
    return component;
}

static int64_t largest_size(const pt_tensor *nested, int axis) {
    if (axis >= pt_ragged_rank(nested))
        return component_size(nested, 0, axis);
    int64_t largest = 0;
    for (int64_t i = 0; i < pt_component_count(nested); i++)
        largest = PT_MAX(largest, component_size(nested, i, axis));
    return largest;
}

bool pt_nested_dimension(const pt_tensor *nested, int64_t dimension, int64_t *size, pt_error *error) {
    int axis;
    if (!pt_axis(&axis, dimension, pt_component_rank(nested) + 1, error))
        return false;
    *size = axis ? largest_size(nested, axis - 1) : pt_component_count(nested);
    for (int64_t i = 0; axis && i < pt_component_count(nested); i++)
        if (component_size(nested, i, axis - 1) != *size)
            return pt_fail(error, "dimension %d is irregular and has no size", axis);
    return true;
}

bool pt_same_components(const pt_tensor *a, const pt_tensor *b) {
    bool same = pt_component_count(a) == pt_component_count(b) && pt_ragged_rank(a) == pt_ragged_rank(b);
    for (int64_t i = 0; same && a->nesting != b->nesting && i < pt_component_count(a); i++)
        for (int axis = 0; axis < pt_ragged_rank(a); axis++)
            same &= component_size(a, i, axis) == component_size(b, i, axis);
    return same;
}

bool pt_nested_create(pt_tensor *out, pt_pool *pool, pt_dtype dtype, pt_size_table sizes, pt_ints row,
                      pt_error *error) {
    pt_shape shape;
    int64_t rows;
    *out = (pt_tensor){0};
    if (pt_size_table_rows(sizes, &rows, error) && pt_shape_from(&shape, row, error) &&
        pt_shape_insert(&shape, 0, rows, error) && pt_tensor_create(out, pool, dtype, &shape, error) &&
        pt_tensor_set_sizes(out, pool, sizes, error))
        return true;
    pt_tensor_release(out);
    return false;
}

static pt_ints dims_from(const pt_shape *shape, int first) {
    return (pt_ints){shape->dims + first, (size_t)(shape->rank - first)};
}

int pt_least_ragged_rank(const pt_tensor *components, size_t count) {
    int least = 1;
    for (size_t i = 1; i < count; i++)
        for (int axis = least; axis < PT_MIN(components[0].shape.rank, components[i].shape.rank); axis++)
            if (components[i].shape.dims[axis] != components[0].shape.dims[axis])
                least = axis + 1;
    return least;
}

static bool check_component(const pt_tensor *component, const pt_tensor *like, int ragged_rank, pt_error *error) {
    if (component->dtype != like->dtype || component->shape.rank != like->shape.rank)
        return pt_fail(error, "it is %s of rank %d, but should be %s of rank %d", pt_dtype_name(component->dtype),
                       component->shape.rank, pt_dtype_name(like->dtype), like->shape.rank);
    int needed = pt_least_ragged_rank((pt_tensor[]){*like, *component}, 2);
    return needed <= ragged_rank ||
           pt_fail(error, "its shape is %s beside %s, which needs a ragged rank of %d",
                   pt_shape_text(&component->shape).text, pt_shape_text(&like->shape).text, needed);
}

bool pt_nested_join(pt_tensor *out, pt_pool *pool, pt_arena *scratch, const pt_tensor *like, int ragged_rank,
                    const pt_tensor *components, size_t count, pt_error *error) {
    if (ragged_rank < 1 || ragged_rank > like->shape.rank)
        return pt_fail(error, "components of rank %d cannot have a ragged rank of %d", like->shape.rank, ragged_rank);
    int64_t *sizes = PT_ARRAY(scratch, int64_t, count * (size_t)ragged_rank);
    for (size_t i = 0; i < count; i++) {
        if (!check_component(&components[i], like, ragged_rank, error))
            return pt_failed_at(error, "component %zu", i);
        memcpy(sizes + i * (size_t)ragged_rank, components[i].shape.dims, (size_t)ragged_rank * sizeof *sizes);
    }
    pt_size_table table = {sizes, (int64_t)count, ragged_rank};
    if (!pt_nested_create(out, pool, like->dtype, table, dims_from(&like->shape, ragged_rank), error))
        return false;
    char *next = out->data;
    for (size_t i = 0; i < count; next += pt_tensor_bytes(&components[i++]))
        if (pt_tensor_bytes(&components[i]))
            memcpy(next, components[i].data, pt_tensor_bytes(&components[i]));
    return true;
}

pt_shape pt_padded_shape(const pt_tensor *nested) {
    pt_shape shape = {pt_component_rank(nested) + 1, {pt_component_count(nested)}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = largest_size(nested, axis - 1);
    return shape;
}

bool pt_nested_fits(const pt_tensor *nested, const pt_shape *padded, pt_error *error) {
    pt_shape least = pt_padded_shape(nested);
    bool fits = least.rank == padded->rank;
    for (int axis = 0; fits && axis < least.rank; axis++)
        fits = axis >= 1 && axis <= pt_ragged_rank(nested) ? least.dims[axis] <= padded->dims[axis]
                                                           : least.dims[axis] == padded->dims[axis];
    return fits || pt_fail(error, "components of up to %s do not fit into %s", pt_shape_text(&least).text,
                           pt_shape_text(padded).text);
}

/* Where in `padded` a row of a component lies, counted in rows. */
static int64_t padded_row(const pt_tensor *nested, const pt_shape *padded, int64_t index, int64_t row) {
    int64_t place = 0, stride = 1;
    for (int axis = pt_ragged_rank(nested); axis-- > 0; stride *= padded->dims[axis + 1]) {
        int64_t size = component_size(nested, index, axis);
        place += row % size * stride;
        row /= size;
    }
    return index * stride + place;
}

static void copy_rows(const pt_tensor *nested, const pt_tensor *padded, bool to_padded) {
    const int64_t *offsets = row_offsets(nested).at;
    size_t bytes = row_bytes(nested);
    for (int64_t i = 0; bytes && i < pt_component_count(nested); i++) {
        for (int64_t row = offsets[i]; row < offsets[i + 1]; row++) {
            char *packed = (char *)nested->data + (size_t)row * bytes;
            char *spread =
                (char *)padded->data + (size_t)padded_row(nested, &padded->shape, i, row - offsets[i]) * bytes;
            memcpy(to_padded ? spread : packed, to_padded ? packed : spread, bytes);
        }
    }
}

void pt_nested_pad(pt_tensor *padded, const pt_tensor *nested, double padding) {
    size_t size = pt_dtype_size(padded->dtype), bytes = pt_tensor_bytes(padded);
    pt_convert(padded->dtype, padded->data, PT_FP64, &padding, bytes ? 1 : 0);
    for (size_t filled = size; filled < bytes; filled *= 2)
        memcpy((char *)padded->data + filled, padded->data, PT_MIN(filled, bytes - filled));
    copy_rows(nested, padded, true);
}

void pt_nested_unpad(pt_tensor *nested, const pt_tensor *padded) {
    copy_rows(nested, padded, false);
}

bool pt_nested_from_padded(pt_tensor *out, pt_pool *pool, const pt_tensor *padded, pt_size_table sizes,
                           pt_error *error) {
    const pt_shape *shape = &padded->shape;
    if (sizes.ragged_rank < 1 || sizes.ragged_rank >= shape->rank || sizes.count != shape->dims[0])
        return pt_fail(error, "a table of sizes [%" PRId64 ", %d] does not describe %s", sizes.count, sizes.ragged_rank,
                       pt_shape_text(shape).text);
    for (int64_t i = 0; i < sizes.count * sizes.ragged_rank; i++)
        if (sizes.at[i] > shape->dims[1 + i % sizes.ragged_rank])
            return pt_fail(error, "component %" PRId64 " has the size %" PRId64 ", which does not fit into %s",
                           i / sizes.ragged_rank, sizes.at[i], pt_shape_text(shape).text);
    if (!pt_nested_create(out, pool, padded->dtype, sizes, dims_from(shape, sizes.ragged_rank + 1), error))
        return false;
    pt_nested_unpad(out, padded);
    return true;
}
