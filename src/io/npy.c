/* The format is a magic string, a version, the length of a header, the header as a Python dict, and the elements. */
#include "io/npy.h"

#include "io/content.h"
#include "io/file.h"
#include "kernels/convert.h"

#include <ctype.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2, HEADER_ALIGNMENT = 64 };

static const struct element_type {
    const char *code, *name;
} element_types[] = {
    {"b1", "bool"},    {"i1", "int8"},    {"i2", "int16"},     {"i4", "int32"},       {"i8", "int64"},
    {"u1", "uint8"},   {"u2", "uint16"},  {"u4", "uint32"},    {"u8", "uint64"},      {"f2", "float16"},
    {"f4", "float32"}, {"f8", "float64"}, {"c8", "complex64"}, {"c16", "complex128"},
};

pt_dtype pt_numpy_dtype(const char *code) {
    for (size_t i = 0; i < PT_COUNT(element_types); i++)
        if (pt_equal(code, element_types[i].code))
            return pt_dtype_parse(element_types[i].name);
    return PT_NO_DTYPE;
}

const char *pt_numpy_code(pt_dtype dtype) {
    for (size_t i = 0; i < PT_COUNT(element_types); i++)
        if (pt_equal(element_types[i].name, pt_dtype_name(dtype)))
            return element_types[i].code;
    return NULL;
}

typedef struct header {
    pt_dtype dtype;
    pt_shape shape;
    bool big_endian, fortran_order;
} header;

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " ");
}

