/* An array is made empty and then given the state (1, shape, dtype, is in Fortran's order, bytes). A dtype is made from
 * a code such as "f4", and the second item of its state is the byte order. */
#include "io/checkpoint/arrays.h"

#include "io/npy.h"

enum { ARRAY_SHAPE = 1, ARRAY_DTYPE, ARRAY_IS_FORTRAN, ARRAY_BYTES, ARRAY_STATE_ITEMS };
enum { DTYPE_BYTE_ORDER = 1, LONGEST_CODE = 8 };

static const char bf16_code[] = "u2";

static bool damaged(pt_error *error) {
    return pt_fail(error, "its array is damaged");
}

static bool is_tuple_of(const pt_pickled *value, size_t least) {
    return value && value->kind == PT_PICKLED_TUPLE && value->items.count >= least;
}

bool pt_pickled_shape(const pt_pickled *tuple, pt_shape *shape, pt_error *error) {
    if (!is_tuple_of(tuple, 0))
        return damaged(error);
    *shape = (pt_shape){0};
    PT_EACH(size, tuple->items) {
        if ((*size)->kind != PT_PICKLED_INTEGER || (*size)->integer < 0)
            return damaged(error);
        if (!pt_shape_insert(shape, shape->rank, (*size)->integer, error))
            return false;
    }
    return pt_shape_count(shape) <= PT_MAX_ELEMENTS || damaged(error);
}

static bool read_dtype(const pt_pickled *value, pt_dtype *dtype, pt_error *error) {
    if (value->kind != PT_PICKLED_DTYPE || value->numpy.code->kind != PT_PICKLED_STRING ||
        !is_tuple_of(value->numpy.state, DTYPE_BYTE_ORDER + 1))
        return damaged(error);
    char code[LONGEST_CODE + 1] = {0};
    memcpy(code, value->numpy.code->string.at, PT_MIN(value->numpy.code->string.count, LONGEST_CODE));
    *dtype = pt_equal(code, bf16_code) ? PT_BF16 : pt_numpy_dtype(code);
    if (*dtype == PT_NO_DTYPE)
        return pt_fail(error, "its element type \"%s\" is not one of Paddle's", code);
    return !pt_pickled_is(value->numpy.state->items.at[DTYPE_BYTE_ORDER], ">") || pt_fail(error, "it is big-endian");
}

static bool decode_latin1(pt_bytes text, uint8_t *bytes, size_t count) {
    const uint8_t *at = text.at, *end = at + text.count;
    for (size_t i = 0; i < count; i++) {
        if (at < end && *at < 0x80) {
            bytes[i] = *at++;
        } else if (end - at >= 2 && (at[0] & 0xfe) == 0xc2 && (at[1] & 0xc0) == 0x80) {
            bytes[i] = (uint8_t)(at[0] << 6 | (at[1] & 0x3f));
            at += 2;
        } else {
            return false;
        }
    }
    return at == end;
}

static bool read_elements(pt_arena *arena, const pt_pickled *data, pt_weight *weight, pt_error *error) {
    size_t count = pt_weight_bytes(weight);
    if (data->kind == PT_PICKLED_STRING && data->string.count == count) {
        weight->source = data->string.at;
        return true;
    }
    if (data->kind == PT_PICKLED_LATIN1 && data->string.count >= count) {
        uint8_t *decoded = pt_allocate(arena, count, 1);
        weight->source = decoded;
        if (decode_latin1(data->string, decoded, count))
            return true;
    }
    return pt_fail(error, "its data does not fit %s %s", pt_dtype_name(weight->dtype),
                   pt_shape_text(&weight->shape).text);
}

bool pt_pickled_array(pt_arena *arena, const pt_pickled *array, pt_weight *weight, pt_error *error) {
    if (array->kind != PT_PICKLED_ARRAY || !is_tuple_of(array->numpy.state, ARRAY_STATE_ITEMS))
        return damaged(error);
    pt_pickled *const *state = array->numpy.state->items.at;
    if (state[ARRAY_IS_FORTRAN]->kind != PT_PICKLED_INTEGER)
        return damaged(error);
    if (!pt_pickled_shape(state[ARRAY_SHAPE], &weight->shape, error) ||
        !read_dtype(state[ARRAY_DTYPE], &weight->dtype, error) ||
        !read_elements(arena, state[ARRAY_BYTES], weight, error))
        return false;
    weight->source_dtype = weight->dtype;
    if (state[ARRAY_IS_FORTRAN]->integer) {
        pt_tensor rows = {.dtype = weight->dtype, .shape = weight->shape};
        rows.data = pt_allocate(arena, pt_weight_bytes(weight), 1);
        pt_copy_from_fortran_order(&rows, weight->source);
        weight->source = rows.data;
    }
    return true;
}

