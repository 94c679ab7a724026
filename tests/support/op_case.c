#include "support/op_case.h"

#include "base/text.h"
#include "kernels/convert.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static const double usual_tolerance = 2e-5;

int64_t count_elements(const pt_tensor *tensor) {
    return pt_tensor_count(tensor) * (pt_dtype_is_complex(tensor->dtype) ? 2 : 1);
}

double load_element(const pt_tensor *tensor, int64_t index) {
    return pt_load_double(pt_real_dtype(tensor->dtype), tensor->data, index);
}

void store_element(const pt_tensor *tensor, int64_t index, double value) {
    pt_dtype dtype = pt_real_dtype(tensor->dtype);
    pt_convert(dtype, (char *)tensor->data + (size_t)index * pt_dtype_size(dtype), PT_FP64, &value, 1);
}

pt_tensor op_case_tensor(const op_case *owner, const pt_tensor *source, pt_dtype dtype, pt_shape shape) {
    pt_tensor tensor;
    pt_error error;
    if (!pt_tensor_create(&tensor, owner->pool, dtype, &shape, &error))
        pt_exhausted(owner->arena);
    int64_t available = source ? count_elements(source) : 0;
    for (int64_t i = 0; i < count_elements(&tensor); i++)
        store_element(&tensor, i, available ? load_element(source, i % available) : 0);
    return tensor;
}

pt_tensor op_case_converted(const op_case *owner, const pt_tensor *source, pt_dtype dtype) {
    pt_tensor tensor;
    pt_error error;
    if (!pt_tensor_copy(&tensor, source, dtype, owner->pool, &error))
        pt_exhausted(owner->arena);
    return tensor;
}

op_case op_case_copy(const op_case *original) {
    op_case copy = *original;
    copy.inputs = copy.outputs = (case_operands){0};
    copy.attrs.count = copy.attrs.capacity = 0;
    PT_EACH(input, original->inputs)
        PT_PUSH(copy.arena, &copy.inputs, *input);
    PT_EACH(output, original->outputs)
        PT_PUSH(copy.arena, &copy.outputs, *output);
    PT_EACH(attr, original->attrs)
        PT_PUSH(copy.arena, &copy.attrs, *attr);
    return copy;
}

/* JSON has no infinities, so they come as "inf" in a tensor and as {"real": "inf"} in an attribute. */
static double read_real(const json_t *json) {
    if (json_is_object(json))
        json = json_object_get(json, "real");
    return json_is_string(json) ? strtod(json_string_value(json), NULL) : json_number_value(json);
}

static const char *read_string(pt_arena *arena, const json_t *json) {
    return json_is_string(json) ? pt_format(arena, "%s", json_string_value(json)) : NULL;
}

static pt_ints read_ints(pt_arena *arena, const json_t *json) {
    int64_t *items = PT_ARRAY(arena, int64_t, json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++)
        items[i] = json_integer_value(json_array_get(json, i)) + json_is_true(json_array_get(json, i));
    return (pt_ints){items, json_array_size(json)};
}

static bool read_data(const op_case *owner, const json_t *data, pt_tensor *tensor, pt_error *error) {
    if ((int64_t)json_array_size(data) != count_elements(tensor))
        return pt_fail(error, "%zu elements do not fill %s", json_array_size(data), pt_shape_text(&tensor->shape).text);
    *tensor = op_case_tensor(owner, NULL, tensor->dtype, tensor->shape);
    if (pt_dtype_is_continuous(tensor->dtype))
        for (size_t i = 0; i < json_array_size(data); i++)
            store_element(tensor, (int64_t)i, read_real(json_array_get(data, i)));
    else
        pt_convert(tensor->dtype, tensor->data, PT_INT64, read_ints(owner->arena, data).at, pt_tensor_count(tensor));
    return true;
}

static bool read_sizes(const op_case *owner, const json_t *rows, pt_tensor *tensor, pt_error *error) {
    PT_VEC(int64_t) sizes = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        pt_ints row = read_ints(owner->arena, json_array_get(rows, i));
        PT_EACH(size, row)
            PT_PUSH(owner->arena, &sizes, *size);
    }
    pt_size_table table = {sizes.at, (int64_t)json_array_size(rows), (int)(sizes.count / json_array_size(rows))};
    return pt_tensor_set_sizes(tensor, owner->pool, table, error);
}

static bool read_tensor(const op_case *owner, const json_t *json, pt_tensor *tensor, pt_error *error) {
    if (!json_is_object(json))
        return true;
    const json_t *data = json_object_get(json, "data"), *lod = json_object_get(json, "lod");
    const char *dtype = json_string_value(json_object_get(json, "dtype"));
    *tensor = (pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = pt_dtype_parse(dtype ? dtype : "")};
    if (!pt_dtype_is_number(tensor->dtype))
        return pt_fail(error, "a tensor has no type of numbers");
    if (!pt_shape_from(&tensor->shape, read_ints(owner->arena, json_object_get(json, "shape")), error) ||
        (data && !read_data(owner, data, tensor, error)))
        return false;
    if (json_array_size(json_object_get(json, "sizes")))
        return read_sizes(owner, json_object_get(json, "sizes"), tensor, error);
    pt_ints *levels = PT_ARRAY(owner->arena, pt_ints, json_array_size(lod));
    for (size_t level = 0; level < json_array_size(lod); level++)
        levels[level] = read_ints(owner->arena, json_array_get(lod, level));
    return pt_tensor_set_lod(tensor, owner->pool, levels, json_array_size(lod), error);
}