/* Where the value of the key starts, or an empty string. */
static const char *value_of(const char *dict, const char *key) {
    const char *at = strstr(dict, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? skip_spaces(at + 1) : "";
}

static bool parse_type(pt_arena *scratch, const char *at, header *out, pt_error *error) {
    if ((*at != '\'' && *at != '"') || !at[1])
        return pt_fail(error, "it is not a plain array of numbers");
    out->big_endian = at[1] == '>';
    const char *code = pt_string(scratch, at + 2, strcspn(at + 2, "'\""));
    out->dtype = pt_numpy_dtype(code);
    if (out->dtype != PT_NO_DTYPE)
        return true;
    if (*code == 'O')
        return pt_fail(error, "it holds pickled Python objects, not numbers");
    return pt_fail(error, "its element type \"%s\" is not one of Paddle's", code);
}

static bool parse_shape(const char *at, pt_shape *shape, pt_error *error) {
    if (*at != '(')
        return pt_fail(error, "its header is damaged");
    for (at = skip_spaces(at + 1); isdigit((unsigned char)*at); at += strspn(at, "L, ")) {
        char *end;
        if (!pt_shape_insert(shape, shape->rank, strtoll(at, &end, 10), error))
            return false;
        at = end;
    }
    return *at == ')' || pt_fail(error, "its header is damaged");
}

static bool take_header(pt_arena *scratch, pt_bytes *bytes, header *out, pt_error *error) {
    if (!PT_BYTES_START_WITH(*bytes, MAGIC))
        return pt_refuse_content(pt_content_of(*bytes), "a NumPy array", error);
    bool is_first_version = bytes->count > MAGIC_SIZE && bytes->at[MAGIC_SIZE] == 1;
    size_t length_size = is_first_version ? sizeof(uint16_t) : sizeof(uint32_t);
    size_t start = MAGIC_SIZE + VERSION_SIZE + length_size, length = 0;
    if (bytes->count >= start)
        memcpy(&length, bytes->at + start - length_size, length_size);
    if (bytes->count < start + length)
        return pt_fail(error, "it is cut short");
    const char *dict = pt_string(scratch, (const char *)bytes->at + start, length);
    *bytes = (pt_bytes){bytes->at + start + length, bytes->count - start - length};
    out->fortran_order = pt_starts_with(value_of(dict, "fortran_order"), "True");
    return parse_type(scratch, value_of(dict, "descr"), out, error) &&
           parse_shape(value_of(dict, "shape"), &out->shape, error);
}

void pt_copy_from_fortran_order(pt_tensor *out, const uint8_t *source) {
    size_t size = pt_dtype_size(out->dtype);
    int64_t strides[PT_MAX_RANK], index[PT_MAX_RANK] = {0}, offset = 0;
    pt_shape_strides(&out->shape, strides);
    for (int64_t left = pt_tensor_count(out); left > 0; left--, source += size) {
        memcpy((char *)out->data + (size_t)offset * size, source, size);
        for (int axis = 0; axis < out->shape.rank; axis++) {
            offset += strides[axis];
            if (++index[axis] < out->shape.dims[axis])
                break;
            offset -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
}

static void reverse_byte_order(pt_tensor *tensor) {
    bool is_complex = tensor->dtype == PT_COMPLEX64 || tensor->dtype == PT_COMPLEX128;
    size_t size = pt_dtype_size(tensor->dtype) / (is_complex ? 2 : 1);
    for (uint8_t *at = tensor->data, *end = at + pt_tensor_bytes(tensor); at < end; at += size) {
        for (size_t i = 0; i < size / 2; i++) {
            uint8_t byte = at[i];
            at[i] = at[size - 1 - i];
            at[size - 1 - i] = byte;
        }
    }
}

bool pt_npy_parse(pt_arena *scratch, pt_bytes bytes, pt_pool *pool, pt_tensor *out, pt_error *error) {
    header found = {0};
    if (!take_header(scratch, &bytes, &found, error))
        return false;
    if ((size_t)pt_shape_count(&found.shape) * pt_dtype_size(found.dtype) != bytes.count)
        return pt_fail(error, "it has %zu bytes of data, which is wrong for %s %s", bytes.count,
                       pt_dtype_name(found.dtype), pt_shape_text(&found.shape).text);
    if (!pt_tensor_create(out, pool, found.dtype, &found.shape, error))
        return false;
    if (found.fortran_order)
        pt_copy_from_fortran_order(out, bytes.at);
    else
        memcpy(out->data, bytes.at, bytes.count);
    if (found.big_endian)
        reverse_byte_order(out);
    for (size_t i = 0; found.dtype == PT_BOOL && i < bytes.count; i++)
        ((uint8_t *)out->data)[i] = ((uint8_t *)out->data)[i] != 0;
    return true;
}

static pt_text header_text(pt_arena *arena, const char *code, const pt_shape *shape) {
    enum { START = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t) };
    pt_text text = {.arena = arena};
    pt_text_append(&text, MAGIC "\1\0\0\0", START);
    pt_text_printf(&text, "{'descr': '<%s', 'fortran_order': False, 'shape': (", code);
    for (int axis = 0; axis < shape->rank; axis++)
        pt_text_printf(&text, "%lld,", (long long)shape->dims[axis]);
    pt_text_add(&text, ")}");
    pt_text_printf(&text, "%*s", (int)(HEADER_ALIGNMENT - text.count % HEADER_ALIGNMENT), "\n");
    uint16_t length = (uint16_t)(text.count - START);
    memcpy(text.at + START - sizeof length, &length, sizeof length);
    return text;
}

bool pt_npy_print(pt_arena *arena, const pt_tensor *tensor, pt_bytes *out, pt_error *error) {
    if (tensor->kind != PT_VALUE_TENSOR || (!tensor->data && pt_tensor_count(tensor)))
        return pt_fail(error, "it holds no tensor");
    pt_dtype dtype = tensor->dtype == PT_BF16 ? PT_FP32 : tensor->dtype;
    const char *code = pt_numpy_code(dtype);
    if (!code)
        return pt_fail(error, "NumPy has no type for %s", pt_dtype_name(dtype));
    pt_text start = header_text(arena, code, &tensor->shape);
    size_t count = start.count + (size_t)pt_tensor_count(tensor) * pt_dtype_size(dtype);
    uint8_t *bytes = memcpy(pt_allocate(arena, count, 1), start.at, start.count);
    if (tensor->data)
        pt_convert(dtype, bytes + start.count, tensor->dtype, tensor->data, pt_tensor_count(tensor));
    *out = (pt_bytes){bytes, count};
    return true;
}
