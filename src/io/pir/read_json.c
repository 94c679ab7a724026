/* PIR's types and attributes. Jansson's accessors take NULL and any kind of value, so only results are checked. */
#include "io/pir/reader.h"

#include <math.h>
#include <strings.h>

const char *pt_pir_string(const json_t *json) {
    return json_is_string(json) ? json_string_value(json) : "";
}

const char *pt_pir_tag(const json_t *json) {
    return pt_pir_string(json_object_get(json, "#"));
}

static bool decode_real(const json_t *typed, double *real) {
    const json_t *data = json_object_get(typed, "D");
    const char *special = pt_pir_string(json_object_get(typed, "VD"));
    *real = data                        ? json_number_value(data)
            : pt_equal(special, "INF")  ? INFINITY
            : pt_equal(special, "-INF") ? -INFINITY
                                        : NAN;
    return data ? json_is_number(data) : isinf(*real) || strcasecmp(special, "NAN") == 0;
}

static bool decode_whole(const json_t *data, int64_t *whole) {
    *whole = json_is_true(data) ? 1 : json_integer_value(data);
    return json_is_integer(data) || json_is_boolean(data);
}

static pt_attr_storage storage_of(const json_t *typed) {
    const char *tag = pt_pir_tag(typed);
    if (pt_equal(tag, "0.a_f32") || pt_equal(tag, "0.a_f64"))
        return PT_HOLDS_FLOATS;
    if (pt_equal(tag, "0.a_bool") || pt_equal(tag, "0.a_i32") || pt_equal(tag, "0.a_i64"))
        return PT_HOLDS_INTS;
    return pt_equal(tag, "0.a_str") ? PT_HOLDS_STRINGS : PT_HOLDS_NOTHING;
}

static bool decode_item(const json_t *typed, pt_attr_storage storage, void *items, size_t index) {
    const json_t *data = json_object_get(typed, "D");
    if (storage_of(typed) != storage)
        return false;
    if (storage == PT_HOLDS_STRINGS)
        return (((const char **)items)[index] = json_string_value(data)) != NULL;
    if (storage == PT_HOLDS_FLOATS)
        return decode_real(typed, (double *)items + index);
    return storage == PT_HOLDS_INTS && decode_whole(data, (int64_t *)items + index);
}

static bool decode_ints(pt_arena *arena, const json_t *list, pt_ints *ints) {
    int64_t *items = PT_ARRAY(arena, int64_t, json_array_size(list));
    *ints = (pt_ints){items, json_array_size(list)};
    for (size_t i = 0; i < ints->count; i++)
        if (!decode_whole(json_array_get(list, i), &items[i]))
            return false;
    return json_is_array(list);
}

static bool decode_items(pt_arena *arena, const json_t *typed, pt_attr *attr) {
    static const pt_attr_type types[][2] = {[PT_HOLDS_INTS] = {PT_ATTR_LONG, PT_ATTR_LONGS},
                                            [PT_HOLDS_FLOATS] = {PT_ATTR_DOUBLE, PT_ATTR_DOUBLES},
                                            [PT_HOLDS_STRINGS] = {PT_ATTR_STRING, PT_ATTR_STRINGS}};
    const json_t *list = pt_equal(pt_pir_tag(typed), "0.a_array") ? json_object_get(typed, "D") : NULL;
    attr->count = list ? (uint32_t)json_array_size(list) : 1;
    pt_attr_storage storage = !attr->count ? PT_HOLDS_INTS : storage_of(list ? json_array_get(list, 0) : typed);
    void *items = pt_allocate(arena, attr->count, sizeof(int64_t)); /* no kind of item is larger */
    attr->type = types[storage][list != NULL];
    attr->items = items;
    for (size_t i = 0; i < attr->count; i++)
        if (!decode_item(list ? json_array_get(list, i) : typed, storage, items, i))
            return false;
    return !list || json_is_array(list);
}

static bool decode_attr(pt_arena *arena, const json_t *typed, pt_attr *attr) {
    const json_t *data = json_object_get(typed, "D");
    if (pt_equal(pt_pir_tag(typed), "1.a_dtype")) {
        int64_t *dtype = PT_NEW(arena, int64_t);
        *dtype = pt_dtype_parse(pt_pir_string(data));
        *attr = (pt_attr){.name = attr->name, .type = PT_ATTR_LONG, .count = 1, .ints = dtype};
        return *dtype != PT_NO_DTYPE || pt_equal(pt_pir_string(data), PT_PIR_UNSET_DTYPE);
    }
    if (!pt_equal(pt_pir_tag(typed), "1.a_intarray"))
        return decode_items(arena, typed, attr);
    pt_ints ints;
    bool valid = decode_ints(arena, data, &ints);
    *attr = (pt_attr){.name = attr->name, .type = PT_ATTR_LONGS, .count = (uint32_t)ints.count, .ints = ints.at};
    return valid;
}

const json_t *pt_pir_find_attr(const json_t *op, const char *name) {
    const json_t *attrs = json_object_get(op, "A");
    for (size_t i = 0; i < json_array_size(attrs); i++)
        if (pt_equal(pt_pir_string(json_object_get(json_array_get(attrs, i), "N")), name))
            return json_object_get(json_array_get(attrs, i), "AT");
    return NULL;
}

bool pt_pir_read_attr(pt_arena *arena, const json_t *op, const char *name, pt_attr *attr) {
    const json_t *typed = pt_pir_find_attr(op, name);
    *attr = (pt_attr){.name = name};
    return typed && decode_attr(arena, typed, attr);
}

int64_t pt_pir_int_attr(const pt_pir_reader *reader, const json_t *op, const char *name, int64_t fallback) {
    pt_attr attr;
    return pt_pir_read_attr(reader->scratch, op, name, &attr) && attr.type == PT_ATTR_LONG ? attr.ints[0] : fallback;
}

bool pt_pir_is_on_cpu(const json_t *op) {
    return json_integer_value(json_array_get(json_object_get(pt_pir_find_attr(op, "place"), "D"), 0)) == 1;
}

pt_var *pt_pir_declare(pt_pir_reader *reader, const json_t *type, const char *name, unsigned flags) {
    const json_t *parts = json_object_get(type, "D");
    bool is_array = pt_equal(pt_pir_tag(type), "1.t_dense_tensor_array");
    pt_var fields = {.name = pt_fresh_name(reader->program, name),
                     .kind = is_array ? PT_VAR_TENSOR_ARRAY : PT_VAR_TENSOR,
                     .dtype = pt_pir_element_dtype(pt_pir_tag(json_array_get(parts, 0))),
                     .flags = (uint8_t)flags};
    if ((is_array || pt_equal(pt_pir_tag(type), "0.t_dtensor")) && fields.dtype != PT_NO_DTYPE &&
        decode_ints(reader->scratch, json_array_get(parts, 1), &fields.dims))
        return pt_var_declare(reader->builder.block, &fields);
    pt_error_set(reader->error, PT_FAILED,
                 "a value's type (\"%s\") is no dense tensor of a known element type and shape", pt_pir_tag(type));
    return NULL;
}

bool pt_pir_is_annotation(const char *name) {
    static const char *const names[] = {"struct_name", "stop_gradient", "persistable", "op_role",   "op_callstack",
                                        "op_device",   "chunk_id",      "origin_id",   "force_cpu", "op_namescope"};
    for (size_t i = 0; i < PT_COUNT(names); i++)
        if (pt_equal(name, names[i]))
            return true;
    return false;
}
