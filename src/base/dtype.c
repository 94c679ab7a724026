#include "base/dtype.h"

#include "base/arena.h"

#include <float.h>
#include <strings.h>

typedef struct dtype_row {
    const char *name, *short_name;
    size_t size;
    pt_float_limits limits;
} dtype_row;

static const dtype_row rows[] = {
    [PT_BOOL] = {"bool", "bool", 1, {0}},
    [PT_INT8] = {"int8", "int8", 1, {0}},
    [PT_UINT8] = {"uint8", "uint8", 1, {0}},
    [PT_INT16] = {"int16", "int16", 2, {0}},
    [PT_INT32] = {"int32", "int32", 4, {0}},
    [PT_INT64] = {"int64", "int64", 8, {0}},
    [PT_FP16] = {"float16", "fp16", 2, {65504, 0x1p-14, 0x1p-10}},
    [PT_BF16] = {"bfloat16", "bf16", 2, {0x1.fep127, FLT_MIN, 0x1p-7}},
    [PT_FP32] = {"float32", "fp32", 4, {FLT_MAX, FLT_MIN, FLT_EPSILON}},
    [PT_FP64] = {"float64", "fp64", 8, {DBL_MAX, DBL_MIN, DBL_EPSILON}},
    [PT_COMPLEX64] = {"complex64", "complex64", 8, {0}},
    [PT_COMPLEX128] = {"complex128", "complex128", 16, {0}},
    /* Only carried through, so they have no constant. */
    [32] = {"float8_e4m3fn", "fp8_e4m3fn", 1, {0}},
    [33] = {"float8_e5m2", "fp8_e5m2", 1, {0}},
    [36] = {"uint16", "uint16", 2, {0}},
    [37] = {"uint32", "uint32", 4, {0}},
    [38] = {"uint64", "uint64", 8, {0}},
};

static const dtype_row *row_of(pt_dtype dtype) {
    static const dtype_row unknown = {.name = "unknown", .short_name = "unknown"};
    return dtype >= 0 && (size_t)dtype < PT_COUNT(rows) && rows[dtype].name ? &rows[dtype] : &unknown;
}

size_t pt_dtype_size(pt_dtype dtype) {
    return row_of(dtype)->size;
}

const char *pt_dtype_name(pt_dtype dtype) {
    return row_of(dtype)->name;
}

const char *pt_dtype_short_name(pt_dtype dtype) {
    return row_of(dtype)->short_name;
}

pt_dtype pt_dtype_parse(const char *name) {
    for (size_t i = 0; i < PT_COUNT(rows); i++)
        if (rows[i].name && (strcasecmp(name, rows[i].name) == 0 || strcasecmp(name, rows[i].short_name) == 0))
            return (pt_dtype)i;
    return PT_NO_DTYPE;
}

pt_float_limits pt_dtype_limits(pt_dtype floating) {
    return row_of(floating)->limits;
}
