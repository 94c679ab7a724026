/* PIR's syntax. It is streamed, since a tree of a large program would take many times its size; jansson spells the
 * strings and floats. */
#include "base/utf8.h"
#include "io/json.h"
#include "io/pir/writer.h"

#include <math.h>

static void add(pt_pir_writer *writer, const char *text) {
    pt_text_add(&writer->text, text);
}

void pt_pir_add_separator(pt_pir_writer *writer) {
    if (writer->text.at[writer->text.count - 1] != '[')
        add(writer, ",");
}

void pt_pir_add_string(pt_pir_writer *writer, const char *string) {
    for (size_t at = 0, count = strlen(string), length; at < count; at += length) {
        length = pt_utf8_length(string + at, count - at);
        if (!length) {
            writer->has_bad_text = true;
            return;
        }
    }
    pt_text_add_json(&writer->text, json_string_nocheck(string));
}

static void add_ints(pt_pir_writer *writer, const int64_t *ints, size_t count) {
    add(writer, "[");
    for (size_t i = 0; i < count; i++)
        pt_text_printf(&writer->text, "%s%lld", i ? "," : "", (long long)ints[i]);
    add(writer, "]");
}

static void add_tensor_type(pt_pir_writer *writer, const pt_var *var) {
    bool is_array = var->kind == PT_VAR_TENSOR_ARRAY;
    const char *element = pt_pir_element_tag(var->dtype);
    if (!element)
        pt_pir_refuse(&writer->refusals, var->name ? var->name : "a result", "its element type is not one of PIR's");
    pt_text_printf(&writer->text, "{\"#\":\"%s\",\"D\":[{\"#\":\"%s\"},",
                   is_array ? "1.t_dense_tensor_array" : "0.t_dtensor", element ? element : "");
    add_ints(writer, var->dims.at, var->dims.count);
    add(writer, is_array ? ",\"NCHW\"]}" : ",\"NCHW\",[],0]}");
}

void pt_pir_add_type(pt_pir_writer *writer, pt_var *const *vars, size_t count, bool is_tuple) {
    if (is_tuple) {
        add(writer, "{\"#\":\"0.t_vec\",\"D\":[");
        for (size_t i = 0; i < count; i++) {
            pt_pir_add_separator(writer);
            add_tensor_type(writer, vars[i]);
        }
        add(writer, "]}");
    } else if (count) {
        add_tensor_type(writer, vars[0]);
    } else {
        add(writer, "{\"#\":\"NULL\"}");
    }
}

void pt_pir_begin_op(pt_pir_writer *writer, const char *name, const pt_pir_id *operands, size_t count) {
    pt_pir_add_separator(writer);
    add(writer, "\n{\"#\":");
    pt_pir_add_string(writer, name);
    add(writer, ",\"I\":[");
    for (size_t i = 0; i < count; i++)
        pt_text_printf(&writer->text, "%s{\"%%\":%lld}", i ? "," : "", (long long)operands[i]);
    add(writer, "],\"A\":[");
}

static void add_real(pt_pir_writer *writer, const char *kind, double real) {
    pt_text_printf(&writer->text, "{\"#\":\"0.a_%s\",", kind);
    if (isfinite(real)) {
        add(writer, "\"D\":");
        pt_text_add_json(&writer->text, json_real(real));
    } else {
        pt_text_printf(&writer->text, "\"VD\":\"%s\"", isnan(real) ? "NAN" : real < 0 ? "-INF" : "INF");
    }
    add(writer, "}");
}

/* Paddle writes every scalar as a double, and some of its passes count on that. */
static bool needs_integer(const pt_attr *value, size_t i) {
    pt_attr_storage storage = pt_attr_storage_of(value);
    bool whole = storage == PT_HOLDS_INTS || (storage == PT_HOLDS_SCALARS && value->scalars[i].type < PT_SCALAR_DOUBLE);
    return whole && fabs(pt_attr_double(value, i)) >= 0x1p53;
}

static void add_item(pt_pir_writer *writer, pt_attr_type type, const pt_attr *value, size_t i) {
    if (pt_attr_type_info_of(type)->storage == PT_HOLDS_SCALARS)
        type = needs_integer(value, i) ? PT_ATTR_LONG : PT_ATTR_DOUBLE;
    switch (type) {
    case PT_ATTR_FLOAT:
    case PT_ATTR_FLOATS: add_real(writer, "f32", (float)pt_attr_double(value, i)); break;
    case PT_ATTR_DOUBLE:
    case PT_ATTR_DOUBLES: add_real(writer, "f64", pt_attr_double(value, i)); break;
    case PT_ATTR_BOOL:
    case PT_ATTR_BOOLS:
        pt_text_printf(&writer->text, "{\"#\":\"0.a_bool\",\"D\":%s}", pt_attr_double(value, i) ? "true" : "false");
        break;
    case PT_ATTR_STRING:
    case PT_ATTR_STRINGS:
        add(writer, "{\"#\":\"0.a_str\",\"D\":");
        pt_pir_add_string(writer, value->strings[i]);
        add(writer, "}");
        break;
    default:
        pt_text_printf(&writer->text, "{\"#\":\"0.a_%s\",\"D\":%lld}",
                       type == PT_ATTR_INT || type == PT_ATTR_INTS ? "i32" : "i64",
                       (long long)pt_attr_integer(value, i));
    }
}

