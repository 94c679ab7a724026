#include "api/api.h"

#include "io/npz.h"
#include "ir/quantization.h"

static void index_names(pt_values *values) {
    for (; values->indexed < values->tensors.count; values->indexed++) {
        size_t *place = pt_duplicate(values->arena, &values->indexed, 1, sizeof *place);
        *pt_map_slot(values->arena, &values->places, 0, values->tensors.at[*place].name) = place;
    }
}

static bool construct_values(void *object, const void *path, pt_error *error) {
    pt_values *values = object;
    values->pool = pt_pool_new(values->arena);
    if (path && !pt_npz_load(values->arena, path, &values->tensors, error))
        return false;
    index_names(values);
    return true;
}

pt_values *pt_values_new(pt_error *error) {
    return pt_api_new(sizeof(pt_values), construct_values, NULL, error);
}

pt_values *pt_values_read(const char *path, pt_error *error) {
    return pt_api_new(sizeof(pt_values), construct_values, path, error);
}

void pt_values_free(pt_values *values) {
    if (values)
        pt_arena_free(values->arena);
}

typedef struct destination {
    const pt_values *values;
    const char *path;
} destination;

static bool write_values(pt_pass_run *run, void *context) {
    const destination *d = context;
    return pt_npz_save(run->scratch, d->path, d->values->tensors.at, d->values->tensors.count, run->error);
}

bool pt_values_write(const pt_values *values, const char *path, pt_error *error) {
    destination d = {values, path};
    return pt_api_do(&(pt_job){.work = write_values, .context = &d, .arena = values->arena}, error);
}

static pt_value *find(const pt_values *values, const char *name) {
    const size_t *place = pt_map_get(&values->places, 0, name);
    if (place)
        return &values->tensors.at[*place];
    for (size_t i = values->indexed; i < values->tensors.count; i++)
        if (pt_equal(values->tensors.at[i].name, name))
            return &values->tensors.at[i];
    return NULL;
}

void pt_values_put(pt_values *values, const char *name, pt_tensor tensor) {
    index_names(values);
    pt_value *old = find(values, name);
    if (old) {
        pt_tensor_release(&old->value);
        old->value = tensor;
    } else {
        PT_PUSH(values->arena, &values->tensors, (pt_value){pt_string(values->arena, name, strlen(name)), tensor});
    }
}

typedef struct change {
    pt_values *values;
    const char *name;
    pt_ints numbers; /* dimensions or offsets */
    pt_dtype dtype;
    const void *data;
} change;

static bool set_value(pt_pass_run *run, void *context) {
    const change *c = context;
    pt_values *values = c->values;
    pt_shape shape;
    pt_tensor tensor;
    if (!pt_dtype_is_number(c->dtype))
        return pt_misuse(run->error, "\"%s\": values of type %s are not supported", c->name, pt_dtype_name(c->dtype));
    if (!pt_shape_from(&shape, c->numbers, run->error))
        return pt_failed_at(run->error, "\"%s\"", c->name);
    if (!c->data && pt_shape_count(&shape))
        return pt_misuse(run->error, "\"%s\": the data is missing", c->name);
    if (!pt_tensor_create(&tensor, values->pool, c->dtype, &shape, run->error))
        return pt_failed_at(run->error, "\"%s\"", c->name);
    if (c->data && pt_tensor_bytes(&tensor))
        memcpy(tensor.data, c->data, pt_tensor_bytes(&tensor));
    pt_values_put(values, c->name, tensor);
    return true;
}

bool pt_values_set(pt_values *values, const char *name, pt_dtype dtype, int rank, const int64_t *dims, const void *data,
                   pt_error *error) {
    if (rank < 0 || (rank && !dims))
        return pt_misuse(error, "\"%s\": the rank is negative, or the sizes are missing", name);
    change c = {values, name, {dims, (size_t)rank}, dtype, data};
    return pt_api_do(&(pt_job){.work = set_value, .context = &c, .arena = values->arena}, error);
}

static bool nest_value(pt_pass_run *run, void *context) {
    const change *c = context;
    pt_value *value = find(c->values, c->name);
    if (!value)
        return pt_misuse(run->error, "there is no value \"%s\"", c->name);
    size_t inner = pt_tensor_lod_levels(&value->value);
    pt_ints *levels = PT_ARRAY(run->scratch, pt_ints, inner + 1);
    levels[0] = c->numbers;
    for (size_t level = 0; level < inner; level++) {
        pt_ints old = pt_tensor_lod(&value->value, level);
        levels[level + 1] = (pt_ints){pt_duplicate(run->scratch, old.at, old.count, sizeof *old.at), old.count};
    }
    return pt_tensor_set_lod(&value->value, c->values->pool, levels, inner + 1, run->error) ||
           pt_failed_at(run->error, "\"%s\"", c->name);
}

bool pt_values_nest(pt_values *values, const char *name, const int64_t *offsets, size_t count, pt_error *error) {
    change c = {.values = values, .name = name, .numbers = {offsets, count}};
    return pt_api_do(&(pt_job){.work = nest_value, .context = &c, .arena = values->arena}, error);
}

const pt_value *pt_values_at(const pt_values *values, size_t index) {
    return index < values->tensors.count ? &values->tensors.at[index] : NULL;
}

const pt_value *pt_values_find(const pt_values *values, const char *name) {
    return find(values, name);
}

const char *pt_value_name(const pt_value *value) {
    return value->name;
}

pt_dtype pt_value_dtype(const pt_value *value) {
    return value->value.dtype;
}

int pt_value_rank(const pt_value *value) {
    return value->value.shape.rank;
}

const int64_t *pt_value_dims(const pt_value *value) {
    return value->value.shape.dims;
}

const void *pt_value_data(const pt_value *value) {
    return value->value.data;
}

const pt_quantization *pt_value_quantization(const pt_value *value) {
    return pt_tensor_quantization(&value->value);
}

const int64_t *pt_value_offsets(const pt_value *value, size_t level, size_t *count) {
    pt_ints offsets = level < pt_tensor_lod_levels(&value->value) ? pt_tensor_lod(&value->value, level) : (pt_ints){0};
    *count = offsets.count;
    return offsets.at;
}