static bool read_operands(op_case *owner, const json_t *line, const char *side, case_operands *out, pt_error *error) {
    json_t *slots = json_object_get(line, pt_format(owner->arena, "%ss", side)), *values;
    const json_t *grads = json_object_get(line, pt_format(owner->arena, "%s_grads", side));
    const char *slot;
    json_object_foreach(slots, slot, values) {
        for (size_t i = 0; i < json_array_size(values); i++) {
            const json_t *grad = json_array_get(json_object_get(grads, slot), i);
            case_operand operand = {.slot = pt_format(owner->arena, "%s", slot),
                                    .name = pt_format(owner->arena, "%s.%s.%zu", side, slot, i),
                                    .has_grad = grad != NULL};
            if (!read_tensor(owner, json_array_get(values, i), &operand.value, error) ||
                !read_tensor(owner, grad, &operand.grad, error))
                return pt_failed_at(error, "%s", operand.name);
            owner->has_gradient |= operand.has_grad;
            PT_PUSH(owner->arena, out, operand);
        }
    }
    return true;
}

/* The type that the JSON suggests. The builder changes it to the registered one. */
static pt_attr_type natural_type(const json_t *items, bool is_list) {
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (json_is_string(item))
            return is_list ? PT_ATTR_STRINGS : PT_ATTR_STRING;
        if (json_is_real(item) || json_is_object(item))
            return is_list ? PT_ATTR_DOUBLES : PT_ATTR_DOUBLE;
    }
    return is_list ? PT_ATTR_LONGS : PT_ATTR_LONG;
}

static pt_attr read_attr(const op_case *owner, const char *name, json_t *json) {
    json_t *items = json_is_array(json) ? json_incref(json) : json_pack("[O]", json);
    const pt_attr_def *def = pt_attr_def_find(owner->def, name);
    pt_attr attr = {.name = pt_format(owner->arena, "%s", name), .count = (uint32_t)json_array_size(items)};
    attr.type = def && !attr.count ? def->fallback.type : natural_type(items, json_is_array(json));
    double *reals = PT_ARRAY(owner->arena, double, attr.count);
    const char **strings = PT_ARRAY(owner->arena, const char *, attr.count);
    for (size_t i = 0; i < attr.count; i++) {
        strings[i] = read_string(owner->arena, json_array_get(items, i));
        reals[i] = read_real(json_array_get(items, i));
    }
    switch (pt_attr_storage_of(&attr)) {
    case PT_HOLDS_STRINGS: attr.strings = strings; break;
    case PT_HOLDS_FLOATS: attr.floats = reals; break;
    default: attr.ints = read_ints(owner->arena, items).at;
    }
    json_decref(items);
    return attr;
}

static void read_checks(op_case *out, const json_t *line) {
    const json_t *tolerance = json_object_get(line, "tolerance"), *random = json_object_get(line, "random");
    out->covered_by = read_string(out->arena, json_object_get(line, "covered_by"));
    out->skips_differences = json_object_get(line, "no_differences") != NULL;
    out->tolerance = tolerance ? read_real(tolerance) : usual_tolerance;
    out->random.slot = read_string(out->arena, json_object_get(random, "slot"));
    out->random.mean = read_real(json_object_get(random, "mean"));
    out->random.std = read_real(json_object_get(random, "std"));
    out->random.low = read_real(json_object_get(random, "low"));
    out->random.high = read_real(json_object_get(random, "high"));
}

static bool read_case(op_case *out, const json_t *line, pt_error *error) {
    const char *type = json_string_value(json_object_get(line, "op")), *name;
    out->def = type ? pt_op_def_find(type) : NULL;
    if (!out->def)
        return pt_fail(error, "the table has no op \"%s\"", type ? type : "");
    out->name = read_string(out->arena, json_object_get(line, "name"));
    read_checks(out, line);
    json_t *value;
    json_object_foreach(json_object_get(line, "attrs"), name, value) {
        PT_PUSH(out->arena, &out->attrs, read_attr(out, name, value));
    }
    return read_operands(out, line, "input", &out->inputs, error) &&
           read_operands(out, line, "output", &out->outputs, error);
}

bool op_cases_load(pt_arena *arena, const char *path, op_cases *cases, pt_error *error) {
    FILE *file = fopen(path, "r");
    if (!file)
        return pt_fail(error, "%s: %s", path, strerror(errno));
    pt_pool *pool = pt_pool_new(arena);
    char *text = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (int number = 1; ok && getline(&text, &capacity, file) > 0; number++) {
        json_error_t fault;
        json_t *line = json_loads(text, 0, &fault);
        op_case next = {.arena = arena, .pool = pool};
        ok = line ? read_case(&next, line, error) : pt_fail(error, "%s", fault.text);
        if (ok)
            PT_PUSH(arena, cases, next);
        else
            pt_error_prefix(error, "%s:%d", path, number);
        json_decref(line);
    }
    free(text);
    (void)fclose(file);
    return ok;
}