static void add_list(pt_pir_writer *writer, const pt_pir_attr *form, const pt_attr *value) {
    bool plain = form->encoding == PT_PIR_PLAIN;
    pt_text_printf(&writer->text, "{\"#\":\"%s\",\"D\":[", plain ? "0.a_array" : "1.a_intarray");
    for (size_t i = 0; i < value->count; i++) {
        pt_pir_add_separator(writer);
        if (plain)
            add_item(writer, form->type, value, i);
        else
            pt_text_printf(&writer->text, "%lld", (long long)pt_attr_integer(value, i));
    }
    add(writer, "]}");
}

void pt_pir_add_attr(pt_pir_writer *writer, const pt_pir_attr *form, const pt_attr *value) {
    pt_pir_add_separator(writer);
    pt_text_printf(&writer->text, "{\"N\":\"%s\",\"AT\":", form->name);
    if (form->encoding == PT_PIR_DTYPE) {
        pt_dtype dtype = (pt_dtype)pt_attr_integer(value, 0);
        pt_text_printf(&writer->text, "{\"#\":\"1.a_dtype\",\"D\":\"%s\"}",
                       pt_dtype_size(dtype) ? pt_dtype_name(dtype) : PT_PIR_UNSET_DTYPE);
    } else if (form->encoding == PT_PIR_PLACE) { /* 0 is unspecified and 1 the CPU */
        pt_text_printf(&writer->text, "{\"#\":\"1.a_place\",\"D\":[%d,0,\"\"]}", value->count && value->ints[0]);
    } else if (form->encoding == PT_PIR_INT_ARRAY || pt_attr_type_info_of(form->type)->is_list) {
        add_list(writer, form, value);
    } else {
        add_item(writer, form->type, value, 0);
    }
    add(writer, "}");
}

void pt_pir_add_int_attr(pt_pir_writer *writer, const char *name, pt_pir_encoding encoding, int64_t value) {
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = name, .encoding = encoding, .type = PT_ATTR_INT},
                    &(pt_attr){.type = PT_ATTR_LONG, .count = 1, .ints = &value});
}

void pt_pir_begin_results(pt_pir_writer *writer) {
    add(writer, "],\"O\":[");
}

pt_pir_id pt_pir_add_result(pt_pir_writer *writer, pt_var *const *vars, size_t count, bool is_tuple) {
    pt_pir_add_separator(writer);
    pt_text_printf(&writer->text, "{\"%%\":%lld,\"TT\":", (long long)++writer->last_result);
    pt_pir_add_type(writer, vars, count, is_tuple);
    add(writer, "}");
    return writer->last_result;
}

/* Paddle does without the key, but Netron does not. */
void pt_pir_end_op(pt_pir_writer *writer) {
    add(writer, "],\"OA\":[]}");
}

void pt_pir_end_persistable(pt_pir_writer *writer, size_t results) {
    int64_t *flags = PT_ARRAY(writer->scratch, int64_t, results);
    for (size_t i = 0; i < results; i++)
        flags[i] = true;
    add(writer, "],\"OA\":[");
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = "persistable", .type = PT_ATTR_BOOLS},
                    &(pt_attr){.type = PT_ATTR_BOOLS, .count = (uint32_t)results, .ints = flags});
    add(writer, "]}");
}

pt_pir_id pt_pir_end_with(pt_pir_writer *writer, const pt_var *like) {
    pt_pir_begin_results(writer);
    pt_pir_id id = pt_pir_add_result(writer, (pt_var *const *)&like, 1, false);
    pt_pir_end_op(writer);
    return id;
}

pt_pir_id pt_pir_write_full(pt_pir_writer *writer, const pt_var *like, const pt_attr *number, bool on_cpu) {
    int64_t *dims = PT_ARRAY(writer->scratch, int64_t, like->dims.count);
    for (size_t axis = 0; axis < like->dims.count; axis++)
        dims[axis] = like->dims.at[axis] < 0 ? 1 : like->dims.at[axis];
    pt_pir_begin_op(writer, "1.full", NULL, 0);
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = "shape", .encoding = PT_PIR_INT_ARRAY},
                    &(pt_attr){.type = PT_ATTR_LONGS, .count = (uint32_t)like->dims.count, .ints = dims});
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = "value", .type = PT_ATTR_SCALAR}, number);
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, like->dtype);
    pt_pir_add_int_attr(writer, "place", PT_PIR_PLACE, on_cpu);
    return pt_pir_end_with(writer, like);
}

pt_pir_id pt_pir_write_dummy(pt_pir_writer *writer, const pt_var *like) {
    if (like->kind != PT_VAR_TENSOR_ARRAY)
        return pt_pir_write_full(writer, like, &(pt_attr){.type = PT_ATTR_DOUBLE, .count = 1, .floats = &(double){0}},
                                 false);
    pt_pir_begin_op(writer, "1.create_array", NULL, 0);
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, like->dtype);
    return pt_pir_end_with(writer, like);
}
