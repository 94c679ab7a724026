#include "progtool/nested.h"

#include "api/api.h"
#include "ir/nested.h"

typedef struct request {
    pt_values *values;
    const char *name;
    bool (*make)(pt_pass_run *run, const struct request *r, pt_tensor *out);
    const pt_component_list *list;
    const pt_tensor *source;
    double padding;
    pt_size_table sizes;
} request;

static bool make_and_put(pt_pass_run *run, void *context) {
    const request *r = context;
    pt_tensor made;
    if (!r->make(run, r, &made))
        return pt_failed_at(run->error, "\"%s\"", r->name);
    pt_values_put(r->values, r->name, made);
    return true;
}

static bool fulfil(request r, pt_error *error) {
    return pt_api_do(&(pt_job){.work = make_and_put, .context = &r, .arena = r.values->arena}, error);
}

static bool join(pt_pass_run *run, const request *r, pt_tensor *out) {
    const pt_component_list *list = r->list;
    if (!pt_dtype_is_real(list->dtype) || list->rank < 1 || list->rank >= PT_MAX_RANK)
        return pt_misuse(run->error, "components need a real type, and a rank from 1 to %d", PT_MAX_RANK - 1);
    pt_tensor like = {.kind = PT_VALUE_TENSOR, .dtype = list->dtype, .shape.rank = list->rank};
    pt_tensor *components = PT_ARRAY(run->scratch, pt_tensor, list->count);
    for (size_t i = 0; i < list->count; i++) {
        components[i] = like;
        components[i].data = (void *)list->data[i];
        memcpy(components[i].shape.dims, list->dims + i * (size_t)list->rank, (size_t)list->rank * sizeof(int64_t));
    }
    int ragged_rank = list->ragged_rank ? list->ragged_rank : pt_least_ragged_rank(components, list->count);
    return pt_nested_join(out, r->values->pool, run->scratch, list->count ? components : &like, ragged_rank, components,
                          list->count, run->error);
}

bool pt_values_set_nested(pt_values *values, const char *name, const pt_component_list *list, pt_error *error) {
    return fulfil((request){values, name, join, .list = list}, error);
}

static bool pad(pt_pass_run *run, const request *r, pt_tensor *out) {
    if (!r->source->nesting || pt_component_rank(r->source) >= PT_MAX_RANK)
        return pt_misuse(run->error, "only a nested value of fewer than %d dimensions can be padded", PT_MAX_RANK);
    pt_shape shape = pt_padded_shape(r->source);
    if (!pt_tensor_create(out, r->values->pool, r->source->dtype, &shape, run->error))
        return false;
    pt_nested_pad(out, r->source, r->padding);
    return true;
}

bool pt_values_set_padded(pt_values *values, const char *name, const pt_value *nested, double padding,
                          pt_error *error) {
    return fulfil((request){values, name, pad, .source = &nested->value, .padding = padding}, error);
}

static bool unpad(pt_pass_run *run, const request *r, pt_tensor *out) {
    return pt_nested_from_padded(out, r->values->pool, r->source, r->sizes, run->error);
}

bool pt_values_set_unpadded(pt_values *values, const char *name, const pt_value *padded, const int64_t *sizes,
                            int ragged_rank, pt_error *error) {
    pt_size_table table = {sizes, padded->value.shape.dims[0], ragged_rank};
    return fulfil((request){values, name, unpad, .source = &padded->value, .sizes = table}, error);
}

int pt_value_ragged_rank(const pt_value *value) {
    return value->value.nesting ? pt_ragged_rank(&value->value) : 0;
}

int pt_value_component_rank(const pt_value *value) {
    return value->value.nesting ? pt_component_rank(&value->value) : 0;
}

size_t pt_value_component_count(const pt_value *value) {
    return value->value.nesting ? (size_t)pt_component_count(&value->value) : 0;
}

const void *pt_value_component(const pt_value *value, size_t index, int64_t *dims) {
    if (index >= pt_value_component_count(value))
        return NULL;
    pt_tensor component = pt_component(&value->value, (int64_t)index);
    memcpy(dims, component.shape.dims, (size_t)component.shape.rank * sizeof *dims);
    return component.data;
}

bool pt_value_size(const pt_value *value, int dimension, int64_t *size, pt_error *error) {
    const pt_shape *shape = &value->value.shape;
    int axis;
    if (value->value.nesting)
        return pt_nested_dimension(&value->value, dimension, size, error);
    if (!pt_axis(&axis, dimension, shape->rank, error))
        return false;
    *size = shape->rank ? shape->dims[axis] : 1;
    return true;
}