static void add(pt_text *pickle, pt_opcode opcode, uint64_t argument, size_t size) {
    pt_text_append(pickle, &(uint8_t){opcode}, 1);
    pt_text_append(pickle, &argument, size);
}

static void add_plain(pt_text *pickle, pt_opcode opcode) {
    add(pickle, opcode, 0, 0);
}

static void add_integer(pt_text *pickle, int64_t integer) {
    if (integer == (int32_t)integer) {
        add(pickle, PT_OPCODE_BININT, (uint64_t)integer, sizeof(int32_t));
    } else {
        add(pickle, PT_OPCODE_LONG1, sizeof integer, 1);
        pt_text_append(pickle, &integer, sizeof integer);
    }
}

void pt_pickle_add_text(pt_text *pickle, const char *text) {
    add(pickle, PT_OPCODE_BINUNICODE, strlen(text), sizeof(uint32_t));
    pt_text_add(pickle, text);
}

static void add_global(pt_text *pickle, const char *module, const char *name) {
    pt_text_printf(pickle, "%c%s\n%s\n", PT_OPCODE_GLOBAL, module, name);
}

static void add_shape(pt_text *pickle, const pt_shape *shape) {
    add_plain(pickle, PT_OPCODE_MARK);
    for (int axis = 0; axis < shape->rank; axis++)
        add_integer(pickle, shape->dims[axis]);
    add_plain(pickle, PT_OPCODE_TUPLE);
}

/* numpy.dtype(code, False, True), with the state (3, "<", None, None, None, -1, -1, 0). */
static void add_dtype(pt_text *pickle, const char *code, bool has_byte_order) {
    add_global(pickle, "numpy", "dtype");
    pt_pickle_add_text(pickle, code);
    add_plain(pickle, PT_OPCODE_NEWFALSE);
    add_plain(pickle, PT_OPCODE_NEWTRUE);
    add_plain(pickle, PT_OPCODE_TUPLE3);
    add_plain(pickle, PT_OPCODE_REDUCE);
    add_plain(pickle, PT_OPCODE_MARK);
    add_integer(pickle, 3);
    pt_pickle_add_text(pickle, has_byte_order ? "<" : "|");
    for (int i = 0; i < 3; i++)
        add_plain(pickle, PT_OPCODE_NONE);
    add_integer(pickle, -1);
    add_integer(pickle, -1);
    add_integer(pickle, 0);
    add_plain(pickle, PT_OPCODE_TUPLE);
    add_plain(pickle, PT_OPCODE_BUILD);
}

/* _reconstruct(ndarray, (0,), b"b"), from the module of NumPy 1, which NumPy 2 also loads. */
static void add_empty_array(pt_text *pickle) {
    add_global(pickle, "numpy.core.multiarray", "_reconstruct");
    add_global(pickle, "numpy", "ndarray");
    add_shape(pickle, &PT_SHAPE(0));
    add(pickle, PT_OPCODE_SHORT_BINBYTES, 1, 1);
    pt_text_add(pickle, "b");
    add_plain(pickle, PT_OPCODE_TUPLE3);
    add_plain(pickle, PT_OPCODE_REDUCE);
}

bool pt_pickle_begin_array(pt_text *pickle, const pt_weight *weight, pt_error *error) {
    const char *code = weight->dtype == PT_BF16 ? bf16_code : pt_numpy_code(weight->dtype);
    if (!code)
        return pt_fail(error, "NumPy has no type for %s", pt_dtype_name(weight->dtype));
    add_empty_array(pickle);
    add_plain(pickle, PT_OPCODE_MARK);
    add_integer(pickle, 1);
    add_shape(pickle, &weight->shape);
    add_dtype(pickle, code, pt_dtype_size(weight->dtype) > 1);
    add_plain(pickle, PT_OPCODE_NEWFALSE);
    add(pickle, PT_OPCODE_BINBYTES8, pt_weight_bytes(weight), sizeof(uint64_t));
    return true;
}

void pt_pickle_end_array(pt_text *pickle) {
    add_plain(pickle, PT_OPCODE_TUPLE);
    add_plain(pickle, PT_OPCODE_BUILD);
}
